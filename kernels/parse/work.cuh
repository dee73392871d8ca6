/* A parse job as its kernels see it. */
#ifndef SF_KERNELS_PARSE_WORK_CUH
#define SF_KERNELS_PARSE_WORK_CUH

#include "kernels/device/launch.cuh"
#include "kernels/parse/backends.h"
#include "kernels/parse/token.h"

/* The warps of a thread block work apart, so the block's size only sets the grain. */
constexpr uint32_t BLOCK_WARPS = 4;
constexpr uint32_t BLOCK_THREADS = BLOCK_WARPS * WARP;

struct parse_work {
    const uint8_t *text;
    const sf_column *columns;
    sf_row_layout layout;
    sf_sieve sieve;
    uint32_t chunk_count;
    sf_chunk *chunks;  /* the device's copy */
    sf_chunk *results; /* the host's */
    sf_span_note *spans;
    sf_counts *tile_sums; /* each tile's counts; after summing, those before it in its chunk */
    uint32_t *scratch;

    __device__ const uint32_t *starts(sf_start kind) const
    {
        return sf_starts(chunks, chunk_count, kind);
    }

    /* The chunk that this warp works on, and which of its tiles. */
    __device__ uint32_t chunk_of_warp(sf_start kind, uint32_t *item) const
    {
        uint32_t index = warp_find_run(starts(kind), chunk_count, warp_index());
        *item = warp_index() - starts(kind)[index];
        return index;
    }

    __device__ uint32_t *scratch_of(uint32_t index) const
    {
        return scratch + starts(SF_START_SCRATCH)[index];
    }

    __device__ void reject(uint32_t index) const
    {
        if (atomicExch(&chunks[index].malformed, 1) == 0)
            results[index].malformed = 1;
    }
};

static __device__ __forceinline__ sf_token token_at(uint32_t chunk_begin, const uint32_t *ends,
                                                    uint32_t token)
{
    const uint32_t *end = ends + token;
    return { token ? __ldg(end - 1) + 1 : chunk_begin, __ldg(end) };
}

#endif
