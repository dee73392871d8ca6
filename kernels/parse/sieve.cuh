/* The kernel that applies a sieve: a warp goes through each chunk, counting or listing kept rows.
 */
#ifndef SF_KERNELS_PARSE_SIEVE_CUH
#define SF_KERNELS_PARSE_SIEVE_CUH

#include "kernels/parse/index.cuh"
#include "kernels/parse/sieve.h"

template <bool LISTS> static __global__ void sift_chunks(parse_work work, uint32_t chunks)
{
    if (warp_index() >= chunks)
        return;
    const sf_chunk chunk = work.chunks[warp_index()];
    if (LISTS && !chunk.block)
        return;
    uint32_t *list = LISTS ? sf_kept_rows(&chunk, work.layout) : nullptr;
    uint32_t rows = 0;
    uint32_t kept_rows = 0;
    for (uint32_t span = lane_index(); span - lane_index() < spans_of(chunk); span += WARP) {
        uint32_t base = span_base(chunk, span);
        uint64_t lines =
            span < spans_of(chunk)
                ? sf_find_marks(work.text, base, chunk.begin, chunk.end, chunk.dialect).lines
                : 0;
        uint64_t kept = sf_sift(work.sieve, &chunk, base, lines);
        rows += sum_up_to_lane(sf_count_bits(lines));
        kept_rows += sum_up_to_lane(sf_count_bits(kept));
        if (LISTS)
            sf_list_kept(list + kept_rows - sf_count_bits(kept), kept, lines,
                         rows - sf_count_bits(lines));
        rows = __shfl_sync(ALL_LANES, rows, WARP - 1);
        kept_rows = __shfl_sync(ALL_LANES, kept_rows, WARP - 1);
    }
    if (!LISTS && lane_index() == 0)
        work.results[warp_index()].kept = kept_rows;
}

#endif
