#ifndef SF_TESTS_BENCH_BUSY_STEP_H
#define SF_TESTS_BENCH_BUSY_STEP_H

#include "kernels/device/device.h"

#ifdef __cplusplus
extern "C" {
#endif

/*
 * A stand-in for a training step: several kernels that fill the GPU. Their work is fixed, not their
 * time, so whatever the GPU gives to another process makes the step longer.
 */
struct busy_step {
    const float *input; /* device memory */
    unsigned input_count;
    float *output; /* one value, in device memory */
    unsigned rounds;
};

int busy_step_queue(const struct sf_device *device, struct sf_stream *stream,
                    const struct busy_step *step, struct sf_error *err);

#ifdef __cplusplus
}
#endif
#endif
