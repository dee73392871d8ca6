/* What each format asks of its slots; feed_desc; sampling and skipping. */
#include "producer/config/slot_list.h"
#include "tests/producer/config/loading.h"

#define DESCRIBED "feed_desc = desc.txt\n"
#define SLOT_A "multi_slot_desc { slots { name: 'a' type: 'uint64' is_used: true } }\n"

/* The last pipeline's slots. After the type: width, (L)abel, (E)xtra, weights *, and @leading. */
static void check_slots(const char *keys, const char *expected)
{
    static const char *const roles[] = {
        [SF_ROLE_FEATURE] = "", [SF_ROLE_LABEL] = "(L)", [SF_ROLE_EXTRA] = "(E)"
    };
    const struct sf_config *config = load(scratch_format(BEFORE_SLOTS "%s\n", keys));
    const struct sf_pipeline_config *pipeline = &config->pipelines[config->pipeline_count - 1];
    const char *found = "";
    for (uint32_t i = 0; i < pipeline->slot_count; i++) {
        const struct sf_slot_config *slot = &pipeline->slots[i];
        found = scratch_format("%s%s%s:%s%s%s%s%s", found, i ? " " : "", slot->name,
                               sf_slot_type_word(slot->type),
                               slot->width > 1 ? scratch_format("[%u]", slot->width) : "",
                               roles[slot->role], slot->has_weights ? "*" : "",
                               slot->leading ? scratch_format("@%u", slot->leading) : "");
    }
    assert_string_equal(found, expected);
}

/* `keys` start on line 3. */
static void refuse(const char *keys, unsigned line, const char *part)
{
    check_refused(scratch_format(BEFORE_SLOTS "%s\n", keys), line, part);
}

static void leading_slots_are_numbered_in_its_order(void **state)
{
    check_slots(
        "format = value:slot\nslots = a:id click:float key:string x:skip\nleading = key x click",
        "a:id click:float(L)@3 key:string(E)@1 x:skip@2");
    refuse("format = slot:value\nslots = a:float[2]\nleading = a", 5, "a leading slot has one");
    refuse("format = slot:value\nslots = a:id\nleading = a a", 5, "list it once");
    refuse("format = slot:value\nslots = a:id\nleading = b", 5, "no slot is called");
    refuse("slots = a:id\nleading = a", 4, "applies only to format");
}

static void libsvm_has_one_weighted_slot(void **state)
{
    check_slots("format = libsvm\nslots = label:float QID:int x:id",
                "label:float(L)@1 QID:int x:id*");
    check_slots("format = libsvm\nslots = x:id\nleading =", "x:id*");
    refuse("format = libsvm\nslots = label:float a:id b:id", 4, "found 2 slots");
    refuse("format = libsvm\nslots = label:float qid:id", 4, "found 0 slots");
    refuse("format = libsvm\nslots = label:float a:hex", 4, "must be of type id");
}

static void libffm_has_fields_of_ids(void **state)
{
    check_slots("format = libffm\nslots = label:int 0..1:id 2:skip",
                "label:int(L)@1 0:id* 1:id* 2:skip");
    refuse("format = libffm\nslots = label:float 0:floats", 4, "id or skip");
}

static void a_string_is_always_extra(void **state)
{
    check_slots("slots = label:string click:int\nextra = label", "label:string(E) click:int(L)");
    refuse("slots = key:string\nlabel = key", 4, "cannot be a label");
    refuse("slots = key0..key16:string", 3, "limit of 16 string slots");
    refuse("format = slot:value\nslots = key:string", 4, "in leading");
}

static void prefixes_come_first_in_the_order_of_a_line(void **state)
{
    check_slots("format = multislot\nslots = a:id\nprefixes = content ins_id",
                "ins_id:string(E) content:string(E) a:id");
    check_slots(
        "format = multislot\nslots = a:id\nprefixes = logkey ins_id",
        "replaced ins_id:skip ins_id:string(E) search_id:int(E) rank:int(E) cmatch:int(E) a:id");
    refuse("format = multislot\nslots = a:id\nprefixes = key", 5,
           "expected ins_id, content or logkey");
    refuse("format = multislot\nslots = rank:id\nprefixes = logkey", 4, "declared twice");
    refuse("slots = a:id\nprefixes = ins_id", 4, "applies only to format = multislot");
}

static void sampling_and_skipping(void **state)
{
    const struct sf_pipeline_config *pipeline = load_pipeline(BEFORE_OTHER_KEYS);
    assert_true(pipeline->sample_rate == SF_SPLIT_WHOLE &&
                pipeline->negative_rate == SF_SPLIT_WHOLE);
    assert_true(pipeline->has_quotes && !pipeline->skips_bad_records &&
                pipeline->max_bad_records == 1000);
    pipeline = load_pipeline(BEFORE_OTHER_KEYS
                             "label = a\nsample_rate = .5\nnegative_rate = 0.25\nsample_seed = 7\n"
                             "on_bad_record = skip\nmax_bad_records = 0\nquotes = no\n");
    assert_int_equal(pipeline->sample_rate, SF_SPLIT_WHOLE / 2);
    assert_int_equal(pipeline->negative_rate, SF_SPLIT_WHOLE / 4);
    assert_int_equal(pipeline->sample_seed, 7);
    assert_true(!pipeline->has_quotes && pipeline->skips_bad_records &&
                pipeline->max_bad_records == 0);
    refuse("slots = a:id\nquotes = double", 4, "backslash");
    refuse("slots = a:id\nskip_lines = 1001", 4, "1000");
    refuse("slots = a:id\nsample_rate = 0", 4, "above 0");
    refuse("slots = a:id\nsample_rate = 1.5", 4, "up to 1");
    refuse("slots = a:id\nnegative_rate = 0.5", 4, "exactly one label");
    refuse("slots = label:float[2]\nnegative_rate = 0.5", 4, "exactly one label");
}

static void a_feed_desc_gives_slots_format_and_batch_size(void **state)
{
    scratch_write(
        "desc.txt",
        "# made by hand\r\nname: \"MultiSlotDataFeed\" batch_size: 32\npipe_command: 'cat'\n"
        "graph_config { batch_size: 1 }\nmulti_slot_desc: <\n"
        "slots { name: \"cl\" '\\151ck' type: \"uint64\" is_used: true; is_dense: true, shape: 1 "
        "}\n"
        "slots < name: 'a#}' type: 'uint64' is_used: t >\n"
        "slots: [{ name: 'w' type: 'float' is_used: 1 shape: 4 }, { name: 'off' type: 'float' }]\n"
        "slots { type: 'float' name: 'd' is_dense: True shape: [-1, 2] shape: 3 is_used: true "
        "}\n>");
    check_slots(DESCRIBED, "click:int(L) a#}:id w:floats off:skip d:float[6]");
    check_slots(DESCRIBED "use = off d", "click:skip a#}:skip w:skip off:floats d:float[6]");
    const struct sf_pipeline_config *pipeline = load_pipeline(BEFORE_SLOTS DESCRIBED);
    assert_true(pipeline->format == SF_FORMAT_MULTISLOT && pipeline->batch_size == 32);
    pipeline = load_pipeline(BEFORE_SLOTS DESCRIBED "batch_size = 5\nformat = slot:value\n");
    assert_true(pipeline->format == SF_FORMAT_SLOT_VALUE && pipeline->batch_size == 5);
}

static void a_feed_desc_with_no_used_slot_gets_a_hint(void **state)
{
    scratch_write("desc.txt", "multi_slot_desc { slots { name: 'a' type: 'uint64' } }");
    refuse(DESCRIBED, 3, "add `use = all`");
    refuse(DESCRIBED "use = b", 3, "use: no slot is called \"b\"");
    check_slots(DESCRIBED "use = all\nprefixes = ins_id", "ins_id:string(E) a:id");
}

static void the_nearer_of_slots_and_feed_desc_counts(void **state)
{
    scratch_write("desc.txt", SLOT_A);
    check_slots(DESCRIBED "use = a\n[pipeline.q]\nextends = p\nslots = b:hex", "b:hex");
    check_slots("slots = b:hex\nlabel = b\n[pipeline.q]\nextends = p\n" DESCRIBED, "a:id");
    refuse(DESCRIBED "slots = b:hex", 3, "keep one of them");
    refuse("slots = b:hex\nuse = b", 4, "only to a feed_desc");
}

static void a_faulty_feed_desc_is_refused_with_its_line(void **state)
{
    static const char *const faults[][2] = {
        { SLOT_A "name: 'open", "desc.txt:2: a quote (') is never closed" },
        { SLOT_A "other {\n", "desc.txt:3: the file ends" },
        { SLOT_A "}", "desc.txt:2: found \"}\"" },
        { SLOT_A "batch_size: 0", "desc.txt:2: batch_size: found \"0\"" },
        { "multi_slot_desc { slots { name: 'a' } }", "lacks its type" },
        { "multi_slot_desc { slots { type: 'double' } }", "expected uint64 or float" },
        { "name: 'empty'", "has no slots" },
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        scratch_write("desc.txt", "%s", faults[i][0]);
        refuse(DESCRIBED, 3, faults[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(leading_slots_are_numbered_in_its_order),
        cmocka_unit_test(libsvm_has_one_weighted_slot),
        cmocka_unit_test(libffm_has_fields_of_ids),
        cmocka_unit_test(a_string_is_always_extra),
        cmocka_unit_test(prefixes_come_first_in_the_order_of_a_line),
        cmocka_unit_test(sampling_and_skipping),
        cmocka_unit_test(a_feed_desc_gives_slots_format_and_batch_size),
        cmocka_unit_test(a_feed_desc_with_no_used_slot_gets_a_hint),
        cmocka_unit_test(the_nearer_of_slots_and_feed_desc_counts),
        cmocka_unit_test(a_faulty_feed_desc_is_refused_with_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
