/*
 * Copies one row for each number below a count, in any order, on either back end.
 *
 * As in arrays/each.h, a step NAME is `struct NAME`, `SF_SHARED struct sf_move NAME_at(const struct
 * NAME *, uint64_t)` and SF_MOVES_DECLARE(NAME). SF_MOVES_DEFINE(NAME), in one .c and one .cu file,
 * gives NAME(device, stream, &arguments, moves, err). NAME_at runs once for each number.
 */
#ifndef SF_KERNELS_ROWS_MOVES_H
#define SF_KERNELS_ROWS_MOVES_H

#include "kernels/arrays/each.h"
#include "kernels/rows/rows.h"

struct sf_move {
    uint8_t *to;         /* NULL for no copy */
    const uint8_t *from; /* NULL for zeros */
};

struct sf_moves {
    struct sf_count count;
    uint64_t row_bytes;
    uintptr_t address_bits; /* the bits set in the start of any array that the rows lie in */
};

SF_SHARED struct sf_move sf_move_of(void *to, const void *from)
{
    struct sf_move move = { (uint8_t *)to, (const uint8_t *)from };
    return move;
}

/* Gives a pinned table the address that kernels use. */
SF_C_LINKAGE int sf_reach_table(struct sf_device *device, struct sf_row_table *table,
                                struct sf_error *err);

#define SF_MOVES_SIGNATURE(function, name)                                                         \
    SF_C_LINKAGE int function(struct sf_device *device, struct sf_stream *stream,                  \
                              const struct name *arguments, struct sf_moves count,                 \
                              struct sf_error *err)

#define SF_MOVES_DECLARE(name)                                                                     \
    SF_MOVES_SIGNATURE(name, name);                                                                \
    SF_MOVES_SIGNATURE(name##_cuda, name);

#ifdef __CUDACC__

#include "kernels/rows/moves.cuh"

#define SF_MOVES_DEFINE(name)                                                                      \
    struct name##_step {                                                                           \
        struct name arguments;                                                                     \
        __device__ __forceinline__ sf_move at(uint64_t i) const                                    \
        {                                                                                          \
            return name##_at(&arguments, i);                                                       \
        }                                                                                          \
    };                                                                                             \
    SF_MOVES_SIGNATURE(name##_cuda, name)                                                          \
    {                                                                                              \
        SF_CUDA_USE(device);                                                                       \
        launch_moves((cudaStream_t)stream, name##_step{ *arguments }, count);                      \
        return sf_cuda_check(cudaGetLastError(), "start copying rows on the GPU", err);            \
    }

#else

/* Rows are located a group at a time, so that their cache misses overlap. */
enum { SF_MOVES_AT_ONCE = 32 };
void sf_move_group(const struct sf_move *moves, uint64_t count, uint64_t row_bytes);

#define SF_MOVES_DEFINE(name)                                                                      \
    struct name##_job {                                                                            \
        struct name arguments;                                                                     \
        uint64_t row_bytes;                                                                        \
    };                                                                                             \
    static void name##_run(const void *context, uint64_t begin, uint64_t end)                      \
    {                                                                                              \
        const struct name##_job job = *(const struct name##_job *)context;                         \
        for (; begin < end; begin += SF_MOVES_AT_ONCE) {                                           \
            struct sf_move moves[SF_MOVES_AT_ONCE];                                                \
            uint64_t count = sf_min(SF_MOVES_AT_ONCE, end - begin);                                \
            for (uint64_t i = 0; i < count; i++)                                                   \
                moves[i] = name##_at(&job.arguments, begin + i);                                   \
            sf_move_group(moves, count, job.row_bytes);                                            \
        }                                                                                          \
    }                                                                                              \
    SF_MOVES_SIGNATURE(name, name)                                                                 \
    {                                                                                              \
        SF_EACH_TRY_GPU(name);                                                                     \
        const struct name##_job job = { *arguments, count.row_bytes };                             \
        sf_each_run(device, sf_count_of(count.count), name##_run, &job);                           \
        return 0;                                                                                  \
    }

#endif
#endif
