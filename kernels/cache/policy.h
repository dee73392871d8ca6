/*
 * Which rows stay: those that many recent calls asked for. Each slot has a count of such calls, and
 * absent keys share a table of the same counts, the history. docs/cache.md has the reasons.
 */
#ifndef SF_KERNELS_CACHE_POLICY_H
#define SF_KERNELS_CACHE_POLICY_H

#include "kernels/cache/index.h"

/*
 * A count is the low half of a byte. The high half stamps the call that last raised it, so all the
 * repeats of a key write the same byte, and need no lock.
 */
enum {
    SF_MOST_USES = 0x0f,
    SF_USE_STAMPS = 14,
    SF_JUST_WRITTEN = 0xf0,    /* a stamp that keeps a row from eviction */
    SF_RIVALS = 4,             /* the slots that a new row chooses among */
    SF_HALF_LIFE_PER_ROW = 16, /* in keys asked for */
    SF_LEAST_HALF_LIFE = 12    /* in calls */
};

/* In device memory. */
struct sf_cache_state {
    struct sf_cache_counts counts;
    uint64_t calls;
    uint64_t hand; /* all the turns that slots have had as rivals */
};

struct sf_cache_tables {
    struct sf_cache_state *state;
    struct sf_slot_index index;
    uint8_t *uses; /* of the slots, then the history */
    uint64_t *keys;
    uint8_t *rows;
    uint64_t row_bytes;
    uint32_t capacity;
    uint32_t history_bytes;
    uint32_t use_words;
};

SF_SHARED uint8_t *sf_history_of(const struct sf_cache_tables *tables, uint64_t key)
{
    return tables->uses + tables->capacity +
           sf_spread(sf_scramble(key) << 32, tables->history_bytes);
}

SF_SHARED void sf_note_use(uint8_t *use, const struct sf_cache_state *state)
{
    uint32_t stamp = ((uint32_t)state->calls % SF_USE_STAMPS + 1) << 4;
    uint32_t seen = sf_atomic_load8(use);
    if ((seen & ~SF_MOST_USES) != stamp)
        sf_atomic_store8(use, (uint8_t)(stamp | sf_min((seen & SF_MOST_USES) + 1, SF_MOST_USES)));
}

/* Also drops their stamps. */
SF_SHARED uint64_t sf_halve_uses(uint64_t word)
{
    return word >> 1 & 0x0707070707070707;
}

/* Neighbouring turns go to slots far apart, as rows that came together tend to be alike. */
SF_SHARED uint32_t sf_slot_at_turn(uint64_t turn, uint32_t held)
{
    uint32_t at = (uint32_t)(turn % held), part = held / SF_RIVALS;
    return at < part * SF_RIVALS ? at % SF_RIVALS * part + at / SF_RIVALS : at;
}

/* Lower goes first. Ties go to each rival in turn, so that rows used equally leave oldest first. */
SF_SHARED uint32_t sf_worth_of(uint8_t use, uint64_t turn, uint32_t held)
{
    return (use & SF_MOST_USES) * SF_RIVALS + (uint32_t)((turn % held - turn / held) % SF_RIVALS);
}

#endif
