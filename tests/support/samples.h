/* A typed graph that tests know in full, and what a batch that is sampled from it must satisfy. */
#ifndef SF_TESTS_SAMPLES_H
#define SF_TESTS_SAMPLES_H

#include "tests/support/trainer.h"

/* Ids are the users' and then the items'. The first item is a hub; the last user has no edge. */
enum { SHOP_USERS = 900, SHOP_ITEMS = 60, SHOP_NODES = SHOP_USERS + SHOP_ITEMS, SHOP_TYPES = 2 };
enum { SHOP_SLOTS = 2 }; /* a and b, with the values of toy_feature() */
enum shop_relation { BUYS, BOUGHT_BY, CLICKS, CLICKED_BY, FOLLOWS, SHOP_RELATIONS };
extern const char *const shop_relation_names[SHOP_RELATIONS];

struct shop_edge {
    uint64_t source;
    uint64_t target;
    double weight;
};

struct shop {
    const struct shop_edge *edges[SHOP_RELATIONS]; /* in their files' order */
    size_t edge_counts[SHOP_RELATIONS];
    const char *keys; /* of its [graph.NAME] section */
};

/* It has repeats, self-loops, reverses and weights of 0. */
const struct shop *shop_create(void);

struct sampled_tensor {
    const char *name;
    const int64_t *values; /* NULL unless it is int64 */
    const void *bytes;
    size_t count; /* of its elements */
    size_t size;
    const int32_t *offsets; /* NULL unless it is ragged */
    size_t rows;            /* that those cut */
};

struct sample {
    uint64_t rows;
    struct slotfeed_position after;
    const struct sampled_tensor *tensors;
    size_t tensor_count;
    struct sampled_tensor sparse; /* the tensors `values` and `offsets`, if it has them */
};

struct samples {
    const struct sample *batches;
    size_t count;
};

/* Up to `most_batches` of an epoch. On a GPU, it checks that the CPU gives the same. */
struct samples samples_read(struct slotfeed_options options, size_t most_batches);
/* `type` may be NULL. */
struct sampled_tensor sample_tensor(const struct sample *sample, const char *name,
                                    const char *type);
bool sampled_tensors_are_equal(struct sampled_tensor one, struct sampled_tensor other);
bool samples_are_equal(const struct sample *one, const struct sample *other, size_t count);

enum { MOST_SHOP_HOPS = 4, ALL = -1 };

struct expectation {
    const struct shop *shop;
    size_t hops;
    int fanouts[SHOP_RELATIONS][MOST_SHOP_HOPS];
    bool is_weighted;
    /* [relation][source][target], or NULL for none */
    bool (*is_hidden)[SHOP_NODES][SHOP_NODES];
};

/* Retraces a batch from its seeds, edge by edge. It must have degrees and node slots. */
void sample_check(const struct sample *sample, const struct expectation *expected,
                  const uint64_t *seeds, const int64_t *seed_numbers, size_t seed_count);

#endif
