#include "producer/config/patterns.h"

#include <string.h>

#include "base/sizes.h"
#include "producer/config/lists.h"
#include "producer/config/text.h"

struct patterns {
    struct sf_pipeline_config *pipeline;
    size_t capacity;
};

static int add_pattern(struct patterns *patterns, const char *pattern, struct sf_error *err)
{
    struct sf_pipeline_config *pipeline = patterns->pipeline;
    if (!*pattern)
        return sf_fail(err, -EINVAL, "a name cannot be empty");
    if (!sf_grow(&pipeline->patterns, &patterns->capacity, pipeline->pattern_count + 1,
                 sizeof(char *)))
        return sf_fail_memory(err);
    char *copy = strdup(pattern);
    if (!copy)
        return sf_fail_memory(err);
    pipeline->patterns[pipeline->pattern_count++] = copy;
    return 0;
}

static int add_listed_pattern(void *patterns, struct sf_list_item item, struct sf_error *err)
{
    return add_pattern(patterns, item.text, err);
}

/* "my data.tsv" is one name, but '"a b" "c d"' and "@list" are lists. */
static bool is_one_quoted_name(const struct sf_setting *setting)
{
    return setting->was_quoted && !strchr("@'", setting->text[0]) && !strchr(setting->text, '"');
}

int sf_patterns_read(const struct sf_setting *setting, struct sf_pipeline_config *pipeline,
                     struct sf_error *err)
{
    struct patterns patterns = { .pipeline = pipeline };
    pipeline->origin = sf_text_place(setting->ini->path, setting->line);
    pipeline->folder = strdup(setting->ini->folder);
    if (!pipeline->origin || !pipeline->folder)
        return sf_fail_memory(err);

    int rc = is_one_quoted_name(setting) ? add_pattern(&patterns, setting->text, err)
                                         : sf_list_each(setting->text, pipeline->folder,
                                                        add_listed_pattern, &patterns, err);
    if (rc == 0 && pipeline->pattern_count == 0)
        return sf_fail(err, -EINVAL, "the list is empty; name a file, a glob or a folder");
    return rc;
}
