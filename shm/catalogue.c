#include "shm/catalogue.h"

#include <string.h>
#include <sys/mman.h>

#include "base/memfd.h"

/* The memfd's contents. The fields follow the names. */
struct sealed_catalogue {
    uint32_t tensor_count;
    uint32_t field_count;
    uint32_t range_count;
    _Alignas(struct sf_field) struct sf_tensor_name tensors[];
};

static size_t sealed_bytes(size_t tensor_count, size_t field_count)
{
    return sizeof(struct sealed_catalogue) + tensor_count * sizeof(struct sf_tensor_name) +
           field_count * sizeof(struct sf_field);
}

static struct sf_field *fields_of(struct sealed_catalogue *sealed)
{
    return (struct sf_field *)(sealed->tensors + sealed->tensor_count);
}

int sf_catalogue_seal(const struct sf_catalogue *catalogue, int *fd, struct sf_error *err)
{
    void *base = NULL;
    size_t bytes = sealed_bytes(catalogue->tensor_count, catalogue->field_count);
    int rc = sf_memfd_create("slotfeed-catalogue", bytes, false, fd, &base, err);
    if (rc < 0)
        return rc;
    struct sealed_catalogue *sealed = base;
    sealed->tensor_count = catalogue->tensor_count;
    sealed->field_count = catalogue->field_count;
    sealed->range_count = catalogue->range_count;
    for (uint32_t i = 0; i < catalogue->tensor_count; i++)
        sealed->tensors[i] = catalogue->tensors[i];
    for (uint32_t i = 0; i < catalogue->field_count; i++)
        fields_of(sealed)[i] = catalogue->fields[i];
    munmap(base, bytes);
    return 0;
}

static bool is_valid_field(const struct sealed_catalogue *sealed, const struct sf_field *field)
{
    if (!memchr(field->name, '\0', SF_NAME_BYTES) || field->dtype >= SF_DTYPES ||
        field->tensor >= sealed->tensor_count)
        return false;
    if ((field->flags & SF_FIELD_WEIGHTED) && (field->weights_tensor >= sealed->tensor_count ||
                                               field->weights_range >= sealed->range_count))
        return false;
    if ((field->flags & SF_FIELD_STRING) && !(field->flags & SF_FIELD_RAGGED))
        return false;
    if ((field->flags & SF_FIELD_WHOLE) && (field->flags & SF_FIELD_RAGGED))
        return false;
    return !(field->flags & SF_FIELD_RAGGED) ||
           (field->first < sealed->range_count && field->offsets_tensor < sealed->tensor_count);
}

static bool is_valid(struct sealed_catalogue *sealed, size_t bytes)
{
    if (bytes < sizeof *sealed || bytes != sealed_bytes(sealed->tensor_count, sealed->field_count))
        return false;
    for (uint32_t i = 0; i < sealed->tensor_count; i++)
        if (!memchr(sealed->tensors[i].name, '\0', SF_NAME_BYTES))
            return false;
    for (uint32_t i = 0; i < sealed->field_count; i++)
        if (!is_valid_field(sealed, &fields_of(sealed)[i]))
            return false;
    return true;
}

int sf_catalogue_map(int fd, struct sf_catalogue *out, struct sf_error *err)
{
    void *base = NULL;
    size_t bytes = 0;
    int rc = sf_memfd_map(fd, false, &base, &bytes, err);
    if (rc < 0)
        return rc;
    struct sealed_catalogue *sealed = base;
    if (!is_valid(sealed, bytes)) {
        munmap(base, bytes);
        return sf_fail(err, -EPROTO, "the producer sent a malformed catalogue");
    }
    *out = (struct sf_catalogue){ .tensors = sealed->tensors,
                                  .fields = fields_of(sealed),
                                  .tensor_count = sealed->tensor_count,
                                  .field_count = sealed->field_count,
                                  .range_count = sealed->range_count };
    return 0;
}

void sf_catalogue_unmap(struct sf_catalogue *catalogue)
{
    if (catalogue->tensors)
        munmap((char *)catalogue->tensors - offsetof(struct sealed_catalogue, tensors),
               sealed_bytes(catalogue->tensor_count, catalogue->field_count));
    *catalogue = (struct sf_catalogue){ 0 };
}

const char *sf_catalogue_difference(const struct sf_catalogue *a, const struct sf_catalogue *b)
{
    enum { NUMBERS_AT = offsetof(struct sf_field, flags) };
    for (uint32_t i = 0; i < a->field_count || i < b->field_count; i++) {
        if (i == a->field_count || i == b->field_count)
            return (i == a->field_count ? b : a)->fields[i].name;
        const char *ours = (const char *)&a->fields[i];
        const char *theirs = (const char *)&b->fields[i];
        if (strcmp(a->fields[i].name, b->fields[i].name) != 0 ||
            memcmp(ours + NUMBERS_AT, theirs + NUMBERS_AT, sizeof *a->fields - NUMBERS_AT) != 0)
            return a->fields[i].name;
    }
    bool is_same = a->tensor_count == b->tensor_count && a->range_count == b->range_count;
    for (uint32_t i = 0; is_same && i < a->tensor_count; i++)
        is_same = strcmp(a->tensors[i].name, b->tensors[i].name) == 0;
    return is_same ? NULL : "";
}
