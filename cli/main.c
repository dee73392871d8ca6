/* The `slotfeed` command: hands over to a subcommand. */
#include <stdio.h>
#include <string.h>

#include "base/sizes.h"
#include "cli/command.h"
#include "slotfeed.h"

static const struct sf_command *const commands[] = { &sf_init_command,   &sf_check_command,
                                                     &sf_serve_command,  &sf_dump_command,
                                                     &sf_bench_command,  &sf_fit_command,
                                                     &sf_status_command, &sf_top_command };

static int print_help(void)
{
    printf("Usage: slotfeed COMMAND [ARGUMENT]...\n"
           "Turn training data into tensors, and lend them to trainers without a copy.\n\n"
           "Commands:\n");
    for (size_t i = 0; i < SF_COUNT_OF(commands); i++)
        printf("  %-6s %-18s %s\n", commands[i]->name, commands[i]->operands, commands[i]->summary);
    printf("\n`slotfeed COMMAND --help` describes one; `slotfeed --version` prints the version.\n");
    return sf_finish(0, NULL);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        sf_exit_with_usage(NULL, "no command given");
    const char *word = argv[1];
    for (size_t i = 0; i < SF_COUNT_OF(commands); i++)
        if (strcmp(word, commands[i]->name) == 0)
            return commands[i]->run(argc - 1, argv + 1);
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0)
        return print_help();
    if (strcmp(word, "--version") != 0)
        sf_exit_with_usage(NULL, "unknown %s '%s'", word[0] == '-' ? "option" : "command", word);
    printf("slotfeed %s\n", slotfeed_version());
    return sf_finish(0, NULL);
}
