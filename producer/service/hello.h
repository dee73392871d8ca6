/* Works out what a trainer's hello asks for. */
#ifndef SF_PRODUCER_SERVICE_HELLO_H
#define SF_PRODUCER_SERVICE_HELLO_H

#include "producer/epoch/plan.h"
#include "producer/slots/index.h"
#include "shm/message.h"

/* Refuses a hello that no pipeline could serve. */
int sf_hello_check(const struct sf_hello *hello, struct sf_error *err);

/* The device to serve it on. */
int sf_hello_device(const struct sf_hello *hello, enum sf_device_choice allowed,
                    struct sf_device_id *out, struct sf_error *err);

/* What it needs that only files which can be read in any order give, or NULL. */
const char *sf_hello_need_to_seek(const struct sf_hello *hello,
                                  const struct sf_pipeline_config *pipeline);
/* Refuses that, and any resuming, if the pipeline reads a stream. */
int sf_hello_check_stream(const struct sf_hello *hello, const struct sf_pipeline_config *pipeline,
                          struct sf_error *err);

/* As far as all kinds of pipeline agree, and before any resuming. */
struct sf_plan sf_hello_plan(const struct sf_hello *hello,
                             const struct sf_pipeline_config *pipeline,
                             struct sf_identity identity);

#endif
