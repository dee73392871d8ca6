/*
 * The files' ids to nodes. While files are read, a hash table gives each distinct id a number, in
 * whatever order threads meet them. Sorting the ids then makes the result the same everywhere.
 */
#ifndef SF_KERNELS_GRAPH_ID_STEPS_H
#define SF_KERNELS_GRAPH_ID_STEPS_H

#include "kernels/arrays/atomics.h"
#include "kernels/arrays/each.h"
#include "kernels/transform/steps.h"

/* What the steps of a piece report, in device memory. */
struct sf_reading_state {
    uint64_t fault; /* the least of index << SF_ID_FAULT_BITS | kind, or UINT64_MAX */
    uint64_t ids;
    uint64_t text_words;
};

enum sf_id_fault {
    SF_ID_UNKNOWN_TYPE,
    SF_ID_NOT_A_NUMBER,
    SF_ID_COLLIDES,
    SF_ID_UNKNOWN,
    SF_ID_BAD_WEIGHT,
    SF_ID_FAULT_BITS = 3
};

SF_SHARED void sf_report(struct sf_reading_state *state, uint64_t index, enum sf_id_fault kind)
{
    sf_atomic_lower(&state->fault, index << SF_ID_FAULT_BITS | kind);
}

struct sf_id_text {
    const uint8_t *bytes;
    uint64_t length;
};

/* The ids of some lines, in order. A string's key is its hash. */
struct sf_id_piece {
    uint64_t *keys;
    uint8_t *types;
    struct sf_id_text *texts; /* NULL where ids are numbers */
    uint64_t seed;
    struct sf_reading_state *state;
};

SF_SHARED uint64_t sf_hash_id(struct sf_id_text text, uint64_t seed)
{
    uint64_t hash = sf_scramble(seed << 32 | text.length);
    for (uint64_t done = 0; done < text.length; done += 8) {
        for (uint32_t i = 0; i < 8 && done + i < text.length; i++)
            hash ^= (uint64_t)text.bytes[done + i] << 8 * i;
        hash = sf_scramble(hash);
    }
    return hash;
}

/*
 * An entry is its key; its number, with the place of any text above it; and where there are several
 * types, a bit for each that lacks this id. All ones is a free entry, so the key of all ones has
 * one of its own at the end. A text is a word for its length, then its bytes.
 */
enum { SF_ENTRY_KEY, SF_ENTRY_NUMBER, SF_ENTRY_TYPES };

struct sf_id_table {
    uint64_t *entries;
    uint64_t size; /* a power of two */
    uint32_t type_words;
    uint64_t *text;
};

SF_SHARED uint64_t *sf_entry_at(struct sf_id_table table, uint64_t at)
{
    return table.entries + at * (SF_ENTRY_TYPES + table.type_words);
}

/* The key's entry, or else a free one. With `is_new`, that is taken. */
SF_SHARED uint64_t *sf_find_entry(struct sf_id_table table, uint64_t key, bool *is_new)
{
    uint64_t at = key == UINT64_MAX ? table.size : sf_scramble(key) & (table.size - 1);
    key = key == UINT64_MAX ? 0 : key;
    for (;; at = (at + 1) & (table.size - 1)) {
        uint64_t *entry = sf_entry_at(table, at);
        uint64_t found = sf_atomic_load(entry);
        if (found == UINT64_MAX && is_new) {
            found = sf_atomic_replace(entry, UINT64_MAX, key);
            *is_new = found == UINT64_MAX;
        }
        if (found == key || found == UINT64_MAX)
            return entry;
    }
}

SF_SHARED uint64_t sf_entry_key(struct sf_id_table table, uint64_t at)
{
    return at == table.size ? UINT64_MAX : *sf_entry_at(table, at);
}

SF_SHARED bool sf_has_type(const uint64_t *lacking, uint32_t words, uint32_t type)
{
    return words == 0 || !(lacking[type / 64] >> type % 64 & 1);
}

struct sf_add_ids {
    struct sf_id_table table;
    struct sf_id_piece piece;
};

SF_SHARED void sf_add_ids_at(const struct sf_add_ids *step, uint64_t i)
{
    const struct sf_id_piece *piece = &step->piece;
    bool is_new = false;
    uint64_t *entry = sf_find_entry(step->table, piece->keys[i], &is_new);
    if (step->table.type_words)
        sf_atomic_clear_bits(entry + SF_ENTRY_TYPES + piece->types[i] / 64,
                             1ULL << piece->types[i] % 64);
    if (!is_new)
        return;
    uint64_t place = 0;
    if (piece->texts) {
        struct sf_id_text text = piece->texts[i];
        place = sf_atomic_add(&piece->state->text_words, 1 + sf_divide_up(text.length, 8));
        step->table.text[place] = text.length;
        for (uint64_t k = 0; k < text.length; k++)
            ((uint8_t *)(step->table.text + place + 1))[k] = text.bytes[k];
    }
    entry[SF_ENTRY_NUMBER] = (place << 32) + sf_atomic_add(&piece->state->ids, 1);
}

SF_SHARED bool sf_is_same_text(const uint64_t *kept, struct sf_id_text text)
{
    bool is_same = *kept == text.length;
    for (uint64_t k = 0; is_same && k < text.length; k++)
        is_same = ((const uint8_t *)(kept + 1))[k] == text.bytes[k];
    return is_same;
}

struct sf_find_ids {
    struct sf_id_table table;
    struct sf_id_piece piece;
    uint32_t *numbers;
};

SF_SHARED void sf_find_ids_at(const struct sf_find_ids *step, uint64_t i)
{
    const struct sf_id_piece *piece = &step->piece;
    const uint64_t *entry = sf_find_entry(step->table, piece->keys[i], NULL);
    step->numbers[i] = (uint32_t)entry[SF_ENTRY_NUMBER];
    if (entry[SF_ENTRY_KEY] == UINT64_MAX ||
        !sf_has_type(entry + SF_ENTRY_TYPES, step->table.type_words, piece->types[i]))
        sf_report(piece->state, i, SF_ID_UNKNOWN);
    else if (piece->texts &&
             !sf_is_same_text(step->table.text + (entry[SF_ENTRY_NUMBER] >> 32), piece->texts[i]))
        sf_report(piece->state, i, SF_ID_COLLIDES);
}

/* For each entry of `from`, its extra one too. */
struct sf_move_ids {
    struct sf_id_table from;
    struct sf_id_table to;
};

SF_SHARED void sf_move_ids_at(const struct sf_move_ids *step, uint64_t i)
{
    const uint64_t *old = sf_entry_at(step->from, i);
    if (old[SF_ENTRY_KEY] == UINT64_MAX)
        return;
    bool is_new;
    uint64_t *entry = sf_find_entry(step->to, sf_entry_key(step->from, i), &is_new);
    for (uint32_t word = SF_ENTRY_NUMBER; word < SF_ENTRY_TYPES + step->to.type_words; word++)
        entry[word] = old[word];
}

/* The distinct ids. `keys`, which for strings are their places, is sorted along with `numbers`. */
struct sf_id_list {
    uint64_t *keys;
    uint32_t *numbers;
    uint64_t *lacking; /* by number */
    uint32_t type_words;
};

/* For each entry. */
struct sf_list_ids {
    struct sf_id_table table;
    struct sf_id_list list;
};

SF_SHARED void sf_list_ids_at(const struct sf_list_ids *step, uint64_t i)
{
    const uint64_t *entry = sf_entry_at(step->table, i);
    if (entry[SF_ENTRY_KEY] == UINT64_MAX)
        return;
    uint32_t number = (uint32_t)entry[SF_ENTRY_NUMBER];
    uint64_t words = step->table.type_words;
    step->list.keys[number] =
        step->table.text ? entry[SF_ENTRY_NUMBER] >> 32 : sf_entry_key(step->table, i);
    step->list.numbers[number] = number;
    for (uint64_t word = 0; word < words; word++)
        step->list.lacking[number * words + word] = entry[SF_ENTRY_TYPES + word];
}

/* For each listed id, as is the next. */
struct sf_count_type {
    struct sf_id_list list;
    uint32_t type;
    uint64_t *counts;
};

SF_SHARED void sf_count_type_at(const struct sf_count_type *step, uint64_t i)
{
    const struct sf_id_list *list = &step->list;
    step->counts[i] = sf_has_type(list->lacking + (uint64_t)list->numbers[i] * list->type_words,
                                  list->type_words, step->type);
}

struct sf_number_type {
    struct sf_id_list list;
    const uint64_t *starts;
    uint32_t first_node;
    uint32_t *nodes; /* by number */
    uint64_t *ids;   /* by node */
};

SF_SHARED void sf_number_type_at(const struct sf_number_type *step, uint64_t i)
{
    if (step->starts[i] == step->starts[i + 1])
        return;
    uint32_t node = step->first_node + (uint32_t)step->starts[i];
    step->nodes[step->list.numbers[i]] = node;
    step->ids[node] = step->list.keys[i];
}

/* Makes nodes of the numbers that lie `stride` apart; with `types`, of those that have `type`. */
struct sf_renumber {
    uint32_t *numbers;
    uint32_t stride;
    const uint32_t *nodes;
    const uint8_t *types;
    uint32_t type;
};

SF_SHARED void sf_renumber_at(const struct sf_renumber *step, uint64_t i)
{
    if (!step->types || step->types[i] == step->type)
        step->numbers[i * step->stride] = step->nodes[step->numbers[i * step->stride]];
}

/* clang-format off */
#define SF_ID_STEPS(X) \
    X(sf_add_ids) \
    X(sf_find_ids) \
    X(sf_move_ids) \
    X(sf_list_ids) \
    X(sf_count_type) \
    X(sf_number_type) \
    X(sf_renumber)
/* clang-format on */
SF_ID_STEPS(SF_EACH_DECLARE)

#endif
