/* The kernels that find where tokens and cells lie. */
#ifndef SF_KERNELS_PARSE_INDEX_CUH
#define SF_KERNELS_PARSE_INDEX_CUH

#include "kernels/parse/work.cuh"

constexpr uint8_t NO_HINT = 255;

static __host__ __device__ uint32_t spans_of(const sf_chunk &chunk)
{
    return (chunk.end + SF_SPAN_BYTES - 1) / SF_SPAN_BYTES - chunk.begin / SF_SPAN_BYTES;
}

static __host__ __device__ uint32_t tiles_of(const sf_chunk &chunk)
{
    return (spans_of(chunk) + WARP - 1) / WARP;
}

static __device__ uint32_t span_base(const sf_chunk &chunk, uint32_t span)
{
    return (chunk.begin / SF_SPAN_BYTES + span) * SF_SPAN_BYTES;
}

/* Both counts of the lanes up to this one, the groups' in the upper half. */
static __device__ uint32_t count_up_to_lane(sf_span_note marks)
{
    return sum_up_to_lane(sf_count_bits(marks.tokens) | sf_count_bits(marks.groups) << 16);
}

static __global__ void __launch_bounds__(BLOCK_THREADS) count_tiles(parse_work work, uint32_t tiles)
{
    if (warp_index() >= tiles)
        return;
    uint32_t tile;
    uint32_t index = work.chunk_of_warp(SF_START_TILE, &tile);
    const sf_chunk chunk = work.chunks[index];
    uint32_t span = tile * WARP + lane_index();
    sf_span_note note = { 0, 0 };
    if (span < spans_of(chunk)) {
        sf_marks marks =
            sf_find_marks(work.text, span_base(chunk, span), chunk.begin, chunk.end, chunk.dialect);
        note = { marks.tokens, marks.groups };
        work.spans[work.starts(SF_START_SPAN)[index] + span] = note;
    }
    uint32_t both = count_up_to_lane(note);
    if (lane_index() == WARP - 1)
        work.tile_sums[warp_index()] = { both & 0xffff, both >> 16 };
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
static __device__ uint8_t count_hint(const uint8_t *text, uint32_t begin, uint32_t end)
{
    const uint8_t *after = text + end;
    uint32_t units = __ldg(after - 1) - '0';
    uint32_t second = end - begin > 1 ? __ldg(after - 2) : ' ';
    uint32_t third = end - begin > 2 ? __ldg(after - 3) : ' ';
    bool has_tens = second - '0' < 10;
    bool is_count = (units < 10) & sf_is_white((uint8_t)(has_tens ? third : second));
    return (uint8_t)(is_count ? units + (has_tens ? 10 * (second - '0') : 0) : NO_HINT);
}

/* Lists where each token ends, and which token each group starts with. */
template <sf_format FORMAT>
static __global__ void __launch_bounds__(BLOCK_THREADS) index_tiles(parse_work work, uint32_t tiles)
{
    /* Through shared memory, so that the warp's stores are contiguous. */
    __shared__ uint16_t staging[BLOCK_WARPS][SF_TILE_BYTES];
    uint16_t *ends = staging[threadIdx.x / WARP];

    if (warp_index() >= tiles)
        return;
    uint32_t tile;
    uint32_t index = work.chunk_of_warp(SF_START_TILE, &tile);
    const sf_chunk chunk = work.chunks[index];
    if (!chunk.block)
        return;
    const sf_counts before = work.tile_sums[warp_index()];
    uint32_t span = tile * WARP + lane_index();
    const sf_span_note marks = span < spans_of(chunk)
                                   ? work.spans[work.starts(SF_START_SPAN)[index] + span]
                                   : sf_span_note{ 0, 0 };
    uint32_t both = count_up_to_lane(marks);

    uint32_t first_token = both & 0xffff;
    for (int half = 1; half >= 0; half--) {
        uint32_t position = lane_index() * SF_SPAN_BYTES + 32 * half;
        for (uint32_t rest = (uint32_t)(marks.tokens >> 32 * half); rest;) {
            uint32_t highest = 31 - __clz(rest);
            ends[--first_token] = (uint16_t)(position + highest);
            rest ^= 1U << highest;
        }
    }

    uint32_t *scratch = work.scratch_of(index);
    const sf_scratch_layout at = sf_lay_out_scratch(&chunk);
    if (!sf_tokens_are_cells(&chunk)) {
        uint32_t *firsts = scratch + at.group_firsts_at;
        if (span == 0)
            firsts[0] = 0;
        firsts += before.groups + (both >> 16) - sf_count_bits(marks.groups);
        for (uint64_t rest = marks.groups; rest; rest &= rest - 1)
            *++firsts =
                before.tokens + first_token + sf_count_bits(marks.tokens & (rest ^ (rest - 1)));
    }
    __syncwarp();

    uint32_t tokens = __shfl_sync(ALL_LANES, both, WARP - 1) & 0xffff;
    uint32_t base = span_base(chunk, tile * WARP);
    uint32_t *all_ends = settled(scratch + before.tokens);
    uint8_t *hints = settled((uint8_t *)(scratch + at.hints_at) + before.tokens);
    if (FORMAT == SF_FORMAT_MULTISLOT && span < sizeof(uint4))
        hints[chunk.counts.tokens + span] = NO_HINT;
#pragma unroll 2
    for (uint32_t token = lane_index(); token < tokens; token += WARP) {
        uint32_t end = base + ends[token];
        all_ends[token] = end;
        if (FORMAT == SF_FORMAT_MULTISLOT)
            hints[token] = count_hint(work.text, chunk.begin, end);
    }
}

/*
 * Follows each MultiSlot record's counts, noting the token at which each cell starts. A thread
 * fetches many hints at a time, because each step depends on the one before.
 */
static __global__ void __launch_bounds__(WARP) walk_records(parse_work work, uint32_t records)
{
    constexpr uint32_t FETCHES = 8;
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
