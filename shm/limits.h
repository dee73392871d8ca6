/* Limits that both ends of a connection rely on. */
#ifndef SF_SHM_LIMITS_H
#define SF_SHM_LIMITS_H

enum {
    SF_NAME_BYTES = 128, /* of a pipeline, slot or tensor, with its terminator */
    SF_MAX_BATCH_SIZE = 1 << 24,
    SF_MAX_PLACES = 1024, /* batches in one arena */
};

#endif
