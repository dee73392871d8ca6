/* Using a service's INI file as a target, and finding the process that this starts. */
#ifndef SF_TESTS_PRIVATE_PRODUCERS_H
#define SF_TESTS_PRIVATE_PRODUCERS_H

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/trainer.h"

enum { PROC_FILE_BYTES = 4096 };

static inline struct slotfeed_options private_options(const struct service *service)
{
    struct slotfeed_options options = trainer_options(service, NULL);
    options.target = service->ini_path;
    options.producer = slotfeed_command();
    return options;
}

/* Its size, which is 0 once the process has gone. The text is terminated. */
static inline size_t read_about_process(pid_t pid, const char *name, char text[PROC_FILE_BYTES])
{
    snprintf(text, PROC_FILE_BYTES, "/proc/%d/%s", (int)pid, name);
    FILE *file = fopen(text, "rbe");
    size_t size = file ? fread(text, 1, PROC_FILE_BYTES - 1, file) : 0;
    if (file)
        fclose(file);
    text[size] = '\0';
    return size;
}

/* False for one that has ended, reaped or not. */
static inline bool is_private_producer(pid_t pid)
{
    static const char arguments[] = "serve\0--private";
    char text[PROC_FILE_BYTES];
    size_t size = read_about_process(pid, "cmdline", text);
    return memmem(text, size, arguments, sizeof(arguments)) != NULL;
}

/* -1 once the process has gone. */
static inline long number_in_status(pid_t pid, const char *key)
{
    char text[PROC_FILE_BYTES];
    read_about_process(pid, "status", text);
    const char *line = strstr(text, key);
    return line ? strtol(line + strlen(key), NULL, 10) : -1;
}

/* 0 if the trainer has none, and -1 if it has several. */
static inline pid_t private_producer_of(pid_t trainer)
{
    glob_t paths;
    pid_t found = 0;
    assert_int_equal(glob("/proc/[0-9]*", 0, NULL, &paths), 0);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        pid_t pid = (pid_t)strtol(paths.gl_pathv[i] + strlen("/proc/"), NULL, 10);
        if (number_in_status(pid, "\nPPid:") == trainer && is_private_producer(pid))
            found = found ? -1 : pid;
    }
    globfree(&paths);
    return found;
}

#endif
