/* An INI file and, after a line of %%, a file `other` that it may name as a list or a feed_desc. */
#include <string.h>

#include "producer/config/formats.h"
#include "tests/fuzz/fuzzing.h"

#define DIVIDER "\n%%\n"

/* What config.h promises to the rest of the producer. */
static void check_pipeline(const struct sf_pipeline_config *pipeline)
{
    uint32_t used = 0;
    uint32_t strings = 0;
    uint32_t leading = 0;
    uint32_t last_leading = 0;
    for (const struct sf_slot_config *slot = pipeline->slots;
         slot < pipeline->slots + pipeline->slot_count; slot++) {
        require(*slot->name && strlen(slot->name) < SF_NAME_BYTES);
        require(slot->width == 1 || (slot->width > 1 && sf_slot_is_dense(slot) && !slot->leading));
        require(!sf_slot_is_string(slot) || slot->role == SF_ROLE_EXTRA);
        require(!slot->has_weights || slot->type == SF_SLOT_ID);
        used += slot->type != SF_SLOT_SKIP;
        strings += sf_slot_is_string(slot);
        leading += slot->leading > 0;
        last_leading = slot->leading > last_leading ? slot->leading : last_leading;
    }
    require(used > 0 && strings <= SF_MAX_STRING_SLOTS && pipeline->slot_count <= SF_MAX_SLOTS);
    require(leading == last_leading && (!leading || sf_format_is_keyed(pipeline->format)));
    require(pipeline->pattern_count > 0 && pipeline->batch_size > 0 && pipeline->chunk_size > 0);
    require(pipeline->split_from < pipeline->split_to && pipeline->split_to <= SF_SPLIT_WHOLE);
    require(pipeline->sample_rate > 0 && pipeline->negative_rate > 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size)
{
    /* Without a slash, an input can name no file outside the working directory. */
    if (memchr(input, '/', size))
        return 0;
    const uint8_t *divider = memmem(input, size, DIVIDER, strlen(DIVIDER));
    const uint8_t *other = divider ? divider + strlen(DIVIDER) : input + size;
    write_file("fuzzed.ini", input, divider ? (size_t)(divider - input) : size);
    write_file("other", other, (size_t)(input + size - other));

    struct sf_config config;
    struct sf_error err = { 0 };
    int rc = sf_config_load("fuzzed.ini", &config, &err);
    if (rc < 0) {
        require(err.code == rc && *err.message);
        return 0;
    }
    for (size_t i = 0; i < config.pipeline_count; i++)
        check_pipeline(&config.pipelines[i]);
    sf_config_free(&config);
    return 0;
}
