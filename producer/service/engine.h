/*
 * The thread that serves all trainers of one device.
 *
 * It works in turns: it submits every trainer's next burst of batches and the next step of every
 * load, and waits once. A turn is taken only when some trainer wants batches, because on a shared
 * GPU each one costs the trainers time whatever it holds.
 */
#ifndef SF_PRODUCER_SERVICE_ENGINE_H
#define SF_PRODUCER_SERVICE_ENGINE_H

#include "producer/service/offer.h"

/* How long a stopping service waits for trainers to let go of their arenas. */
enum { SF_STOP_GRACE_SECONDS = 5 };

struct sf_engine;

/* It takes `memory`, `threads` and `io` from the configuration. */
int sf_engine_start(const struct sf_device_id *device, const struct sf_config *config,
                    struct sf_engine **out, struct sf_error *err);

/* A trainer whose hello has been worked out. */
struct sf_admission {
    struct sf_client client;
    char pipeline[SF_NAME_BYTES];
    struct sf_offer offer;
    struct sf_card *card;
};

/* Takes over all that is in the admission, and answers the client; unless it fails. */
int sf_engine_admit(struct sf_engine *engine, const struct sf_admission *admission,
                    struct sf_error *err);

/* Whether its device works, and its thread has answered the last such call. Never waits. */
bool sf_engine_is_well(struct sf_engine *engine);

/* Tells the trainers that the service is stopping. */
void sf_engine_ask_to_stop(struct sf_engine *engine);
/* After that: waits for them to leave, at most SF_STOP_GRACE_SECONDS. */
void sf_engine_destroy(struct sf_engine *engine);

#endif
