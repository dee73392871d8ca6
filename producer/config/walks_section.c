/* The keys of a [pipeline.NAME] with kind = walks. */
#include "producer/config/batch_keys.h"
#include "producer/config/sections.h"

struct draft {
    struct sf_pipeline_config *pipeline; /* first, for the batch keys */
};

const struct sf_key sf_walks_keys[] = {
    { .name = "kind" },
    { .name = "graph" },
    { .name = "batch_size", .read = sf_read_batch_size, .fallback = "1024" },
    { .name = "shuffle", .read = sf_read_shuffle, .fallback = "no" },
    { .name = "drop_last", .read = sf_read_drop_last, .fallback = "no" },
    { .name = "seed", .read = sf_read_seed, .fallback = "0" },
    { .name = "extends" },
    { 0 },
};

int sf_walks_section_read(const struct sf_layers *layers, struct sf_pipeline_config *out,
                          struct sf_error *err)
{
    struct draft draft = { .pipeline = out };
    return sf_keys_read(sf_walks_keys, layers, &draft, err);
}
