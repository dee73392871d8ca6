#include "producer/config/formats.h"

#include <fnmatch.h>
#include <strings.h>

#include "base/sizes.h"
#include "producer/config/lists.h"
#include "producer/config/text.h"

const struct sf_choice sf_formats[] = {
    { "delimited", SF_FORMAT_DELIMITED, false },   { "multislot", SF_FORMAT_MULTISLOT, false },
    { "slot:value", SF_FORMAT_SLOT_VALUE, false }, { "value:slot", SF_FORMAT_VALUE_SLOT, false },
    { "libsvm", SF_FORMAT_LIBSVM, false },         { "libffm", SF_FORMAT_LIBFFM, false },
    { "parquet", SF_FORMAT_PARQUET, false },       { 0 },
};

bool sf_format_is_keyed(enum sf_format format)
{
    return format >= SF_FORMAT_SLOT_VALUE && format <= SF_FORMAT_LIBFFM;
}

bool sf_format_has_columns(enum sf_format format)
{
    return format == SF_FORMAT_DELIMITED || format == SF_FORMAT_PARQUET;
}

bool sf_is_named_parquet(const char *pattern)
{
    return fnmatch("*.parquet", pattern, FNM_CASEFOLD | FNM_LEADING_DIR) == 0 ||
           fnmatch("*.pq", pattern, FNM_CASEFOLD) == 0;
}

int sf_read_time_unit(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    static const struct sf_choice units[] = {
        { "s", 0, false }, { "ms", 3, false }, { "us", 6, false }, { "ns", 9, false }, { 0 },
    };
    int digits = 0;
    int rc = sf_value_choice(setting->text, units, &digits, err);
    (*(struct sf_pipeline_config **)target)->time_scale = (uint8_t)digits;
    return rc;
}

enum { INS_ID = 1, CONTENT = 2, LOGKEY = 4 };

static int note_prefix(void *context, struct sf_list_item item, struct sf_error *err)
{
    static const struct sf_choice prefixes[] = {
        { "ins_id", INS_ID, false },
        { "content", CONTENT, false },
        { "logkey", LOGKEY, false },
        { 0 },
    };
    int *present = context;
    int prefix = 0;
    int rc = sf_value_choice(item.text, prefixes, &prefix, err);
    if (*present & prefix)
        return sf_fail(err, -EINVAL, "%s is there twice; list it once", item.text);
    *present |= prefix;
    return rc;
}

int sf_prefixes_read(struct sf_slot_list *list, const struct sf_setting *setting,
                     struct sf_error *err)
{
    /* As in Paddle, a logkey takes the place of the ins_id. */
    static const struct {
        int with;
        int without;
        const char *name;
        enum sf_slot_type type;
    } implied[] = {
        { INS_ID, LOGKEY, "ins_id", SF_SLOT_STRING },
        { INS_ID | LOGKEY, 0, "replaced ins_id", SF_SLOT_SKIP },
        { CONTENT, 0, "content", SF_SLOT_STRING },
        { LOGKEY, 0, "ins_id", SF_SLOT_LOGKEY },
        { LOGKEY, 0, "search_id", SF_SLOT_INT },
        { LOGKEY, 0, "rank", SF_SLOT_INT },
        { LOGKEY, 0, "cmatch", SF_SLOT_INT },
    };
    int present = 0;
    int rc = sf_list_each(setting->text, setting->ini->folder, note_prefix, &present, err);
    for (size_t i = 0; rc == 0 && i < SF_COUNT_OF(implied); i++) {
        const struct sf_slot_config model = { .type = implied[i].type,
                                              .width = 1,
                                              .is_derived = implied[i].type == SF_SLOT_INT };
        if ((present & (implied[i].with | implied[i].without)) == implied[i].with)
            rc = sf_slot_list_add(list, implied[i].name, model, err);
    }
    list->pipeline->prefix_slot_count = list->pipeline->slot_count;
    return rc;
}

static int make_leading(void *context, struct sf_slot_config *slot, struct sf_error *err)
{
    uint32_t *count = context;
    if (slot->leading)
        return sf_fail(err, -EINVAL, "slot \"%s\" is in leading already; list it once",
                       sf_text_shown(slot->name).text);
    if (slot->width > 1)
        return sf_fail(
            err, -EINVAL,
            "slot \"%s\" has %u values, and a leading slot has one; declare a slot for each",
            sf_text_shown(slot->name).text, slot->width);
    slot->leading = ++*count;
    return 0;
}

int sf_leading_read(const struct sf_slot_index *index, const struct sf_setting *setting,
                    struct sf_error *err)
{
    uint32_t count = 0;
    const struct sf_slot_visitor visitor = { .visit = make_leading,
                                             .context = &count,
                                             .takes_skipped = true };
    return sf_slot_index_each(index, setting, visitor, err);
}

#define LIBSVM_SLOTS                                                                               \
    "libsvm has its leading slots, one id slot and perhaps qid, as in label:float qid:id "         \
    "features:id"

static int settle_libsvm(struct sf_slot_config *slot, struct sf_error *err)
{
    bool is_qid = strcasecmp(slot->name, "qid") == 0;
    bool is_query_type =
        slot->type == SF_SLOT_SKIP || (slot->type == SF_SLOT_INT && slot->width == 1);
    if (slot->type != SF_SLOT_ID && !(is_qid && is_query_type))
        return sf_fail(err, -EINVAL, "slot \"%s\" must be of type id: " LIBSVM_SLOTS,
                       sf_text_shown(slot->name).text);
    slot->has_weights = !is_qid;
    return 0;
}

static int settle_keyed_slot(enum sf_format format, struct sf_slot_config *slot,
                             struct sf_error *err)
{
    if (format == SF_FORMAT_LIBSVM)
        return settle_libsvm(slot, err);
    if (format == SF_FORMAT_LIBFFM && slot->type != SF_SLOT_ID && slot->type != SF_SLOT_SKIP)
        return sf_fail(err, -EINVAL, "slot \"%s\" is a field of libffm, so its type is id or skip",
                       sf_text_shown(slot->name).text);
    if (slot->type == SF_SLOT_STRING)
        return sf_fail(
            err, -EINVAL,
            "in this format a string opens its line; list \"%s\" in leading, or make it text",
            sf_text_shown(slot->name).text);
    slot->has_weights = format == SF_FORMAT_LIBFFM && slot->type == SF_SLOT_ID;
    return 0;
}

int sf_format_settle(struct sf_pipeline_config *pipeline, bool has_leading_key,
                     struct sf_error *err)
{
    enum sf_format format = pipeline->format;
    if (!sf_format_is_keyed(format))
        return 0;
    int rc = 0;
    if (!has_leading_key && (format == SF_FORMAT_LIBSVM || format == SF_FORMAT_LIBFFM))
        rc = make_leading(&(uint32_t){ 0 }, &pipeline->slots[0], err);
    uint32_t weighted = 0;
    for (uint32_t i = 0; rc == 0 && i < pipeline->slot_count; i++) {
        struct sf_slot_config *slot = &pipeline->slots[i];
        rc = slot->leading ? 0 : settle_keyed_slot(format, slot, err);
        weighted += slot->has_weights;
    }
    if (rc == 0 && format == SF_FORMAT_LIBSVM && weighted != 1)
        return sf_fail(err, -EINVAL, "found %u slots for the features: " LIBSVM_SLOTS, weighted);
    return rc;
}
