/*
 * libslotfeed's sparse embedding table: a row for any int64 key, on a GPU or the CPU.
 *
 * Errors are as in slotfeed.h. Unless noted, arrays are on the table's device or in pinned host
 * memory, and a call queues its work on `stream`, a cudaStream_t, so its arrays must last until
 * that is done. Any threads and streams may share a table: calls take effect in the order that they
 * are made. W is the table's widest vector.
 */
#ifndef SLOTFEED_TABLE_H
#define SLOTFEED_TABLE_H

#include "slotfeed.h"

#ifdef __cplusplus
extern "C" {
#endif

struct slotfeed_table;

enum slotfeed_optimizer {
    SLOTFEED_ADAGRAD,
    SLOTFEED_ADAGRAD_V2,
    SLOTFEED_ADAM,
    SLOTFEED_SHARED_ADAM,
};

/* How embed_w, or the vector, starts and learns. */
struct slotfeed_table_part {
    double learning_rate;
    double initial_g2sum;
    double lowest, highest;
    double initial_range; /* embed_w starts within ± this; a vector in (0, this] unless centered */
};

/* A slot that differs from the rest. */
struct slotfeed_table_slot {
    int32_t number;
    uint32_t width;
    bool has_learning_rate; /* for both parts */
    double learning_rate;
};

/* All that a table's results depend on. */
struct slotfeed_table_rules {
    uint32_t width; /* up to 4,096; a table can have 64 different ones */
    enum slotfeed_optimizer optimizer;
    uint64_t seed;
    struct slotfeed_table_part weight, vector;
    bool is_centered; /* vectors start within ±initial_range too */
    double beta1, beta2, epsilon;
    /* A score is nonclick_coefficient × (show - click) + click_coefficient × click. */
    double nonclick_coefficient, click_coefficient;
    double create_threshold; /* the score at which a row gets its vector */
    bool has_padding;
    int64_t padding_key; /* pulls zeros, never gets a row, and does not count in a mean */
    const struct slotfeed_table_slot *slots;
    size_t slot_count;
};

/* Start from SLOTFEED_TABLE_OPTIONS_INIT. */
struct slotfeed_table_options {
    size_t size;                 /* of this struct, so that it can grow */
    enum slotfeed_device device; /* CPU or CUDA */
    int device_index;
    unsigned threads; /* on the CPU; 0 is the caller's alone */
    /* Rows beyond this many bytes live in host memory. 0 is 60% of a GPU, and no limit on the CPU.
     */
    uint64_t device_memory;
    struct slotfeed_table_rules rules;
};

#define SLOTFEED_TABLE_OPTIONS_INIT                                                                \
    {                                                                                              \
        .size = sizeof(struct slotfeed_table_options), .rules = {                                  \
            .width = 8,                                                                            \
            .weight = { 0.05, 3, -10, 10, 0 },                                                     \
            .vector = { 0.05, 3, -10, 10, 1e-4 },                                                  \
            .beta1 = 0.9,                                                                          \
            .beta2 = 0.999,                                                                        \
            .epsilon = 1e-8,                                                                       \
            .nonclick_coefficient = 0.1,                                                           \
            .click_coefficient = 1,                                                                \
            .create_threshold = 10,                                                                \
        }                                                                                          \
    }

SLOTFEED_API int slotfeed_table_create(const struct slotfeed_table_options *options,
                                       struct slotfeed_table **out, struct slotfeed_error *err);
/* Waits for its work. Takes NULL. */
SLOTFEED_API void slotfeed_table_destroy(struct slotfeed_table *table);

/* Valid until they are set again. The slots are in rising order. */
SLOTFEED_API const struct slotfeed_table_rules *
slotfeed_table_get_rules(const struct slotfeed_table *table);
/* For later calls. The optimizer, the widths and the padding must stay as they are. */
SLOTFEED_API int slotfeed_table_set_rules(struct slotfeed_table *table,
                                          const struct slotfeed_table_rules *rules,
                                          struct slotfeed_error *err);

/* Training */

enum slotfeed_pooling { SLOTFEED_POOL_SUM, SLOTFEED_POOL_MEAN };

/* What stands before each slot's vector. */
enum slotfeed_columns {
    SLOTFEED_COLUMNS_CVM,    /* log(show + 1), log(click + 1) - log(show + 1), embed_w */
    SLOTFEED_COLUMNS_COUNTS, /* show, click, embed_w */
    SLOTFEED_COLUMNS_WEIGHT, /* embed_w */
    SLOTFEED_COLUMNS_VECTOR, /* nothing */
};

/*
 * Groups a call's keys as a batch's `sparse` does: those of slot s and record r start at
 * offsets[s × records + r]. Pooled, a record is a row of each slot's columns in turn.
 */
struct slotfeed_table_bags {
    const int32_t *offsets; /* slot_count × records + 1; NULL for one key in each bag */
    size_t records;
    const int32_t *slots; /* their numbers, in any host memory; NULL for 0, 1, 2... */
    size_t slot_count;
    const float *weights; /* for each key's embed_w and vector; may be NULL */
    enum slotfeed_pooling pooling;
    enum slotfeed_columns columns;
    float pad_value; /* what the sums of embed_w and the vector start from */
};

struct slotfeed_table_call {
    const int64_t *keys; /* up to 2^30, which may repeat */
    size_t count;
    /* If known, as from `dedup = yes` or slotfeed_dedup(): keys[i] is distinct[inverse[i]]. */
    const int64_t *distinct;
    size_t distinct_count;
    const int32_t *inverse;
    const struct slotfeed_table_bags *bags; /* NULL for a row [3 + W] for each key */
    /* Without bags: the slot of each key; or, if that is NULL, of all. */
    const int32_t *key_slots;
    int32_t slot;
    void *stream;
    /*
     * NULL, or room on the device in which a pull with bags sorts the keys, so that a push of the
     * same call is the quicker for it. That push must not come without the pull.
     */
    void *groups;
};

/* The room for the groups of so many keys. It must be aligned to 16 bytes. */
SLOTFEED_API size_t slotfeed_table_groups_bytes(size_t count);

/* The floats in a row of what a call pulls, given its bags or NULL. */
SLOTFEED_API size_t slotfeed_table_row_floats(const struct slotfeed_table *table,
                                              const struct slotfeed_table_bags *bags);

/*
 * A key's row is show, click, embed_w and its vector, then zeros. An unknown key gives zeros, but
 * in training the embed_w that it will start with. Changes nothing, and does not wait.
 */
SLOTFEED_API int slotfeed_table_pull(struct slotfeed_table *table,
                                     const struct slotfeed_table_call *call, bool is_training,
                                     float *out, struct slotfeed_error *err);

/* Of a loss that is the mean over a batch. */
struct slotfeed_table_gradients {
    /* Shaped as what the call pulls. Without bags, a row starts with its show and click counts. */
    const void *values;
    bool are_doubles;    /* not floats; only without bags */
    const float *shows;  /* with bags, each record's; NULL for 1 */
    const float *clicks; /* NULL for 0 */
    double batch_size;
};

/*
 * Sums each key's gradients, and updates its row once, making it if need be. A key in several slots
 * counts as in the lowest. A negative count, or a sum that is not finite, counts as 0. Waits when
 * the table grows or evicts, and otherwise at most for the push before.
 */
SLOTFEED_API int slotfeed_table_push(struct slotfeed_table *table,
                                     const struct slotfeed_table_call *call,
                                     const struct slotfeed_table_gradients *gradients,
                                     struct slotfeed_error *err);

/* Brings these keys' rows to the device, as many as fit, and keeps them there until the pass ends.
 */
SLOTFEED_API int slotfeed_table_begin_pass(struct slotfeed_table *table,
                                           const struct slotfeed_table_call *call,
                                           struct slotfeed_error *err);
SLOTFEED_API int slotfeed_table_end_pass(struct slotfeed_table *table, void *stream,
                                         struct slotfeed_error *err);

/* Several ranks. Each holds the keys that it owns, and both calls need `distinct` and `inverse`. */

/* The rank, below `world`, that owns each key. It never changes between releases. */
SLOTFEED_API int slotfeed_table_owners(struct slotfeed_table *table,
                                       const struct slotfeed_table_call *call, uint32_t world,
                                       int32_t *out, struct slotfeed_error *err);

/* As a pull with bags, but of `rows` [distinct_count, 3 + W], which their owners have pulled. */
SLOTFEED_API int slotfeed_table_pool(struct slotfeed_table *table,
                                     const struct slotfeed_table_call *call, const float *rows,
                                     float *out, struct slotfeed_error *err);

/*
 * The first half of a push: `sums` [distinct_count, 3 + W] and `slots`, for the owners to push with
 * a batch_size of 1.
 */
SLOTFEED_API int slotfeed_table_merge(struct slotfeed_table *table,
                                      const struct slotfeed_table_call *call,
                                      const struct slotfeed_table_gradients *gradients,
                                      double *sums, int32_t *slots, struct slotfeed_error *err);

/* Upkeep. These calls wait for all earlier ones, and their arrays are in any host memory. */

struct slotfeed_table_counts {
    uint64_t rows;
    uint64_t vectors;
    uint64_t host_rows;    /* of those rows, beyond `device_memory` */
    uint64_t row_bytes;    /* what they all hold: a key, and 4 bytes for each other value */
    uint64_t device_bytes; /* allocated for rows and their index */
    uint64_t host_bytes;
    uint64_t work_bytes; /* allocated for the largest recent call */
    uint64_t non_finite; /* sums of gradients that counted as 0 */
};

SLOTFEED_API int slotfeed_table_get_counts(struct slotfeed_table *table,
                                           struct slotfeed_table_counts *out,
                                           struct slotfeed_error *err);

/* Passes the rows that meet all three. */
struct slotfeed_table_filter {
    double least_score;
    double least_delta_score; /* the score gained since it was last reset */
    uint32_t most_unseen_days;
};

/* Multiplies every show and click by `decay`, and then drops the rows that `kept` does not pass. */
SLOTFEED_API int slotfeed_table_shrink(struct slotfeed_table *table, double decay,
                                       const struct slotfeed_table_filter *kept, uint64_t *dropped,
                                       struct slotfeed_error *err);
/* Adds 1 to every row's unseen_days, up to 65,535. A push makes them 0 again. */
SLOTFEED_API int slotfeed_table_end_day(struct slotfeed_table *table, struct slotfeed_error *err);
/* A filter of NULL passes all rows, here and below. */
SLOTFEED_API int slotfeed_table_reset_delta_scores(struct slotfeed_table *table,
                                                   const struct slotfeed_table_filter *filter,
                                                   struct slotfeed_error *err);
/* Drops all rows, and ends any pass. */
SLOTFEED_API int slotfeed_table_clear(struct slotfeed_table *table, struct slotfeed_error *err);

/* The rows' keys, rising as unsigned numbers, in an array for the caller to free(). */
SLOTFEED_API int slotfeed_table_list_keys(struct slotfeed_table *table,
                                          const struct slotfeed_table_filter *filter,
                                          int64_t **keys, size_t *count,
                                          struct slotfeed_error *err);

/*
 * The optimizer's values for a part of this width: g2sum for both adagrads; m[width], v[width], p1
 * and p2 for adam; m, v, p1 and p2 for shared adam. None for a width of 0.
 */
SLOTFEED_API size_t slotfeed_optimizer_state_floats(enum slotfeed_optimizer optimizer,
                                                    uint32_t width);

/* All that rows hold. Any array but `keys` may be NULL. */
struct slotfeed_table_rows {
    const int64_t *keys;
    size_t count;
    int32_t *widths; /* 0 for a row without a vector; -1 for a key without a row */
    float *values;   /* [count, 3 + W], as pulled */
    /* [count, state_floats(1) + state_floats(W)]: embed_w's state, the vector's, then zeros. */
    float *states;
    int32_t *slots;
    float *delta_scores;
    int32_t *unseen_days;
};

/* Fills in the arrays, with zeros for a key without a row. */
SLOTFEED_API int slotfeed_table_get_rows(struct slotfeed_table *table,
                                         const struct slotfeed_table_rows *rows,
                                         struct slotfeed_error *err);
/*
 * Stores the rows, over any that their keys have; of a repeated key the last wins. One of width -1
 * is left out. Without `widths` each has its slot's, without `states` a new row's, and the other
 * arrays default to zeros.
 */
SLOTFEED_API int slotfeed_table_set_rows(struct slotfeed_table *table,
                                         const struct slotfeed_table_rows *rows,
                                         struct slotfeed_error *err);

#ifdef __cplusplus
}
#endif
#endif
