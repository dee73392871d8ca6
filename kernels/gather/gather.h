/*
 * Rows of blocks to the tensors of several batches, in a number of launches that depends neither on
 * the batches nor on the slots.
 */
#ifndef SF_KERNELS_GATHER_H
#define SF_KERNELS_GATHER_H

#include "kernels/device/device.h"
#include "kernels/gather/permutation.h"
#include "kernels/transform/program.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { SF_TENSOR_ALIGNMENT = 256 };

/* Where a batch's tensors lie in its place. The matrices come first. */
struct sf_place_layout {
    uint64_t offsets_at;      /* int32 [sparse_cells * rows + 1] */
    uint64_t cell_offsets_at; /* int32 [cells, rows + 1] */
    uint64_t ids_at;          /* the id cells' values, then from an aligned start the floats' */
    uint64_t bytes;
};

/* Rows of a block: those listed, or without a list those from `rows` on. */
struct sf_gather_block {
    const uint8_t *rows;
    const uint32_t *list;
};

/* The source's rows from `source` on, permuted, less the first `skipped` of them. */
struct sf_gather_window {
    struct sf_permutation order;
    uint32_t source;
    uint32_t skipped;
};

/* The first row in which a program made a value that is not finite. */
struct sf_gather_fault {
    const uint8_t *address; /* in its block; NULL when there is no such row */
    uint32_t row;           /* of the job */
    uint32_t program;
    struct sf_step_fault step;
};

/* The arrays of a job, which lie in one piece of memory. */
struct sf_gather_tables {
    /* The source is the blocks' rows, end to end. */
    struct sf_gather_block *blocks;
    uint32_t *block_starts;
    /* The job's rows are the windows', end to end; or without windows, the source's. */
    struct sf_gather_window *windows;
    uint32_t *window_starts;
    /* Each matrix is a run of a row's dense bytes. One more start ends the last. */
    uint32_t *matrix_starts;
    uint64_t *matrix_at;
    uint8_t **places; /* one per batch */
    size_t input_bytes;
    /* The result, [batches, cells + 1]: how many of the batch's values come before each cell's. */
    uint64_t *value_starts;
    struct sf_gather_fault *fault; /* a result too, of a job with programs */
    size_t bytes;
};

struct sf_gather_job {
    struct sf_row_layout layout;
    struct sf_programs programs; /* in device memory; without any, rows are copied as they are */
    uint32_t cells;              /* of a batch; without programs, those of a row */
    uint32_t sparse_cells;       /* the first cells, which `offsets` covers */
    uint32_t id_cells; /* those and the further ones with 8-byte values; the rest are floats */
    struct sf_place_layout place;
    uint32_t block_count;
    uint32_t window_count;
    uint32_t matrix_count;
    uint32_t rows;
    uint32_t batch_size;
    struct sf_gather_tables tables; /* in pinned memory */
};

SF_SHARED uint32_t sf_gather_batches(const struct sf_gather_job *job)
{
    return (job->rows - 1) / job->batch_size + 1;
}

SF_SHARED uint32_t sf_batch_rows(const struct sf_gather_job *job, uint32_t batch)
{
    return (uint32_t)sf_min(job->batch_size, job->rows - batch * job->batch_size);
}

SF_SHARED uint64_t *sf_value_starts(const struct sf_gather_job *job, uint32_t batch)
{
    return job->tables.value_starts + (size_t)batch * (job->cells + 1);
}

SF_SHARED uint64_t sf_floats_at(struct sf_place_layout place, uint64_t ids)
{
    return place.ids_at + sf_round_up(8 * ids, SF_TENSOR_ALIGNMENT);
}

/* The size of place that a batch needs. One that does not fit is measured, but not written. */
SF_SHARED uint64_t sf_place_needed(struct sf_place_layout place, uint64_t ids, uint64_t values)
{
    return sf_floats_at(place, ids) + 4 * (values - ids);
}

SF_SHARED bool sf_batch_fits(struct sf_place_layout place, uint64_t ids, uint64_t values)
{
    return values <= INT32_MAX && sf_place_needed(place, ids, values) <= place.bytes;
}

/* Lays out the tables for a job's counts. With a NULL `memory`, only the sizes mean anything. */
struct sf_gather_tables sf_gather_tables_in(const struct sf_gather_job *job, void *memory);

size_t sf_gather_scratch_bytes(struct sf_device *device, const struct sf_gather_job *job);

/* The tensors and value_starts are complete once the stream has finished. */
int sf_gather(struct sf_device *device, struct sf_stream *stream, const struct sf_gather_job *job,
              void *scratch, struct sf_error *err);

#ifdef __cplusplus
}
#endif
#endif
