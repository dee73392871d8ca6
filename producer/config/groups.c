#include "producer/config/groups.h"

#include <grp.h>
#include <stdlib.h>
#include <string.h>

#include "base/sizes.h"
#include "producer/config/lists.h"
#include "producer/config/text.h"
#include "producer/config/values.h"

/* The answer lists every member, and a directory's groups can be large. */
enum { GROUP_ENTRY_BYTES = 16 << 20 };

struct listing {
    struct sf_pipeline_config *pipeline;
    size_t capacity;
};

static int look_up(const char *name, uint64_t *id, struct sf_error *err)
{
    struct group entry;
    struct group *found = NULL;
    char *room = malloc(GROUP_ENTRY_BYTES);
    if (!room)
        return sf_fail_memory(err);
    errno = getgrnam_r(name, &entry, room, GROUP_ENTRY_BYTES, &found);
    int rc = found ? 0
             : errno && errno != ENOENT
                 ? sf_fail_errno(err, "cannot look up the group \"%s\"", sf_text_shown(name).text)
                 : sf_fail(err, -EINVAL,
                           "this machine has no group \"%s\"; create it, or give its number",
                           sf_text_shown(name).text);
    *id = found ? found->gr_gid : 0;
    free(room);
    return rc;
}

static int add_group(void *context, struct sf_list_item item, struct sf_error *err)
{
    struct listing *listing = context;
    struct sf_pipeline_config *pipeline = listing->pipeline;
    uint64_t id = 0;
    bool is_number = item.text[strspn(item.text, SF_DIGITS)] == '\0';
    int rc = is_number ? sf_value_number(item.text, 0, (gid_t)-2, &id, err)
                       : look_up(item.text, &id, err);
    if (rc < 0)
        return rc;
    if (!sf_grow(&pipeline->groups, &listing->capacity, pipeline->group_count + 1,
                 sizeof *pipeline->groups))
        return sf_fail_memory(err);
    pipeline->groups[pipeline->group_count++] = (gid_t)id;
    return 0;
}

int sf_read_groups(void *target, const struct sf_setting *setting, struct sf_error *err)
{
    struct listing listing = { .pipeline = sf_pipeline_of(target) };
    return sf_list_each(setting->text, setting->ini->folder, add_group, &listing, err);
}
