/* The kernel that applies a sieve: a warp goes through each filled chunk, listing the kept rows. */
#ifndef SF_KERNELS_PARSE_SIEVE_CUH
#define SF_KERNELS_PARSE_SIEVE_CUH

#include "kernels/parse/sieve.h"
#include "kernels/parse/tile.cuh"

static __global__ void sift_chunks(parse_work work, uint32_t chunks)
{
    if (warp_index() >= chunks)
        return;
    const sf_chunk chunk = work.chunks[warp_index()];
    if (!chunk.block || chunk.malformed)
        return;
    uint32_t *list = sf_parts_of(&chunk, work.layout).kept_rows;
    uint32_t rows = 0;
    uint32_t kept_rows = 0;
    for (uint32_t span = lane_index(); span - lane_index() < spans_of(chunk); span += WARP) {
        uint32_t base = span_base(chunk, span);
        uint64_t lines =
            span < spans_of(chunk)
                ? sf_find_marks(work.text, base, chunk.begin, chunk.end, chunk.dialect).lines
                : 0;
        rows += sum_up_to_lane(sf_count_bits(lines));
        uint32_t first_row = rows - sf_count_bits(lines);
        uint64_t kept = sf_sift(&work.sieve, &chunk, work.layout.bytes, base, lines, first_row);
        kept_rows += sum_up_to_lane(sf_count_bits(kept));
        sf_list_kept(list + kept_rows - sf_count_bits(kept), kept, lines, first_row);
        rows = __shfl_sync(ALL_LANES, rows, WARP - 1);
        kept_rows = __shfl_sync(ALL_LANES, kept_rows, WARP - 1);
    }
    if (lane_index() == 0)
        work.results[warp_index()].kept = kept_rows;
}

#endif
