/* The index of a Parquet source. The footers give it, unless rows are sampled or skipped. */
#ifndef SF_PRODUCER_PARQUET_COUNTING_H
#define SF_PRODUCER_PARQUET_COUNTING_H

#include "producer/slots/source.h"

int sf_parquet_count(struct sf_source *source, struct sf_threads *threads,
                     const atomic_bool *cancelled, uint32_t *chunk_rows, struct sf_error *err);

#endif
