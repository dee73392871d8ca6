/* The service's socket, and the process at the other end of a connection. */
#ifndef SF_SHM_SOCKET_H
#define SF_SHM_SOCKET_H

#include <sys/types.h>

#include "base/error.h"

/* A non-blocking listener that only its owner may reach. Replaces a stale socket, not a live one.
 */
int sf_socket_listen(const char *path, int *listener, struct sf_error *err);
/* Whether that could succeed now: `path` holds nothing, or a socket that nobody listens on. */
int sf_socket_check_vacant(const char *path, struct sf_error *err);
int sf_socket_connect(const char *path, int *socket, struct sf_error *err);

struct sf_peer {
    pid_t pid; /* 0 when it lives in another PID namespace */
    uid_t uid;
    gid_t gid;
    int pidfd; /* readable once it has died, even if a forked child keeps the socket; or -1 */
};

/* The caller closes peer->pidfd. */
int sf_socket_peer(int socket, struct sf_peer *peer, struct sf_error *err);

/* A pidfd for the caller to close, or -1 where there can be none. */
int sf_watch_process(pid_t pid);

#endif
