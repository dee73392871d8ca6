#include "producer/service/terms.h"

#include <inttypes.h>
#include <stdlib.h>

#include "producer/config/stream_path.h"
#include "producer/graph/listing.h"
#include "producer/slots/earlier_files.h"

/* New files may join an epoch that has not begun. But they would renumber a graph's nodes. */
static bool keeps_position(const struct sf_request *request)
{
    const struct sf_hello *hello = request->hello;
    return hello->flags & SF_HELLO_HAS_POSITION &&
           (hello->flags & SF_HELLO_RECONNECTS || hello->position.progress.batch > 0 ||
            hello->skip > 0 || request->pipeline->graph);
}

/* Empty for a stream, and after a failure, which opening the pipeline will meet again. */
static struct sf_file_list list_files(const struct sf_pipeline_config *pipeline)
{
    struct sf_file_list files = { 0 };
    struct sf_error ignored;
    char *stream = pipeline->graph ? NULL : sf_stream_path(pipeline);
    if (pipeline->graph)
        sf_graph_list_paths(pipeline->graph, &files, &ignored);
    else if (!stream)
        sf_file_list_expand(pipeline, &files, &ignored);
    free(stream);
    return files;
}

/* Returns whether the position stands before an epoch, and files have come since it was made. */
static bool choose_files(struct sf_application *application)
{
    const struct sf_hello *hello = application->hello;
    struct sf_edition *fresh = &application->fresh;
    bool has_grown = false;
    if (hello->flags & SF_HELLO_HAS_POSITION) {
        fresh->files = list_files(fresh->pipeline);
        has_grown = sf_keep_earlier_files(&fresh->files, &hello->position);
    }
    fresh->is_behind = has_grown && application->keeps_position;
    if (fresh->is_behind)
        return false;
    sf_file_list_free(&fresh->files);
    if (fresh->pipeline->graph || (fresh->generation && hello->world > 1))
        fresh->files = list_files(fresh->pipeline);
    return has_grown;
}

/* Clears *agrees if the edition's files have changed under its other trainers. */
static int try_to_open(struct sf_request request, sf_offer_opener *open, struct sf_offer *offer,
                       bool *agrees, struct sf_error *err)
{
    struct sf_application application = { request.client,
                                          request.hello,
                                          keeps_position(&request),
                                          { request.generation, request.pipeline, { 0 }, false } };
    request.takes_new_files = choose_files(&application);
    *offer = (struct sf_offer){ 0 };
    *agrees = true;
    int rc = sf_roster_join(&application, &offer->member, err);
    if (rc < 0)
        return rc;

    const struct sf_edition *edition = sf_member_edition(offer->member);
    struct sf_pipeline_config pipeline = *edition->pipeline;
    pipeline.listed = edition->files.count ? &edition->files : NULL;
    struct sf_graph_config graph;
    if (pipeline.graph) {
        graph = *pipeline.graph;
        graph.listed = pipeline.listed;
        pipeline.graph = &graph;
    }
    request.pipeline = &pipeline;
    rc = open(&request, offer, err);
    if (rc == 0 || rc == -ENOENT)
        *agrees = sf_member_confirm(offer->member, rc == 0 ? &offer->plan.start.identity : NULL);
    return rc;
}

int sf_terms_open(const struct sf_request *request, sf_offer_opener *open, struct sf_offer *offer,
                  struct sf_error *err)
{
    bool agrees;
    int rc = try_to_open(*request, open, offer, &agrees, err);
    if (!agrees) {
        /* That has outdated the others. It is in time, unless they have begun this epoch. */
        sf_offer_close(offer);
        rc = try_to_open(*request, open, offer, &agrees, err);
    }
    if (rc < 0 || (agrees && !sf_member_is_parted_from_peers(offer->member)))
        return rc;
    return sf_fail(err, -ESTALE,
                   "the files of pipeline %s have changed since other ranks began epoch %" PRIu64
                   "; start it again on all ranks",
                   request->pipeline->name, offer->plan.start.progress.epoch);
}
