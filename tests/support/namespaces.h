/* Namespaces for a child of a test. It must have no threads yet. */
#ifndef SF_TESTS_NAMESPACES_H
#define SF_TESTS_NAMESPACES_H

#include "tests/support/testing.h"

/*
 * Goes on as the first process of new PID, IPC and mount namespaces, with its own /proc and
 * /dev/shm, and with nothing but the socket in that one's folder. Or ends as skipped.
 */
void namespaces_isolate(const char *socket);

/* Makes a folder a file system of so many bytes, for this process and its children alone. */
bool namespaces_mount_small_disk(const char *folder, size_t bytes);

#endif
