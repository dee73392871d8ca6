/* The keys that only a pipeline with kind = walks has. docs/walks.md describes them. */
#ifndef SF_PRODUCER_CONFIG_WALKS_CONFIG_H
#define SF_PRODUCER_CONFIG_WALKS_CONFIG_H

#include "kernels/walk/walk.h"
#include "producer/config/config.h"

enum { SF_MAX_HOPS = 4096, SF_MAX_NEGATIVES = 4096 };

enum sf_weighting { SF_WEIGHTS_AUTO, SF_WEIGHTS_USED, SF_WEIGHTS_IGNORED };

struct sf_hop_config {
    uint32_t edge_type;
    bool starts_path;
};

/* A later rule for the same types overrides an earlier one. */
struct sf_pair_rule {
    uint32_t centre; /* a node type, as is the next */
    uint32_t context;
    int64_t label; /* or SF_EXCLUDED_PAIR */
};

struct sf_walks_config {
    enum sf_walk_output output;
    struct sf_hop_config *hops; /* of all paths, end to end; none for plain walks */
    size_t hop_count;
    /* Not yet looked up, because node files may add types. None stands for all. */
    char **start_types;
    size_t start_type_count;
    char *start_types_origin; /* "FILE:LINE", or "settings"; for messages, as is the next */
    char *weighted_origin;
    enum sf_weighting weighting;
    uint32_t walk_len;
    uint32_t walks_per_node;
    bool has_distinct_first_hops;
    double p;
    double q;

    uint32_t window;
    bool shrinks_window;
    struct sf_pair_rule *pair_rules;
    size_t pair_rule_count;
    uint32_t negatives;
    bool draws_by_degree;
    bool has_show_clk;
    bool has_slot_features;
};

void sf_walks_config_free(struct sf_walks_config *walks);

#endif
