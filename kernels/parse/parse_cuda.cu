/*
 * The GPU's parser. Work is divided by bytes and then by tokens, never by records, so one long
 * record spreads over the whole GPU. Only the chain of MultiSlot counts is followed in order.
 */
#include "kernels/device/launch.cuh"
#include "kernels/parse/backends.h"
#include "kernels/parse/token.h"

namespace
{

constexpr uint32_t TILE_WARPS = 4;
constexpr uint32_t RUN_THREADS = 256;
constexpr uint8_t NO_HINT = 255;

/* A job, as kernels see it. */
struct work {
    const uint8_t *text;
    const sf_column *columns;
    sf_row_layout layout;
    uint32_t chunk_count;
    sf_chunk *chunks;     /* the device's copy */
    sf_chunk *results;    /* the host's */
    sf_counts *tile_sums; /* each tile's counts; after summing, those before it in its chunk */
    uint32_t *scratch;

    __device__ const uint32_t *starts(sf_start kind) const
    {
        return sf_starts(chunks, chunk_count, kind);
    }

    /* The chunk that item number *item of a launch belongs to. Makes *item relative to it. */
    __device__ uint32_t chunk_of(sf_start kind, uint32_t *item) const
    {
        uint32_t index = sf_find_run(starts(kind), chunk_count, *item);
        *item -= starts(kind)[index];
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

__host__ __device__ uint32_t first_span(const sf_chunk &chunk)
{
    return chunk.begin / SF_SPAN_BYTES * SF_SPAN_BYTES;
}

__host__ __device__ uint32_t tiles_of(const sf_chunk &chunk)
{
    return (chunk.end - first_span(chunk) + SF_TILE_BYTES - 1) / SF_TILE_BYTES;
}

__device__ __forceinline__ sf_marks lane_marks(const work &work, const sf_chunk &chunk,
                                               uint32_t tile)
{
    uint32_t base = first_span(chunk) + tile * SF_TILE_BYTES + lane_index() * SF_SPAN_BYTES;
    return base < chunk.end ? sf_find_marks(work.text, base, chunk.begin, chunk.end, chunk.dialect)
                            : sf_marks{ 0, 0, 0 };
}

/* Both counts of the lanes up to this one, the groups' in the upper half. */
__device__ uint32_t count_up_to_lane(const sf_marks &marks)
{
    return sum_up_to_lane(sf_count_bits(marks.tokens) | sf_count_bits(marks.groups) << 16);
}

__global__ void count_tiles(work work, uint32_t tiles)
{
    uint32_t tile = warp_index();
    if (tile >= tiles)
        return;
    const sf_chunk chunk = work.chunks[work.chunk_of(SF_START_TILE, &tile)];
    uint32_t both = count_up_to_lane(lane_marks(work, chunk, tile));
    if (lane_index() == WARP - 1)
        work.tile_sums[warp_index()] = { both & 0xffff, both >> 16 };
}

__global__ void sum_tiles(work work)
{
    uint32_t index = warp_index();
    if (index >= work.chunk_count)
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

/* The value of a token of one or two digits, which spares the walk from reading text. */
__device__ uint8_t count_hint(const uint8_t *text, uint32_t begin, uint32_t end)
{
    uint32_t units = text[end - 1] - '0';
    uint8_t second = end - begin > 1 ? text[end - 2] : ' ';
    uint8_t third = end - begin > 2 ? text[end - 3] : ' ';
    uint32_t tens = second - '0';
    if (units < 10 && sf_is_white(second))
        return (uint8_t)units;
    return units < 10 && tens < 10 && sf_is_white(third) ? (uint8_t)(10 * tens + units) : NO_HINT;
}

/* Lists where each token ends, and which token each group starts with. */
__global__ void __launch_bounds__(TILE_WARPS *WARP) index_tiles(work work, uint32_t tiles)
{
    /* Through shared memory, so that the warp's stores are contiguous. */
    __shared__ uint16_t staging[TILE_WARPS][SF_TILE_BYTES];
    uint16_t *ends = staging[threadIdx.x / WARP];

    uint32_t tile = warp_index();
    if (tile >= tiles)
        return;
    uint32_t index = work.chunk_of(SF_START_TILE, &tile);
    const sf_chunk chunk = work.chunks[index];
    if (!chunk.block)
        return;
    const sf_counts before = work.tile_sums[warp_index()];
    const sf_marks marks = lane_marks(work, chunk, tile);
    uint32_t both = count_up_to_lane(marks);
    uint32_t first_token = (both & 0xffff) - sf_count_bits(marks.tokens);

    uint16_t *end = ends + first_token;
    for (uint32_t half = 0; half < 2; half++)
        for (uint32_t rest = (uint32_t)(marks.tokens >> 32 * half); rest; rest &= rest - 1)
            *end++ = (uint16_t)(lane_index() * SF_SPAN_BYTES + 32 * half + __ffs(rest) - 1);

    uint32_t *scratch = work.scratch_of(index);
    const sf_scratch_layout at = sf_lay_out_scratch(&chunk);
    if (!sf_tokens_are_cells(&chunk)) {
        uint32_t *firsts = scratch + at.group_firsts_at;
        if (tile == 0 && lane_index() == 0)
            firsts[0] = 0;
        firsts += before.groups + (both >> 16) - sf_count_bits(marks.groups);
        for (uint64_t rest = marks.groups; rest; rest &= rest - 1)
            *++firsts =
                before.tokens + first_token + sf_count_bits(marks.tokens & (rest ^ (rest - 1)));
    }
    __syncwarp();

    uint32_t tokens = __shfl_sync(ALL_LANES, both, WARP - 1) & 0xffff;
    uint32_t base = first_span(chunk) + tile * SF_TILE_BYTES;
    uint8_t *hints = (uint8_t *)(scratch + at.hints_at);
    for (uint32_t token = lane_index(); token < tokens; token += WARP) {
        scratch[before.tokens + token] = base + ends[token];
        if (chunk.dialect.format == SF_FORMAT_MULTISLOT)
            hints[before.tokens + token] = count_hint(work.text, chunk.begin, base + ends[token]);
    }
}

__device__ __forceinline__ sf_token token_at(const sf_chunk &chunk, const uint32_t *ends,
                                             uint32_t token)
{
    return { token ? ends[token - 1] + 1 : chunk.begin, ends[token] };
}

/* Follows each MultiSlot record's counts, noting the token at which each cell starts. */
__global__ void walk_records(work work, uint32_t records)
{
    uint32_t record = thread_index();
    if (record >= records)
        return;
    uint32_t index = work.chunk_of(SF_START_RECORD, &record);
    const sf_chunk chunk = work.chunks[index];
    const sf_scratch_layout at = sf_lay_out_scratch(&chunk);
    uint32_t *scratch = work.scratch_of(index);
    const uint8_t *hints = (const uint8_t *)(scratch + at.hints_at);
    uint32_t columns = chunk.dialect.column_count;
    uint32_t *firsts = scratch + at.cell_firsts_at + record * columns;

    uint32_t token = scratch[at.group_firsts_at + record];
    uint32_t end = scratch[at.group_firsts_at + record + 1];
    uint32_t column = 0;
    for (; column < columns && token < end; column++) {
        firsts[column] = token;
        uint64_t count = __ldg(hints + token);
        if (count == NO_HINT) {
            sf_token head = sf_trim_front(work.text, token_at(chunk, scratch, token));
            if (!sf_parse_unsigned(work.text + head.begin, head.end - head.begin, &count))
                count = end;
        }
        token += 1 + (uint32_t)sf_min(count, end);
    }
    if (column < columns || token != end)
        work.reject(index);
    if (record == chunk.counts.groups - 1)
        firsts[columns] = end;
}

/* One chunk, as the threads that parse its tokens see it. */
template <sf_format FORMAT, bool TOKENS_ARE_CELLS> struct chunk_parser {
    const work &job;
    const sf_chunk &chunk;
    const uint32_t *ends;
    const uint32_t *firsts;
    uint64_t *lists;
    uint32_t cells;
    bool lists_by_token;

    __device__ chunk_parser(const work &work, const sf_chunk &own, const uint32_t *scratch)
        : job(work), chunk(own), ends(scratch),
          firsts(scratch + sf_lay_out_scratch(&own).cell_firsts_at)
    {
        sf_block_size size;
        sf_size_block(&chunk, job.layout, &size);
        cells = size.rows * chunk.dialect.column_count;
        lists = (uint64_t *)(chunk.block + size.bytes) - size.list_words;
        lists_by_token = size.list_words == chunk.counts.tokens;
    }

    /* False when the token shows the chunk to be malformed. */
    __device__ __forceinline__ bool parse(uint32_t number) const
    {
        uint32_t cell_number = TOKENS_ARE_CELLS ? number : sf_find_run(firsts, cells, number);
        uint32_t first = TOKENS_ARE_CELLS ? number : firsts[cell_number];
        uint32_t row = cell_number / chunk.dialect.column_count;
        uint32_t column_number = cell_number - row * chunk.dialect.column_count;
        const sf_column column = job.columns[chunk.dialect.first_column + column_number];
        sf_token token = token_at(chunk, ends, number);
        sf_cell cell = { chunk.block + (size_t)row * job.layout.bytes, nullptr,
                         TOKENS_ARE_CELLS ? 1 : firsts[cell_number + 1] - first };
        uint32_t item = number - first;
        uint32_t separators_before = first - cell_number; /* or values, in MultiSlot text */

        if (FORMAT == SF_FORMAT_MULTISLOT) {
            if (column.type == SF_SLOT_SKIP)
                return true;
            cell.length--;
            cell.list = lists + separators_before;
            if (item-- == 0)
                return !sf_open_cell(cell, column, job.layout);
            token = sf_trim_front(job.text, token);
        } else {
            bool is_last = item == cell.length - 1;
            bool ends_row = column_number == chunk.dialect.column_count - 1;
            if (is_last && ends_row != (job.text[token.end] == '\n'))
                return false;
            if (column.type == SF_SLOT_SKIP)
                return true;
            if (!TOKENS_ARE_CELLS && !(column.flags & SF_COLUMN_LIST)) {
                if (!is_last)
                    return true;
                token.begin = token_at(chunk, ends, first).begin;
                cell.length = 1;
                item = 0;
            }
            cell.list = lists + (lists_by_token ? first : 2 * separators_before);
            if (sf_enter_delimited(job.text, &token, &cell, column, job.layout, item))
                return false;
            if (cell.length == 0)
                return true;
        }
        return !sf_parse_value(job.text, token, cell, column, job.layout, item);
    }
};

/* A job has one format, but only some of its chunks may hold lists: each takes its own kernel. */
template <sf_format FORMAT, bool TOKENS_ARE_CELLS>
__global__ void __launch_bounds__(RUN_THREADS, 4) parse_tokens(work work)
{
    uint32_t run = blockIdx.x;
    uint32_t index = work.chunk_of(SF_START_RUN, &run);
    const sf_chunk chunk = work.chunks[index];
    if (chunk.malformed || sf_tokens_are_cells(&chunk) != TOKENS_ARE_CELLS)
        return;
    const chunk_parser<FORMAT, TOKENS_ARE_CELLS> parser(work, chunk, work.scratch_of(index));
    uint32_t end = min((run + 1) * SF_TOKEN_RUN, chunk.counts.tokens);
    bool valid = true;
#pragma unroll 1
    for (uint32_t token = run * SF_TOKEN_RUN + threadIdx.x; token < end; token += RUN_THREADS)
        valid &= parser.parse(token);
    if (!valid)
        work.reject(index);
}

/* Stores what `share` gives each chunk as running totals, and returns the sum. */
template <typename Share> uint32_t lay_out(const sf_parse_job *job, sf_start kind, Share share)
{
    uint32_t *starts = sf_starts(job->chunks, job->chunk_count, kind);
    uint32_t total = 0;
    for (uint32_t i = 0; i < job->chunk_count; i++) {
        starts[i] = total;
        total += share(job->chunks[i]);
    }
    return total;
}

work send_job(cudaStream_t stream, const sf_parse_job *job, void *scratch)
{
    size_t table_bytes = sf_parse_table_bytes(job->chunk_count);
    fetch_table(stream, job->notes, job->chunks, table_bytes);
    return { job->text,
             job->columns,
             job->layout,
             job->chunk_count,
             (sf_chunk *)job->notes,
             seen_by_gpu(job->chunks),
             (sf_counts *)((char *)job->notes + table_bytes),
             (uint32_t *)scratch };
}

} // namespace

int sf_parse_measure_cuda(sf_device *device, sf_stream *queue, const sf_parse_job *job,
                          sf_error *err)
{
    SF_CUDA_USE(device);
    cudaStream_t stream = (cudaStream_t)queue;
    uint32_t tiles = lay_out(job, SF_START_TILE, tiles_of);
    work work = send_job(stream, job, nullptr);
    count_tiles<<<blocks_for(tiles, TILE_WARPS), TILE_WARPS * WARP, 0, stream>>>(work, tiles);
    sum_tiles<<<blocks_for(job->chunk_count, TILE_WARPS), TILE_WARPS * WARP, 0, stream>>>(work);
    return sf_cuda_check(cudaGetLastError(), "start measuring text on the GPU", err);
}

int sf_parse_fill_cuda(sf_device *device, sf_stream *queue, const sf_parse_job *job, void *scratch,
                       sf_error *err)
{
    SF_CUDA_USE(device);
    cudaStream_t stream = (cudaStream_t)queue;
    bool has_plain = false;
    bool has_lists = false;
    uint32_t tiles = lay_out(job, SF_START_TILE, tiles_of);
    uint32_t runs = lay_out(job, SF_START_RUN, [&](sf_chunk &chunk) {
        chunk.malformed = 0;
        if (!chunk.block || !chunk.counts.tokens)
            return 0U;
        (sf_tokens_are_cells(&chunk) ? has_plain : has_lists) = true;
        return blocks_for(chunk.counts.tokens, SF_TOKEN_RUN);
    });
    uint32_t records = lay_out(job, SF_START_RECORD, [](const sf_chunk &chunk) {
        return chunk.block && chunk.dialect.format == SF_FORMAT_MULTISLOT ? chunk.counts.groups : 0;
    });
    lay_out(job, SF_START_SCRATCH, [](const sf_chunk &chunk) {
        return chunk.block ? sf_lay_out_scratch(&chunk).words : 0;
    });
    if (runs == 0)
        return 0;

    work work = send_job(stream, job, scratch);
    index_tiles<<<blocks_for(tiles, TILE_WARPS), TILE_WARPS * WARP, 0, stream>>>(work, tiles);
    if (records) {
        walk_records<<<blocks_for(records, WARP), WARP, 0, stream>>>(work, records);
        parse_tokens<SF_FORMAT_MULTISLOT, false><<<runs, RUN_THREADS, 0, stream>>>(work);
    }
    if (!records && has_plain)
        parse_tokens<SF_FORMAT_DELIMITED, true><<<runs, RUN_THREADS, 0, stream>>>(work);
    if (!records && has_lists)
        parse_tokens<SF_FORMAT_DELIMITED, false><<<runs, RUN_THREADS, 0, stream>>>(work);
    return sf_cuda_check(cudaGetLastError(), "start parsing on the GPU", err);
}
