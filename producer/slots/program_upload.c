#include "producer/slots/program_upload.h"

#include "kernels/arrays/layout.h"

int sf_programs_upload(struct sf_workspace *workspace, const struct sf_programs *programs,
                       struct sf_buffer *buffer, struct sf_programs *out, struct sf_error *err)
{
    struct {
        const void *host;
        size_t bytes;
        void *device;
    } arrays[] = {
        { programs->programs, programs->program_count * sizeof *programs->programs, NULL },
        { programs->steps, programs->step_count * sizeof *programs->steps, NULL },
        { programs->lanes, programs->lane_count * sizeof *programs->lanes, NULL },
        { programs->chosen_cells, programs->chosen_cell_count * sizeof *programs->chosen_cells,
          NULL },
        { programs->tables, programs->table_words * sizeof *programs->tables, NULL },
        { programs->mapped_values, programs->mapped_value_count * sizeof *programs->mapped_values,
          NULL },
    };
    uint64_t bytes = 0;
    for (size_t i = 0; i < SF_COUNT_OF(arrays); i++)
        sf_set_aside(&bytes, arrays[i].bytes);
    int rc = sf_buffer_resize(workspace->pool, buffer, bytes,
                              "holding the transforms and their vocabularies", err);
    bytes = 0;
    for (size_t i = 0; rc == 0 && i < SF_COUNT_OF(arrays); i++) {
        arrays[i].device = (uint8_t *)buffer->memory + sf_set_aside(&bytes, arrays[i].bytes);
        if (arrays[i].bytes)
            rc = sf_stream_copy(&workspace->device, workspace->stream, arrays[i].device,
                                arrays[i].host, arrays[i].bytes, err);
    }
    *out = *programs;
    out->programs = arrays[0].device;
    out->steps = arrays[1].device;
    out->lanes = arrays[2].device;
    out->chosen_cells = arrays[3].device;
    out->tables = arrays[4].device;
    out->mapped_values = arrays[5].device;
    /* A trainer that is refused next frees the buffer before any turn has waited for the copies. */
    return rc < 0 ? rc : sf_stream_wait(&workspace->device, workspace->stream, err);
}
