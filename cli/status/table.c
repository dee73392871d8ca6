#include "cli/status/table.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "base/error.h"
#include "base/printable.h"
#include "base/sizes.h"

/* Names come last, so that their width matters to no column. */
#define ROW "%7s %5s %5s %4s %6s %6s %9s %4s %7s %8s %5s  %-13s %s\n"

struct cell {
    char text[SF_ERROR_BYTES];
};

__attribute__((format(printf, 1, 2))) static struct cell cell(const char *format, ...)
{
    struct cell out;
    va_list args;
    va_start(args, format);
    vsnprintf(out.text, sizeof out.text, format, args);
    va_end(args);
    return out;
}

/* NAN where there is none. */
static double number(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static struct cell text(const json_t *object, const char *key)
{
    const char *value = json_string_value(json_object_get(object, key));
    struct cell out;
    sf_printable(out.text, sizeof out.text, value ? value : "-");
    return out;
}

static struct cell whole(double value)
{
    return isnan(value) ? cell("-") : cell("%.0f", value);
}

static struct cell percent(double share)
{
    return isnan(share) ? cell("-") : cell("%.0f%%", floor(100 * share));
}

static struct cell size(double bytes)
{
    return bytes > 0 ? cell("%s", sf_size_text((uint64_t)bytes).text) : cell("0");
}

static struct cell rounded(double value)
{
    static const char *const units[] = { "", "k", "M", "G", "T" };
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < SF_COUNT_OF(units); unit++)
        value /= 1000;
    return cell("%.3g%s", value < 0.01 ? 0 : value, units[unit]);
}

static struct cell duration(double seconds)
{
    enum { MINUTE = 60, HOUR = 60 * MINUTE, DAY = 24 * HOUR };
    if (!(seconds < 1e4 * DAY))
        return cell("-");
    int all = (int)ceil(seconds);
    return all >= DAY      ? cell("%dd%02dh", all / DAY, all % DAY / HOUR)
           : all >= HOUR   ? cell("%dh%02dm", all / HOUR, all % HOUR / MINUTE)
           : all >= MINUTE ? cell("%dm%02ds", all / MINUTE, all % MINUTE)
                           : cell("%ds", all);
}

static struct cell pool_hits(const json_t *object)
{
    double hits = number(object, "pool_hits");
    return percent(hits / (hits + number(object, "pool_misses")));
}

static void print_trainer(FILE *out, const json_t *trainer)
{
    bool runs = json_is_string(json_object_get(trainer, "limit"));
    fprintf(
        out, ROW, whole(number(trainer, "pid")).text,
        cell("%.0f/%.0f", number(trainer, "rank"), number(trainer, "world")).text,
        whole(number(trainer, "epoch")).text, percent(number(trainer, "progress")).text,
        duration(number(trainer, "seconds_left")).text,
        rounded(number(trainer, "rows_per_second")).text,
        cell("%.0f/%.0f", number(trainer, "ready_batches"), number(trainer, "ring_batches")).text,
        pool_hits(trainer).text, rounded(number(trainer, "skipped_records")).text,
        size(number(trainer, "memory_bytes")).text, percent(number(trainer, "waiting")).text,
        runs ? text(trainer, "limit").text : cell("(%s)", text(trainer, "state").text).text,
        text(trainer, "program").text);
    if (json_is_string(json_object_get(trainer, "failure")))
        fprintf(out, "        %s\n", text(trainer, "failure").text);
}

static void print_pipeline(FILE *out, const json_t *pipeline)
{
    const json_t *trainers = json_object_get(pipeline, "trainers");
    size_t count = json_array_size(trainers);
    fprintf(out, "\npipeline %s (%s): %s rows so far", text(pipeline, "name").text,
            text(pipeline, "kind").text, rounded(number(pipeline, "rows")).text);
    if (number(pipeline, "graph_bytes") > 0)
        fprintf(out, ", a graph of %s", size(number(pipeline, "graph_bytes")).text);
    if (number(pipeline, "failures") > 0)
        fprintf(out, ", %.0f failed", number(pipeline, "failures"));
    fputs(count ? "\n" : ", no trainer\n", out);
    if (count)
        fprintf(out, ROW, "PID", "RANK", "EPOCH", "DONE", "LEFT", "ROWS/S", "RING", "HITS",
                "SKIPPED", "MEMORY", "WAITS", "LIMITED BY", "PROGRAM");
    for (size_t i = 0; i < count; i++)
        print_trainer(out, json_array_get(trainers, i));
    if (count > 1)
        fprintf(out, ROW, "all", "", "", "", "", rounded(number(pipeline, "rows_per_second")).text,
                "", pool_hits(pipeline).text, rounded(number(pipeline, "skipped_records")).text,
                size(number(pipeline, "memory_bytes")).text, "", text(pipeline, "limit").text, "-");
}

void sf_print_status_table(FILE *out, const json_t *report)
{
    fprintf(out, "slotfeed %s, process %.0f, up %s, %s of host memory\n",
            text(report, "version").text, number(report, "pid"),
            duration(number(report, "uptime_seconds")).text,
            size(number(report, "resident_bytes")).text);
    const json_t *devices = json_object_get(report, "devices");
    for (size_t i = 0; i < json_array_size(devices); i++) {
        const json_t *device = json_array_get(devices, i);
        fprintf(out, "device %.0f (%s): %s of buffers and arenas, %s of blocks, out of %s\n",
                number(device, "id"), text(device, "name").text,
                size(number(device, "buffer_bytes")).text, size(number(device, "block_bytes")).text,
                size(number(device, "limit_bytes")).text);
    }
    const json_t *pipelines = json_object_get(report, "pipelines");
    for (size_t i = 0; i < json_array_size(pipelines); i++)
        print_pipeline(out, json_array_get(pipelines, i));
}
