/*
 * iniparser loses text without a word: after a ; or #, after a closing quote, after a comment that
 * ends in a backslash. So it reads a clean copy of the file, and each value that it returns is
 * compared with the value as written.
 */
#include "producer/config/ini.h"

#include <iniparser/iniparser.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "producer/config/ini_scan.h"
#include "producer/config/text.h"

/* Its lines hold 1,022 bytes, key included. */
enum { INIPARSER_VALUE_BYTES = 1000 };

static bool is_wholly_quoted(const char *value)
{
    if (value[0] != '"' && value[0] != '\'')
        return false;
    const char *close = strchr(value + 1, value[0]);
    return close && close[1] == '\0';
}

/* Other values stand as written. Its versions disagree on a backslash within quotes. */
static bool suits_iniparser(const char *value)
{
    return strlen(value) <= INIPARSER_VALUE_BYTES &&
           !(is_wholly_quoted(value) && strchr(value, '\\'));
}

/* Line numbers stand in for keys, whose names iniparser would let collide. */
static bool write_clean_copy(const struct sf_ini *ini, int fd)
{
    bool written = dprintf(fd, "[line]\n") > 0;
    for (size_t s = 0; s < ini->section_count; s++) {
        for (size_t e = 0; written && e < ini->sections[s].entry_count; e++) {
            const struct sf_ini_entry *entry = &ini->sections[s].entries[e];
            if (suits_iniparser(entry->value))
                written = dprintf(fd, "%u = %s ;\n", entry->line, entry->value) > 0;
        }
    }
    return written;
}

static int load_clean_copy(const struct sf_ini *ini, dictionary **out, struct sf_error *err)
{
    int fd = memfd_create("slotfeed-config", MFD_CLOEXEC);
    if (fd < 0)
        return sf_fail_errno(err, "cannot copy %s into memory", ini->path);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    *out = write_clean_copy(ini, fd) ? iniparser_load(path) : NULL;
    int rc = *out ? 0 : sf_fail_errno(err, "cannot load the copy of %s at %s", ini->path, path);
    close(fd);
    return rc;
}

static int settle_value(const dictionary *parsed, struct sf_ini_entry *entry, struct sf_error *err)
{
    entry->was_quoted = is_wholly_quoted(entry->value);
    if (entry->was_quoted) {
        entry->value++;
        entry->value[strlen(entry->value) - 1] = '\0';
    }
    char key[32];
    snprintf(key, sizeof key, "line:%u", entry->line);
    const char *read = iniparser_getstring(parsed, key, entry->value);
    if (strcmp(read, entry->value) == 0)
        return 0;

    const char *quote = strchr(entry->value, '"') ? "'" : "\"";
    struct sf_excerpt written = sf_text_shown(entry->value);
    bool lost_to_comment = !strchr("\"'", entry->value[0]);
    return sf_fail(err, -EINVAL,
                   "%s: the value %s would be cut short to \"%s\"; put quotes around all of it, as "
                   "in %s%s%s%s",
                   sf_text_shown(entry->key).text, written.text, sf_text_shown(read).text, quote,
                   written.text, quote, lost_to_comment ? ", or a blank before the comment" : "");
}

static int settle_values(struct sf_ini *ini, struct sf_error *err)
{
    dictionary *parsed;
    int rc = load_clean_copy(ini, &parsed, err);
    if (rc < 0)
        return rc;
    for (size_t s = 0; s < ini->section_count; s++) {
        for (size_t e = 0; rc == 0 && e < ini->sections[s].entry_count; e++) {
            struct sf_ini_entry *entry = &ini->sections[s].entries[e];
            if (settle_value(parsed, entry, err) < 0)
                rc = sf_text_blame(ini->path, entry->line, err);
        }
    }
    iniparser_freedict(parsed);
    return rc;
}

static int find_folder(struct sf_ini *ini, struct sf_error *err)
{
    char *path = strdup(ini->path);
    if (!path)
        return sf_fail_memory(err);
    ini->folder = realpath(dirname(path), NULL);
    int rc = ini->folder ? 0 : sf_fail_errno(err, "cannot find the folder of %s", ini->path);
    free(path);
    return rc;
}

int sf_ini_read(const char *path, struct sf_ini *out, struct sf_error *err)
{
    struct sf_ini ini = { .path = path };
    int rc = sf_text_read(path, &ini.text, err);
    if (rc == 0)
        rc = find_folder(&ini, err);
    if (rc == 0)
        rc = sf_ini_scan(&ini, err);
    if (rc == 0)
        rc = settle_values(&ini, err);
    if (rc < 0) {
        sf_ini_free(&ini);
        return rc;
    }
    *out = ini;
    return 0;
}

void sf_ini_free(struct sf_ini *ini)
{
    for (size_t i = 0; i < ini->section_count; i++)
        free(ini->sections[i].entries);
    free(ini->sections);
    free(ini->text);
    free(ini->folder);
    *ini = (struct sf_ini){ 0 };
}
