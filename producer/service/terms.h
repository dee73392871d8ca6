/* Settles which settings and files a hello is served with. */
#ifndef SF_PRODUCER_SERVICE_TERMS_H
#define SF_PRODUCER_SERVICE_TERMS_H

#include "producer/service/offer.h"

typedef int sf_offer_opener(const struct sf_request *request, struct sf_offer *offer,
                            struct sf_error *err);

/* Enters the client in the roster, and opens the request as its edition has it. */
int sf_terms_open(const struct sf_request *request, sf_offer_opener *open, struct sf_offer *offer,
                  struct sf_error *err);

#endif
