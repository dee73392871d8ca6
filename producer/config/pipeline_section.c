/* The keys of [pipeline.NAME]. */
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/sizes.h"
#include "producer/config/keys.h"
#include "producer/config/lists.h"
#include "producer/config/sections.h"
#include "producer/config/slot_list.h"
#include "producer/config/text.h"
#include "producer/config/values.h"

struct draft {
    struct sf_pipeline_config *pipeline;
    size_t pattern_capacity;
    struct sf_slot_index slots;
};

static struct sf_pipeline_config *pipeline_of(const void *target)
{
    return ((const struct draft *)target)->pipeline;
}

static int read_kind(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    static const struct sf_choice kinds[] = { { "slots", 0, false }, { 0 } };
    int kind;
    return sf_value_choice(setting->text, kinds, &kind, err);
}

static int add_pattern(struct draft *draft, const char *pattern, struct sf_error *err)
{
    struct sf_pipeline_config *pipeline = draft->pipeline;
    if (!*pattern)
        return sf_fail(err, -EINVAL, "a name cannot be empty");
    if (!sf_grow(&pipeline->patterns, &draft->pattern_capacity, pipeline->pattern_count + 1,
                 sizeof(char *)))
        return sf_fail_memory(err);
    char *copy = strdup(pattern);
    if (!copy)
        return sf_fail_memory(err);
    pipeline->patterns[pipeline->pattern_count++] = copy;
    return 0;
}

static int add_listed_pattern(void *draft, struct sf_list_item item, struct sf_error *err)
{
    return add_pattern(draft, item.text, err);
}

/* "my data.tsv" is one name, but '"a b" "c d"' and "@list" are lists. */
static bool is_one_quoted_name(const struct sf_setting *setting)
{
    return setting->was_quoted && !strchr("@'", setting->text[0]) && !strchr(setting->text, '"');
}

static int read_files(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    struct sf_pipeline_config *pipeline = pipeline_of(target);
    char *origin;
    if (asprintf(&origin, "%s:%u", setting->ini->path, setting->line) < 0)
        return sf_fail_memory(err);
    pipeline->origin = origin;

    int rc = is_one_quoted_name(setting)
                 ? add_pattern(target, setting->text, err)
                 : sf_list_each(setting->text, pipeline->folder, add_listed_pattern, target, err);
    if (rc == 0 && pipeline->pattern_count == 0)
        return sf_fail(err, -EINVAL, "the list is empty; name a file, a glob or a folder");
    return rc;
}

static int read_format(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    static const struct sf_choice formats[] = {
        { "delimited", SF_FORMAT_DELIMITED, false },
        { "multislot", SF_FORMAT_MULTISLOT, false },
        { 0 },
    };
    int format = 0;
    int rc = sf_value_choice(setting->text, formats, &format, err);
    pipeline_of(target)->format = (enum sf_format)format;
    return rc;
}

static int read_slots(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    struct draft *draft = target;
    return sf_slot_list_read(setting, draft->pipeline, &draft->slots, err);
}

static int give_role(struct sf_slot_config *slot, enum sf_slot_role role, struct sf_error *err)
{
    if (slot->role != SF_ROLE_FEATURE)
        return sf_fail(err, -EINVAL, "slot \"%s\" is in %s already; list it once",
                       sf_text_shown(slot->name).text,
                       slot->role == SF_ROLE_LABEL ? "label" : "extra");
    slot->role = role;
    return 0;
}

static int make_label(struct sf_slot_config *slot, struct sf_error *err)
{
    return give_role(slot, SF_ROLE_LABEL, err);
}

static int make_extra(struct sf_slot_config *slot, struct sf_error *err)
{
    return give_role(slot, SF_ROLE_EXTRA, err);
}

static int make_text_list(struct sf_slot_config *slot, struct sf_error *err)
{
    if (slot->type != SF_SLOT_TEXT)
        return sf_fail(err, -EINVAL,
                       "slot \"%s\" is not text; leave it out, as its type says how it is split",
                       sf_text_shown(slot->name).text);
    if (slot->is_text_list)
        return sf_fail(err, -EINVAL, "slot \"%s\" is in lists already; list it once",
                       sf_text_shown(slot->name).text);
    slot->is_text_list = true;
    return 0;
}

static int read_label(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    struct draft *draft = target;
    if (strcasecmp(setting->text, "none") == 0 && !sf_slot_index_find(&draft->slots, "none"))
        return 0;
    return sf_slot_index_each(&draft->slots, setting, make_label, err);
}

static void choose_default_label(const struct sf_slot_index *slots)
{
    static const char *const names[] = { "label", "click", "clk" };
    for (size_t i = 0; i < SF_COUNT_OF(names); i++) {
        struct sf_slot_config *slot = sf_slot_index_find(slots, names[i]);
        if (slot && slot->type != SF_SLOT_SKIP && slot->role == SF_ROLE_FEATURE) {
            slot->role = SF_ROLE_LABEL;
            return;
        }
    }
}

static int read_extra(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    struct draft *draft = target;
    return sf_slot_index_each(&draft->slots, setting, make_extra, err);
}

static int read_lists(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    struct draft *draft = target;
    return sf_slot_index_each(&draft->slots, setting, make_text_list, err);
}

static int read_separator(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    return sf_value_separator(setting->text, true, &pipeline_of(target)->separator, err);
}

static int read_list_separator(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    struct sf_pipeline_config *pipeline = pipeline_of(target);
    int rc = sf_value_separator(setting->text, false, &pipeline->list_separator, err);
    if (rc == 0 && pipeline->list_separator == pipeline->separator)
        return sf_fail(err, -EINVAL, "it must differ from separator");
    return rc;
}

static int read_header(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    if (strcasecmp(setting->text, "auto") == 0) {
        pipeline_of(target)->header = SF_HEADER_AUTO;
        return 0;
    }
    bool has_header;
    if (sf_value_flag(setting->text, &has_header, err) < 0)
        return sf_fail(err, -EINVAL, "%s, or auto", err->message);
    pipeline_of(target)->header = has_header ? SF_HEADER_YES : SF_HEADER_NO;
    return 0;
}

static int read_batch_size(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    return sf_value_count(setting->text, SF_MAX_BATCH_SIZE, &pipeline_of(target)->batch_size, err);
}

static int read_shuffle(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    return sf_value_flag(setting->text, &pipeline_of(target)->shuffle, err);
}

static int read_drop_last(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    return sf_value_flag(setting->text, &pipeline_of(target)->drop_last, err);
}

static int read_seed(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    return sf_value_number(setting->text, 0, UINT64_MAX, &pipeline_of(target)->seed, err);
}

static int read_chunk_size(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    uint64_t bytes = 0;
    int rc = sf_value_size(setting->text, 1, SF_MAX_CHUNK_BYTES, &bytes, err);
    pipeline_of(target)->chunk_size = (uint32_t)bytes;
    return rc;
}

static int read_shuffle_window(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    return sf_value_count(setting->text, SF_MAX_SHUFFLE_WINDOW,
                          &pipeline_of(target)->shuffle_window, err);
}

static const char *unless_delimited(const void *target)
{
    bool is_delimited = pipeline_of(target)->format == SF_FORMAT_DELIMITED;
    return is_delimited ? NULL : "applies only to format = delimited";
}

static const struct sf_key pipeline_keys[] = {
    { .name = "kind", .read = read_kind },
    { .name = "files", .read = read_files, .example = "data/*.tsv" },
    { .name = "format", .read = read_format, .fallback = "delimited" },
    { .name = "slots", .read = read_slots, .example = "label:float C1..C26:hex" },
    { .name = "label", .read = read_label },
    { .name = "extra", .read = read_extra, .may_be_empty = true },
    { .name = "lists", .read = read_lists, .may_be_empty = true, .objection = unless_delimited },
    { .name = "separator", .read = read_separator, .objection = unless_delimited },
    { .name = "list_separator", .read = read_list_separator, .objection = unless_delimited },
    { .name = "header", .read = read_header, .fallback = "auto", .objection = unless_delimited },
    { .name = "batch_size", .read = read_batch_size, .fallback = "1024" },
    { .name = "shuffle", .read = read_shuffle, .fallback = "no" },
    { .name = "drop_last", .read = read_drop_last, .fallback = "no" },
    { .name = "seed", .read = read_seed, .fallback = "0" },
    { .name = "chunk_size", .read = read_chunk_size, .fallback = "64KiB" },
    { .name = "shuffle_window", .read = read_shuffle_window, .fallback = "1024" },
    { 0 },
};

int sf_pipeline_section_read(const struct sf_ini *ini, const struct sf_ini_section *section,
                             const char *name, struct sf_pipeline_config *out, struct sf_error *err)
{
    *out = (struct sf_pipeline_config){ .name = strdup(name), .folder = strdup(ini->folder) };
    if (!out->name || !out->folder)
        return sf_fail_memory(err);
    if (sf_value_name(name, err) < 0)
        return sf_text_blame(ini->path, section->line, err);

    struct draft draft = { .pipeline = out };
    int rc = sf_keys_read(pipeline_keys, ini, section, &draft, err);
    if (rc == 0 && !sf_ini_find(section, "label"))
        choose_default_label(&draft.slots);
    sf_slot_index_free(&draft.slots);
    return rc;
}
