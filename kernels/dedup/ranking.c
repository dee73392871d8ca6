#include "kernels/dedup/ranking.h"

#include "kernels/arrays/arrays.h"
#include "kernels/arrays/layout.h"

SF_EACH_DEFINE(sf_pack_flags)

struct sf_ranking sf_lay_out_ranking(void *memory, uint64_t *used, struct sf_count count)
{
    uint64_t groups = sf_groups_of(count.most) + 1;
    struct sf_ranking ranking = { .count = count };
    ranking.flags = sf_carve(memory, used, groups * SF_FLAGS_PER_GROUP);
    ranking.listed = sf_carve(memory, used, groups * sizeof *ranking.listed);
    ranking.sums = sf_carve(memory, used, groups * sizeof *ranking.sums);
    return ranking;
}

int sf_rank(struct sf_device *device, struct sf_stream *stream, struct sf_ranking ranking,
            void *scratch, struct sf_error *err)
{
    uint64_t count = sf_groups_of(ranking.count.most) + 1;
    int rc = sf_pack_flags(device, stream, &(struct sf_pack_flags){ ranking }, count, err);
    return rc < 0 ? rc : sf_array_sum(device, stream, ranking.sums, count, scratch, err);
}
