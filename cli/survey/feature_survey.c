#include "cli/survey/feature_survey.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/graph/work.h"
#include "producer/graph/features.h"

enum { SHOWN_CLASSES = 20 };

struct figures {
    enum sf_node_data data;
    double least;
    double greatest;
    uint64_t lacking; /* nodes without a label, or with a NaN among their features */
    uint64_t members[SHOWN_CLASSES];
};

static void add_row(struct figures *figures, const struct sf_node_rows *rows, const uint8_t *row)
{
    const struct sf_dtype_info *type = sf_dtype_info(rows->dtype);
    bool may_be_none = figures->data == SF_NODE_LABELS && type->kind == SF_KIND_SIGNED;
    bool is_lacking = false;
    for (uint64_t i = 0; i < rows->width; i++) {
        double value = sf_element_as_real(row + i * type->bytes, rows->dtype);
        if (isnan(value) || (may_be_none && value == -1)) {
            is_lacking = true;
            continue;
        }
        figures->least = value < figures->least ? value : figures->least;
        figures->greatest = value > figures->greatest ? value : figures->greatest;
        double class = rows->width == 1 ? value : value > 0 ? (double)i : -1;
        if (class >= 0 && class < SHOWN_CLASSES)
            figures->members[(size_t) class]++;
    }
    figures->lacking += is_lacking;
}

/* It gathers them as a pipeline does. */
static int measure(struct sf_graph *graph, struct sf_node_type type, struct sf_node_rows *rows,
                   struct figures *figures, struct sf_error *err)
{
    uint32_t step = (uint32_t)sf_clamp(4 * SF_MIB / rows->row_bytes, 1, 1 << 16);
    struct sf_work work;
    sf_work_start(&work, &graph->device, UINT64_MAX, err);
    uint32_t *sent =
        sf_work_alloc(&work, (step + 1UL) * sizeof *sent); /* a count, then the nodes */
    uint32_t *words = malloc((step + 1UL) * sizeof *words);
    uint8_t *copy = malloc(step * rows->row_bytes);
    void *out = sf_work_alloc(&work, step * rows->row_bytes);
    void *scratch = sf_work_alloc(&work, sf_node_rows_scratch_bytes(rows, step));
    if (!words || !copy)
        sf_work_fail(&work, -ENOMEM, "out of host memory");
    for (uint64_t first = 0; !work.rc && first < type.node_count; first += step) {
        uint32_t count = *words = (uint32_t)sf_min(step, type.node_count - first);
        for (uint32_t i = 0; i < count; i++)
            words[1 + i] = type.first_node + (uint32_t)first + i;
        sf_work_copy(&work, sent, words, (count + 1UL) * sizeof *words);
        if (!work.rc)
            work.rc = sf_node_rows_gather(
                rows, work.device, work.stream,
                &(struct sf_node_gather){ sent + 1, sent, step, out, scratch }, err);
        sf_work_copy(&work, copy, out, count * rows->row_bytes);
        if (!work.rc)
            work.rc = sf_node_rows_check(rows, err);
        for (uint32_t i = 0; !work.rc && i < count; i++)
            add_row(figures, rows, copy + i * rows->row_bytes);
    }
    free(copy);
    free(words);
    sf_work_end(&work);
    return work.rc;
}

static void print_classes(const struct sf_node_rows *rows, const struct figures *figures)
{
    const char *name = rows->class_names;
    printf("    %" PRIu64 " classes:", rows->class_count);
    for (size_t i = 0; i < sf_min(rows->class_count, SHOWN_CLASSES); i++) {
        fputs(i ? ", " : " ", stdout);
        if (name)
            fputs(sf_excerpt(name, strlen(name)).text, stdout);
        else
            printf("%zu", i);
        printf(" (%" PRIu64 ")", figures->members[i]);
        name = name ? name + strlen(name) + 1 : NULL;
    }
    puts(rows->class_count > SHOWN_CLASSES ? ", ..." : "");
}

static void print_rows(const struct sf_node_rows *rows, struct sf_node_type type,
                       const struct figures *figures)
{
    bool are_labels = figures->data == SF_NODE_LABELS;
    printf("    %s: %" PRIu32 " %s a node", are_labels ? "labels" : "features", rows->width,
           sf_dtype_info(rows->dtype)->name);
    if (figures->least <= figures->greatest)
        printf(", from %.7g to %.7g", figures->least, figures->greatest);
    if (figures->lacking)
        printf("; %" PRIu64 " nodes have %s", figures->lacking, are_labels ? "none" : "a NaN");
    if (!are_labels)
        printf("; %s %s", sf_size_text(type.node_count * rows->row_bytes).text,
               sf_placement_words(rows->place));
    putchar('\n');
    if (rows->class_count)
        print_classes(rows, figures);
}

int sf_feature_survey(struct sf_graph *graph, const struct sf_graph_config *config, uint32_t type,
                      const struct sf_index_means *means, struct sf_error *err)
{
    int rc = 0;
    for (enum sf_node_data data = SF_NODE_FEATURES; rc == 0 && data <= SF_NODE_LABELS; data++) {
        struct figures figures = { .data = data, .least = INFINITY, .greatest = -INFINITY };
        struct sf_node_rows *rows = NULL;
        rc = sf_node_rows_open(graph, config, data, type, means, &rows, err);
        if (rows && (rc = measure(graph, graph->node_types[type], rows, &figures, err)) == 0)
            print_rows(rows, graph->node_types[type], &figures);
        sf_node_rows_release(rows);
    }
    return rc;
}
