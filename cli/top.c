#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

#include "base/printable.h"
#include "cli/command.h"
#include "cli/status/ask.h"
#include "cli/status/table.h"

/* Without wrapping, the terminal itself cuts long lines. */
#define BEGIN_SCREEN "\033[H\033[?7l"
#define CLEAR_LINE "\033[K"
#define END_SCREEN "\033[J\033[?7h"

struct watch {
    const char *socket;
    uint64_t interval;
    uint64_t count; /* 0: no end */
    bool has_screen;
    int keys; /* a terminal, or -1 */
    struct termios usual_mode;
    int signals;
};

static size_t count_lines(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += *text == '\n';
    return count;
}

/* The last row is the cursor's, so that nothing scrolls. */
static void paint(char *page)
{
    struct winsize window = { 0 };
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    size_t lines = count_lines(page);
    size_t shown = window.ws_row > 2 && lines >= window.ws_row ? window.ws_row - 2U : lines;
    fputs(BEGIN_SCREEN, stdout);
    for (size_t i = 0; i < shown; i++)
        printf(CLEAR_LINE "%s\n", strsep(&page, "\n"));
    if (shown < lines)
        printf(CLEAR_LINE "... and %zu more lines; `slotfeed status` shows all\n", lines - shown);
    fputs(END_SCREEN, stdout);
}

/* A service that has answered before may be restarting, so only the first silence is a failure. */
static int show(const struct watch *watch, bool is_first, struct sf_error *err)
{
    json_t *report = NULL;
    if (sf_ask_for_status(watch->socket, &report, err) < 0 && is_first)
        return err->code;
    char *page = NULL;
    size_t bytes = 0;
    char reason[SF_ERROR_BYTES];
    FILE *out = open_memstream(&page, &bytes);
    if (out && report)
        sf_print_status_table(out, report);
    else if (out)
        fprintf(out, "%s\n", sf_printable(reason, sizeof reason, err->message));
    json_decref(report);
    if (!out || fclose(out) != 0 || !page)
        return sf_fail_memory(err);
    if (watch->has_screen)
        paint(page);
    else
        printf("%s%s", is_first ? "" : "\n", page);
    free(page);
    return sf_flush_output(err);
}

/* False when it is time to end. Any other key shows the next report at once. */
static bool pause_until_next(const struct watch *watch)
{
    struct termios mode = watch->usual_mode;
    mode.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    mode.c_cc[VMIN] = 1;
    tcsetattr(watch->keys, TCSANOW, &mode); /* each time, since a shell undoes it on Ctrl-Z */
    struct pollfd events[] = { { .fd = watch->signals, .events = POLLIN },
                               { .fd = watch->keys, .events = POLLIN } };
    poll(events, 2, (int)watch->interval);
    char key = 0;
    return !events[0].revents &&
           (!events[1].revents || (read(watch->keys, &key, 1) == 1 && key != 'q'));
}

static int keep_watch(struct watch *watch, struct sf_error *err)
{
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    watch->signals = signalfd(-1, &endings, SFD_CLOEXEC);
    if (watch->signals < 0)
        return sf_fail_errno(err, "cannot watch for signals");
    sigprocmask(SIG_BLOCK, &endings, NULL);
    watch->has_screen = isatty(STDOUT_FILENO);
    watch->keys =
        watch->has_screen && tcgetattr(STDIN_FILENO, &watch->usual_mode) == 0 ? STDIN_FILENO : -1;
    int rc = show(watch, true, err);
    for (uint64_t shown = 1; rc == 0 && shown != watch->count && pause_until_next(watch); shown++)
        rc = show(watch, false, err);
    tcsetattr(watch->keys, TCSANOW, &watch->usual_mode);
    close(watch->signals);
    return rc;
}

static int top(int argc, char **argv)
{
    enum { HOUR_MS = 3600000 };
    struct watch watch = { .interval = 1000 };
    const struct sf_option options[] = {
        { "interval-ms", "N", "the time between reports (default 1000)", .number = &watch.interval,
          .least = 10, .most = HOUR_MS },
        { "count", "N", "end after this many reports", .number = &watch.count, .least = 1 },
        { 0 },
    };
    struct sf_syntax syntax = { &sf_top_command, options, .most_operands = 1 };
    const char *operands[SF_MAX_OPERANDS];
    sf_parse_arguments(&syntax, argc, argv, operands);
    watch.socket = operands[0];
    struct sf_error err;
    return sf_finish(keep_watch(&watch, &err), err.message);
}

const struct sf_command sf_top_command = {
    .name = "top",
    .operands = "SOCKET",
    .summary = "Show a service's status, live",
    .details = "Redraws the table of `slotfeed status` until q or Ctrl-C. Into a file or a pipe,\n"
               "it prints one table after another.",
    .run = top,
};
