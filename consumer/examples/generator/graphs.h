/* Graphs with each edge both ways, and shuffled ids. Power laws are Chung-Lu, by rank^-0.5. */
#ifndef SF_EXAMPLES_GRAPHS_H
#define SF_EXAMPLES_GRAPHS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum graph_form { POWER_LAW, STAR, CHAIN, COMPLETE };

struct graph_shape {
    const char *name;
    const char *summary;
    bool has_weights;
    bool has_two_types; /* u has the lower half of the ids, and i the upper */
    enum graph_form form;
};

extern const struct graph_shape graph_shapes[];
extern const size_t graph_shape_count;

struct graph {
    const struct graph_shape *shape;
    uint64_t nodes;
    uint64_t seed;
    bool is_npy;
};

size_t graph_part_count(const struct graph *graph);
void graph_part_name(const struct graph *graph, size_t part, char *name, size_t room);
bool graph_write_part(const struct graph *graph, size_t part, FILE *file);
void graph_write_settings(const struct graph *graph, FILE *file);

#endif
