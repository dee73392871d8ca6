/* The arguments of the subcommands that act as trainers. */
#ifndef SF_CLI_TRAINER_H
#define SF_CLI_TRAINER_H

#include "cli/command.h"
#include "slotfeed.h"

#define SF_TRAINER_OPERANDS "TARGET [PIPELINE]"
#define SF_TRAINER_DETAILS                                                                         \
    "TARGET is a running service's socket, or an INI file to start a private producer\n"           \
    "for. PIPELINE may be left out when there is only one."

/* For options.producer. NULL without /proc; the library then searches. */
const char *sf_own_executable(void);

/* As sf_parse_arguments(), for a command's own options and those that every trainer has. */
void sf_parse_trainer_arguments(const struct sf_command *command,
                                const struct sf_option *own_options, int argc, char **argv,
                                struct slotfeed_options *options);

#endif
