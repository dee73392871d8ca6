/* Where a region's values are. */
#ifndef SF_KERNELS_TOPK_REGION_H
#define SF_KERNELS_TOPK_REGION_H

#include "kernels/topk/topk.h"

struct sf_topk_region {
    uint64_t start;  /* in values */
    uint32_t length; /* 0 for a faulty one */
    uint32_t width;  /* of a plane's */
    bool is_faulty;
};

SF_SHARED struct sf_topk_region sf_topk_row(const struct sf_topk_regions *regions, uint32_t row)
{
    uint64_t begin = (uint64_t)sf_integer_at(regions->offsets, row);
    uint64_t end = (uint64_t)sf_integer_at(regions->offsets, row + 1ULL);
    bool fits = begin <= end && end <= regions->value_count && end - begin <= SF_TOPK_MOST;
    struct sf_topk_region found = { fits ? begin : 0, fits ? (uint32_t)(end - begin) : 0, 0,
                                    !fits };
    return found;
}

SF_SHARED struct sf_topk_region sf_topk_plane(const struct sf_topk_regions *regions,
                                              uint32_t sample, uint32_t channel)
{
    uint64_t height = (uint64_t)sf_integer_at(regions->heights, sample);
    uint64_t width = (uint64_t)sf_integer_at(regions->widths, sample);
    bool fits = height <= regions->height && width <= regions->width;
    struct sf_topk_region found = {
        sample * regions->sample_stride + channel * regions->channel_stride,
        fits ? (uint32_t)(height * width) : 0,
        (uint32_t)width,
        !fits,
    };
    return found;
}

SF_SHARED struct sf_topk_region sf_topk_region_at(const struct sf_topk_regions *regions,
                                                  uint32_t number)
{
    if (regions->are_rows)
        return sf_topk_row(regions, number);
    return sf_topk_plane(regions, number / regions->channels, number % regions->channels);
}

/* No region is longer. */
SF_SHARED uint64_t sf_topk_longest(const struct sf_topk_regions *regions)
{
    return regions->are_rows ? sf_min(regions->value_count, SF_TOPK_MOST)
                             : (uint64_t)regions->height * regions->width;
}

SF_SHARED uint64_t sf_topk_load(const void *values, uint64_t at, uint32_t bytes)
{
    return bytes == sizeof(uint32_t)   ? ((const uint32_t *)values)[at]
           : bytes == sizeof(uint16_t) ? ((const uint16_t *)values)[at]
                                       : ((const uint64_t *)values)[at];
}

SF_SHARED void sf_topk_store(void *values, uint64_t at, uint32_t bytes, uint64_t bits)
{
    if (bytes == sizeof(uint32_t))
        ((uint32_t *)values)[at] = (uint32_t)bits;
    else if (bytes == sizeof(uint16_t))
        ((uint16_t *)values)[at] = (uint16_t)bits;
    else
        ((uint64_t *)values)[at] = bits;
}

#endif
