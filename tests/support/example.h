/* Small files that are spelled out in a test, each served whole and in chunks of a few bytes. */
#ifndef SF_TESTS_EXAMPLE_H
#define SF_TESTS_EXAMPLE_H

#include "tests/support/trainer.h"

#define MULTISLOT_OF(slots) "format = multislot\nslots = " slots "\n"
#define DETECTED_OF(slots) "format = delimited\nslots = " slots "\n"
#define CSV_OF(slots) DETECTED_OF(slots) "separator = comma\nheader = no\n"
#define TSV_OF(slots) DETECTED_OF(slots) "separator = tab\nheader = no\n"
#define HEADED_CSV_OF(slots) DETECTED_OF(slots) "separator = comma\nheader = yes\n"

/* Adds pipelines that read `text` one record to a batch. */
void example_add(struct service *service, size_t number, const char *settings, const char *text);

const char *example_path(size_t number);

/* Checks that the chunk size and the back end change neither the rows nor a failure's message. */
struct epoch example_read(const struct service *service, size_t number);

#endif
