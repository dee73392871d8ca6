#include "producer/parquet/footer.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "producer/io/meter.h"

bool sf_starts_as_parquet(int fd)
{
    char head[4];
    return pread(fd, head, sizeof head, 0) == sizeof head &&
           (memcmp(head, "PAR1", 4) == 0 || memcmp(head, "PARE", 4) == 0);
}

static int compare_names(const void *a, const void *b)
{
    return strcasecmp(((const struct sf_named_leaf *)a)->name,
                      ((const struct sf_named_leaf *)b)->name);
}

static int begin_reading(void)
{
    return (int)sf_stage_enter(SF_STAGE_DISK);
}

static void end_reading(int outer)
{
    sf_stage_leave((enum sf_stage)outer);
}

int sf_footer_open(struct sf_footer *footer, const char *path, int fd, struct sf_error *err)
{
    *footer = (struct sf_footer){ 0 };
    int rc = sf_starts_as_parquet(fd)
                 ? sf_arrow_load(&footer->arrow, err)
                 : sf_fail(err, -EBADMSG,
                           "%s is not a Parquet file; leave it out of `files`, unpack it if it is "
                           "an archive, or set another `format`",
                           path);
    if (rc < 0) {
        close(fd);
        return rc;
    }
    rc = footer->arrow->open(fd, (struct sf_read_watcher){ begin_reading, end_reading },
                             &footer->file, err);
    if (rc < 0)
        return sf_fail(err, rc, "%s is cut short, damaged or encrypted: %s", path,
                       sf_excerpt(err->message, strlen(err->message)).text);
    footer->leaf_count = footer->arrow->leaf_count(footer->file);
    footer->by_name = calloc(footer->leaf_count + 1, sizeof *footer->by_name);
    if (!footer->by_name)
        return sf_fail_memory(err);
    for (uint32_t i = 0; i < footer->leaf_count; i++)
        footer->by_name[i] = (struct sf_named_leaf){ footer->arrow->leaf_name(footer->file, i), i };
    qsort(footer->by_name, footer->leaf_count, sizeof *footer->by_name, compare_names);
    return 0;
}

void sf_footer_close(struct sf_footer *footer)
{
    if (footer->file)
        footer->arrow->close(footer->file);
    free(footer->by_name);
    *footer = (struct sf_footer){ 0 };
}

uint32_t sf_footer_find(const struct sf_footer *footer, const char *name, uint32_t *leaf)
{
    const struct sf_named_leaf wanted = { name, 0 };
    const struct sf_named_leaf *first =
        bsearch(&wanted, footer->by_name, footer->leaf_count, sizeof wanted, compare_names);
    *leaf = SF_NO_LEAF;
    if (!first)
        return 0;
    while (first > footer->by_name && compare_names(first - 1, &wanted) == 0)
        first--;
    uint32_t count = 0;
    uint32_t exact = 0;
    for (; first + count < footer->by_name + footer->leaf_count &&
           compare_names(first + count, &wanted) == 0;
         count++)
        if (strcmp(first[count].name, name) == 0)
            *leaf = exact++ ? SF_NO_LEAF : first[count].number;
    *leaf = count == 1 ? first->number : *leaf;
    return count;
}
