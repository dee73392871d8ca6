#include "producer/slots/fault.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const char *expected_value(enum sf_slot_type type)
{
    switch (type) {
    case SF_SLOT_ID:
        return "a decimal integer from -2^63 to 2^64-1";
    case SF_SLOT_INT:
        return "a decimal integer from -2^63 to 2^63-1";
    case SF_SLOT_HEX:
        return "1 to 16 hexadecimal digits";
    default:
        return "a decimal number within the range of a float";
    }
}

static const char *likely_cause(const struct sf_source_file *file, const struct sf_fault *fault,
                                const uint8_t *found, size_t length, bool opens_file)
{
    if (file->dialect.format == SF_FORMAT_MULTISLOT)
        return "";
    if (fault->kind == SF_FAULT_COLUMNS && memchr(found, '"', length))
        return "; separators and line breaks inside quotes cannot be read";
    if (fault->kind == SF_FAULT_COLUMNS && fault->found == 1 && memchr(found, ' ', length))
        return "; if spaces separate the columns, set `separator = space`";
    if (opens_file && !file->has_header)
        return "; if this line is a header, its names must be those in `slots`";
    if (fault->kind == SF_FAULT_VALUE && (memchr(found, ',', length) || memchr(found, ' ', length)))
        return "; write numbers with a decimal point and no grouping, or for a list set "
               "`list_separator`";
    return "";
}

static void describe_expectation(const struct sf_fault *fault, struct sf_column column,
                                 const struct sf_source_file *file, char *to, size_t room)
{
    switch (fault->kind) {
    case SF_FAULT_VALUE:
        snprintf(to, room, "%s", expected_value(column.type));
        break;
    case SF_FAULT_WIDTH:
        snprintf(to, room, "%" PRIu64 " value%s, not %" PRIu64, fault->expected,
                 fault->expected == 1 ? "" : "s", fault->found);
        break;
    case SF_FAULT_MISSING:
        snprintf(to, room, "a value, because a label cannot be missing");
        break;
    case SF_FAULT_QUOTED:
        snprintf(to, room, "a cell without quotes; save the file without them");
        break;
    case SF_FAULT_COLUMNS:
        snprintf(to, room, "%" PRIu64 " column%s separated by \"%s\", not %" PRIu64,
                 fault->expected, fault->expected == 1 ? "" : "s",
                 sf_excerpt(&file->dialect.separator, 1).text, fault->found);
        break;
    case SF_FAULT_COUNT:
        snprintf(to, room, "a count of the slot's values%s",
                 fault->text_begin == fault->text_end ? ", but the line ends" : "");
        break;
    case SF_FAULT_SHORT_GROUP:
        snprintf(to, room, "%" PRIu64 " value%s after the count, but the line ends after %" PRIu64,
                 fault->expected, fault->expected == 1 ? "" : "s", fault->found);
        break;
    default:
        snprintf(to, room,
                 "the end of the line after this last slot; declare any further slots, "
                 "as `skip` if they are not needed");
    }
}

void sf_fault_describe(const struct sf_source *source, const struct sf_source_file *file,
                       const uint8_t *text, const struct sf_fault *fault, bool opens_file,
                       struct sf_error *out)
{
    struct sf_column column = source->columns[file->dialect.first_column + fault->column];
    char subject[SF_NAME_BYTES + 16];
    if (column.slot < source->schema.slot_count)
        snprintf(subject, sizeof subject, "slot %s", source->schema.slot_names[column.slot].name);
    else
        snprintf(subject, sizeof subject, "column %" PRIu32, fault->column + 1);

    char expectation[512];
    describe_expectation(fault, column, file, expectation, sizeof expectation);
    const uint8_t *found = text + fault->text_begin;
    size_t length = fault->text_end - fault->text_begin;
    sf_error_set(out, -EBADMSG, "%s: found \"%s\", expected %s%s", subject,
                 sf_excerpt(found, length).text, expectation,
                 likely_cause(file, fault, found, length, opens_file));
}
