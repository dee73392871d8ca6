/* Feeds with their files, made up for tests. */
#ifndef SF_TESTS_GENERATE_H
#define SF_TESTS_GENERATE_H

#include "tests/support/feed.h"
#include "tests/support/random.h"
#include "tests/support/table.h"

/* Any format, slots, files and settings. At least one record, and none is bad. */
struct feed *generate_feed(struct random *random, const char *name);

/* One more file of random records, for a feed whose slots are set. */
void generate_file(struct random *random, struct feed *feed, size_t rows);

/* Batch size, shuffling and chunks, for a feed whose files hold `rows` records. */
void generate_settings(struct random *random, struct feed *feed, size_t rows);

/* Sizes small enough to be awkward, yet not so small that reading takes long. */
uint32_t generate_chunk_size(struct random *random, const struct feed *feed);
uint32_t generate_batch_size(struct random *random, size_t rows);

/* One file, whose slot 0 is the record's number and slot 1 has up to 7 ids. About 30 bytes a row.
 */
struct feed *generate_numbered(const char *name, size_t rows);
/* One more file for such a feed, with the numbers from `first`. */
void generate_numbered_file(struct feed *feed, size_t first, size_t rows);
/* The number that such a feed gave this row. */
uint64_t numbered_record(const struct table *table, size_t row);
size_t numbered_in_common(const struct table *one, const struct table *other);

#endif
