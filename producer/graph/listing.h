/* The files that a graph's settings name now, and the hashes that tell when it is out of date. */
#ifndef SF_PRODUCER_GRAPH_LISTING_H
#define SF_PRODUCER_GRAPH_LISTING_H

#include "producer/config/files.h"
#include "producer/config/graph_config.h"

struct sf_typed_files {
    struct sf_file_list paths;
    uint32_t *types; /* as in an sf_graph_entry */
    uint64_t *keys;  /* each the same for all names of one file */
};

bool sf_typed_files_have(const struct sf_typed_files *files, uint64_t key);

struct sf_graph_listing {
    struct sf_typed_files edges;
    struct sf_typed_files nodes;
    uint64_t settings; /* all that shape the graph, but for its files */
    uint64_t name;     /* those, and the patterns */
    uint64_t state;    /* those, and each file's size and times */
};

/* The caller frees `out` whatever the outcome. */
int sf_graph_list(const struct sf_graph_config *config, struct sf_graph_listing *out,
                  struct sf_error *err);
void sf_graph_listing_free(struct sf_graph_listing *listing);
/* Its edge files and then its node files, as for `listed`. */
int sf_graph_list_paths(const struct sf_graph_config *config, struct sf_file_list *out,
                        struct sf_error *err);

/* The files of one type under some key, as the `edges` of a copy of the graph's settings. */
struct sf_graph_selection {
    struct sf_graph_config config; /* which borrows from them */
    struct sf_graph_listing listing;
};

/* The caller frees `out` whatever the outcome. */
int sf_graph_select(const struct sf_graph_config *config, const struct sf_graph_files *files,
                    uint32_t type, struct sf_graph_selection *out, struct sf_error *err);
void sf_graph_selection_free(struct sf_graph_selection *selection);

#endif
