#include "kernels/graph/draft.h"

#include <stdlib.h>

#include "kernels/graph/line_steps.h"

static void resize_table(struct sf_draft *draft, uint64_t size)
{
    struct sf_work *work = draft->work;
    struct sf_id_table old = draft->table;
    uint64_t words = (size + 1) * (SF_ENTRY_TYPES + old.type_words);
    draft->table.size = size;
    draft->table.entries = sf_work_filled(work, words * sizeof(uint64_t), 0xff);
    if (old.entries)
        SF_WORK_RUN(work, sf_move_ids, old.size + 1, old, draft->table);
    sf_work_free(work, old.entries);
}

void sf_draft_start(struct sf_draft *draft, struct sf_work *work, uint32_t most_types,
                    bool has_strings, uint64_t seed)
{
    *draft = (struct sf_draft){
        .work = work,
        .has_strings = has_strings,
        .table.type_words = most_types > 1 ? (uint32_t)sf_divide_up(most_types, 64) : 0,
        .piece = { .seed = seed, .state = sf_work_filled(work, sizeof draft->state, 0) },
    };
    resize_table(draft, 2);
}

void sf_draft_end(struct sf_draft *draft)
{
    free(draft->runs);
}

void sf_draft_start_piece(struct sf_draft *draft, uint64_t count)
{
    struct sf_work *work = draft->work;
    struct sf_id_piece *piece = &draft->piece;
    piece->keys = sf_work_reserve(work, piece->keys, 0, count * sizeof *piece->keys);
    piece->types = sf_work_reserve(work, piece->types, 0, count);
    if (draft->has_strings)
        piece->texts = sf_work_reserve(work, piece->texts, 0, count * sizeof *piece->texts);
    sf_work_fill(work, piece->state, 0xff, sizeof piece->state->fault);
}

void sf_draft_add_ids(struct sf_draft *draft, uint64_t count, uint64_t text_bytes)
{
    struct sf_work *work = draft->work;
    /* Half full at most, or four fifths if every id of the piece is new. */
    uint64_t known = draft->state.ids;
    uint64_t size = draft->table.size;
    while (size < 2 * known || 4 * size < 5 * (known + count))
        size *= 2;
    if (size > draft->table.size)
        resize_table(draft, size);
    uint64_t words = draft->state.text_words;
    uint64_t most_words = words + text_bytes / 8 + 2 * count;
    if (draft->has_strings && most_words > UINT32_MAX)
        sf_work_fail(work, -EFBIG, "its distinct ids are more than 32GiB of text, the limit");
    if (draft->has_strings)
        draft->table.text = sf_work_reserve(work, draft->table.text, 8 * words, 8 * most_words);
    SF_WORK_RUN(work, sf_add_ids, count, draft->table, draft->piece);
    sf_draft_check(draft);
    if (draft->state.ids > SF_MAX_NODES)
        sf_work_fail(work, -EFBIG, "it has more than %u nodes, the limit", SF_MAX_NODES);
}

bool sf_draft_check(struct sf_draft *draft)
{
    sf_work_copy(draft->work, &draft->state, draft->piece.state, sizeof draft->state);
    return draft->work->rc || draft->state.fault == UINT64_MAX;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the step writes them */
bool sf_draft_find_ids(struct sf_draft *draft, uint64_t count, uint32_t *numbers)
{
    SF_WORK_RUN(draft->work, sf_find_ids, count, draft->table, draft->piece, numbers);
    return sf_draft_check(draft);
}

uint64_t sf_draft_add_edges(struct sf_draft *draft, uint32_t type, uint64_t count, bool has_weights)
{
    struct sf_work *work = draft->work;
    uint64_t first = draft->edge_count;
    uint64_t room = sf_max(first + count, draft->expected_edges);
    draft->pairs = sf_work_reserve(work, draft->pairs, 8 * first, 8 * room);
    if (has_weights && !draft->weights) {
        draft->weights = sf_work_alloc(work, 4 * room);
        SF_WORK_RUN(work, sf_fill_weights, first, draft->weights);
    } else if (draft->weights) {
        draft->weights = sf_work_reserve(work, draft->weights, 4 * first, 4 * room);
    }
    if (draft->weights && !has_weights)
        SF_WORK_RUN(work, sf_fill_weights, count, draft->weights + first);

    if (!sf_grow(&draft->runs, &draft->run_capacity, draft->run_count + 1, sizeof *draft->runs))
        sf_work_fail(work, -ENOMEM, "out of host memory");
    else if (draft->run_count && draft->runs[draft->run_count - 1].type == type)
        draft->runs[draft->run_count - 1].count += count;
    else
        draft->runs[draft->run_count++] = (struct sf_edge_run){ type, first, count };
    draft->edge_count += count;
    return first;
}
