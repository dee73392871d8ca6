#include "producer/graph/class_names.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "producer/graph/finder.h"

struct class_name {
    struct sf_text text; /* first, so that a text is a key */
    int64_t number;
    char bytes[];
};

static int compare(const void *a, const void *b)
{
    return sf_compare_texts(*(const struct sf_text *)a, *(const struct sf_text *)b);
}

static struct class_name *insert(struct sf_class_names *classes, struct sf_text name)
{
    struct class_name *own = malloc(sizeof *own + name.length);
    if (!own)
        return NULL;
    own->text = (struct sf_text){ memcpy(own->bytes, name.at, name.length), name.length };
    own->number = (int64_t)classes->count;
    struct class_name **found = tsearch(own, &classes->tree, compare);
    if (!found || *found != own) {
        free(own);
        return found ? *found : NULL;
    }
    classes->count++;
    classes->bytes += name.length + 1;
    return own;
}

int sf_class_names_add(struct sf_class_names *classes, struct sf_text name, int64_t *number,
                       struct sf_error *err)
{
    if (memchr(name.at, '\0', name.length))
        return sf_fail(err, -EBADMSG, "found \"%s\", expected a class's name without NUL bytes",
                       sf_excerpt(name.at, name.length).text);
    pthread_rwlock_rdlock(&classes->lock);
    struct class_name **found = tfind(&name, &classes->tree, compare);
    const struct class_name *known = found ? *found : NULL;
    pthread_rwlock_unlock(&classes->lock);
    if (!known) {
        pthread_rwlock_wrlock(&classes->lock);
        known = insert(classes, name);
        pthread_rwlock_unlock(&classes->lock);
    }
    *number = known ? known->number : -1;
    return known ? 0 : sf_fail_memory(err);
}

struct listing {
    int64_t *numbers; /* by those for the meantime */
    int64_t count;
    char *end;
};

static void list_name(const void *node, VISIT visit, void *context)
{
    const struct class_name *name = *(const struct class_name *const *)node;
    struct listing *listing = context;
    if (visit != postorder && visit != leaf)
        return;
    listing->numbers[name->number] = listing->count++;
    listing->end = mempcpy(listing->end, name->text.at, name->text.length);
    *listing->end++ = '\0';
}

int sf_class_names_finish(const struct sf_class_names *classes, int64_t *labels, uint64_t count,
                          struct sf_node_rows *about, struct sf_error *err)
{
    struct listing listing = { calloc(classes->count, sizeof *listing.numbers), 0,
                               malloc(classes->bytes) };
    about->class_names = listing.end;
    about->class_name_bytes = classes->bytes;
    about->class_count = classes->count;
    int rc = listing.numbers && listing.end ? 0 : sf_fail_memory(err);
    if (rc == 0)
        twalk_r(classes->tree, list_name, &listing);
    for (uint64_t i = 0; rc == 0 && i < count; i++)
        labels[i] = labels[i] < 0 ? -1 : listing.numbers[labels[i]];
    free(listing.numbers);
    return rc;
}

void sf_class_names_free(struct sf_class_names *classes)
{
    tdestroy(classes->tree, free);
}
