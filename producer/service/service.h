/* The producer process: accepts trainers and hands each to its device's engine. */
#ifndef SF_PRODUCER_SERVICE_H
#define SF_PRODUCER_SERVICE_H

#include "base/error.h"

/* Serves until SIGTERM or SIGINT, and reloads on SIGHUP. Call before starting any thread. */
int sf_service_run(const char *config_path, struct sf_error *err);

/*
 * Serves the connections that arrive on `control`, until it closes or its owner dies.
 * Each brings its own configuration. A fault in that reaches the trainer, as the refusal of its
 * hello.
 */
int sf_service_run_private(int control, struct sf_error *err);

#endif
