#include "cli/survey/survey.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/printable.h"
#include "cli/workers.h"
#include "kernels/parse/hash.h"
#include "producer/config/slot_list.h"

#define TOP_BIT_32 0x80000000U
#define TOP_BIT_64 0x8000000000000000ULL

int sf_slot_survey_start(const struct sf_pipeline_config *pipeline, struct sf_slot_survey *out,
                         struct sf_error *err)
{
    *out = (struct sf_slot_survey){ .slots = calloc(pipeline->slot_count, sizeof *out->slots) };
    if (!out->slots)
        return sf_fail_memory(err);
    for (uint32_t i = 0; i < pipeline->slot_count; i++)
        if (pipeline->slots[i].type != SF_SLOT_SKIP)
            out->slots[out->slot_count++] = (struct sf_slot_figures){ .slot = &pipeline->slots[i],
                                                                      .shortest = UINT64_MAX,
                                                                      .least = UINT64_MAX };
    return 0;
}

void sf_slot_survey_free(struct sf_slot_survey *survey)
{
    for (size_t i = 0; i < survey->slot_count; i++)
        sf_distinct_free(&survey->slots[i].distinct);
    free(survey->slots);
    sf_host_batch_free(&survey->batch);
}

static bool holds_floats(const struct sf_slot_config *slot)
{
    return slot->type == SF_SLOT_FLOAT || slot->type == SF_SLOT_FLOATS;
}

static uint64_t rank_of_float(uint32_t bits)
{
    return bits & TOP_BIT_32 ? ~bits : bits | TOP_BIT_32;
}

static double float_of_rank(uint64_t rank)
{
    uint32_t bits = (uint32_t)(rank & TOP_BIT_32 ? rank ^ TOP_BIT_32 : ~rank);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static void add_length(struct sf_slot_figures *figures, uint64_t length)
{
    if (length == 0)
        return;
    figures->filled++;
    figures->values += length;
    figures->shortest = sf_min(figures->shortest, length);
    figures->longest = sf_max(figures->longest, length);
}

static bool add_ranks(struct sf_slot_figures *figures, const uint64_t *ranks, size_t count)
{
    uint64_t least = figures->least;
    uint64_t most = figures->most;
    for (size_t i = 0; i < count; i++) {
        least = sf_min(least, ranks[i]);
        most = sf_max(most, ranks[i]);
    }
    figures->least = least;
    figures->most = most;
    return holds_floats(figures->slot) || sf_distinct_add_all(&figures->distinct, ranks, count);
}

static bool add_values(struct sf_slot_figures *figures, const struct slotfeed_tensor *tensor)
{
    bool is_float = holds_floats(figures->slot);
    uint64_t sign = figures->slot->type == SF_SLOT_INT ? TOP_BIT_64 : 0;
    int64_t width = tensor->ndim == 2 ? tensor->shape[1] : tensor->shape[0];
    int64_t rows = tensor->ndim == 2 ? tensor->shape[0] : 1;
    uint64_t ranks[SF_DISTINCT_AT_ONCE];
    size_t count = 0;
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t i = row * tensor->strides[0], end = i + width; i < end; i++) {
            ranks[count++] = is_float ? rank_of_float(((const uint32_t *)tensor->data)[i])
                                      : ((const uint64_t *)tensor->data)[i] ^ sign;
            if (count < SF_COUNT_OF(ranks))
                continue;
            if (!add_ranks(figures, ranks, count))
                return false;
            count = 0;
        }
    }
    return add_ranks(figures, ranks, count);
}

/* A string is whole words, padded with NULs. */
static bool add_string(struct sf_slot_figures *figures, const uint64_t *words, size_t count)
{
    size_t length = count ? strnlen((const char *)words, count * sizeof *words) : 0;
    add_length(figures, length);
    return !length || sf_distinct_add(&figures->distinct,
                                      sf_hash_text((const uint8_t *)words, (uint32_t)length));
}

static bool add_rows(struct sf_slot_figures *figures, const struct sf_host_slot *slot)
{
    const int32_t *starts = slot->offsets.data;
    int64_t rows = starts ? slot->offsets.shape[0] - 1 : slot->values.shape[0];
    bool is_string = starts && sf_slot_is_string(figures->slot);
    for (int64_t row = 0; row < rows; row++) {
        size_t length = (size_t)(starts ? starts[row + 1] - starts[row] : slot->values.shape[1]);
        if (!is_string)
            add_length(figures, length);
        else if (!add_string(figures, (const uint64_t *)slot->values.data + starts[row], length))
            return false;
    }
    return is_string || add_values(figures, &slot->values);
}

static int add_slot(void *context, size_t slot, struct sf_error *err)
{
    struct sf_slot_survey *survey = context;
    /* Not in place: neighbours would share its cache lines. */
    struct sf_slot_figures figures = survey->slots[slot];
    bool has_memory = add_rows(&figures, &survey->batch.slots[slot]);
    survey->slots[slot] = figures;
    return has_memory ? 0 : sf_fail_memory(err);
}

int sf_slot_survey_add(struct sf_slot_survey *survey, const struct slotfeed_batch *batch,
                       struct sf_error *err)
{
    survey->records += slotfeed_batch_info(batch)->rows;
    int rc = sf_host_batch_fetch(&survey->batch, batch, survey->slot_count, err);
    return rc < 0 ? rc : sf_workers_try(survey->slot_count, add_slot, survey, err);
}

enum { NAME, TYPE, MISSING, LENGTHS, RANGE, DISTINCT, COLUMNS };

struct row {
    char cells[COLUMNS][SF_NAME_BYTES + SF_ESCAPE_BYTES];
};

#define set_cell(row, column, ...) snprintf((row)->cells[column], SF_NAME_BYTES, __VA_ARGS__)

static void describe_values(const struct sf_slot_figures *figures, struct row *row)
{
    const struct sf_slot_config *slot = figures->slot;
    const char *unit = sf_slot_is_string(slot) ? " bytes" : "";
    if (figures->shortest == figures->longest)
        set_cell(row, LENGTHS, "%" PRIu64 "%s", figures->longest, unit);
    else
        set_cell(row, LENGTHS, "%" PRIu64 " to %" PRIu64 "%s, mean %.1f", figures->shortest,
                 figures->longest, unit, (double)figures->values / (double)figures->filled);
    if (holds_floats(slot))
        set_cell(row, RANGE, "%.7g to %.7g", float_of_rank(figures->least),
                 float_of_rank(figures->most));
    else if (slot->type == SF_SLOT_INT)
        set_cell(row, RANGE, "%" PRId64 " to %" PRId64, (int64_t)(figures->least ^ TOP_BIT_64),
                 (int64_t)(figures->most ^ TOP_BIT_64));
    else if (slot->type == SF_SLOT_ID)
        set_cell(row, RANGE, "%" PRIu64 " to %" PRIu64, figures->least, figures->most);
    else if (slot->type == SF_SLOT_HEX)
        set_cell(row, RANGE, "%" PRIx64 " to %" PRIx64, figures->least, figures->most);
    if (!holds_floats(slot))
        set_cell(row, DISTINCT, "%s%" PRIu64, figures->distinct.halvings ? "about " : "",
                 sf_distinct_count(&figures->distinct));
}

static struct row describe(const struct sf_slot_figures *figures, uint64_t records)
{
    static const char *const roles[] = {
        [SF_ROLE_FEATURE] = "", [SF_ROLE_LABEL] = ", label", [SF_ROLE_EXTRA] = ", extra"
    };
    const struct sf_slot_config *slot = figures->slot;
    struct row row = { { "", "", "0", "-", "-", "-" } };
    uint64_t missing = records - figures->filled;
    sf_printable(row.cells[NAME], sizeof row.cells[NAME], slot->name);
    if (slot->width > 1)
        set_cell(&row, TYPE, "%s[%u]%s", sf_slot_type_word(slot->type), slot->width,
                 roles[slot->role]);
    else
        set_cell(&row, TYPE, "%s%s", sf_slot_type_word(slot->type), roles[slot->role]);
    if (missing)
        set_cell(&row, MISSING, "%" PRIu64 " (%.1f%%)", missing,
                 100.0 * (double)missing / (double)records);
    if (figures->filled)
        describe_values(figures, &row);
    return row;
}

void sf_slot_survey_print(const struct sf_slot_survey *survey)
{
    static const struct row titles = { { "slot", "type", "missing", "lengths", "range",
                                         "distinct" } };
    int widths[COLUMNS] = { 0 };
    for (int is_printing = 0; is_printing < 2; is_printing++) {
        for (size_t i = 0; i <= survey->slot_count; i++) {
            struct row row = i ? describe(&survey->slots[i - 1], survey->records) : titles;
            for (int column = 0; column < DISTINCT; column++) {
                widths[column] = (int)sf_max((uint64_t)widths[column], strlen(row.cells[column]));
                if (is_printing)
                    printf("  %-*s", widths[column], row.cells[column]);
            }
            if (is_printing)
                printf("  %s\n", row.cells[DISTINCT]);
        }
    }
    for (size_t i = 0; i < survey->slot_count; i++)
        if (!survey->slots[i].filled)
            printf("slot %s never occurs; check its name and the format\n",
                   sf_shown(survey->slots[i].slot->name).text);
}
