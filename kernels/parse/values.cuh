/*
 * The kernel that turns tokens into a block's values, one token to a thread. A first pass takes
 * those that are only digits, or empty. The rest are left for a second, which keeps the first
 * short.
 */
#ifndef SF_KERNELS_PARSE_VALUES_CUH
#define SF_KERNELS_PARSE_VALUES_CUH

#include "kernels/parse/tile.cuh"

/* The cell that a token lies in. */
struct cell_extent {
    uint32_t number;
    uint32_t first; /* its tokens */
    uint32_t count;
};

/* What a token is for. */
struct token_role {
    sf_token token;
    sf_column column;
    sf_cell cell;
    uint32_t item;  /* its index in the cell; a MultiSlot count is 0 */
    bool is_needed; /* not skipped, nor an early part of a text that is no list */
    bool is_joined; /* the last part of such a text */
    bool is_misplaced;
};

static __device__ __forceinline__ sf_column load_column(const sf_column *from)
{
    uint4 words = __ldg((const uint4 *)from);
    sf_column column;
    memcpy(&column, &words, sizeof column);
    return column;
}

/* One chunk, as the threads that parse its tokens see it. */
template <sf_format FORMAT, bool TOKENS_ARE_CELLS> struct chunk_parser {
    const uint8_t *text; /* staged in the first pass, and the job's in the second */
    sf_row_layout layout;
    const sf_column *columns;
    uint32_t begin;
    uint32_t column_count;
    uint32_t reciprocal; /* of column_count, rounded down */
    uint32_t cells;
    const uint32_t *ends;
    const uint32_t *firsts;
    uint8_t *block;
    uint64_t *lists;
    sf_block_parts parts;
    bool lists_by_token;

    __device__ __forceinline__ chunk_parser(const parse_work &work, uint32_t index,
                                            const uint8_t *own_text)
        : text(own_text), layout(work.layout)
    {
        const sf_chunk chunk = work.chunks[index];
        sf_block_size size;
        sf_size_block(&chunk, layout, &size);
        columns = settled(work.columns + chunk.dialect.first_column);
        begin = chunk.begin;
        column_count = chunk.dialect.column_count;
        reciprocal = UINT32_MAX / column_count;
        cells = size.rows * column_count;
        ends = work.scratch_of(index);
        firsts = settled(ends + sf_lay_out_scratch(&chunk).cell_firsts_at);
        block = settled(chunk.block);
        parts = sf_parts_of(&chunk, layout);
        lists = settled(parts.lists);
        lists_by_token = size.list_words == chunk.counts.tokens;
    }

    __device__ __forceinline__ cell_extent extent_of(uint32_t cell) const
    {
        if (TOKENS_ARE_CELLS)
            return { cell, cell, 1 };
        const uint32_t *first = firsts + cell;
        return { cell, __ldg(first), __ldg(first + 1) - __ldg(first) };
    }

    /* The cells of 32 tokens in a row, one a lane. *current is at or just before the first one's.
     */
    __device__ __forceinline__ uint32_t follow_cells(uint32_t first_token, uint32_t *current) const
    {
        if (TOKENS_ARE_CELLS)
            return first_token + lane_index();
        uint32_t start = __ldg(firsts + min(*current + 1 + lane_index(), cells)) - first_token;
        uint32_t starts = bits_of_any_lane(start < WARP ? 1U << start : 0);
        uint32_t own = *current + __popc(starts << (WARP - 1 - lane_index()));
        *current += __popc(starts);
        return own;
    }

    __device__ __forceinline__ token_role role_of(uint32_t number, sf_token token,
                                                  cell_extent extent) const
    {
        uint32_t row = __umulhi(extent.number, reciprocal);
        uint32_t column_number = extent.number - row * column_count;
        if (column_number >= column_count) {
            column_number -= column_count;
            row++;
        }
        uint32_t extras = extent.first - extent.number; /* earlier tokens that start no cell */
        token_role role = { token,
                            load_column(columns + column_number),
                            { block + (size_t)row * layout.bytes, lists + extras, extent.count },
                            number - extent.first };
        role.is_needed = role.column.type != SF_SLOT_SKIP;
        if (FORMAT == SF_FORMAT_MULTISLOT) {
            role.cell.length--;
            return role;
        }

        bool is_last = role.item == extent.count - 1;
        bool ends_line = text[role.token.end] == '\n';
        role.is_misplaced = is_last && ends_line != (column_number == column_count - 1);
        /* Or under CRLF every line would leave a token for the second pass. */
        role.token.end -=
            ends_line && role.token.begin < role.token.end && text[role.token.end - 1] == '\r';
        role.cell.list = lists + (lists_by_token ? extent.first : 2 * extras);
        if (!TOKENS_ARE_CELLS && !(role.column.flags & SF_COLUMN_LIST)) {
            role.is_needed &= is_last;
            role.is_joined = extent.count > 1;
        }
        return role;
    }

    /* Returns false to leave the token for the second pass, which also judges any fault. */
    __device__ __forceinline__ bool parse_usual(token_role role) const
    {
        bool is_count = FORMAT == SF_FORMAT_MULTISLOT && role.item == 0;
        bool is_empty = FORMAT == SF_FORMAT_DELIMITED && role.token.begin == role.token.end &&
                        role.cell.length == 1;
        uint64_t word;
        bool has_value = sf_convert_digits(role.column.type, text, role.token, &word) && !is_count;
        role.cell.length -= is_empty;
        if (!role.is_needed || !(has_value || is_count || is_empty))
            return !role.is_needed && !role.is_misplaced;
        if (has_value)
            sf_store_value(role.cell, role.column, layout,
                           role.item - (FORMAT == SF_FORMAT_MULTISLOT), word);
        return !role.is_misplaced &&
               (role.item > 0 || !sf_open_cell(role.cell, role.column, layout));
    }

    /* Returns false when the token shows the chunk to be malformed. */
    __device__ __forceinline__ bool parse_any(token_role role, cell_extent extent) const
    {
        sf_cell &cell = role.cell;
        if (!role.is_needed)
            return !role.is_misplaced;
        if (role.is_joined) {
            role.token.begin = token_at(begin, ends, extent.first).begin;
            cell.length = 1;
            role.item = 0;
        }
        if (sf_is_string(role.column) && cell.length == 1)
            cell.list =
                sf_string_room(parts, role.column, extent.number / column_count, role.token.begin);
        if (FORMAT == SF_FORMAT_MULTISLOT)
            return !(role.item == 0 ? sf_open_cell(cell, role.column, layout)
                                    : sf_parse_value(text, sf_trim_front(text, role.token), cell,
                                                     role.column, layout, role.item - 1));
        uint32_t cell_begin =
            role.item ? token_at(begin, ends, extent.first).begin : role.token.begin;
        return !role.is_misplaced &&
               !sf_parse_item(text, &role.token, cell_begin, cell, role.column, layout, role.item);
    }
};

/* A tile's tokens. `first_begin` and `origin` are offsets in the job's text. */
struct tile_tokens {
    const uint16_t *ends;
    uint32_t origin;
    uint32_t first_begin;
    uint32_t first_number;
    uint32_t first_cell;
};

/* Bit i of `left` stands for this lane's token in step i of the first pass. */
template <sf_format FORMAT, bool TOKENS_ARE_CELLS>
static __device__ __noinline__ void parse_left_tokens(const parse_work &work, uint32_t index,
                                                      tile_tokens tile, uint64_t left)
{
    const chunk_parser<FORMAT, TOKENS_ARE_CELLS> parser(work, index, work.text);
    uint32_t cells = min(parser.cells - tile.first_cell, SF_TILE_BYTES);
    bool valid = true;
    for (; left && valid; left &= left - 1) {
        uint32_t own = sf_lowest_bit(left) * WARP + lane_index();
        uint32_t number = tile.first_number + own;
        sf_token token = { own ? tile.origin + tile.ends[own - 1] + 1 : tile.first_begin,
                           tile.origin + tile.ends[own] };
        cell_extent extent = parser.extent_of(
            TOKENS_ARE_CELLS
                ? number
                : tile.first_cell + sf_find_run(parser.firsts + tile.first_cell, cells, number));
        valid = parser.parse_any(parser.role_of(number, token, extent), extent);
    }
    if (!valid)
        work.reject(index);
}

/* A job has one format, but only some of its chunks may hold lists: each kind takes its own kernel.
 */
template <sf_format FORMAT, bool TOKENS_ARE_CELLS>
static __global__ void __launch_bounds__(BLOCK_THREADS, 8)
    parse_tiles(const __grid_constant__ parse_work work, uint32_t tiles)
{
    if (warp_index() >= tiles)
        return;
    const auto [index, number, chunk] = find_tile(work);
    /* After a rejected walk, the cells' starts are no table to search. */
    if (!chunk.block || __any_sync(ALL_LANES, chunk.malformed) ||
        sf_tokens_are_cells(&chunk) != TOKENS_ARE_CELLS)
        return;
    const staged_tile staged = stage_tile(work, chunk, index, number, true);
    const tile_storage &storage = storage_of_warp();
    if (staged.tokens == 0)
        return;

    const chunk_parser<FORMAT, TOKENS_ARE_CELLS> parser(work, index, (const uint8_t *)storage.text);
    uint32_t first = staged.before.tokens;
    const tile_tokens tile = {
        storage.ends, staged.origin, first_token_begin(work, chunk, index, number), first,
        TOKENS_ARE_CELLS ? first : warp_find_run(parser.firsts, parser.cells, first)
    };
    uint32_t current_cell = tile.first_cell;
    uint64_t left = 0;
#pragma unroll 1
    for (uint32_t own = lane_index(); own - lane_index() < staged.tokens; own += WARP) {
        uint32_t cell = parser.follow_cells(first + own - lane_index(), &current_cell);
        if (own >= staged.tokens)
            continue;
        sf_token token = { own ? storage.ends[own - 1] + 1U : tile.first_begin - tile.origin,
                           storage.ends[own] };
        bool is_staged = token.begin <= token.end;
        if (!is_staged ||
            !parser.parse_usual(parser.role_of(first + own, token, parser.extent_of(cell))))
            left |= 1ULL << own / WARP;
    }
    if (left)
        parse_left_tokens<FORMAT, TOKENS_ARE_CELLS>(work, index, tile, left);
}

#endif
