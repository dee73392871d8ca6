/*
 * Text that has arrived in order and is still needed, in host memory. One thread writes a backlog,
 * and any may read it. The backlogs of a list of files draw on one store, earlier files first.
 */
#ifndef SF_PRODUCER_IO_BACKLOG_H
#define SF_PRODUCER_IO_BACKLOG_H

#include <stdbool.h>
#include <stdint.h>

#include "base/sink.h"

enum { SF_SHORT_BACKLOG = 512 << 10 };

struct sf_backlog_store;
struct sf_backlog;

/* `writers` is how many of the backlogs are written at once. */
int sf_backlog_store_create(size_t backlogs, uint64_t budget, unsigned writers,
                            struct sf_backlog_store **out, struct sf_error *err);
void sf_backlog_store_destroy(struct sf_backlog_store *store);
struct sf_backlog *sf_backlog_at(struct sf_backlog_store *store, size_t index);

/* Makes the writers' calls fail, until the store is emptied. */
void sf_backlog_store_interrupt(struct sf_backlog_store *store);
/* Once the writers have gone. */
void sf_backlog_store_empty(struct sf_backlog_store *store);

/* Forgets all that comes before `offset` in that backlog, now and as it arrives. */
void sf_backlog_pass(struct sf_backlog *backlog, uint64_t offset);
/* Lets it grow this far, whatever the budget. */
void sf_backlog_insist(struct sf_backlog *backlog, uint64_t size);

/* Waits for memory in which to write. -ECANCELED once nobody wants the text. */
int sf_backlog_room(struct sf_backlog *backlog, uint8_t **room, size_t *bytes,
                    struct sf_error *err);
void sf_backlog_commit(struct sf_backlog *backlog, size_t bytes);
/* The two together: a sink's `write`, whose context is the backlog. */
int sf_backlog_append(void *context, const void *text, size_t bytes, struct sf_error *err);
/* With `may_move`, one that is shorter than SF_SHORT_BACKLOG must not have been read yet. */
void sf_backlog_finish(struct sf_backlog *backlog, bool may_move);

struct sf_text_extent sf_backlog_extent(const struct sf_backlog *backlog);

/* False if it starts outside what is held. What is yet to come reads as zeros. */
bool sf_backlog_read(const struct sf_backlog *backlog, void *to, uint64_t bytes, uint64_t offset);

/* Overwrites text that is held, and has no newline. */
void sf_backlog_fill(struct sf_backlog *backlog, char byte, uint64_t bytes, uint64_t offset);

/* Where the text that is held starts, and how many newlines came before. */
uint64_t sf_backlog_start(const struct sf_backlog *backlog, uint64_t *lines_before);

#endif
