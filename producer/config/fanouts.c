#include "producer/config/fanouts.h"

#include <stdlib.h>
#include <string.h>

#include "producer/config/lists.h"
#include "producer/config/text.h"
#include "producer/config/values.h"
#include "producer/config/walk_lists.h"

struct hops {
    uint32_t fanouts[SF_MAX_SAMPLED_HOPS];
    uint32_t count;
    bool is_given;
};

struct reading {
    const struct sf_graph_config *graph;
    bool is_weighted;
    struct hops *of_types; /* and then those of the types that are not named */
    struct hops *current;
};

static int add_fanout(struct reading *reading, const char *text, struct sf_error *err)
{
    uint64_t fanout = SF_ALL_NEIGHBORS;
    uint64_t most = reading->is_weighted ? SF_MAX_WEIGHTED_FANOUT : SF_MAX_SAMPLED;
    if (strcmp(text, "-1") != 0 && sf_value_number(text, 0, most, &fanout, err) < 0)
        return sf_fail(err, -EINVAL, "%s, or -1 for all neighbours", err->message);
    struct hops *hops = reading->current;
    if (hops->count == SF_MAX_SAMPLED_HOPS)
        return sf_fail(err, -EINVAL, "there are more than %d hops, the limit", SF_MAX_SAMPLED_HOPS);
    hops->fanouts[hops->count++] = (uint32_t)fanout;
    hops->is_given = true;
    return 0;
}

static int start_type(struct reading *reading, const char *name, struct sf_error *err)
{
    uint32_t type = 0;
    int rc = sf_find_edge_type(reading->graph, name, &type, err);
    if (rc < 0)
        return rc;
    reading->current = &reading->of_types[type];
    if (reading->current->is_given)
        return sf_fail(err, -EINVAL, "%s is named twice; keep one", name);
    reading->current->is_given = true;
    return 0;
}

/* Paddle parts hops with semicolons, and Python prints a list in brackets. */
static int add_item(void *context, struct sf_list_item item, struct sf_error *err)
{
    char *numbers = item.text;
    int rc = strchr(numbers, ':') ? start_type(context, strsep(&numbers, ":"), err) : 0;
    for (char *rest, *part = strtok_r(numbers, ";[]", &rest); rc == 0 && part;
         part = strtok_r(NULL, ";[]", &rest))
        rc = add_fanout(context, part, err);
    return rc;
}

static int make_table(const struct reading *reading, struct sf_neighbors_config *neighbors,
                      struct sf_error *err)
{
    uint32_t types = reading->graph->edge_type_count;
    const struct hops *rest = &reading->of_types[types];
    for (const struct hops *own = reading->of_types; own <= rest; own++)
        neighbors->hops = (uint32_t)sf_max(neighbors->hops, own->count);
    if (neighbors->hops == 0)
        return sf_fail(err, -EINVAL, "expected a number for each hop, such as 15 10 5");
    for (const struct hops *own = reading->of_types; own <= rest; own++)
        if (own->is_given && own->count < neighbors->hops)
            return sf_fail(err, -EINVAL,
                           "there are %u hops, but only %u for %s; add a 0 for each that is to "
                           "have no edges",
                           neighbors->hops, own->count,
                           own < rest ? reading->graph->edge_types[own - reading->of_types].name
                                      : "the types that are not named");
    neighbors->fanouts = calloc((size_t)neighbors->hops * types, sizeof *neighbors->fanouts);
    if (!neighbors->fanouts)
        return sf_fail_memory(err);
    for (uint32_t type = 0; type < types; type++) {
        const struct hops *own = reading->of_types[type].is_given ? &reading->of_types[type] : rest;
        for (size_t hop = 0; hop < neighbors->hops; hop++)
            neighbors->fanouts[hop * types + type] = own->fanouts[hop];
    }
    return 0;
}

int sf_fanouts_read(const struct sf_setting *setting, const struct sf_graph_config *graph,
                    struct sf_neighbors_config *neighbors, struct sf_error *err)
{
    struct hops *of_types = calloc(graph->edge_type_count + 1, sizeof *of_types);
    if (!of_types)
        return sf_fail_memory(err);
    struct reading reading = { graph, neighbors->is_weighted, of_types,
                               &of_types[graph->edge_type_count] };
    int rc = sf_list_each(setting->text, setting->ini->folder, add_item, &reading, err);
    if (rc == 0)
        rc = make_table(&reading, neighbors, err);
    free(of_types);
    return rc;
}
