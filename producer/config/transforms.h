/* A pipeline's `transforms`, checked against its slots. docs/transforms.md describes them. */
#ifndef SF_PRODUCER_CONFIG_TRANSFORMS_H
#define SF_PRODUCER_CONFIG_TRANSFORMS_H

#include "producer/config/slot_list.h"

enum { SF_MAX_CHAIN = 32, SF_MAX_EDGES = 65536 };

/* Positions and fitted files store these numbers. */
enum sf_transform_kind {
    SF_TRANSFORM_FILL,
    SF_TRANSFORM_ADD,
    SF_TRANSFORM_CLIP,
    SF_TRANSFORM_LOG1P,
    SF_TRANSFORM_SCALE,
    SF_TRANSFORM_STANDARDIZE,
    SF_TRANSFORM_BUCKETIZE,
    SF_TRANSFORM_MOD,
    SF_TRANSFORM_HASH,
    SF_TRANSFORM_VOCAB,
    SF_TRANSFORM_DROP_ZEROS,
    SF_TRANSFORM_FIRST,
    SF_TRANSFORM_LAST,
    SF_TRANSFORM_PAD,
    SF_TRANSFORM_SALT,
};

/* Its arguments have their defaults filled in. A float is the low half of its word. */
struct sf_transform {
    enum sf_transform_kind kind;
    bool takes_floats;
    uint32_t argument_count;
    uint64_t *arguments; /* vocab: the floor, and a hash of the shared name or 0; pad: n, value,
                            whether on the left; salt: a hash of the name */
};

struct sf_chain {
    struct sf_transform *transforms;
    uint32_t count;
};

struct sf_transforms {
    char *fitted_path; /* NULL when nothing needs fitting */
    uint32_t slot_count;
    struct sf_chain chains[]; /* one per declared slot */
};

/* The slots that `pad` adds are called as its own, followed by these. */
#define SF_LENGTH_SUFFIX "_length"
#define SF_WEIGHTS_SUFFIX "_weights"

/* The key `transforms`, once the slots are final. Even after a failure, the caller frees them. */
int sf_transforms_read(const struct sf_layers *layers, const struct sf_setting *setting,
                       const struct sf_slot_index *index, struct sf_pipeline_config *pipeline,
                       struct sf_error *err);
/* The key `fitted`, after that. */
int sf_transforms_read_fitted(const struct sf_layers *layers, const struct sf_setting *setting,
                              struct sf_pipeline_config *pipeline, struct sf_error *err);
void sf_transforms_free(struct sf_transforms *transforms);

const char *sf_transform_name(enum sf_transform_kind kind);

/* A chain's first transform of a kind, or NULL. */
const struct sf_transform *sf_chain_find(const struct sf_chain *chain, enum sf_transform_kind kind);
/* Its one transform that needs fitting, or NULL. */
const struct sf_transform *sf_chain_fitted(const struct sf_chain *chain);

#endif
