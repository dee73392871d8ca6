/* cmocka, with the headers that it needs first, and checks that can explain themselves. */
#ifndef SF_TESTS_TESTING_H
#define SF_TESTS_TESTING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { EXIT_SKIPPED = 77 };

/* Fail the running test with a printf-style message, unless `condition` holds. */
#define check(condition, ...) ((condition) ? (void)0 : fail_at(__FILE__, __LINE__, __VA_ARGS__))
#define check_contains(text, part) check_contains_at(__FILE__, __LINE__, text, part)

PRINTF_LIKE(3) _Noreturn void fail_at(const char *file, int line, const char *format, ...);
void check_contains_at(const char *file, int line, const char *text, const char *part);

/* Name the case in hand, for the message of a check that fails. */
PRINTF_LIKE(1) void describe_case(const char *format, ...);

/* Say why, and end the program with the status that CTest reports as skipped. */
PRINTF_LIKE(1) _Noreturn void skip_program(const char *format, ...);

#endif
