/* `slotfeed check`: reads whole pipelines as a trainer, and describes their slots or faults. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/printable.h"
#include "base/sizes.h"
#include "cli/back_end.h"
#include "cli/list_text.h"
#include "cli/reading.h"
#include "cli/survey/graph_survey.h"
#include "cli/survey/progress.h"
#include "cli/survey/survey.h"
#include "cli/trainer.h"
#include "consumer/private_producer.h"
#include "producer/config/slot_list.h"
#include "producer/config/stream_path.h"
#include "producer/config/walks_config.h"

/* One epoch. */
struct pass {
    struct slotfeed_reader *reader;
    struct sf_slot_survey *survey; /* may be NULL */
    bool stops_in_doubt;           /* once the survey no longer suits the slots' types */
    struct sf_progress progress;
    uint64_t records;
    uint64_t skipped;
};

static int add_batch(void *context, const struct slotfeed_batch *batch, struct sf_error *err)
{
    struct pass *pass = context;
    pass->records += slotfeed_batch_info(batch)->rows;
    pass->skipped = slotfeed_batch_info(batch)->skipped;
    sf_progress_show(&pass->progress, pass->records);
    int rc = pass->survey ? sf_slot_survey_add(pass->survey, pass->reader, batch, err) : 0;
    if (rc == 0 && pass->stops_in_doubt && !sf_slot_survey_suits_types(pass->survey))
        rc = sf_fail(err, -EDOM, "the values may not suit their slots");
    return rc;
}

static int run_pass(struct slotfeed_options options, const char *const *settings,
                    size_t setting_count, struct pass *pass, struct sf_error *err)
{
    options.settings = settings;
    options.setting_count = setting_count;
    struct slotfeed_error failure;
    int rc = slotfeed_reader_open(&options, &pass->reader, &failure);
    if (rc < 0)
        return sf_relay(rc, &failure, err);
    rc = sf_visit_batches(pass->reader, UINT64_MAX, add_batch, pass, err);
    sf_progress_erase(&pass->progress);
    slotfeed_reader_close(pass->reader);
    return rc;
}

static bool show_counting(void *progress)
{
    sf_progress_show(progress, 0);
    return true;
}

/* For the bar alone, so a failure is left for the reading to report. */
static uint64_t count_records(struct slotfeed_options options)
{
    struct sf_progress progress = { .activity = "counting" };
    struct slotfeed_description description = { 0 };
    options.keep_waiting = show_counting;
    options.context = &progress;
    if (sf_progress_is_visible() && slotfeed_describe(&options, true, &description, NULL) == 0)
        free(description.slots);
    sf_progress_erase(&progress);
    return description.rows;
}

/* The producer's log names the first few records that it skips. Yields the first fault. */
static int look_for_more_faults(const struct slotfeed_options *options, uint64_t total,
                                struct sf_error *first)
{
    static const char *const lenient[] = { "on_bad_record=skip",
                                           "max_bad_records=18446744073709551615" };
    struct pass pass = { .progress = { .activity = "finding faults", .total = total } };
    struct sf_error ignored;
    if (run_pass(*options, lenient, SF_COUNT_OF(lenient), &pass, &ignored) == 0 && pass.skipped > 0)
        printf("pipeline %s: %" PRIu64 " good records, %" PRIu64 " bad\n",
               sf_shown(options->pipeline).text, pass.records, pass.skipped);
    return first->code;
}

/* A batch has 0 for a dense slot's missing value, but shows a ragged slot's as missing. */
static bool hides_missing(const struct sf_slot_config *slot)
{
    return sf_slot_is_dense(slot) && slot->role != SF_ROLE_LABEL && !slot->is_derived;
}

static bool shows_files_as_they_are(const struct sf_pipeline_config *pipeline)
{
    for (uint32_t i = 0; i < pipeline->slot_count; i++)
        if (hides_missing(&pipeline->slots[i]))
            return false;
    return !pipeline->transforms;
}

/* The setting of `slots` that hides nothing. malloc'd; NULL when out of memory. */
static char *ragged_slots(const struct sf_pipeline_config *pipeline)
{
    char *text = NULL;
    size_t bytes;
    FILE *out = open_memstream(&text, &bytes);
    if (!out)
        return NULL;
    fputs("slots=", out);
    for (uint32_t i = pipeline->prefix_slot_count; i < pipeline->slot_count; i++) {
        struct sf_slot_config slot = pipeline->slots[i];
        if (hides_missing(&slot)) {
            slot.type = slot.type == SF_SLOT_INT ? SF_SLOT_ID : SF_SLOT_FLOATS;
            slot.width = 1;
        }
        sf_write_slots(out, &slot, 1, " ");
        fputc(' ', out);
    }
    if (fclose(out) == 0)
        return text;
    free(text);
    return NULL;
}

static int survey_files(const struct slotfeed_options *options,
                        const struct sf_pipeline_config *pipeline, struct pass *pass,
                        struct sf_error *err)
{
    char *slots = ragged_slots(pipeline);
    if (!slots)
        return sf_fail_memory(err);
    const char *const settings[] = { slots, "transforms=" };
    int rc = run_pass(*options, settings, SF_COUNT_OF(settings), pass, err);
    free(slots);
    return rc;
}

/*
 * Lists of text convert as dense slots do, so if all have the right length, the pipeline itself has
 * no fault left to find. Parquet's lists lose their nulls, which a dense slot counts.
 */
static bool survey_alone(const struct slotfeed_options *options,
                         const struct sf_pipeline_config *pipeline, struct pass *pass)
{
    if (pipeline->transforms || pipeline->format == SF_FORMAT_PARQUET ||
        shows_files_as_they_are(pipeline))
        return false;
    struct pass trial = *pass;
    trial.stops_in_doubt = true;
    struct sf_error ignored; /* the pipeline's own reading will say it better */
    bool is_enough = survey_files(options, pipeline, &trial, &ignored) == 0;
    if (is_enough)
        *pass = trial;
    else
        sf_slot_survey_clear(pass->survey);
    return is_enough;
}

static int read_and_survey(const struct slotfeed_options *options,
                           const struct sf_pipeline_config *pipeline, struct pass *pass,
                           struct sf_error *err)
{
    struct pass second = { .survey = pass->survey, .progress.activity = "describing" };
    pass->survey = shows_files_as_they_are(pipeline) ? pass->survey : NULL;
    int rc = run_pass(*options, NULL, 0, pass, err);
    if (rc == -EBADMSG)
        return look_for_more_faults(options, pass->progress.total, err);
    second.progress.total = pass->records;
    return rc == 0 && !pass->survey ? survey_files(options, pipeline, &second, err) : rc;
}

static int check_pipeline(const struct slotfeed_options *options,
                          const struct sf_pipeline_config *pipeline, struct sf_slot_survey *survey,
                          struct sf_error *err)
{
    char *stream = sf_stream_path(pipeline);
    if (stream) {
        sf_error_set(
            err, -ESPIPE,
            "%s is a stream, which cannot be read twice; save some of it in a file, and check that",
            stream);
        free(stream);
        return err->code;
    }
    struct pass pass = { .survey = survey,
                         .progress = { .activity = "reading", .total = count_records(*options) } };
    int rc =
        survey_alone(options, pipeline, &pass) ? 0 : read_and_survey(options, pipeline, &pass, err);
    if (rc < 0)
        return rc;
    printf("pipeline %s: %" PRIu64 " records, %" PRIu64 " skipped\n", sf_shown(pipeline->name).text,
           pass.records, pass.skipped);
    sf_slot_survey_print(survey);
    return 0;
}

static int check_slots(struct slotfeed_options options, const struct sf_config *config,
                       const struct sf_pipeline_config *pipeline, struct sf_error *err)
{
    sf_prefer_cpu_for_little(config, pipeline, &options);
    struct sf_slot_survey survey;
    int rc = sf_slot_survey_start(pipeline, &survey, err);
    sf_private_producer_hold(); /* or each pass would start one */
    if (rc == 0)
        rc = check_pipeline(&options, pipeline, &survey, err);
    sf_private_producer_let_go();
    sf_slot_survey_free(&survey);
    return rc;
}

/* Its first batch shows what only the graph can: unknown types, missing weights, too little memory.
 */
static int check_graph_pipeline(const struct slotfeed_options *options,
                                const struct sf_pipeline_config *pipeline, struct sf_error *err)
{
    struct slotfeed_reader *reader = NULL;
    struct slotfeed_batch *batch = NULL;
    struct slotfeed_description epoch = { 0 };
    struct slotfeed_error failure;
    int rc = slotfeed_reader_open(options, &reader, &failure);
    if (rc == 0 && (rc = slotfeed_reader_next(reader, -1, &batch, &failure)) == 0)
        rc = slotfeed_batch_release(batch, NULL, &failure);
    if (rc == 0 || rc == -ENODATA)
        rc = slotfeed_describe(options, true, &epoch, &failure);
    slotfeed_reader_close(reader);
    if (rc < 0)
        return sf_fail(err, rc, "pipeline %s: %s", pipeline->name, failure.message);
    printf("pipeline %s: an epoch has %" PRIu64 " %s in %" PRIu64 " batches\n",
           sf_shown(pipeline->name).text, epoch.rows,
           !pipeline->walks                             ? "seeds"
           : pipeline->walks->output != SF_OUTPUT_NODES ? "walks"
                                                        : "nodes",
           epoch.batches);
    free(epoch.slots);
    return 0;
}

static bool check_graph(struct slotfeed_options options, const struct sf_config *config,
                        const struct sf_graph_config *graph, const struct sf_pipeline_config *only)
{
    struct sf_error err;
    sf_prefer_cpu_for_small_graph(config, graph, &options);
    if (sf_finish(sf_graph_survey(config, graph, &options, &err), err.message) != 0)
        return false;
    bool all_pass = true;
    for (size_t i = 0; i < config->pipeline_count; i++) {
        const struct sf_pipeline_config *pipeline = &config->pipelines[i];
        options.pipeline = pipeline->name;
        if (pipeline->graph == graph && (!only || only == pipeline))
            all_pass &= sf_finish(check_graph_pipeline(&options, pipeline, &err), err.message) == 0;
    }
    return all_pass;
}

/* One that fails does not keep the others from being checked. With `only` NULL, all are. */
static bool check_all(struct slotfeed_options options, const struct sf_config *config,
                      const struct sf_pipeline_config *only)
{
    struct sf_error err;
    bool all_pass = true;
    for (size_t i = 0; i < config->pipeline_count; i++) {
        const struct sf_pipeline_config *pipeline = &config->pipelines[i];
        options.pipeline = pipeline->name;
        if (!pipeline->graph && (!only || only == pipeline))
            all_pass &= sf_finish(check_slots(options, config, pipeline, &err), err.message) == 0;
    }
    for (size_t i = 0; i < config->graph_count; i++)
        if (!only || only->graph == &config->graphs[i])
            all_pass &= check_graph(options, config, &config->graphs[i], only);
    return all_pass;
}

static int run_check(int argc, char **argv)
{
    struct slotfeed_options options = SLOTFEED_OPTIONS_INIT;
    options.shuffle = SLOTFEED_SHUFFLE_OFF;
    options.drop_last = SLOTFEED_DROP_LAST_OFF;
    options.epochs = 1;
    sf_parse_trainer_arguments(&sf_check_command, NULL, argc, argv, &options);

    struct sf_config config = { 0 };
    struct sf_error err;
    size_t first = 0;
    int rc = sf_config_load(options.target, &config, &err);
    if (rc == 0 && options.pipeline)
        rc = sf_config_find_pipeline(&config, options.pipeline, &first, &err);
    int status = rc < 0 ? sf_finish(rc, err.message) : 0;
    if (rc == 0 && !check_all(options, &config, options.pipeline ? &config.pipelines[first] : NULL))
        status = SF_EXIT_FAILURE;
    sf_config_free(&config);
    return status;
}

const struct sf_command sf_check_command = {
    .name = "check",
    .operands = "CONF [PIPELINE]",
    .summary = "Read all the data; describe each slot and graph, or the first faults",
    .details =
        "Reads every pipeline of the INI file CONF, or only PIPELINE, as a trainer would. The\n"
        "figures are of the values in the files, before any transform.",
    .run = run_check,
};
