#include "producer/graph/finder.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memfd.h"

int sf_node_finder_open(struct sf_graph *graph, const struct sf_graph_config *config,
                        struct sf_node_finder *out, struct sf_error *err)
{
    *out = (struct sf_node_finder){ .graph = graph, .has_types = config->has_types };
    int fd;
    int rc = sf_graph_seal_ids(graph, &fd, err);
    if (rc < 0)
        return rc;
    void *base = NULL;
    rc = sf_memfd_map(fd, false, &base, &out->bytes, err);
    out->ids = base;
    close(fd);
    return rc;
}

void sf_node_finder_close(struct sf_node_finder *finder)
{
    if (finder->ids)
        munmap((void *)finder->ids, finder->bytes);
}

struct sf_node_id sf_id_of_node(const struct sf_node_finder *finder, uint32_t node)
{
    const uint64_t *ids = finder->ids;
    if (!finder->graph->has_string_ids)
        return (struct sf_node_id){ .number = ids[node] };
    const char *text = (const char *)(ids + finder->graph->topology.node_count + 1);
    return (
        struct sf_node_id){ .text = { text + ids[node], (uint32_t)(ids[node + 1] - ids[node]) } };
}

int sf_compare_texts(struct sf_text a, struct sf_text b)
{
    int order = memcmp(a.at, b.at, sf_min(a.length, b.length));
    return order ? order : (a.length > b.length) - (a.length < b.length);
}

static int compare_ids(struct sf_node_id a, struct sf_node_id b)
{
    return a.text.at ? sf_compare_texts(a.text, b.text)
                     : (a.number > b.number) - (a.number < b.number);
}

uint32_t sf_find_node(const struct sf_node_finder *finder, uint32_t type, struct sf_node_id id)
{
    uint32_t low = finder->graph->node_types[type].first_node;
    uint32_t high = low + finder->graph->node_types[type].node_count;
    /* Most graphs' ids have no gaps. */
    uint64_t guess =
        low < high && !finder->graph->has_string_ids ? id.number - finder->ids[low] : UINT64_MAX;
    if (guess < high - low && finder->ids[low + guess] == id.number)
        return low + (uint32_t)guess;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        int order = compare_ids(sf_id_of_node(finder, middle), id);
        if (order == 0)
            return middle;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return SF_NO_NODE;
}

struct sf_node_words sf_name_node(const struct sf_node_finder *finder, uint32_t type,
                                  struct sf_node_id id)
{
    struct sf_excerpt own;
    if (finder->graph->has_string_ids)
        own = sf_excerpt(id.text.at, id.text.length);
    else
        snprintf(own.text, sizeof own.text, "%" PRId64, (int64_t)id.number);
    /* A small negative number was surely written as one. */
    if (!finder->graph->has_string_ids && (int64_t)id.number < INT32_MIN)
        snprintf(own.text, sizeof own.text, "%" PRIu64, id.number);
    struct sf_node_words words;
    snprintf(words.text, sizeof words.text, "the node %s%s%.100s", own.text,
             finder->has_types ? " of type " : "",
             finder->has_types ? finder->graph->node_type_names[type] : "");
    return words;
}

int sf_fail_outside(const struct sf_node_finder *finder, uint32_t type, struct sf_node_id id,
                    struct sf_error *err)
{
    return sf_fail(err, -EBADMSG,
                   "%s is not in the graph; leave it out, or list all nodes in the graph's `nodes`",
                   sf_name_node(finder, type, id).text);
}
