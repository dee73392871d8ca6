/*
 * Keeps a random share of the records. Each draws its numbers from where its line ends in its file,
 * so sieves with one seed and separate ranges never keep the same record.
 */
#ifndef SF_KERNELS_PARSE_SIEVE_H
#define SF_KERNELS_PARSE_SIEVE_H

#include <Random123/philox.h>

#include "kernels/parse/marks.h"

SF_SHARED philox4x32_ctr_t sf_sieve_draw(uint64_t seed, uint64_t place, uint32_t purpose)
{
    const philox4x32_key_t key = { { (uint32_t)seed, (uint32_t)(seed >> 32) } };
    const philox4x32_ctr_t counter = { { (uint32_t)place, (uint32_t)(place >> 32), purpose, 0 } };
    return philox4x32_R(10, counter, key);
}

/* `rows` is read only where negatives are thinned out. */
SF_SHARED bool sf_sieve_keeps(const struct sf_sieve *sieve, uint64_t place, const uint8_t *rows,
                              size_t row_at)
{
    uint32_t part = sf_sieve_draw(sieve->seed, place, 0).v[0];
    if (part < sieve->from || part >= sieve->to)
        return false;
    philox4x32_ctr_t sample = sf_sieve_draw(sieve->sample_seed, place, 1);
    if (sample.v[0] >= sieve->sample_rate || sample.v[1] < sieve->negative_rate)
        return sample.v[0] < sieve->sample_rate;
    const uint8_t *label = rows + row_at + sieve->label_at;
    return sieve->label_is_float ? *(const float *)label > 0 : *(const int64_t *)label > 0;
}

/* Those of a span's line ends whose records are kept, given the number of its first line. */
SF_SHARED uint64_t sf_sift(const struct sf_sieve *sieve, const struct sf_chunk *chunk,
                           uint32_t row_bytes, uint32_t base, uint64_t lines, uint32_t row)
{
    for (uint64_t rest = lines; rest; rest &= rest - 1, row++)
        if (!sf_sieve_keeps(sieve, chunk->origin + (base + sf_lowest_bit(rest) - chunk->begin),
                            chunk->block, (size_t)row * row_bytes))
            lines ^= rest & (0 - rest);
    return lines;
}

/* Writes the row numbers of a span's kept records. */
SF_SHARED void sf_list_kept(uint32_t *to, uint64_t kept, uint64_t lines, uint32_t first_row)
{
    for (; kept; kept &= kept - 1)
        *to++ = first_row + sf_count_bits(lines & ~kept & (kept - 1));
}

#endif
