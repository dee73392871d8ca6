/* The kernels that find where tokens and cells lie. */
#ifndef SF_KERNELS_PARSE_INDEX_CUH
#define SF_KERNELS_PARSE_INDEX_CUH

#include "kernels/parse/tile.cuh"

constexpr uint8_t NO_HINT = 255;

static __global__ void __launch_bounds__(BLOCK_THREADS) count_tiles(parse_work work, uint32_t tiles)
{
    if (warp_index() >= tiles)
        return;
    const auto [index, tile, chunk] = find_tile(work);
    uint32_t span = tile * WARP + lane_index();
    const sf_marks marks = span < spans_of(chunk)
                               ? sf_find_marks(work.text, span_base(chunk, span), chunk.begin,
                                               chunk.end, chunk.dialect)
                               : sf_marks{};
    if (__any_sync(ALL_LANES, marks.quotes != 0) && lane_index() == 0)
        work.chunks[index].quoting = SF_HAS_QUOTES;
    note_marks(work, chunk, index, tile, marks);
}

static __global__ void sum_tiles(parse_work work, uint32_t chunks)
{
    uint32_t index = warp_index();
    if (index >= chunks)
        return;
    uint32_t tiles = tiles_of(work.chunks[index]);
    sf_counts *sums = work.tile_sums + work.starts(SF_START_TILE)[index];
    sf_counts total = { 0, 0 };
    for (uint32_t first = 0; first < tiles; first += WARP) {
        uint32_t tile = first + lane_index();
        sf_counts own = tile < tiles ? sums[tile] : sf_counts{ 0, 0 };
        total.tokens += sum_up_to_lane(own.tokens);
        total.groups += sum_up_to_lane(own.groups);
        if (tile < tiles)
            sums[tile] = { total.tokens - own.tokens, total.groups - own.groups };
        total.tokens = __shfl_sync(ALL_LANES, total.tokens, WARP - 1);
        total.groups = __shfl_sync(ALL_LANES, total.groups, WARP - 1);
    }
    if (lane_index() == 0)
        work.results[index].counts = total;
}

/* The value of the one or two digits between a blank and text[end], which spares the walk the text.
 */
static __device__ uint8_t count_hint(const uint8_t *text, uint32_t end, uint32_t bytes_before)
{
    uint32_t units = text[end - 1] - '0';
    uint32_t second = bytes_before > 1 ? text[end - 2] : ' ';
    uint32_t third = bytes_before > 2 ? text[end - 3] : ' ';
    bool has_tens = second - '0' < 10;
    bool is_count = (units < 10) & sf_is_white((uint8_t)(has_tens ? third : second));
    return (uint8_t)(is_count ? units + (has_tens ? 10 * (second - '0') : 0) : NO_HINT);
}

/* Where cells may have several tokens: lists each token's end, and each group's first token. */
template <bool WITH_HINTS>
static __global__ void __launch_bounds__(BLOCK_THREADS) index_tiles(parse_work work, uint32_t tiles)
{
    if (warp_index() >= tiles)
        return;
    const auto [index, tile, chunk] = find_tile(work);
    if (!chunk.block || sf_tokens_are_cells(&chunk))
        return;
    const staged_tile staged = stage_tile(work, chunk, index, tile, WITH_HINTS);
    const tile_storage &storage = storage_of_warp();

    uint32_t *scratch = work.scratch_of(index);
    const sf_scratch_layout at = sf_lay_out_scratch(&chunk);
    uint32_t *firsts = scratch + at.group_firsts_at;
    if (tile == 0 && lane_index() == 0)
        firsts[0] = 0;
    firsts += staged.before.groups + staged.before_lane.groups;
    for (uint64_t rest = staged.lane_marks.groups; rest; rest &= rest - 1)
        *++firsts = staged.before.tokens + staged.before_lane.tokens +
                    sf_count_bits(staged.lane_marks.tokens & (rest ^ (rest - 1)));

    uint32_t *ends = settled(scratch + staged.before.tokens);
    uint8_t *hints = settled((uint8_t *)(scratch + at.hints_at) + staged.before.tokens);
    if (WITH_HINTS && tile == 0 && lane_index() < sizeof(uint4))
        hints[chunk.counts.tokens + lane_index()] = NO_HINT;
#pragma unroll 2
    for (uint32_t token = lane_index(); token < staged.tokens; token += WARP) {
        uint32_t end = storage.ends[token];
        ends[token] = staged.origin + end;
        if (WITH_HINTS)
            hints[token] =
                count_hint((const uint8_t *)storage.text, end, staged.origin + end - chunk.begin);
    }
}

/*
 * Follows each MultiSlot record's counts, noting the token at which each cell starts. A thread
 * fetches many hints at a time, because each step depends on the one before.
 */
static __global__ void __launch_bounds__(WARP) walk_records(parse_work work, uint32_t records)
{
    constexpr uint32_t FETCHES = 24;
    constexpr uint32_t FETCH_HINTS = sizeof(uint4);
    __shared__ uint4 windows[WARP][FETCHES + 1]; /* one more, against bank conflicts */

    if (thread_index() >= records)
        return;
    uint32_t index = sf_find_run(work.starts(SF_START_RECORD), work.chunk_count, thread_index());
    uint32_t record = thread_index() - work.starts(SF_START_RECORD)[index];
    const sf_chunk chunk = work.chunks[index];
    const sf_scratch_layout at = sf_lay_out_scratch(&chunk);
    uint32_t *scratch = work.scratch_of(index);
    const uint4 *hints = (const uint4 *)(scratch + at.hints_at);
    uint32_t columns = chunk.dialect.column_count;
    uint32_t *firsts = settled(scratch + at.cell_firsts_at + record * columns);

    uint32_t token = scratch[at.group_firsts_at + record];
    uint32_t end = scratch[at.group_firsts_at + record + 1];
    uint32_t column = 0;
    while (column < columns && token < end) {
        uint32_t window = token / FETCH_HINTS * FETCH_HINTS;
        uint32_t window_end = min(end, window + FETCHES * FETCH_HINTS);
#pragma unroll
        for (uint32_t i = 0; i < FETCHES; i++)
            if (window + i * FETCH_HINTS < end)
                windows[threadIdx.x][i] = __ldg(hints + window / FETCH_HINTS + i);

        for (; column < columns && token < window_end; column++) {
            firsts[column] = token;
            uint32_t count = ((const uint8_t *)windows[threadIdx.x])[token - window];
            if (count == NO_HINT) {
                sf_token head = sf_trim_front(work.text, token_at(chunk.begin, scratch, token));
                uint64_t written = 0;
                bool valid =
                    sf_parse_unsigned(work.text + head.begin, head.end - head.begin, &written);
                count = valid ? (uint32_t)sf_min(written, end) : end;
            }
            token += 1 + count;
        }
    }
    if (column < columns || token != end)
        work.reject(index);
    if (record == chunk.counts.groups - 1)
        firsts[columns] = end;
}

#endif
