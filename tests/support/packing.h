/* Archives of a feed's files. */
#ifndef SF_TESTS_PACKING_H
#define SF_TESTS_PACKING_H

#include "tests/support/feed.h"

typedef void packer(struct buffer *archive, const char *text, size_t size);

packer append_gzip, append_zstd;

/* Each archive has two members, parted in mid-line, and lacks its last `missing` bytes. */
struct feed *packed_copy(const struct feed *feed, const char *name, packer *pack, size_t missing);

#endif
