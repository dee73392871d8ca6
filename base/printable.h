/* Names from files and clients, made safe for a log, JSON or a terminal. */
#ifndef SF_BASE_PRINTABLE_H
#define SF_BASE_PRINTABLE_H

#include <stddef.h>

enum { SF_ESCAPE_BYTES = 4 }; /* the most that one byte becomes, and that one character takes */

/*
 * Writes the first character of `length` bytes, or \t or \xNN for a first byte that is not
 * printable UTF-8. Moves *to on to the terminator that follows, and returns the bytes it took.
 */
size_t sf_print_character(char **to, const void *bytes, size_t length);

/* All of a string that way, or as much as fits. Returns `to`. */
char *sf_printable(char *to, size_t room, const char *text);

/* The same for a name or a short path, as an argument of printf(). */
struct sf_shown {
    char text[1024];
};
struct sf_shown sf_shown(const char *name);

#endif
