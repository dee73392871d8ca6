#include "base/log.h"
#include "cli/command.h"
#include "producer/service/service.h"
#include "shm/message.h"

static int serve(int argc, char **argv)
{
    bool is_private = false;
    const struct sf_option options[] = {
        { .name = "private",
          .help = "without CONF: serve the process that started this one (for libslotfeed)",
          .is_given = &is_private },
        { 0 },
    };
    struct sf_syntax syntax = { &sf_serve_command, options, .most_operands = 1,
                                .replaces_operands = &is_private };
    const char *operands[SF_MAX_OPERANDS];
    sf_parse_arguments(&syntax, argc, argv, operands);

    /* A private producer writes to its trainer's standard error. */
    if (is_private)
        sf_log_set_level(SF_LOG_WARNING);
    struct sf_error err;
    int rc = is_private ? sf_service_run_private(SF_PRIVATE_CONTROL_FD, &err)
                        : sf_service_run(operands[0], &err);
    return sf_finish(rc, err.message);
}

const struct sf_command sf_serve_command = {
    .name = "serve",
    .operands = "CONF",
    .summary = "Serve an INI file's pipelines to trainers",
    .details = "Listens on the socket that CONF names, until SIGTERM or SIGINT, and logs to\n"
               "standard error. SIGHUP reads CONF again; trainers follow from their next epoch.",
    .run = serve,
};
