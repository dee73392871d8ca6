/*
 * The thread that serves all trainers of one device.
 *
 * It works in turns: it submits every trainer's next burst of batches and the next step of every
 * load, and waits once. A turn is taken only when some trainer wants batches, because on a shared
 * GPU each one costs the trainers time whatever it holds.
 */
#ifndef SF_PRODUCER_SERVICE_ENGINE_H
#define SF_PRODUCER_SERVICE_ENGINE_H

#include "producer/service/client.h"
#include "producer/slots/source.h"

/* How long a stopping service waits for trainers to let go of their arenas. */
enum { SF_STOP_GRACE_SECONDS = 5 };

struct sf_engine;

int sf_engine_start(const struct sf_device_id *device, const struct sf_config *config,
                    struct sf_threads *threads, struct sf_engine **out, struct sf_error *err);

/* Takes over the client, and answers its hello. */
void sf_engine_admit(struct sf_engine *engine, const struct sf_client *client,
                     const struct sf_hello *hello, struct sf_source *source);

/* Tells the trainers that the service is stopping. */
void sf_engine_ask_to_stop(struct sf_engine *engine);
/* After that: waits for them to leave, at most SF_STOP_GRACE_SECONDS. */
void sf_engine_destroy(struct sf_engine *engine);

#endif
