#include "cli/guess/node_data.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

void sf_guess_types_by_initials(const struct sf_file_list *files,
                                struct sf_graph_file_guess *guesses)
{
    const char *first = NULL;
    bool fans_out = false;
    for (size_t i = 0; i < files->count; i++) {
        const char *name = basename(files->paths[i]);
        if (guesses[i].role < SF_MAY_HOLD_EDGES)
            continue;
        first = first ? first : name;
        if (guesses[i].type[0] || strcspn(name, ".") != 2 || *name != *first ||
            !islower((unsigned char)name[0]) || !islower((unsigned char)name[1]))
            return;
        fans_out |= name[1] != first[1];
    }
    for (size_t i = 0; fans_out && i < files->count; i++) {
        const char *name = basename(files->paths[i]);
        if (guesses[i].role >= SF_MAY_HOLD_EDGES)
            snprintf(guesses[i].type, sizeof guesses[i].type, "%c2%c", name[0], name[1]);
    }
}

static bool has_word(const char *name, const char *word)
{
    for (const char *at = name; (at = strcasestr(at, word)); at++)
        if ((at == name || !isalnum((unsigned char)at[-1])) &&
            !isalnum((unsigned char)at[strlen(word)]))
            return true;
    return false;
}

bool sf_guess_node_type(const struct sf_file_list *files, const struct sf_graph_file_guess *guesses,
                        size_t index, char type[SF_NAME_BYTES])
{
    const char *first = NULL;
    bool has_one_source = true;
    bool has_one_target = true;
    for (size_t i = 0; i < files->count; i++) {
        const char *own = guesses[i].type;
        if (guesses[i].role < SF_MAY_HOLD_EDGES)
            continue;
        const char *ends[] = { own, strrchr(own, '2') + 1 };
        for (size_t end = 0; end < 2; end++) {
            snprintf(type, SF_NAME_BYTES, "%.*s", (int)strcspn(ends[end], "2"), ends[end]);
            if (has_word(basename(files->paths[index]), type))
                return true;
        }
        first = first ? first : own;
        has_one_source &= strncmp(own, first, strcspn(own, "2") + 1) == 0;
        has_one_target &= strcmp(ends[1], strrchr(first, '2') + 1) == 0;
    }
    if (!first)
        return false;
    snprintf(type, SF_NAME_BYTES, "%.*s", (int)strcspn(first, "2"), first);
    return has_one_source && (!has_one_target || strcmp(type, strrchr(first, '2') + 1) == 0);
}
