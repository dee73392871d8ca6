#include "cli/command.h"
#include "cli/status/ask.h"
#include "cli/status/table.h"
#include "producer/status/metrics_text.h"
#include "producer/status/report.h"

static int status(int argc, char **argv)
{
    bool as_json = false;
    bool as_metrics = false;
    const struct sf_option options[] = {
        { .name = "json", .help = "print one JSON object", .is_given = &as_json },
        { .name = "prometheus", .help = "print Prometheus metrics", .is_given = &as_metrics },
        { 0 },
    };
    struct sf_syntax syntax = { &sf_status_command, options, .most_operands = 1 };
    const char *operands[SF_MAX_OPERANDS];
    sf_parse_arguments(&syntax, argc, argv, operands);
    if (as_json && as_metrics)
        sf_exit_with_usage(&sf_status_command, "give --json or --prometheus, not both");

    struct sf_error err;
    json_t *report = NULL;
    int rc = sf_ask_for_status(operands[0], &report, &err);
    if (rc < 0)
        return sf_finish(rc, err.message);
    if (as_json) {
        json_dumpf(report, stdout, SF_REPORT_FORMAT | JSON_ENSURE_ASCII);
        putchar('\n');
    } else if (as_metrics) {
        sf_print_metrics(stdout, report);
    } else {
        sf_print_status_table(stdout, report);
    }
    json_decref(report);
    return sf_finish(0, NULL);
}

const struct sf_command sf_status_command = {
    .name = "status",
    .operands = "SOCKET",
    .summary = "Show a service's trainers, and what limits each",
    .details = "Lists the pipelines that you may read. Rates and verdicts are of the last few\n"
               "seconds.",
    .run = status,
};
