#include "base/sizes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool sf_grow(void *array_pointer, size_t *capacity, size_t needed, size_t item_bytes)
{
    if (needed <= *capacity)
        return true;
    size_t larger = sf_max(needed, *capacity * 2);
    void *items;
    memcpy(&items, array_pointer, sizeof items);
    items = reallocarray(items, larger, item_bytes);
    if (!items)
        return false;
    memcpy(array_pointer, &items, sizeof items);
    *capacity = larger;
    return true;
}

struct sf_size_text sf_size_text(uint64_t bytes)
{
    struct sf_size_text out;
    uint64_t unit = bytes >= SF_GIB ? SF_GIB : bytes >= SF_MIB ? SF_MIB : SF_KIB;
    const char *name = unit == SF_GIB ? "GiB" : unit == SF_MIB ? "MiB" : "KiB";
    uint64_t tenths = bytes / unit * 10 + sf_divide_up(bytes % unit * 10, unit);
    snprintf(out.text, sizeof out.text, "%.10g%s", (double)tenths / 10, name);
    return out;
}
