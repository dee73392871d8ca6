#include "producer/config/ini_scan.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/sizes.h"
#include "producer/config/text.h"

/* Finding a repeat takes quadratic time, here and in iniparser. */
enum { MAX_STATEMENTS = 16384 };

struct scanner {
    struct sf_ini *ini;
    char *rest; /* NULL after the last line */
    unsigned line;
    char open_quote; /* within a value, or 0 */
};

static char *next_line(struct scanner *scanner)
{
    char *line = strsep(&scanner->rest, "\n");
    if (!line)
        return NULL;
    scanner->line++;
    return sf_text_trim(line);
}

static bool starts_comment(char c)
{
    return c == ';' || c == '#';
}

static int scan_header(struct scanner *scanner, char *line, struct sf_error *err)
{
    struct sf_ini *ini = scanner->ini;
    char *close = strchr(line, ']');
    if (!close)
        return sf_fail(err, -EINVAL, "%s lacks its closing ]", sf_text_shown(line).text);
    const char *after = sf_text_trim(close + 1);
    if (*after && !starts_comment(*after))
        return sf_fail(err, -EINVAL, "move \"%s\" from after the section's name to its own line",
                       sf_text_shown(after).text);
    *close = '\0';
    const char *name = sf_text_trim(line + 1);

    for (size_t i = 0; i < ini->section_count; i++)
        if (strcasecmp(ini->sections[i].name, name) == 0)
            return sf_fail(err, -EINVAL,
                           "section [%s] is repeated from line %u; merge or rename it",
                           sf_text_shown(name).text, ini->sections[i].line);
    if (!sf_grow(&ini->sections, &ini->section_capacity, ini->section_count + 1,
                 sizeof *ini->sections))
        return sf_fail_memory(err);
    ini->sections[ini->section_count++] =
        (struct sf_ini_section){ .name = name, .line = scanner->line };
    return 0;
}

/* A comment follows a blank, outside quotes. A quote opens only where a list's item may start. */
static char *drop_comment(struct scanner *scanner, char *part)
{
    char before = ' ';
    for (char *at = part; *at; before = *at++) {
        bool after_blank = isspace((unsigned char)before);
        if (scanner->open_quote) {
            if (*at == scanner->open_quote && at[1] == *at)
                at++;
            else if (*at == scanner->open_quote)
                scanner->open_quote = 0;
        } else if (strchr("\"'", *at) && (after_blank || strchr(",@", before))) {
            scanner->open_quote = *at;
        } else if (starts_comment(*at) && after_blank) {
            *at = '\0';
            break;
        }
    }
    return sf_text_trim(part);
}

static char *next_continuation(struct scanner *scanner)
{
    char *line;
    do
        line = next_line(scanner);
    while (line && starts_comment(*line));
    return line;
}

/* Joins the lines that backslashes continue. They lie further on in the same text, so they fit. */
static char *scan_value(struct scanner *scanner, char *first_part)
{
    char *value = drop_comment(scanner, first_part);
    char *end = value + strlen(value);
    while (end > value && end[-1] == '\\') {
        end[-1] = ' ';
        char *line = next_continuation(scanner);
        if (!line || !*line)
            break;
        const char *part = drop_comment(scanner, line);
        size_t length = strlen(part);
        memmove(end, part, length + 1);
        end += length;
    }
    return sf_text_trim(value);
}

static int scan_entry(struct scanner *scanner, char *line, struct sf_error *err)
{
    struct sf_ini *ini = scanner->ini;
    char *equals = line + strcspn(line, "=;#");
    if (*equals != '=' || equals == line)
        return sf_fail(err, -EINVAL,
                       "expected \"key = value\" or \"[section]\", found \"%s\"; to continue a "
                       "value here, end the line before with \\",
                       sf_text_shown(line).text);
    *equals = '\0';
    struct sf_ini_entry entry = { .key = sf_text_trim(line), .line = scanner->line };
    if (ini->section_count == 0)
        return sf_fail(err, -EINVAL,
                       "\"%s\" is in no section; put [service] or [pipeline.NAME] above it",
                       sf_text_shown(entry.key).text);

    struct sf_ini_section *section = &ini->sections[ini->section_count - 1];
    const struct sf_ini_entry *earlier = sf_ini_find(section, entry.key);
    if (earlier)
        return sf_fail(err, -EINVAL, "key \"%s\" is repeated from line %u; keep one of them",
                       sf_text_shown(entry.key).text, earlier->line);

    entry.value = scan_value(scanner, equals + 1);
    if (scanner->open_quote)
        return sf_fail(err, -EINVAL, "%s: a quote (%c) is never closed",
                       sf_text_shown(entry.key).text, scanner->open_quote);
    return sf_ini_add(section, entry, err);
}

int sf_ini_scan(struct sf_ini *ini, struct sf_error *err)
{
    struct scanner scanner = { .ini = ini, .rest = ini->text };
    size_t statements = 0;
    for (char *line = next_line(&scanner); line; line = next_line(&scanner)) {
        if (!*line || starts_comment(*line))
            continue;
        unsigned first_line = scanner.line;
        int rc;
        if (++statements > MAX_STATEMENTS)
            rc = sf_fail(err, -EINVAL, "a file holds at most %d sections and keys", MAX_STATEMENTS);
        else if (*line == '[')
            rc = scan_header(&scanner, line, err);
        else
            rc = scan_entry(&scanner, line, err);
        if (rc < 0)
            return sf_text_blame(ini->path, first_line, err);
    }
    return 0;
}

const struct sf_ini_entry *sf_ini_find(const struct sf_ini_section *section, const char *key)
{
    for (size_t i = 0; i < section->entry_count; i++)
        if (strcasecmp(section->entries[i].key, key) == 0)
            return &section->entries[i];
    return NULL;
}

int sf_ini_add(struct sf_ini_section *section, struct sf_ini_entry entry, struct sf_error *err)
{
    if (!sf_grow(&section->entries, &section->entry_capacity, section->entry_count + 1,
                 sizeof entry))
        return sf_fail_memory(err);
    section->entries[section->entry_count++] = entry;
    return 0;
}
