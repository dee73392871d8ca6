/* Numbers a draft's nodes by type and then by id, and puts their names and slots in that order. */
#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/graph/draft.h"
#include "kernels/graph/row_steps.h"

static void *download(struct sf_work *work, const void *from, uint64_t bytes)
{
    void *copy = work->rc ? NULL : malloc(bytes + 1);
    if (!copy)
        sf_work_fail(work, -ENOMEM, "out of host memory");
    sf_work_copy(work, copy, from, bytes);
    return copy;
}

struct string {
    uint64_t head; /* its next bytes, which decide most comparisons without a cache miss */
    uint32_t place;
    uint32_t number;
};

static int compare_strings(const void *one, const void *other, void *text)
{
    const struct string *a = one;
    const struct string *b = other;
    if (a->head != b->head)
        return a->head < b->head ? -1 : 1;
    const uint64_t *x = (const uint64_t *)text + a->place;
    const uint64_t *y = (const uint64_t *)text + b->place;
    int order = memcmp(x + 1, y + 1, sf_min(*x, *y));
    return order ? order : (*x > *y) - (*x < *y);
}

/* The length of what all the strings start with, such as "user_". */
static uint64_t shared_bytes(const uint64_t *text, const uint64_t *places, uint64_t count)
{
    uint64_t shared = count ? text[places[0]] : 0;
    for (uint64_t i = 1; shared > 0 && i < count; i++) {
        shared = sf_min(shared, text[places[i]]);
        while (memcmp(text + places[0] + 1, text + places[i] + 1, shared) != 0)
            shared--;
    }
    return shared;
}

/* Its eight bytes from `first` on, as a number that sorts as they do. */
static uint64_t head_of(const uint64_t *string, uint64_t first)
{
    uint64_t head = 0;
    if (first < *string)
        memcpy(&head, (const char *)(string + 1) + first, sf_min(*string - first, sizeof head));
    return be64toh(head);
}

static void sort_ties(const uint64_t *heads, struct string *strings, uint64_t count, uint64_t *text,
                      uint64_t bytes_alike)
{
    for (uint64_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && heads[end] == heads[first])
            end++;
        if (end - first == 1)
            continue;
        for (struct string *string = strings + first; string < strings + end; string++)
            string->head = head_of(text + string->place, bytes_alike);
        qsort_r(strings + first, end - first, sizeof *strings, compare_strings, text);
    }
}

/* The device sorts them by the first eight bytes that can differ, and the host does the rest. */
static void sort_strings(struct sf_work *work, struct sf_id_list *list, uint64_t count,
                         uint64_t *text)
{
    uint64_t *places = download(work, list->keys, count * sizeof *places);
    uint64_t *keys = malloc(count * sizeof *keys + 1);
    uint32_t *numbers = malloc(count * sizeof *numbers + 1);
    struct string *strings = malloc(count * sizeof *strings + 1);
    if (!keys || !numbers || !strings)
        sf_work_fail(work, -ENOMEM, "out of host memory");
    count = work->rc ? 0 : count;
    uint64_t shared = shared_bytes(text, places, count);
    for (uint64_t i = 0; i < count; i++)
        keys[i] = head_of(text + places[i], shared);
    sf_work_copy(work, list->keys, keys, count * sizeof *keys);
    sf_work_sort(work, &list->keys, &list->numbers, count, 64);
    sf_work_copy(work, keys, list->keys, count * sizeof *keys);
    sf_work_copy(work, numbers, list->numbers, count * sizeof *numbers);

    count = work->rc ? 0 : count;
    for (uint64_t i = 0; i < count; i++)
        strings[i] = (struct string){ .place = (uint32_t)places[numbers[i]], .number = numbers[i] };
    sort_ties(keys, strings, count, text, shared + sizeof *keys);
    for (uint64_t i = 0; i < count; i++) {
        keys[i] = strings[i].place;
        numbers[i] = strings[i].number;
    }
    sf_work_copy(work, list->keys, keys, count * sizeof *keys);
    sf_work_copy(work, list->numbers, numbers, count * sizeof *numbers);
    free(strings);
    free(numbers);
    free(keys);
    free(places);
}

/* The topology's ids are places in `text` until now. */
static void write_names(struct sf_work *work, const uint64_t *text, struct sf_finished_graph *out)
{
    uint64_t count = out->topology.node_count;
    uint64_t *places = download(work, out->topology.ids, count * sizeof *places);
    sf_work_free(work, out->topology.ids);
    out->topology.ids = NULL;
    out->name_bytes = (count + 1) * sizeof *out->names;
    for (uint64_t i = 0; !work->rc && i < count; i++)
        out->name_bytes += text[places[i]];
    out->names = work->rc ? NULL : calloc(1, out->name_bytes);
    if (!out->names)
        sf_work_fail(work, -ENOMEM, "out of host memory");
    for (uint64_t i = 0; !work->rc && i < count; i++) {
        const uint64_t *own = text + places[i];
        memcpy((char *)(out->names + count + 1) + out->names[i], own + 1, *own);
        out->names[i + 1] = out->names[i] + *own;
    }
    free(places);
}

static struct sf_id_list list_ids(struct sf_draft *draft)
{
    struct sf_work *work = draft->work;
    uint64_t count = draft->state.ids;
    uint32_t words = draft->table.type_words;
    sf_work_free(work, draft->piece.keys);
    sf_work_free(work, draft->piece.types);
    sf_work_free(work, draft->piece.texts);
    struct sf_id_list list = { sf_work_alloc(work, 8 * count), sf_work_alloc(work, 4 * count),
                               sf_work_alloc(work, 8 * count * words), words };
    SF_WORK_RUN(work, sf_list_ids, draft->table.size + 1, draft->table, list);
    sf_work_free(work, draft->table.entries);
    return list;
}

static void renumber(struct sf_draft *draft, const struct sf_graph_plan *plan, uint32_t type,
                     const uint32_t *nodes)
{
    struct sf_work *work = draft->work;
    for (size_t i = 0; !work->rc && i < draft->run_count; i++) {
        struct sf_edge_run run = draft->runs[i];
        uint32_t *ends = (uint32_t *)(draft->pairs + run.first);
        if (plan->edge_types[run.type].source == type)
            SF_WORK_RUN(work, sf_renumber, run.count, .numbers = ends, .stride = 2, .nodes = nodes);
        if (plan->edge_types[run.type].target == type)
            SF_WORK_RUN(work, sf_renumber, run.count, .numbers = ends + 1, .stride = 2,
                        .nodes = nodes);
    }
    SF_WORK_RUN(work, sf_renumber, draft->line_count, draft->line_nodes, 1, nodes,
                draft->line_types, type);
}

static void number_nodes(struct sf_draft *draft, const struct sf_graph_plan *plan,
                         struct sf_id_list list, struct sf_topology *topology)
{
    struct sf_work *work = draft->work;
    uint64_t count = draft->state.ids;
    uint64_t *starts = sf_work_alloc(work, 8 * (count + 1));
    uint32_t *nodes = sf_work_alloc(work, 4 * count);
    uint64_t *ids = sf_work_alloc(work, 8 * count);
    uint64_t total = 0;
    for (uint32_t type = 0; type < plan->node_type_count; type++) {
        SF_WORK_RUN(work, sf_count_type, count, list, type, starts);
        uint64_t own = sf_work_sum(work, starts, count);
        if (total + own > SF_MAX_NODES)
            sf_work_fail(work, -EFBIG, "it has more than %u nodes, the limit", SF_MAX_NODES);
        ids = sf_work_reserve(work, ids, 8 * total, 8 * (total + own));
        SF_WORK_RUN(work, sf_number_type, count, list, starts, (uint32_t)total, nodes, ids);
        renumber(draft, plan, type, nodes);
        plan->node_types[type] =
            (struct sf_node_type){ .first_node = (uint32_t)total, .node_count = (uint32_t)own };
        total += own;
    }
    sf_work_free(work, starts);
    sf_work_free(work, nodes);
    topology->node_count = (uint32_t)total;
    topology->node_type_count = plan->node_type_count;
    topology->ids = ids;
}

static void order_slots(struct sf_draft *draft, const struct sf_graph_plan *plan,
                        struct sf_finished_graph *out)
{
    struct sf_work *work = draft->work;
    uint64_t nodes = out->topology.node_count;
    uint64_t cells = nodes * draft->slot_count;
    uint64_t *lines = sf_work_filled(work, 8 * (nodes + 1), 0xff);
    if (work->rc)
        return;
    SF_WORK_RUN(work, sf_find_node_lines, draft->line_count, draft->line_nodes, lines,
                lines + nodes);
    out->repeated_node = sf_work_read(work, lines + nodes);
    if (out->repeated_node != UINT64_MAX)
        return;
    sf_work_sum(work, draft->slot_lengths, draft->line_count * draft->slot_count);

    uint64_t *starts = sf_work_alloc(work, 8 * (cells + 1));
    SF_WORK_RUN(work, sf_order_slots, cells, lines, draft->slot_count, draft->slot_lengths,
                draft->slot_values, starts, NULL, NULL);
    out->feature_value_count = sf_work_sum(work, starts, cells);
    uint64_t *values = sf_work_alloc(work, 8 * out->feature_value_count);
    const uint64_t *salts =
        plan->slot_salts ? sf_work_upload(work, plan->slot_salts, 8ULL * draft->slot_count) : NULL;
    SF_WORK_RUN(work, sf_order_slots, cells, lines, draft->slot_count, draft->slot_lengths,
                draft->slot_values, starts, values, salts);
    const void *spent[] = {
        lines, salts, draft->line_nodes, draft->line_types, draft->slot_lengths, draft->slot_values
    };
    for (size_t i = 0; i < SF_COUNT_OF(spent); i++)
        sf_work_free(work, spent[i]);
    out->topology.feature_slot_count = draft->slot_count;
    out->topology.feature_starts = starts;
    out->topology.feature_values = values;
}

void sf_draft_finish_nodes(struct sf_draft *draft, const struct sf_graph_plan *plan,
                           struct sf_finished_graph *out)
{
    struct sf_work *work = draft->work;
    *out = (struct sf_finished_graph){ .repeated_node = UINT64_MAX };
    struct sf_id_list list = list_ids(draft);
    uint64_t *text = download(work, draft->table.text, 8 * draft->state.text_words);
    sf_work_free(work, draft->table.text);
    if (draft->has_strings)
        sort_strings(work, &list, draft->state.ids, text);
    else
        sf_work_sort(work, &list.keys, &list.numbers, draft->state.ids, 64);
    number_nodes(draft, plan, list, &out->topology);
    out->has_colliding_ids = out->topology.node_count > draft->state.ids;
    sf_work_free(work, list.keys);
    sf_work_free(work, list.numbers);
    sf_work_free(work, list.lacking);
    if (draft->has_strings)
        write_names(work, text, out);
    free(text);
    if (draft->slot_count)
        order_slots(draft, plan, out);
}
