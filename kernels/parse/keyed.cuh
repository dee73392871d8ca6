/*
 * The kernel for keyed formats. A warp takes a record: it counts each slot's tokens, lays out the
 * lists, and goes over the tokens again to store each after the earlier ones of its slot.
 */
#ifndef SF_KERNELS_PARSE_KEYED_CUH
#define SF_KERNELS_PARSE_KEYED_CUH

#include "kernels/parse/keyed.h"
#include "kernels/parse/work.cuh"

/* A record's first tokens are kept from counting to storing. Later ones are resolved twice. */
constexpr uint32_t KEPT_TOKENS = 2 * WARP;

struct record_storage {
    uint32_t cells[SF_KEYED_CELL_WORDS * SF_KEYED_SHARED_CELLS];
    sf_keyed_token tokens[KEPT_TOKENS];
};

template <sf_format FORMAT>
static __global__ void __launch_bounds__(BLOCK_THREADS, 8)
    parse_keyed_records(parse_work work, uint32_t records)
{
    __shared__ record_storage storages[BLOCK_WARPS];
    record_storage &storage = storages[threadIdx.x / WARP];
    if (warp_index() >= records)
        return;
    uint32_t record;
    uint32_t index = work.chunk_of_warp(SF_START_RECORD, &record);
    sf_chunk chunk = work.chunks[index];
    chunk.dialect.format = FORMAT;
    const sf_dialect dialect = chunk.dialect;
    const sf_column *columns = work.columns + dialect.first_column;
    const sf_scratch_layout at = sf_lay_out_scratch(&chunk);
    uint32_t *scratch = work.scratch_of(index);
    uint32_t *lengths = dialect.column_count <= SF_KEYED_SHARED_CELLS
                            ? storage.cells
                            : scratch + at.cell_firsts_at +
                                  (size_t)record * SF_KEYED_CELL_WORDS * dialect.column_count;
    uint32_t *starts = lengths + dialect.column_count;
    uint32_t *stored = starts + dialect.column_count;
    const uint32_t first = scratch[at.group_firsts_at + record];
    uint32_t tokens = scratch[at.group_firsts_at + record + 1] - first;
    uint32_t last_column = SF_KEY_IGNORED;
    auto resolve = [&](uint32_t own) {
        sf_keyed_token token =
            own < tokens ? sf_resolve_token(work.text, token_at(chunk.begin, scratch, first + own),
                                            own, dialect, columns)
                         : sf_keyed_token{ SF_KEY_IGNORED };
        if (dialect.value_lists) {
            uint32_t heads = __ballot_sync(ALL_LANES, token.column != SF_KEY_AS_BEFORE) &
                             ALL_LANES >> (WARP - 1 - lane_index());
            uint32_t column = __shfl_sync(ALL_LANES, token.column, 31 - __clz(heads | 1));
            token.column = heads ? column : last_column;
            last_column = __shfl_sync(ALL_LANES, token.column, WARP - 1);
        }
        return token;
    };

    for (uint32_t column = lane_index(); column < dialect.column_count; column += WARP)
        lengths[column] = stored[column] = 0;
    __syncwarp();
    bool valid = true;
    for (uint32_t base = 0; base < tokens; base += WARP) {
        const sf_keyed_token token = resolve(base + lane_index());
        if (base < KEPT_TOKENS)
            storage.tokens[base + lane_index()] = token;
        uint32_t column = token.column;
        uint32_t comments = __ballot_sync(ALL_LANES, column == SF_KEY_COMMENT);
        tokens = comments ? base + __ffs(comments) - 1 : tokens;
        column = base + lane_index() < tokens ? column : SF_KEY_IGNORED;
        valid &= column != SF_KEY_MALFORMED;
        uint32_t alike = __match_any_sync(ALL_LANES, column);
        if (column < SF_KEY_IGNORED && lane_index() == __ffs(alike) - 1)
            lengths[column] += __popc(alike);
        __syncwarp();
    }
    valid &= tokens >= dialect.leading;

    const sf_block_parts parts = sf_parts_of(&chunk, work.layout);
    uint8_t *row = chunk.block + (size_t)record * work.layout.bytes;
    uint32_t used = first * sf_words_per_token(dialect);
    for (uint32_t column = lane_index(); column - lane_index() < dialect.column_count;
         column += WARP) {
        bool exists = column < dialect.column_count;
        uint32_t words = exists ? sf_keyed_list_words(columns[column], lengths[column]) : 0;
        uint32_t end = used + sum_up_to_lane(words);
        if (exists) {
            starts[column] = end - words;
            valid &= !sf_open_keyed_cell({ row, parts.lists + starts[column], lengths[column] },
                                         columns[column], work.layout);
        }
        used = __shfl_sync(ALL_LANES, end, WARP - 1);
    }
    __syncwarp();

    for (uint32_t base = 0; base < tokens; base += WARP) {
        sf_keyed_token token =
            base < KEPT_TOKENS ? storage.tokens[base + lane_index()] : resolve(base + lane_index());
        token.column = base + lane_index() < tokens ? token.column : SF_KEY_IGNORED;
        if (dialect.value_lists)
            last_column = __shfl_sync(ALL_LANES, token.column, WARP - 1);
        bool is_used = token.column < SF_KEY_IGNORED;
        uint32_t alike = __match_any_sync(ALL_LANES, token.column);
        uint32_t earlier = __popc(alike & ((1U << lane_index()) - 1));
        uint32_t item = is_used ? stored[token.column] + earlier : 0;
        __syncwarp();
        if (is_used) {
            const sf_column column = columns[token.column];
            if (earlier == 0)
                stored[token.column] += __popc(alike);
            sf_cell cell = { row, parts.lists + starts[token.column], lengths[token.column] };
            if (sf_is_string(column))
                cell.list = sf_string_room(parts, column, record, token.value.begin);
            valid &= !sf_parse_keyed_value(work.text, token, cell, column, work.layout, item);
        }
        __syncwarp();
    }
    if (!valid)
        work.reject(index);
}

#endif
