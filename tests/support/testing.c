#include "tests/support/testing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char current_case[1024];

void fail_at(const char *file, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    if (current_case[0])
        fprintf(stderr, "last case begun: %s\n", current_case);
    _fail(file, line);
    abort();
}

void check_contains_at(const char *file, int line, const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_at(file, line, "expected <%s> within <%s>", part, text);
}

void describe_case(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(current_case, sizeof(current_case), format, arguments);
    va_end(arguments);
}

void skip_program(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("skipped: ", stdout);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
    exit(EXIT_SKIPPED);
}
