/* Brings a schema's programs to a device. */
#ifndef SF_PRODUCER_SLOTS_PROGRAM_UPLOAD_H
#define SF_PRODUCER_SLOTS_PROGRAM_UPLOAD_H

#include "kernels/transform/program.h"
#include "producer/epoch/workspace.h"

/* `out` points into `buffer`, which the caller frees even after a failure. */
int sf_programs_upload(struct sf_workspace *workspace, const struct sf_programs *programs,
                       struct sf_buffer *buffer, struct sf_programs *out, struct sf_error *err);

#endif
