/* Keeps a forked child from using its parent's producers, and from keeping them alive. */
#ifndef SF_CONSUMER_FORKS_H
#define SF_CONSUMER_FORKS_H

#include "base/error.h"

/* Differs from every ancestor's, once the lock has been used. Cheaper to ask than getpid(). */
unsigned sf_fork_generation(void);

/* The lock of the library's process-wide state. No fork happens while it is held. */
void sf_process_lock(void);
void sf_process_unlock(void);

/* Both need the lock. A child closes the sockets that are kept from it. Failure closes `socket`. */
int sf_keep_from_children(int socket, struct sf_error *err);
void sf_close_kept(int socket);

#endif
