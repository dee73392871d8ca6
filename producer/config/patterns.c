#include "producer/config/patterns.h"

#include <stdlib.h>
#include <string.h>

#include "base/sizes.h"
#include "producer/config/text.h"

struct visit {
    sf_list_visitor *visit;
    void *context;
    size_t count;
};

static int visit_pattern(void *context, struct sf_list_item item, struct sf_error *err)
{
    struct visit *visit = context;
    visit->count++;
    return *item.text ? visit->visit(visit->context, item, err)
                      : sf_fail(err, -EINVAL, "a name cannot be empty");
}

/* "my data.tsv" is one name, but '"a b" "c d"' and "@list" are lists. */
static bool is_one_quoted_name(const struct sf_setting *setting)
{
    return setting->was_quoted && !strchr("@'", setting->text[0]) && !strchr(setting->text, '"');
}

int sf_patterns_each(const struct sf_setting *setting, sf_list_visitor *visit, void *context,
                     struct sf_error *err)
{
    struct visit own = { visit, context, 0 };
    if (is_one_quoted_name(setting)) {
        char *name = strdup(setting->text);
        int rc = name ? visit_pattern(&own, (struct sf_list_item){ name, true }, err)
                      : sf_fail_memory(err);
        free(name);
        return rc;
    }
    int rc = sf_list_each(setting->text, setting->ini->folder, visit_pattern, &own, err);
    if (rc == 0 && own.count == 0)
        return sf_fail(err, -EINVAL, "the list is empty; name a file, a glob or a folder");
    return rc;
}

struct patterns {
    struct sf_pipeline_config *pipeline;
    size_t capacity;
};

static int add_pattern(void *context, struct sf_list_item item, struct sf_error *err)
{
    struct patterns *patterns = context;
    struct sf_pipeline_config *pipeline = patterns->pipeline;
    if (!sf_grow(&pipeline->patterns, &patterns->capacity, pipeline->pattern_count + 1,
                 sizeof(char *)))
        return sf_fail_memory(err);
    char *copy = strdup(item.text);
    if (!copy)
        return sf_fail_memory(err);
    pipeline->patterns[pipeline->pattern_count++] = copy;
    return 0;
}

int sf_patterns_read(const struct sf_setting *setting, struct sf_pipeline_config *pipeline,
                     struct sf_error *err)
{
    struct patterns patterns = { .pipeline = pipeline };
    pipeline->origin = sf_text_place(setting->ini->path, setting->line);
    pipeline->folder = strdup(setting->ini->folder);
    if (!pipeline->origin || !pipeline->folder)
        return sf_fail_memory(err);
    return sf_patterns_each(setting, add_pattern, &patterns, err);
}
