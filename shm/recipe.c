/* The memfd holds terminated strings: the path ("" for none), the folder, then each setting. */
#include "shm/recipe.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/memfd.h"

enum { PATH, FOLDER, FIRST_SETTING };

static const char *string_of(const struct sf_recipe *recipe, size_t index)
{
    const char *string = index == PATH     ? recipe->path
                         : index == FOLDER ? recipe->folder
                                           : recipe->settings[index - FIRST_SETTING];
    return string ? string : "";
}

int sf_recipe_seal(const struct sf_recipe *recipe, int *fd, struct sf_error *err)
{
    size_t count = FIRST_SETTING + recipe->setting_count;
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += strlen(string_of(recipe, i)) + 1;
    void *base = NULL;
    int rc = sf_memfd_create("slotfeed-recipe", bytes, false, fd, &base, err);
    if (rc < 0)
        return rc;
    char *end = base;
    for (size_t i = 0; i < count; i++)
        end = stpcpy(end, string_of(recipe, i)) + 1;
    munmap(base, bytes);
    return 0;
}

/* The recipe, its list of strings and their text, in this order. */
static int unpack(const char *sealed, size_t bytes, struct sf_recipe **out, struct sf_error *err)
{
    size_t count = 0;
    for (size_t at = 0; at < bytes; at++)
        count += sealed[at] == '\0';
    if (count < FIRST_SETTING || sealed[bytes - 1] != '\0')
        return sf_fail(err, -EPROTO, "the trainer sent a malformed recipe");
    struct sf_recipe *recipe = malloc(sizeof *recipe + count * sizeof(char *) + bytes);
    if (!recipe)
        return sf_fail_memory(err);
    const char **strings = (const char **)(recipe + 1);
    const char *text = memcpy((char *)(strings + count), sealed, bytes);
    for (size_t i = 0; i < count; i++, text += strlen(text) + 1)
        strings[i] = text;
    *recipe = (struct sf_recipe){ .path = strings[PATH][0] ? strings[PATH] : NULL,
                                  .folder = strings[FOLDER],
                                  .settings = strings + FIRST_SETTING,
                                  .setting_count = count - FIRST_SETTING };
    *out = recipe;
    return 0;
}

int sf_recipe_read(int fd, struct sf_recipe **out, struct sf_error *err)
{
    void *base = NULL;
    size_t bytes = 0;
    int rc = sf_memfd_map(fd, false, &base, &bytes, err);
    if (rc < 0)
        return rc;
    rc = unpack(base, bytes, out, err);
    munmap(base, bytes);
    return rc;
}
