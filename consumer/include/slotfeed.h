/*
 * libslotfeed: take batches from a slotfeed producer, on the GPU or the CPU, without a copy.
 *
 * Functions that can fail return 0 or a negative errno, and fill `err` (which may be NULL).
 * A reader and its batches belong to one thread at a time, and are invalid in a forked child.
 * Different readers may be used from different threads.
 */
#ifndef SLOTFEED_H
#define SLOTFEED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SLOTFEED_API __attribute__((visibility("default")))

struct slotfeed_reader;
struct slotfeed_batch;

struct slotfeed_error {
    int code;
    char message[2048];
};

enum slotfeed_device {
    SLOTFEED_DEVICE_AUTO, /* the GPU, if this process has one and the service may use it */
    SLOTFEED_DEVICE_CPU,
    SLOTFEED_DEVICE_CUDA,
};

enum slotfeed_shuffle { SLOTFEED_SHUFFLE_DEFAULT, SLOTFEED_SHUFFLE_ON, SLOTFEED_SHUFFLE_OFF };

enum slotfeed_drop_last {
    SLOTFEED_DROP_LAST_DEFAULT,
    SLOTFEED_DROP_LAST_ON,
    SLOTFEED_DROP_LAST_OFF
};

/*
 * Where a trainer stands: text of a few hundred characters at most, to keep with a checkpoint.
 * Every later release reads it. All ranks have the same one after the same number of steps.
 */
struct slotfeed_position {
    char text[1024];
};

/*
 * For a stream: every stream that this process has on the reader's GPU. The release only queues the
 * batch. A later call that takes, stops or closes records one event for many batches, so make none
 * of those while a CUDA graph is being captured.
 */
#define SLOTFEED_ALL_STREAMS ((void *)-1)

/* Start from SLOTFEED_OPTIONS_INIT. Zero always means "as configured". */
struct slotfeed_options {
    size_t size;          /* of this struct, so that it can grow */
    const char *target;   /* a service's socket, or an INI file to start a private producer for */
    const char *pipeline; /* may be NULL when there is only one */
    enum slotfeed_device device;
    int device_index; /* this process's CUDA ordinal */
    uint32_t batch_size;
    enum slotfeed_shuffle shuffle;
    bool has_seed;
    uint64_t seed;
    uint64_t epoch;       /* the first epoch to read */
    uint64_t skip;        /* batches of that epoch to leave out */
    uint64_t epochs;      /* how many epochs will be read; 0: any number */
    const char *producer; /* the `slotfeed` command, for an INI target; NULL: search for it */

    enum slotfeed_drop_last drop_last;
    uint32_t rank;
    uint32_t world;       /* how many ranks share each epoch; 0 counts as 1 */
    const char *position; /* the text of a position to start from, instead of `epoch` */
    /* "key=value" strings as in an INI file, over those of an INI target. `target` may then be
     * NULL. */
    const char *const *settings;
    size_t setting_count;
    const char *folder; /* where their relative paths start; NULL: the working directory */
    int reconnect_ms; /* how long to look for a producer that has gone; 0: 30 s; negative: never */
    bool copy_when_short; /* rather than -ENOBUFS, hand out copies once many batches are held */
    bool copy_always;     /* hand out only copies, so that no batch keeps the arena in use */
    /* Called about every 100 ms while opening or describing, which may build an index. False
     * gives -EINTR. */
    bool (*keep_waiting)(void *context);
    /* Told when the producer has gone, and when it is back. Must not use the reader. */
    void (*notice)(void *context, const char *message);
    void *context;
};

#define SLOTFEED_OPTIONS_INIT                                                                      \
    {                                                                                              \
        .size = sizeof(struct slotfeed_options)                                                    \
    }

enum slotfeed_dtype {
    SLOTFEED_FLOAT32,
    SLOTFEED_INT32,
    SLOTFEED_INT64,
    SLOTFEED_BOOL,
    SLOTFEED_INT8,
    SLOTFEED_INT16,
    SLOTFEED_UINT8,
    SLOTFEED_UINT16,
    SLOTFEED_UINT32,
    SLOTFEED_UINT64,
    SLOTFEED_FLOAT16,
    SLOTFEED_BFLOAT16,
    SLOTFEED_FLOAT64,
};

struct slotfeed_integers {
    const void *values;
    enum slotfeed_dtype dtype; /* INT32 or INT64 */
};

/* A view of memory on the reader's device. Ids are int64 with the bits of their uint64. */
struct slotfeed_tensor {
    void *data; /* NULL when it has no elements */
    enum slotfeed_dtype dtype;
    int ndim; /* 1 or 2 */
    int64_t shape[2];
    int64_t strides[2]; /* in elements */
};

struct slotfeed_slot_info {
    const char *name;
    enum slotfeed_dtype dtype;
    bool is_ragged;
    bool is_label;
    bool is_extra;
    uint32_t width;       /* of a dense slot */
    bool has_weights;     /* see slotfeed_batch_weights() */
    bool is_string;       /* see slotfeed_batch_strings() */
    uint64_t cardinality; /* all its ids are below this; 0: not known */
    bool has_nodes;       /* its values are nodes of the pipeline's graph */
    bool is_whole;        /* a tensor of its own, whose shape may differ from batch to batch */
};

/* Lives as long as its reader. */
struct slotfeed_reader_info {
    enum slotfeed_device device; /* never AUTO */
    int device_index;
    const char *device_name; /* "cpu", or the GPU's model */
    uint32_t batch_size;
    uint64_t input_bytes;                   /* of the files that one epoch reads */
    const struct slotfeed_slot_info *slots; /* in declared order, without skipped ones */
    size_t slot_count;
    const char *pipeline;
};

/* Lives until its batch is released. */
struct slotfeed_batch_info {
    uint64_t epoch;
    uint64_t index;   /* in its epoch */
    uint64_t rows;    /* records, or walks */
    uint64_t skipped; /* bad records that this reader has passed over so far in the epoch */
};

/*
 * Attach to a pipeline. Readers of one process that name no socket share a private producer, which
 * ends with the last of them. The options' strings need not outlive the call.
 */
SLOTFEED_API int slotfeed_reader_open(const struct slotfeed_options *options,
                                      struct slotfeed_reader **out, struct slotfeed_error *err);

/* Keeps this process's private producer, and what later readers put in its pool, alive. */
SLOTFEED_API void slotfeed_producer_retain(void);
SLOTFEED_API void slotfeed_producer_release(void);

struct slotfeed_description {
    struct slotfeed_position start; /* where a reader with these options would begin */
    uint64_t rows;                  /* if counted: what this rank gets in a whole epoch */
    uint64_t batches;
    struct slotfeed_slot_info *slots; /* the caller frees this, which also holds the names */
    size_t slot_count;
};

/* Asks about a pipeline without reading it. Counting builds its index, unless that is cached. */
SLOTFEED_API int slotfeed_describe(const struct slotfeed_options *options, bool count,
                                   struct slotfeed_description *out, struct slotfeed_error *err);

/* The features or the labels of a type's nodes, as the slots `x` and `y` have them. */
struct slotfeed_node_data {
    int ndim; /* 1 or 2; 0 if there are none, or the pipeline samples no neighbours */
    enum slotfeed_dtype dtype;
    uint64_t width; /* values a node */
};

struct slotfeed_node_type {
    const char *name;
    uint64_t first; /* its nodes are numbered from here on, by rising id */
    uint64_t count;
    struct slotfeed_node_data features;
    struct slotfeed_node_data labels;
    uint64_t class_count;           /* 0 unless its labels are classes */
    const char *const *class_names; /* NULL unless they have names */
};

struct slotfeed_edge_type {
    const char *name;
    size_t source; /* a node type, as is the next */
    size_t target;
    uint64_t count;
};

/* All in host memory, and read-only. */
struct slotfeed_graph {
    uint64_t node_count;
    uint64_t edge_count;
    const struct slotfeed_node_type *node_types;
    size_t node_type_count;
    const struct slotfeed_edge_type *edge_types;
    size_t edge_type_count;
    bool batches_have_ids; /* rather than the nodes' numbers: `node_ids = original` */
    const uint64_t *ids;   /* each node's in the files; NULL when they are strings */
    /* For strings: node i's is id_text from id_offsets[i] up to id_offsets[i + 1]. */
    const uint64_t *id_offsets;
    const char *id_text;
};

/* The graph of a pipeline. The producer loads it for the options' device, unless it has already. */
SLOTFEED_API int slotfeed_graph_open(const struct slotfeed_options *options,
                                     struct slotfeed_graph **out, struct slotfeed_error *err);
SLOTFEED_API void slotfeed_graph_close(struct slotfeed_graph *graph);

/* As in the last batch's info; after -ENODATA, with those after the epoch's last good record. */
SLOTFEED_API uint64_t slotfeed_reader_skipped(const struct slotfeed_reader *reader);

/* After the last batch that slotfeed_reader_next gave; after -ENODATA, the next epoch's start. */
SLOTFEED_API void slotfeed_reader_position(const struct slotfeed_reader *reader,
                                           struct slotfeed_position *out);
/* After this batch. */
SLOTFEED_API void slotfeed_batch_position(const struct slotfeed_batch *batch,
                                          struct slotfeed_position *out);

/* The epoch of a position's text, and the index of its next batch. Either may be NULL. */
SLOTFEED_API int slotfeed_position_read(const char *position, uint64_t *epoch, uint64_t *batch,
                                        struct slotfeed_error *err);
/* For ranks to compare theirs: 0 if they agree, or -EINVAL naming what differs. */
SLOTFEED_API int slotfeed_position_compare(const char *ours, const char *theirs,
                                           struct slotfeed_error *err);

/*
 * Takes no more batches, and frees all of the producer's memory that held batches do not need.
 * They stay valid, and are released as usual. Once none lies in an arena, this call or that last
 * release waits for the streams given to releases, and detaches. The reader must still be closed.
 */
SLOTFEED_API void slotfeed_reader_stop(struct slotfeed_reader *reader);

/* Waits for the streams given to releases, then detaches. Batches still held become invalid. */
SLOTFEED_API void slotfeed_reader_close(struct slotfeed_reader *reader);

SLOTFEED_API const struct slotfeed_reader_info *
slotfeed_reader_info(const struct slotfeed_reader *reader);

/* The index of the slot called `name`, or -ENOENT. */
SLOTFEED_API int slotfeed_reader_find_slot(const struct slotfeed_reader *reader, const char *name);

/*
 * Borrow the next batch, waiting up to timeout_ms (negative: no limit). Its tensors are complete,
 * so any stream may read them at once, and they stay untouched until the batch is released.
 *
 * Returns 0, or leaves *out NULL and returns
 *   -ENODATA    the epoch has ended; the next call starts the next one, if `epochs` allows
 *   -ETIMEDOUT  nothing is ready yet; call again
 *   -ENOBUFS    the caller holds every batch that fits its arena; release one and call again
 *   -EPIPE      the producer is gone, and did not come back within reconnect_ms
 *   -EBADMSG    a malformed record: the message gives file, line, slot and text
 *   -ECANCELED  the reader has been stopped
 *   -ECHILD     the reader belongs to the process that this one was forked from
 *   another     the producer could not go on, and the message says why
 * The last five are final: every later call returns the same. Held batches stay readable.
 */
SLOTFEED_API int slotfeed_reader_next(struct slotfeed_reader *reader, int timeout_ms,
                                      struct slotfeed_batch **out, struct slotfeed_error *err);

SLOTFEED_API const struct slotfeed_batch_info *
slotfeed_batch_info(const struct slotfeed_batch *batch);

/*
 * One slot, by its index in the reader's `slots`; -ENOENT past their end.
 * Dense:  `values` is [rows, width], perhaps strided, and `offsets` is zeroed.
 * Ragged: `values` is [total] and `offsets` is int32 [rows + 1], from 0.
 * Whole:  `values` is contiguous, with one or two dimensions, and `offsets` is zeroed.
 * `offsets` may be NULL. In a batch of walks, slots have rows of their own: see docs/walks.md.
 */
SLOTFEED_API int slotfeed_batch_slot(const struct slotfeed_batch *batch, size_t slot,
                                     struct slotfeed_tensor *values,
                                     struct slotfeed_tensor *offsets);

/* float32 [total]: a weight for each of the slot's values. -ENOENT for a slot without weights. */
SLOTFEED_API int slotfeed_batch_weights(const struct slotfeed_batch *batch, size_t slot,
                                        struct slotfeed_tensor *out);

/*
 * Copies a string slot to the host: one C string for each row, empty where it has no value. The
 * caller frees *out, which also holds the text. -ENOENT for any other slot. On the device, such a
 * slot is ragged int64 whose bytes are each row's text, padded with NULs.
 */
SLOTFEED_API int slotfeed_batch_strings(const struct slotfeed_batch *batch, size_t slot,
                                        char ***out, struct slotfeed_error *err);

/*
 * A tensor that spans many slots; -ENOENT for an unknown name. Label and extra slots are in none.
 *   "dense"    float32 [rows, D]     the float slots, in declared order
 *   "ints"     int64 [rows, I]       the int slots
 *   "values"   int64 [total]         the S id, hex and text slots, slot after slot
 *   "offsets"  int32 [S * rows + 1]  where each (slot, row) starts in "values"
 *   "weights"  float32 [total]       beside "values"; empty unless all S slots have weights
 * and only with `dedup = yes`:
 *   "distinct" int64 [K]             each of "values" once, in the order in which they first occur
 *   "inverse"  int32 [total]         each value's place in "distinct"
 */
SLOTFEED_API int slotfeed_batch_tensor(const struct slotfeed_batch *batch, const char *name,
                                       struct slotfeed_tensor *out);

/* Copy a tensor of this batch to host memory, packed row after row. Waits for the copy. */
SLOTFEED_API int slotfeed_batch_download(const struct slotfeed_batch *batch,
                                         const struct slotfeed_tensor *tensor, void *host,
                                         struct slotfeed_error *err);

/*
 * Give a batch back, in any order, without waiting. Its memory is reused only after the work now
 * queued on `stream` (a cudaStream_t; NULL is the default stream; ignored on the CPU) has finished.
 */
SLOTFEED_API int slotfeed_batch_release(struct slotfeed_batch *batch, void *stream,
                                        struct slotfeed_error *err);

/* Before releasing a batch that several streams use, name each of the others, after its last use.
 */
SLOTFEED_API int slotfeed_batch_record_stream(struct slotfeed_batch *batch, void *stream,
                                              struct slotfeed_error *err);

SLOTFEED_API const char *slotfeed_version(void);

#ifdef __cplusplus
}
#endif
#endif
