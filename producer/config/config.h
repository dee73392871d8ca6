/* An INI file, checked and converted. docs/configuration.md describes every setting. */
#ifndef SF_PRODUCER_CONFIG_H
#define SF_PRODUCER_CONFIG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "kernels/parse/types.h"
#include "producer/config/address.h"
#include "shm/limits.h"
#include "shm/recipe.h"

enum { SF_MAX_SHUFFLE_WINDOW = 1 << 20, SF_MAX_THREADS = 128, SF_SPLIT_WHOLE = 1000000000 };

enum sf_pipeline_kind { SF_KIND_SLOTS, SF_KIND_WALKS, SF_KIND_NEIGHBORS };
enum sf_device_choice { SF_CHOOSE_AUTO, SF_CHOOSE_CPU, SF_CHOOSE_CUDA };
enum sf_header_choice { SF_HEADER_AUTO, SF_HEADER_YES, SF_HEADER_NO, SF_HEADER_ROW_NAMES };
enum sf_slot_role { SF_ROLE_FEATURE, SF_ROLE_LABEL, SF_ROLE_EXTRA };

struct sf_slot_config {
    char *name; /* unique in its pipeline, whatever the letter case; skipped slots may share one */
    enum sf_slot_type type;
    uint32_t width; /* n of float[n] and int[n]; else 1 */
    enum sf_slot_role role;
    bool is_text_list; /* named in `lists` */
    bool has_weights;  /* an id slot of libsvm or libffm */
    bool is_derived;  /* search_id, rank and cmatch, which follow a logkey and have no text of their
                         own */
    uint32_t leading; /* in a keyed format: its place among the bare values, from 1; else 0 */
};

struct sf_pipeline_config {
    char *name;
    enum sf_pipeline_kind kind;
    const struct sf_graph_config *graph; /* NULL for slots */
    struct sf_walks_config *walks;       /* NULL for other kinds, as is the next */
    struct sf_neighbors_config *neighbors;
    gid_t *groups; /* whose members may read it, besides the service's user */
    size_t group_count;
    char *origin;    /* "FILE:LINE" of its `files` key, or "settings"; for messages */
    char *folder;    /* where the relative patterns start */
    char **patterns; /* `files`, not yet expanded */
    size_t pattern_count;
    const struct sf_file_list *listed; /* only in a copy: the files to take them for */
    enum sf_format format;
    struct sf_slot_config *slots; /* in declared order; at least one is not skipped */
    uint32_t slot_count;
    uint32_t prefix_slot_count; /* the first ones, which `prefixes` implies */
    char separator;             /* 0: found in each file */
    char list_separator;        /* 0: a bar, except in files whose separator is a bar */
    uint8_t time_scale;         /* the digits after the second that Parquet's times keep */
    enum sf_header_choice header;
    uint32_t batch_size;
    bool shuffle;
    bool drop_last;
    bool dedups;
    uint64_t seed;
    uint32_t chunk_size;
    uint32_t shuffle_window;
    uint32_t split_from; /* in parts of SF_SPLIT_WHOLE; below split_to */
    uint32_t split_to;
    bool splits_at_random;
    uint64_t split_seed;
    bool has_quotes;        /* delimited cells may be quoted */
    bool has_backslashes;   /* which escape inside those quotes */
    uint32_t skip_lines;    /* at the top of each file */
    uint32_t sample_rate;   /* both in parts of SF_SPLIT_WHOLE, and above 0 */
    uint32_t negative_rate; /* below the whole, there is one label: of width 1, or an id slot */
    uint64_t sample_seed;
    char *pipe_command;   /* NULL for none */
    uint32_t max_wait_ms; /* for the rest of a batch from a stream */
    bool skips_bad_records;
    uint64_t max_bad_records;         /* in one trainer's epoch */
    struct sf_transforms *transforms; /* NULL when there are none */
};

struct sf_config {
    char *socket; /* NULL when not set */
    struct sf_address metrics;
    enum sf_device_choice device;
    uint64_t memory;
    unsigned threads; /* never 0 */
    bool use_io_uring;
    uint32_t max_trainers;
    uint32_t max_user_trainers; /* 0: no limit of its own, as for the next */
    uint64_t trainer_memory;
    char *cache; /* an absolute folder for indexes, perhaps not yet made; NULL for none */
    struct sf_pipeline_config *pipelines; /* at least one, in file order */
    size_t pipeline_count;
    struct sf_graph_config *graphs; /* in file order; then one that a trainer's settings make */
    size_t graph_count;
};

/* Touches no data file. A message starts with "FILE:LINE: " wherever a line is to blame. */
int sf_config_load(const char *path, struct sf_config *out, struct sf_error *err);
/*
 * The same, with the recipe's settings put over [service] and over the pipeline called `pipeline`
 * (as for sf_config_find_pipeline). With no file they make the one pipeline.
 */
int sf_config_load_recipe(const struct sf_recipe *recipe, const char *pipeline,
                          struct sf_config *out, struct sf_error *err);
void sf_config_free(struct sf_config *config);

/* The pipeline called `name` in any letter case, or for "" the only one. Failure lists them all. */
int sf_config_find_pipeline(const struct sf_config *config, const char *name, size_t *index,
                            struct sf_error *err);
/* The same, as if there were only those that pass a test. */
typedef bool sf_pipeline_test(const struct sf_pipeline_config *pipeline, const void *context);
int sf_config_find_pipeline_among(const struct sf_config *config, sf_pipeline_test *counts,
                                  const void *context, const char *name, size_t *index,
                                  struct sf_error *err);

#endif
