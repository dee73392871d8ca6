/* What the files behind slotfeed.h share. */
#ifndef SF_CONSUMER_READER_H
#define SF_CONSUMER_READER_H

#include "consumer/connection.h"
#include "consumer/loans.h"
#include "shm/catalogue.h"
#include "shm/ring.h"
#include "slotfeed.h"

struct slotfeed_reader {
    pid_t owner;
    struct sf_connection connection;
    struct sf_device device;
    struct sf_ring_reader *ring;
    struct sf_catalogue catalogue;
    struct sf_loans loans;
    struct slotfeed_reader_info info;
    double next_check;      /* when to look again whether the producer lives */
    struct sf_error ending; /* once its code is set, all that slotfeed_reader_next() has to say */
};

/* Ends the feed for good, unless it has ended already. */
void sf_reader_fail(struct slotfeed_reader *reader, const struct sf_error *failure);

/* Yields `rc`, and if that is a failure, copies it to a caller who asked for it. */
int sf_report(int rc, const struct sf_error *failure, struct slotfeed_error *err);

#endif
