/* The kernel that corrects the marks of chunks with quotes: a warp goes through each, tile by tile.
 */
#ifndef SF_KERNELS_PARSE_QUOTES_CUH
#define SF_KERNELS_PARSE_QUOTES_CUH

#include "kernels/parse/quotes.h"
#include "kernels/parse/tile.cuh"

static __global__ void apply_quotes(parse_work work, uint32_t chunks)
{
    uint32_t index = warp_index();
    if (index >= chunks || !work.chunks[index].quoting)
        return;
    const sf_chunk chunk = work.chunks[index];
    uint32_t carried = SF_UNQUOTED;
    bool is_broken = false;
    for (uint32_t tile = 0; tile < tiles_of(chunk); tile++) {
        uint32_t span = tile * WARP + lane_index();
        uint32_t base = span_base(chunk, span);
        const sf_marks found = span < spans_of(chunk) ? sf_find_marks(work.text, base, chunk.begin,
                                                                      chunk.end, chunk.dialect)
                                                      : sf_marks{};

        /* Each lane guesses its first state until all agree. Parity is seldom wrong. */
        uint32_t odd = __ballot_sync(ALL_LANES, __popcll(found.quotes) & 1);
        bool ends_odd = (__popc(odd << (WARP - 1 - lane_index())) ^ (carried == SF_QUOTED)) & 1;
        uint32_t likely = __shfl_up_sync(ALL_LANES, sf_state_by_parity(ends_odd, found.quotes), 1);
        sf_marks marks;
        uint64_t broken = 0;
        uint32_t last;
        for (uint32_t first = lane_index() ? likely : carried, guessed = ~0U;
             __any_sync(ALL_LANES, first != guessed);) {
            marks = found;
            last = guessed = first;
            if (span < spans_of(chunk))
                broken =
                    sf_apply_quotes(work.text, base, chunk.begin, chunk.dialect, &marks, &last);
            uint32_t before = __shfl_up_sync(ALL_LANES, last, 1);
            first = lane_index() ? before : carried;
        }
        carried = __shfl_sync(ALL_LANES, last, WARP - 1);
        is_broken |= broken != 0;
        note_marks(work, chunk, index, tile, marks);
    }
    is_broken = __any_sync(ALL_LANES, is_broken);
    if (lane_index() == 0)
        work.results[index].quoting = SF_HAS_QUOTES | (is_broken ? SF_HAS_OPEN_QUOTE : 0);
}

#endif
