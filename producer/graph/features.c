#include "producer/graph/features.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "producer/graph/cached_rows.h"
#include "producer/graph/derived.h"
#include "producer/graph/label_array.h"
#include "producer/slots/fingerprint.h"

enum { FIRST_TAG = 0x6674 };

struct store {
    struct sf_node_rows about; /* first */
    struct sf_graph *graph;
    struct sf_derived *derived;
    struct sf_row_table table;     /* keyed by node */
    struct sf_cached_rows *cached; /* NULL where kernels read the table itself */
    /* Kept only while the rows are in their files. */
    struct sf_row_array array;
    struct sf_node_finder finder;
};

struct making {
    struct sf_graph *graph;
    const struct sf_index_means *means;
    struct sf_graph_selection selection;
    struct sf_feature_source source;
    struct sf_node_type nodes;
};

static void destroy(void *owned)
{
    struct store *store = owned;
    sf_cached_rows_destroy(store->cached);
    sf_row_array_close(&store->array);
    sf_node_finder_close(&store->finder);
    free((void *)store->about.class_names);
    free(store);
}

/* Leaves the table empty where the rows are to stay in their files. */
static int find_memory(struct making *making, struct store *store, struct sf_error *err)
{
    const struct sf_feature_source *source = &making->source;
    struct sf_graph_table *table = &store->derived->table;
    uint64_t bytes = making->nodes.node_count * store->about.row_bytes;
    bool may_stay = source->data == SF_NODE_FEATURES && store->array.part_count;
    enum sf_placement wanted =
        source->data == SF_NODE_FEATURES ? source->config->feature_placement : SF_PLACE_AUTO;
    if (wanted == SF_PLACE_FILE)
        return may_stay ? 0
                        : sf_fail(err, -EINVAL,
                                  "%s: features_in = file needs .npy files; save the features so, "
                                  "or set features_in = host",
                                  source->config->features.origin);
    int rc = wanted == SF_PLACE_HOST ? -ENOMEM
                                     : sf_derived_allocate(making->graph, bytes, false, table, err);
    if (rc == -ENOMEM && wanted == SF_PLACE_DEVICE)
        return sf_fail(err, rc, "the features take %s, too much for features_in = device: %s",
                       sf_size_text(bytes).text, err->message);
    may_stay &= wanted == SF_PLACE_AUTO;
    if (rc != -ENOMEM || (may_stay && bytes > source->host.memory_bytes / 2))
        return rc == -ENOMEM ? 0 : rc;
    rc = sf_graph_table_pin(making->graph, bytes, table, err);
    return rc == -ENOMEM && may_stay ? 0 : rc;
}

static int copy_array(struct making *making, struct store *store, struct sf_error *err)
{
    uint64_t row_bytes = store->about.row_bytes;
    uint64_t count = making->nodes.node_count;
    uint64_t step = sf_clamp(64 * SF_MIB / row_bytes, 1, sf_max(count, 1));
    const uint64_t *ids = making->source.finder.ids + making->nodes.first_node;
    void *piece = malloc(step * row_bytes);
    int rc = piece ? 0 : sf_fail_memory(err);
    for (uint64_t first = 0; rc == 0 && first < count; first += step) {
        uint64_t own = sf_min(step, count - first);
        rc = *making->means->cancelled
                 ? sf_fail(err, -ECANCELED, "reading the features was stopped")
                 : sf_row_array_read(&store->array, making->source.host.threads, ids + first, own,
                                     piece, err);
        if (rc == 0)
            rc = sf_graph_table_write(making->graph, &store->derived->table, first * row_bytes,
                                      piece, own * row_bytes, err);
    }
    free(piece);
    return rc;
}

/* Leaves *rows NULL for features, which need not pass through the host as a whole. */
static int open_array(const struct making *making, struct store *store, void **rows,
                      struct sf_error *err)
{
    const struct sf_feature_source *source = &making->source;
    const struct sf_row_array *array = &store->array;
    int rc = sf_row_array_open(&source->files.inputs.edges, 0, source->files.array_count,
                               &store->array, err);
    if (rc < 0)
        return rc;
    store->about = (struct sf_node_rows){ .dtype = array->dtype,
                                          .ndim = array->ndim,
                                          .width = array->width,
                                          .row_bytes = array->row_bytes };
    if (source->data == SF_NODE_LABELS)
        return sf_label_array_read(source, array, &store->about, rows, err);
    uint32_t count = sf_count_with_rows(source, array);
    return count < making->nodes.node_count
               ? sf_fail_featureless(source, making->nodes.first_node + count, err)
               : 0;
}

static int load(struct making *making, struct store *store, struct sf_error *err)
{
    const struct sf_feature_source *source = &making->source;
    struct sf_node_rows *about = &store->about;
    struct sf_graph_table *table = &store->derived->table;
    void *rows = NULL;
    int rc = source->files.array_count ? open_array(making, store, &rows, err)
                                       : sf_feature_text_read(source, about, &rows, err);
    if (rc == 0 && source->data == SF_NODE_LABELS && !about->class_names)
        about->class_count = sf_count_classes(about, rows, making->nodes.node_count);
    if (rc == 0)
        rc = find_memory(making, store, err);
    if (rc == 0 && table->memory)
        rc = rows ? sf_graph_table_write(making->graph, table, 0, rows,
                                         making->nodes.node_count * about->row_bytes, err)
                  : copy_array(making, store, err);
    if (table->memory)
        sf_row_array_close(&store->array);
    free(rows);
    return rc;
}

static int serve(struct making *making, struct store *store, struct sf_error *err)
{
    const struct sf_graph_table *table = &store->derived->table;
    struct sf_node_type nodes = making->nodes;
    uint64_t row_bytes = store->about.row_bytes;
    uint64_t cache_bytes = making->source.config->feature_cache;
    /* As if it had rows for the nodes of earlier types, which nobody asks for. */
    store->table = (struct sf_row_table){
        table->memory ? (void *)((uintptr_t)table->memory - nodes.first_node * row_bytes) : NULL,
        (uint64_t)nodes.first_node + nodes.node_count, row_bytes, table->is_in_host_memory
    };
    store->about.place = !table->memory             ? SF_PLACE_FILE
                         : table->is_in_host_memory ? SF_PLACE_HOST
                                                    : SF_PLACE_DEVICE;
    if (store->about.place == SF_PLACE_FILE) {
        store->finder = making->source.finder;
        making->source.finder = (struct sf_node_finder){ 0 };
    } else if (store->about.place == SF_PLACE_DEVICE || making->source.data == SF_NODE_LABELS ||
               cache_bytes == 0) {
        return 0;
    }
    const struct sf_row_origin origin = { store->table, nodes.node_count, &store->array,
                                          &store->finder };
    int rc = sf_cached_rows_create(making->graph, &origin, cache_bytes, making->means->threads,
                                   &store->cached, err);
    store->about.cache_bytes = rc == 0 ? sf_cached_rows_bytes(store->cached) : 0;
    return rc;
}

const char *sf_placement_words(enum sf_placement place)
{
    return place == SF_PLACE_DEVICE ? "on the device"
           : place == SF_PLACE_HOST ? "in host memory"
                                    : "in their files";
}

static void announce(const struct making *making, const struct store *store)
{
    const struct sf_graph_config *config = making->source.config;
    const struct sf_node_rows *about = &store->about;
    bool is_forced_out =
        about->place != SF_PLACE_DEVICE && config->feature_placement == SF_PLACE_AUTO;
    sf_log(is_forced_out ? SF_LOG_WARNING : SF_LOG_INFO,
           "graph %s: the %s%s%s take %s, and are %s%s%s", config->name,
           making->selection.config.edges.key, config->has_types ? " of " : "",
           config->has_types ? config->node_type_names[making->source.type] : "",
           sf_size_text(making->nodes.node_count * about->row_bytes).text,
           sf_placement_words(about->place), store->cached ? ", behind a cache of " : "",
           store->cached ? sf_size_text(about->cache_bytes).text : "");
    if (store->array.is_scattered)
        sf_log(SF_LOG_WARNING,
               "graph %s: rows in Fortran's order are slow to fetch; save them with "
               "numpy.ascontiguousarray()",
               config->name);
}

static int make(void *context, struct sf_derived *derived, struct sf_error *err)
{
    struct making *making = context;
    struct sf_feature_source *source = &making->source;
    struct store *store = derived->owned = calloc(1, sizeof *store);
    if (!store)
        return sf_fail_memory(err);
    derived->destroy = destroy;
    store->graph = making->graph;
    store->derived = derived;
    const struct sf_form_clues clues = { .config = source->config,
                                         .use = source->data == SF_NODE_LABELS
                                                    ? SF_LINES_OF_LABELS
                                                    : SF_LINES_OF_FEATURES,
                                         .type = source->type,
                                         .has_string_ids = making->graph->has_string_ids };
    int rc = sf_open_host(making->means, &source->host, err);
    if (rc == 0)
        rc = sf_node_finder_open(making->graph, source->config, &source->finder, err);
    if (rc == 0)
        rc = sf_node_files_open(&making->selection, clues, making->means, &source->files, err);
    if (rc == 0)
        rc = load(making, store, err);
    if (rc == 0)
        rc = serve(making, store, err);
    if (rc < 0)
        return rc;
    store->about.fingerprint = sf_fingerprint_number(
        source->files.inputs.fingerprint, store->about.row_bytes * SF_DTYPES + store->about.dtype);
    announce(making, store);
    return 0;
}

/* Of the settings that the listing leaves out, and of the other key, which may name the same file.
 */
static uint64_t hash_settings(const struct sf_graph_config *config, enum sf_node_data data)
{
    const struct sf_graph_files *other =
        data == SF_NODE_LABELS ? &config->features : &config->labels;
    const uint64_t numbers[] = { config->feature_format, config->label_format,
                                 config->feature_placement, config->feature_cache };
    uint64_t hash = FIRST_TAG + data;
    for (size_t i = 0; i < SF_COUNT_OF(numbers); i++)
        hash = sf_fingerprint_number(hash, numbers[i]);
    for (size_t i = 0; i < other->count; i++)
        hash = sf_fingerprint_text(hash, other->entries[i].pattern);
    return hash;
}

int sf_node_rows_open(struct sf_graph *graph, const struct sf_graph_config *config,
                      enum sf_node_data data, uint32_t node_type,
                      const struct sf_index_means *means, struct sf_node_rows **out,
                      struct sf_error *err)
{
    struct making making = { .graph = graph,
                             .means = means,
                             .source = { .config = config, .data = data, .type = node_type },
                             .nodes = graph->node_types[node_type] };
    const struct sf_graph_listing *listing = &making.selection.listing;
    int rc = sf_graph_select(config, data == SF_NODE_LABELS ? &config->labels : &config->features,
                             node_type, &making.selection, err);
    uint64_t settings = hash_settings(config, data);
    const struct sf_derivation derivation = {
        .key = sf_fingerprint_number(listing->state, settings),
        .lineage = sf_fingerprint_number(listing->name, data + FIRST_TAG),
        .allocates_itself = true,
        .must_exist = !means->may_take_long,
        .make = make,
        .context = &making
    };
    struct sf_derived *derived = NULL;
    if (rc == 0 && listing->edges.paths.count)
        rc = sf_derived_obtain(graph, &derivation, &derived, err);
    *out = derived ? derived->owned : NULL;
    sf_node_files_close(&making.source.files);
    sf_node_finder_close(&making.source.finder);
    sf_threads_destroy(making.source.host.threads);
    sf_graph_selection_free(&making.selection);
    return rc;
}

void sf_node_rows_release(struct sf_node_rows *rows)
{
    if (rows)
        sf_derived_release(((struct store *)rows)->derived);
}

size_t sf_node_rows_scratch_bytes(const struct sf_node_rows *rows, uint32_t capacity)
{
    const struct store *store = (const struct store *)rows;
    return store->cached ? sf_cache_scratch_bytes(&store->graph->device, capacity) : 0;
}

int sf_node_rows_gather(struct sf_node_rows *rows, struct sf_device *device,
                        struct sf_stream *stream, const struct sf_node_gather *gather,
                        struct sf_error *err)
{
    struct store *store = (struct store *)rows;
    const struct sf_cache_call call = {
        stream,
        { gather->nodes, true, { gather->capacity, gather->count } },
        gather->out,
        gather->scratch,
        .rows_are_shared = true,
    };
    int rc = store->cached
                 ? sf_cached_rows_read(store->cached, &call, err)
                 : sf_gather_rows(device, stream, &store->table, &call.keys, call.rows, err);
    return rc < 0 ? rc : sf_node_rows_check(rows, err);
}

int sf_node_rows_check(struct sf_node_rows *rows, struct sf_error *err)
{
    struct store *store = (struct store *)rows;
    int rc = store && store->cached ? sf_cached_rows_check(store->cached, err) : 0;
    if (rc < 0)
        store->derived->is_spoilt = true;
    return rc;
}
