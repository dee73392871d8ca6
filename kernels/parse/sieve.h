/*
 * Keeps a random share of the records. Each draws a number from where its line ends in its file, so
 * sieves with one seed and separate ranges never keep the same record.
 */
#ifndef SF_KERNELS_PARSE_SIEVE_H
#define SF_KERNELS_PARSE_SIEVE_H

#include <Random123/philox.h>

#include "kernels/parse/marks.h"

/* Those of a span's line ends whose records are kept. */
SF_SHARED uint64_t sf_sift(struct sf_sieve sieve, const struct sf_chunk *chunk, uint32_t base,
                           uint64_t lines)
{
    const philox4x32_key_t key = { { (uint32_t)sieve.seed, (uint32_t)(sieve.seed >> 32) } };
    for (uint64_t rest = lines; rest; rest &= rest - 1) {
        uint64_t place = chunk->origin + (base + sf_lowest_bit(rest) - chunk->begin);
        const philox4x32_ctr_t counter = { { (uint32_t)place, (uint32_t)(place >> 32), 0, 0 } };
        uint32_t draw = philox4x32_R(10, counter, key).v[0];
        if (draw < sieve.from || draw >= sieve.to)
            lines ^= rest & (0 - rest);
    }
    return lines;
}

/* Writes the row numbers of a span's kept records, given the number of its first line. */
SF_SHARED void sf_list_kept(uint32_t *to, uint64_t kept, uint64_t lines, uint32_t first_row)
{
    for (; kept; kept &= kept - 1)
        *to++ = first_row + sf_count_bits(lines & ~kept & (kept - 1));
}

#endif
