/* The text files that configure the service, and the paths they name. */
#ifndef SF_PRODUCER_CONFIG_TEXT_H
#define SF_PRODUCER_CONFIG_TEXT_H

#include "base/error.h"

/* The whole file as a malloc'd string, with plain spaces, "\n" line ends and no byte order mark. */
int sf_text_read(const char *path, char **out, struct sf_error *err);

/* Drops the blanks around `text`, in place. */
char *sf_text_trim(char *text);

/* sf_excerpt of a string. */
struct sf_excerpt sf_text_shown(const char *text);

/* "PATH:LINE", or for a NULL path "settings"; malloc'd, or NULL when out of memory. */
char *sf_text_place(const char *path, unsigned line);

/* Puts that place before err's message, and returns its code. */
int sf_text_blame(const char *path, unsigned line, struct sf_error *err);

/* `path` as seen from `folder`, malloc'd; NULL when out of memory. */
char *sf_path_from(const char *folder, const char *path);

#endif
