#include <string.h>
#include <unistd.h>

#include "shm/catalogue.h"
#include "tests/support/testing.h"

static const struct sf_tensor_name tensors[] = { { "values" }, { ".offsets" } };
static const struct sf_field ragged = {
    .name = "a", .flags = SF_FIELD_RAGGED, .dtype = SF_INT64, .first = 2, .offsets_tensor = 1
};

static int seal_and_map(const struct sf_field *field, struct sf_catalogue *out)
{
    struct sf_catalogue catalogue = { tensors, field, COUNT_OF(tensors), .field_count = 1,
                                      .range_count = 3 };
    struct sf_error err;
    int fd;
    assert_int_equal(sf_catalogue_seal(&catalogue, &fd, &err), 0);
    int rc = sf_catalogue_map(fd, out, &err);
    close(fd);
    return rc;
}

static void a_catalogue_arrives_unchanged(void **state)
{
    struct sf_catalogue mapped;
    assert_int_equal(seal_and_map(&ragged, &mapped), 0);
    assert_int_equal(mapped.tensor_count, 2);
    assert_int_equal(mapped.field_count, 1);
    assert_int_equal(mapped.range_count, 3);
    assert_memory_equal(mapped.tensors, tensors, sizeof tensors);
    assert_memory_equal(mapped.fields, &ragged, sizeof ragged);
    sf_catalogue_unmap(&mapped);
}

static void a_field_that_points_nowhere_is_refused(void **state)
{
    struct sf_field fields[] = { ragged, ragged, ragged, ragged, ragged, ragged, ragged, ragged };
    fields[0].tensor = 2;
    fields[1].offsets_tensor = 2;
    fields[2].first = 3;
    fields[3].dtype = SF_DTYPES;
    memset(fields[4].name, 'x', SF_NAME_BYTES);
    fields[5].flags = fields[6].flags = SF_FIELD_RAGGED | SF_FIELD_WEIGHTED;
    fields[5].weights_tensor = 2;
    fields[6].weights_range = 3;
    fields[7].flags = SF_FIELD_STRING;
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        struct sf_catalogue mapped;
        check(seal_and_map(&fields[i], &mapped) == -EPROTO, "field %zu was accepted", i);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_catalogue_arrives_unchanged),
        cmocka_unit_test(a_field_that_points_nowhere_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
