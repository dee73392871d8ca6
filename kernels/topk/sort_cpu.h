/* Sorts the CPU's candidates, as far as a selection needs. */
#ifndef SF_KERNELS_TOPK_SORT_CPU_H
#define SF_KERNELS_TOPK_SORT_CPU_H

#include "base/sizes.h"

/* A key of 64 bits, then its position inverted, so that larger is better and none are equal. */
typedef unsigned __int128 sf_topk_entry;

/*
 * Gives the places from `first` to before `end` what a falling sort would, with the better entries
 * before them. There are as many spares as entries.
 */
void sf_topk_sort_part(sf_topk_entry *entries, sf_topk_entry *spares, size_t count, size_t first,
                       size_t end);

#endif
