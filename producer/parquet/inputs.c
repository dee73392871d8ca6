#include "producer/parquet/inputs.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "kernels/parse/token.h"
#include "producer/config/suggest.h"

static int fail_absent(const struct sf_footer *footer, const char *name, struct sf_error *err)
{
    enum { MOST_NAMED = 400 };
    struct sf_suggestion suggestion = { .typed = name };
    char names[MOST_NAMED + sizeof(struct sf_excerpt) + 8] = "";
    size_t length = 0;
    for (uint32_t i = 0; i < footer->leaf_count; i++) {
        const char *own = footer->arrow->leaf_name(footer->file, i);
        bool is_field = strncasecmp(own, name, strlen(name)) == 0 && own[strlen(name)] == '.';
        if (is_field)
            return sf_fail(err, -EBADMSG,
                           "that column has fields; declare those instead, as in \"%s\"",
                           sf_excerpt(own, strlen(own)).text);
        sf_suggestion_consider(&suggestion, own);
        if (length < MOST_NAMED)
            length += (size_t)sprintf(names + length, "%s%s", i ? ", " : "",
                                      sf_excerpt(own, strlen(own)).text);
    }
    if (suggestion.nearest)
        return sf_fail(err, -EBADMSG, "no column has that name; did you mean \"%s\"?",
                       sf_excerpt(suggestion.nearest, strlen(suggestion.nearest)).text);
    return sf_fail(err, -EBADMSG, "no column has that name; the file has %s%s", names,
                   length < MOST_NAMED ? "" : ", ...");
}

static int find_partition(const struct sf_footer *footer, const char *path, const char *name,
                          struct sf_input *input, struct sf_error *err)
{
    input->binding.leaf =
        (struct sf_leaf){ .storage = SF_STORED_BYTES, .meaning = SF_MEANS_STRING };
    input->partition = malloc(sizeof *input->partition);
    if (!input->partition)
        return sf_fail_memory(err);
    return sf_partition_find(path, name, input->partition) ? 0 : fail_absent(footer, name, err);
}

static int find_input(const struct sf_footer *footer, const char *path, const char *name,
                      struct sf_input *input, struct sf_error *err)
{
    if (sf_footer_find(footer, name, &input->leaf) > 0 && input->leaf == SF_NO_LEAF)
        return sf_fail(err, -EBADMSG, "two columns have that name; rename one");
    if (input->leaf == SF_NO_LEAF)
        return find_partition(footer, path, name, input, err);
    struct sf_leaf leaf = input->binding.leaf = footer->arrow->leaf(footer->file, input->leaf);
    const char *wanted = sf_leaf_wants_other_type(leaf, input->binding.column.type);
    if (!wanted)
        return 0;
    return sf_fail(err, -EBADMSG, "the column holds %s; declare it as %s",
                   sf_leaf_described(leaf).text, wanted);
}

int sf_inputs_find(const struct sf_input_rules *rules, const struct sf_footer *footer,
                   const char *path, struct sf_input **out, struct sf_error *err)
{
    const struct sf_schema *schema = rules->schema;
    struct sf_input *input = *out = calloc(schema->used_slots, sizeof *input);
    if (!input)
        return sf_fail_memory(err);
    for (uint32_t i = 0; i < schema->slot_count; i++) {
        struct sf_binding *binding = &input->binding;
        if (schema->columns[i].type == SF_SLOT_SKIP)
            continue;
        *binding =
            (struct sf_binding){ .column = schema->columns[i], .time_scale = rules->time_scale };
        int rc = find_input(footer, path, schema->slot_names[i].name, input++, err);
        if (rc < 0)
            return sf_fail(err, rc, "%s: slot %s: %s", path, schema->slot_names[i].name,
                           err->message);
        bool is_text =
            binding->leaf.meaning == SF_MEANS_STRING || binding->leaf.meaning == SF_MEANS_BINARY;
        if (is_text && !binding->leaf.item_level && binding->column.flags & SF_COLUMN_LIST)
            binding->list_separator = rules->list_separator;
    }
    return 0;
}

void sf_inputs_free(const struct sf_input_rules *rules, struct sf_input *inputs)
{
    for (uint32_t i = 0; inputs && i < rules->schema->used_slots; i++)
        free(inputs[i].partition);
    free(inputs);
}
