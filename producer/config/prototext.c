#include "producer/config/prototext.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "producer/config/text.h"

/* Each level adds to a field's name, so this bounds the recursion too. */
enum { FIELD_BYTES = 256 };

struct walk {
    const char *at;
    unsigned line;
    char *value; /* as long as the text */
    char field[FIELD_BYTES];
    sf_prototext_visitor *visit;
    void *context;
};

/* The next character that is neither a blank nor in a comment. */
static char peek(struct walk *walk)
{
    for (;; walk->at++) {
        if (*walk->at == '#')
            walk->at += strcspn(walk->at, "\n");
        if (!isspace((unsigned char)*walk->at))
            return *walk->at;
        walk->line += *walk->at == '\n';
    }
}

static bool take(struct walk *walk, char wanted)
{
    bool is_next = peek(walk) == wanted;
    walk->at += is_next;
    return is_next;
}

static int fail_expecting(const struct walk *walk, const char *expected, struct sf_error *err)
{
    if (!*walk->at)
        return sf_fail(err, -EINVAL, "the file ends, expected %s", expected);
    return sf_fail(err, -EINVAL, "found \"%s\", expected %s",
                   sf_excerpt(walk->at, strcspn(walk->at, "\n")).text, expected);
}

static bool read_word(struct walk *walk)
{
    peek(walk);
    char *to = walk->value;
    while (isalnum((unsigned char)*walk->at) || (*walk->at && strchr("_+-.", *walk->at)))
        *to++ = *walk->at++;
    *to = '\0';
    return to > walk->value;
}

static char read_digits(struct walk *walk, int most, int base)
{
    char digits[4];
    char *end;
    snprintf(digits, sizeof digits, "%.*s", most, walk->at);
    digits[strspn(digits, "0123456789abcdefABCDEF")] = '\0';
    long code = strtol(digits, &end, base);
    walk->at += end - digits;
    return (char)code;
}

/* What follows a backslash. Protobuf writes the bytes of a non-ASCII name in octal. */
static char read_escape(struct walk *walk)
{
    if (*walk->at >= '0' && *walk->at <= '7')
        return read_digits(walk, 3, 8);
    char letter = *walk->at++;
    if (letter == 'x')
        return read_digits(walk, 2, 16);
    return letter == 'n' ? '\n' : letter == 't' ? '\t' : letter;
}

static bool is_quote(char c)
{
    return c == '"' || c == '\'';
}

/* Strings side by side are one. */
static int read_string(struct walk *walk, struct sf_error *err)
{
    char *to = walk->value;
    unsigned last_line;
    const char *end;
    do {
        char quote = *walk->at++;
        while (*walk->at != quote) {
            bool is_escaped = *walk->at == '\\';
            walk->at += is_escaped;
            if (!*walk->at || *walk->at == '\n')
                return sf_fail(err, -EINVAL, "a quote (%c) is never closed", quote);
            *to++ = is_escaped ? read_escape(walk) : *walk->at++;
        }
        end = ++walk->at;
        last_line = walk->line;
    } while (is_quote(peek(walk)));
    *to = '\0';
    walk->at = end;
    walk->line = last_line;
    return 0;
}

static int read_fields(struct walk *walk, char closer, struct sf_error *err);

static int read_value(struct walk *walk, struct sf_error *err)
{
    char opener = peek(walk);
    if (take(walk, '{') || take(walk, '<')) {
        int rc = read_fields(walk, opener == '{' ? '}' : '>', err);
        return rc < 0 ? rc : walk->visit(walk->context, walk->field, NULL, err);
    }
    int rc = 0;
    if (is_quote(opener))
        rc = read_string(walk, err);
    else if (!read_word(walk))
        rc = fail_expecting(walk, "a value", err);
    return rc < 0 ? rc : walk->visit(walk->context, walk->field, walk->value, err);
}

static int read_values(struct walk *walk, struct sf_error *err)
{
    if (!take(walk, '['))
        return read_value(walk, err);
    int rc = 0;
    while (rc == 0 && !take(walk, ']')) {
        rc = read_value(walk, err);
        if (rc == 0 && peek(walk) != ']' && !take(walk, ','))
            rc = fail_expecting(walk, "a comma or ]", err);
    }
    return rc;
}

static int read_fields(struct walk *walk, char closer, struct sf_error *err)
{
    size_t outer = strlen(walk->field);
    while (peek(walk) != closer) {
        if (!read_word(walk))
            return fail_expecting(walk, closer ? "a field or a closing bracket" : "a field", err);
        size_t room = FIELD_BYTES - outer;
        if ((size_t)snprintf(walk->field + outer, room, "%s%s", outer ? "." : "", walk->value) >=
            room)
            return sf_fail(err, -EINVAL, "the fields are nested too deeply, or a name is too long");
        take(walk, ':');
        int rc = read_values(walk, err);
        if (rc < 0)
            return rc;
        if (!take(walk, ','))
            take(walk, ';');
    }
    walk->at += closer != '\0';
    walk->field[outer] = '\0';
    return 0;
}

int sf_prototext_each(const char *path, sf_prototext_visitor *visit, void *context,
                      struct sf_error *err)
{
    char *text;
    int rc = sf_text_read(path, &text, err);
    if (rc < 0)
        return rc;
    char *value = malloc(strlen(text) + 1);
    struct walk walk = {
        .at = text, .line = 1, .value = value, .visit = visit, .context = context
    };
    if (!value)
        rc = sf_fail_memory(err);
    else if (read_fields(&walk, '\0', err) < 0)
        rc = sf_text_blame(path, walk.line, err);
    free(value);
    free(text);
    return rc;
}
