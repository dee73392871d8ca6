#include "tests/support/example.h"

#include "tests/support/scratch.h"

static const char *example_name(size_t number)
{
    return scratch_format("example%zu", number);
}

static const char *chunked_name(size_t number)
{
    return scratch_format("chunked%zu", number);
}

const char *example_path(size_t number)
{
    return scratch_path("%s", example_name(number));
}

void example_add(struct service *service, size_t number, const char *settings, const char *text)
{
    const char *name = example_name(number);
    scratch_write(name, "%s", text);
    const char *common = scratch_format("files = %s\nbatch_size = 1\n%s", name, settings);
    service_add(service, name, "%s", common);
    service_add(service, chunked_name(number), "chunk_size = %zu\n%s", 1 + number % 3, common);
}

struct epoch example_read(const struct service *service, size_t number)
{
    describe_case("example %zu: <%.200s>", number, scratch_read(example_path(number), NULL));
    /* The chunks go to the GPU in every other example, which halves its attachments. */
    const char *names[] = { example_name(number), chunked_name(number) };
    struct epoch epoch = trainer_try(trainer_options(service, names[number % 2]));
    struct slotfeed_options options = trainer_options(service, names[1 - number % 2]);
    options.device = SLOTFEED_DEVICE_CPU;
    struct epoch again = trainer_try(options);
    assert_string_equal(epoch.end.message, again.end.message);
    check_same_rows(&epoch.table, &again.table);
    return epoch;
}
