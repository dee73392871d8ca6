/* Small files that are spelled out in a test, each served whole and in chunks of a few bytes. */
#ifndef SF_TESTS_EXAMPLE_H
#define SF_TESTS_EXAMPLE_H

#include "tests/support/trainer.h"

#define MULTISLOT_OF(slots) "format = multislot\nslots = " slots "\n"
#define KEYED_OF(slots) "format = slot:value\nslots = " slots "\n"
#define REVERSED_OF(slots) "format = value:slot\nslots = " slots "\n"
#define LIBSVM_OF(slots) "format = libsvm\nslots = " slots "\n"
#define LIBFFM_OF(slots) "format = libffm\nslots = " slots "\n"
#define DETECTED_OF(slots) "format = delimited\nslots = " slots "\n"
#define CSV_OF(slots) DETECTED_OF(slots) "separator = comma\nheader = no\n"
#define TSV_OF(slots) DETECTED_OF(slots) "separator = tab\nheader = no\n"
#define HEADED_CSV_OF(slots) DETECTED_OF(slots) "separator = comma\nheader = yes\n"

/* Its search_id is 255, its rank 3 and its cmatch 222. */
#define LOGKEY "000000000000de0300000000000000ff"

/* Adds pipelines that read `text` one record to a batch. */
void example_add(struct service *service, size_t number, const char *settings, const char *text);

const char *example_path(size_t number);

/* Checks that the chunk size and the back end change neither the rows nor a failure's message. */
struct epoch example_read(const struct service *service, size_t number);

#endif
