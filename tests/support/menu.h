/* One small pipeline for each way of making batches, and what each gives when nothing goes wrong.
 */
#ifndef SF_TESTS_MENU_H
#define SF_TESTS_MENU_H

#include "tests/support/trainer.h"

enum { MENU_DISHES = 8, MENU_MOST_BATCHES = 1024 };

/* Plain bytes, which another process can be given. */
struct dish {
    char pipeline[16];
    uint32_t rank;
    uint32_t world;
    uint32_t epochs;
    size_t batches; /* of all its epochs */
    uint64_t digests[MENU_MOST_BATCHES];
};

/* Writes the files, and reads every dish from a service that nothing disturbs. Call it first. A
 * ring holds up to two epochs, so with more a reader soon misses a dead producer. */
void menu_prepare_epochs(uint32_t epochs);

static inline void menu_prepare(void)
{
    menu_prepare_epochs(2);
}

const struct dish *menu_dish(size_t number);

/* A service that has them all, and is yet to be started. */
struct service *menu_service(const char *settings);

/* A new reader gets all of the dish's batches from the service. */
void menu_check(const struct service *service, const struct dish *dish);

/* These fail no test, so any thread or process may use them. */
struct slotfeed_options dish_options(const struct dish *dish, const char *socket);
/* Of its epoch, its index and all that it holds; 0 if it cannot be read. */
uint64_t batch_digest(const struct slotfeed_reader *reader, const struct slotfeed_batch *batch);
/* Takes the dish's batch of this number, going on past an epoch's end. NULL fills `err`. */
struct slotfeed_batch *dish_take(const struct dish *dish, struct slotfeed_reader *reader,
                                 size_t number, struct slotfeed_error *err);
/* Takes and releases those from `first` up to `end`. */
bool dish_read(const struct dish *dish, struct slotfeed_reader *reader, size_t first, size_t end,
               struct slotfeed_error *err);

#endif
