/* Drives the parser directly, without a service. Every failure prints its message and exits. */
#ifndef SF_TESTS_LOAD_H
#define SF_TESTS_LOAD_H

#include "producer/io/fetch.h"
#include "producer/slots/source.h"

struct parser_rig {
    struct sf_threads *threads;
    struct sf_device device;
    struct sf_stream *stream;
    struct sf_fetcher *fetcher;
    struct sf_error err;
};

/* For opening a source. */
extern const struct sf_index_means rig_means;

void rig_start(struct parser_rig *rig, const struct sf_device_id *device, unsigned threads);
void rig_stop(struct parser_rig *rig);
void rig_check(const struct parser_rig *rig, int rc);
void rig_wait(struct parser_rig *rig);

/* An allocation of exactly the size asked for, so that a sanitizer sees any overrun. */
struct allocation {
    uint8_t *memory;
    size_t bytes;
};

struct allocation rig_allocate(struct parser_rig *rig, size_t bytes);
void rig_free(struct parser_rig *rig, struct allocation allocation);

/* The text of some neighbouring chunks, on the device and ready to be measured. */
struct load {
    struct sf_parse_job job;
    uint64_t text_bytes; /* of the chunks' lines */
    struct allocation text, notes, columns;
};

struct load load_chunks(struct parser_rig *rig, struct sf_source *source, uint64_t first,
                        uint32_t count);
void load_free(struct parser_rig *rig, struct load *load);

#endif
