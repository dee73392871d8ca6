/* Numbers the listed items of an array in order, and counts the missed ones. */
#ifndef SF_KERNELS_DEDUP_RANKING_H
#define SF_KERNELS_DEDUP_RANKING_H

#include "kernels/arrays/each.h"
#include "kernels/parse/bytes.h"
#include "kernels/rows/rows.h"

enum { SF_LISTED = 1, SF_MISSED = 2, SF_FLAGS_PER_GROUP = 64 };

struct sf_ranking {
    uint8_t *flags;   /* whole groups */
    uint64_t *listed; /* a bit for each item */
    uint64_t *sums; /* before each group, and of all: listed in the low half, missed in the high */
    struct sf_count count;
};

SF_SHARED uint64_t sf_groups_of(uint64_t items)
{
    return sf_divide_up(items, SF_FLAGS_PER_GROUP);
}

SF_SHARED bool sf_is_listed(const struct sf_ranking *ranking, uint64_t i)
{
    return i < sf_count_of(ranking->count) && ranking->flags[i] & SF_LISTED;
}

SF_SHARED uint32_t sf_rank_of(const struct sf_ranking *ranking, uint64_t i)
{
    uint64_t group = i / SF_FLAGS_PER_GROUP, below = (1ULL << i % SF_FLAGS_PER_GROUP) - 1;
    return (uint32_t)ranking->sums[group] + sf_count_bits(ranking->listed[group] & below);
}

SF_SHARED uint32_t sf_listed_total(const struct sf_ranking *ranking)
{
    return (uint32_t)ranking->sums[sf_groups_of(ranking->count.most)];
}

SF_SHARED uint32_t sf_missed_total(const struct sf_ranking *ranking)
{
    return (uint32_t)(ranking->sums[sf_groups_of(ranking->count.most)] >> 32);
}

/* The lowest bit of each byte, as the bits of one. */
SF_SHARED uint64_t sf_low_bits_of_bytes(uint64_t word)
{
    return (word & 0x0101010101010101) * 0x0102040810204080 >> 56;
}

struct sf_pack_flags {
    struct sf_ranking ranking;
};

SF_SHARED void sf_pack_flags_at(const struct sf_pack_flags *step, uint64_t group)
{
    const struct sf_ranking *ranking = &step->ranking;
    uint64_t first = group * SF_FLAGS_PER_GROUP;
    uint64_t count = sf_min(sf_excess(sf_count_of(ranking->count), first), SF_FLAGS_PER_GROUP);
    uint64_t listed = 0, missed = 0;
    for (uint32_t at = 0; at < SF_FLAGS_PER_GROUP; at += 8) {
        uint64_t word = at < count ? *(const uint64_t *)(ranking->flags + first + at) : 0;
        listed |= sf_low_bits_of_bytes(word / SF_LISTED) << at;
        missed |= sf_low_bits_of_bytes(word / SF_MISSED) << at;
    }
    uint64_t meant = count < SF_FLAGS_PER_GROUP ? (1ULL << count) - 1 : UINT64_MAX;
    ranking->listed[group] = listed & meant;
    ranking->sums[group] =
        sf_count_bits(listed & meant) + ((uint64_t)sf_count_bits(missed & meant) << 32);
}
SF_EACH_DECLARE(sf_pack_flags)

#ifndef __CUDACC__
/* As sf_carve(). */
struct sf_ranking sf_lay_out_ranking(void *memory, uint64_t *used, struct sf_count count);
/* Goes by the flags. `scratch` is that of a sum over the groups and one more. */
int sf_rank(struct sf_device *device, struct sf_stream *stream, struct sf_ranking ranking,
            void *scratch, struct sf_error *err);
#endif

#endif
