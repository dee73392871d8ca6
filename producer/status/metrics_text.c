#include "producer/status/metrics_text.h"

#include <string.h>

#include "base/error.h"
#include "base/printable.h"
#include "base/sizes.h"

enum scope { SERVICE, DEVICE, PIPELINE, TRAINER, SCOPES };

/*
 * A number in the report is one sample, and an array gives its length. A string gives 1, and an
 * object a sample for each member, with the string or the member's key as the label.
 */
static const struct metric {
    enum scope scope;
    const char *name; /* a counter's ends in _total */
    const char *key;
    const char *help;
    const char *label;
} metrics[] = {
    { SERVICE, "build_info", "version", "The service's version.", "version" },
    { SERVICE, "uptime_seconds", "uptime_seconds", "Time since it started.", NULL },
    { SERVICE, "resident_bytes", "resident_bytes", "Host memory in use.", NULL },
    { DEVICE, "device_limit_bytes", "limit_bytes", "The setting `memory`.", NULL },
    { DEVICE, "device_buffer_bytes", "buffer_bytes", "Memory in buffers and arenas.", NULL },
    { DEVICE, "device_block_bytes", "block_bytes", "Memory in parsed blocks.", NULL },
    { PIPELINE, "trainers", "trainers", "Trainers attached or attaching.", NULL },
    { PIPELINE, "rows_total", "rows", "Rows that trainers have taken.", NULL },
    { PIPELINE, "batches_total", "batches", "Batches that trainers have taken.", NULL },
    { PIPELINE, "skipped_records_total", "skipped_records", "Bad records left out.", NULL },
    { PIPELINE, "pool_hits_total", "pool_hits", "Blocks used again without parsing.", NULL },
    { PIPELINE, "pool_misses_total", "pool_misses", "Blocks used for the first time.", NULL },
    { PIPELINE, "failures_total", "failures", "Trainers whose feed ended in an error.", NULL },
    { PIPELINE, "waited_seconds_total", "waited_seconds", "Trainers' time without a batch.", NULL },
    { PIPELINE, "stage_seconds_total", "stage_seconds", "Time in a stage, summed over trainers.",
      "stage" },
    { PIPELINE, "memory_bytes", "memory_bytes", "Its trainers' memory.", NULL },
    { PIPELINE, "graph_bytes", "graph_bytes", "Memory of the graph in use.", NULL },
    { TRAINER, "trainer_state", "state", "1 for its state.", "state" },
    { TRAINER, "trainer_limit", "limit", "1 for what limits it now.", "limit" },
    { TRAINER, "trainer_rows_total", "rows", "Rows that it has taken.", NULL },
    { TRAINER, "trainer_waited_seconds_total", "waited_seconds", "Time without a batch.", NULL },
    { TRAINER, "trainer_epoch", "epoch", "Its epoch.", NULL },
    { TRAINER, "trainer_progress_ratio", "progress", "The part of the epoch done.", NULL },
    { TRAINER, "trainer_left_seconds", "seconds_left", "Time to the epoch's end.", NULL },
    { TRAINER, "trainer_ready_batches", "ready_batches", "Batches that wait for it.", NULL },
    { TRAINER, "trainer_ring_batches", "ring_batches", "Batches that its arena holds.", NULL },
    { TRAINER, "trainer_memory_bytes", "memory_bytes", "Its arenas and reserved blocks.", NULL },
};

static const struct label {
    enum scope scope;
    const char *name;
    const char *key;
} labels[] = {
    { DEVICE, "device", "id" },   { DEVICE, "name", "name" },  { PIPELINE, "pipeline", "name" },
    { TRAINER, "trainer", "id" }, { TRAINER, "rank", "rank" },
};

struct printing {
    FILE *out;
    const struct metric *metric;
    const json_t *objects[SCOPES]; /* the one that the sample is of, and those that hold it */
    const char *separator;
};

static void print_label(struct printing *printing, const char *name, const char *value)
{
    char shown[SF_ERROR_BYTES];
    fprintf(printing->out, "%s%s=\"", printing->separator, name);
    for (const char *at = sf_printable(shown, sizeof shown, value); *at; at++)
        fprintf(printing->out, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
    fputc('"', printing->out);
    printing->separator = ",";
}

static void print_sample(struct printing *printing, const char *own_label, double value)
{
    fprintf(printing->out, "slotfeed_%s", printing->metric->name);
    printing->separator = "{";
    for (const struct label *label = labels; label < labels + SF_COUNT_OF(labels); label++) {
        const json_t *found = json_object_get(printing->objects[label->scope], label->key);
        char number[32];
        snprintf(number, sizeof number, "%" JSON_INTEGER_FORMAT, json_integer_value(found));
        if (found)
            print_label(printing, label->name,
                        json_is_string(found) ? json_string_value(found) : number);
    }
    if (own_label)
        print_label(printing, printing->metric->label, own_label);
    fprintf(printing->out, "%s %.15g\n", *printing->separator == ',' ? "}" : "", value);
}

static void print_value(struct printing *printing)
{
    const struct metric *metric = printing->metric;
    json_t *value = json_object_get(printing->objects[metric->scope], metric->key);
    if (json_is_number(value))
        print_sample(printing, NULL, json_number_value(value));
    else if (json_is_array(value))
        print_sample(printing, NULL, (double)json_array_size(value));
    else if (json_is_string(value) && metric->label)
        print_sample(printing, json_string_value(value), 1);
    for (void *member = json_object_iter(value); member && metric->label;
         member = json_object_iter_next(value, member))
        print_sample(printing, json_object_iter_key(member),
                     json_number_value(json_object_iter_value(member)));
}

static void print_samples(struct printing printing)
{
    enum scope scope = printing.metric->scope;
    if (scope == SERVICE) {
        print_value(&printing);
        return;
    }
    enum scope outer = scope == DEVICE ? DEVICE : PIPELINE;
    const json_t *list =
        json_object_get(printing.objects[SERVICE], outer == DEVICE ? "devices" : "pipelines");
    for (size_t i = 0; (printing.objects[outer] = json_array_get(list, i)); i++) {
        const json_t *trainers = json_object_get(printing.objects[outer], "trainers");
        if (scope == outer)
            print_value(&printing);
        else
            for (size_t k = 0; (printing.objects[TRAINER] = json_array_get(trainers, k)); k++)
                print_value(&printing);
    }
}

void sf_print_metrics(FILE *out, const json_t *report)
{
    for (const struct metric *own = metrics; own < metrics + SF_COUNT_OF(metrics); own++) {
        fprintf(out, "# HELP slotfeed_%s %s\n# TYPE slotfeed_%s %s\n", own->name, own->help,
                own->name, strstr(own->name, "_total") ? "counter" : "gauge");
        print_samples((struct printing){ out, own, { [SERVICE] = report }, NULL });
    }
}
