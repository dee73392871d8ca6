/*
 * A hash table that chooses a leader among the repeats of each key: the one with the lowest place,
 * whatever the order in which they enter. Cells hold places, so no key is set aside for "empty".
 */
#ifndef SF_KERNELS_DEDUP_CONTEST_H
#define SF_KERNELS_DEDUP_CONTEST_H

#include "kernels/arrays/narrow_atomics.h"
#include "kernels/arrays/spread.h"
#include "kernels/rows/rows.h"
#include "kernels/transform/steps.h"

#define SF_NO_ENTRY UINT32_MAX

struct sf_contest {
    struct sf_keys keys;
    uint32_t *cells; /* all SF_NO_ENTRY at the start */
    uint32_t cell_count;
    uint32_t place_mask; /* a cell's other bits are of the key's hash, and spare most comparisons */
    uint32_t most_probes; /* after which a key joins whichever it has reached */
    bool is_reversed;     /* places count from the last key */
    bool is_alone;        /* one thread enters all, in rising order */
};

/* A multiple of 4. */
SF_SHARED uint32_t sf_contest_cells(uint64_t keys)
{
    return (uint32_t)sf_round_up(2 * keys + 1, 4);
}

/* Among up to keys.count.most. */
SF_SHARED struct sf_contest sf_contest_among(struct sf_keys keys, uint32_t *cells)
{
    uint32_t mask = (uint32_t)keys.count.most;
    for (uint32_t distance = 1; distance < 32; distance *= 2)
        mask |= mask >> distance;
    struct sf_contest contest = { keys,  cells, sf_contest_cells(keys.count.most), mask, UINT32_MAX,
                                  false, false };
    return contest;
}

/* From a key's position to its place, and back. */
SF_SHARED uint32_t sf_contest_place(const struct sf_contest *contest, uint64_t i)
{
    return (uint32_t)(contest->is_reversed ? contest->keys.count.most - 1 - i : i);
}

SF_SHARED uint32_t sf_first_cell(const struct sf_contest *contest, uint64_t key)
{
    return sf_spread(sf_scramble(key), contest->cell_count);
}

/* Gives the entry that was there. */
SF_SHARED uint32_t sf_enter_if_empty(const struct sf_contest *contest, uint32_t cell,
                                     uint32_t entry)
{
    uint32_t other = sf_atomic_load32(&contest->cells[cell]);
    if (other != SF_NO_ENTRY)
        return other;
    if (!contest->is_alone)
        return sf_atomic_replace32(&contest->cells[cell], SF_NO_ENTRY, entry);
    contest->cells[cell] = entry;
    return SF_NO_ENTRY;
}

/* Enters the key at position i, and gives its cell. */
SF_SHARED uint32_t sf_enter_key(const struct sf_contest *contest, uint64_t i, uint64_t key)
{
    uint32_t mask = contest->place_mask;
    uint32_t entry = ((uint32_t)sf_scramble(key) & ~mask) | sf_contest_place(contest, i);
    for (uint32_t cell = sf_first_cell(contest, key), probes = 0;;
         cell = sf_next_around(cell, contest->cell_count), probes++) {
        uint32_t other = sf_enter_if_empty(contest, cell, entry);
        if (other == SF_NO_ENTRY || probes == contest->most_probes)
            return cell;
        if ((other ^ entry) > mask ||
            sf_key_at(&contest->keys, sf_contest_place(contest, other & mask)) != key)
            continue;
        if (!contest->is_alone && entry < other)
            sf_atomic_lower32(&contest->cells[cell], entry);
        return cell;
    }
}

/* The position of a cell's leader, once all have entered. */
SF_SHARED uint32_t sf_leader_in(const struct sf_contest *contest, uint32_t cell)
{
    return sf_contest_place(contest, contest->cells[cell] & contest->place_mask);
}

#endif
