#include "producer/service/terms.h"

#include <inttypes.h>
#include <stdlib.h>

#include "producer/config/stream_path.h"
#include "producer/slots/earlier_files.h"

/* Any other position stands before an epoch, which new files may still join. */
static bool keeps_position(const struct sf_hello *hello)
{
    const struct sf_position *position = &hello->position;
    return hello->flags & SF_HELLO_HAS_POSITION &&
           (hello->flags & SF_HELLO_RECONNECTS || position->progress.batch > 0 || hello->skip > 0);
}

static bool has_file_list(const struct sf_pipeline_config *pipeline)
{
    char *stream = pipeline->graph ? NULL : sf_stream_path(pipeline);
    bool has_list = !pipeline->graph && !stream;
    free(stream);
    return has_list;
}

/* Returns whether the position stands before an epoch, and files have come since it was made. */
static bool choose_files(struct sf_application *application)
{
    const struct sf_hello *hello = application->hello;
    struct sf_edition *fresh = &application->fresh;
    bool has_position = hello->flags & SF_HELLO_HAS_POSITION;
    bool has_peers = fresh->generation && hello->world > 1;
    struct sf_error ignored; /* opening them will say why */
    if (!(has_position || has_peers) || !has_file_list(fresh->pipeline))
        return false;

    struct sf_file_list earlier = { 0 };
    bool has_grown = has_position &&
                     sf_file_list_expand(fresh->pipeline, &earlier, &ignored) == 0 &&
                     sf_keep_earlier_files(&earlier, &hello->position);
    fresh->is_behind = has_grown && application->keeps_position;
    if (fresh->is_behind) {
        fresh->files = earlier;
        return false;
    }
    sf_file_list_free(&earlier);
    if (has_peers)
        sf_file_list_expand(fresh->pipeline, &fresh->files, &ignored);
    return has_grown;
}

/* Clears *agrees if the edition's files have changed under its other trainers. */
static int try_to_open(struct sf_request request, sf_offer_opener *open, struct sf_offer *offer,
                       bool *agrees, struct sf_error *err)
{
    struct sf_application application = { request.client,
                                          request.hello,
                                          keeps_position(request.hello),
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
    if (agrees)
        return rc;
    /* That has outdated the others. It is in time, unless they have begun this epoch. */
    sf_offer_close(offer);
    rc = try_to_open(*request, open, offer, &agrees, err);
    if (agrees || rc < 0)
        return rc;
    return sf_fail(err, -ESTALE,
                   "the files of pipeline %s have changed since other ranks began epoch %" PRIu64
                   "; start it again on all ranks",
                   request->pipeline->name, offer->plan.start.progress.epoch);
}
