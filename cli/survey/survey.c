#include "cli/survey/survey.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/printable.h"
#include "consumer/tensor_extent.h"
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
    free(survey->values);
    free(survey->offsets);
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

static int add_values(struct sf_slot_figures *figures, const void *values, size_t count,
                      struct sf_error *err)
{
    bool is_float = holds_floats(figures->slot);
    uint64_t sign = figures->slot->type == SF_SLOT_INT ? TOP_BIT_64 : 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t rank = is_float ? rank_of_float(((const uint32_t *)values)[i])
                                 : ((const uint64_t *)values)[i] ^ sign;
        figures->least = sf_min(figures->least, rank);
        figures->most = sf_max(figures->most, rank);
        if (!is_float && !sf_distinct_add(&figures->distinct, rank))
            return sf_fail_memory(err);
    }
    return 0;
}

/* A string is whole words, padded with NULs. */
static int add_string(struct sf_slot_figures *figures, const uint64_t *words, size_t count,
                      struct sf_error *err)
{
    size_t length = count ? strnlen((const char *)words, count * sizeof *words) : 0;
    add_length(figures, length);
    if (length && !sf_distinct_add(&figures->distinct,
                                   sf_hash_text((const uint8_t *)words, (uint32_t)length)))
        return sf_fail_memory(err);
    return 0;
}

static size_t count_elements(const struct slotfeed_tensor *tensor)
{
    return (size_t)(tensor->shape[0] * (tensor->ndim == 2 ? tensor->shape[1] : 1));
}

static int download(const struct slotfeed_batch *batch, const struct slotfeed_tensor *tensor,
                    void **host, size_t *capacity, struct sf_error *err)
{
    if (!sf_grow((void *)host, capacity,
                 count_elements(tensor) * sf_element_bytes(tensor->dtype) + SF_TEXT_PADDING, 1))
        return sf_fail_memory(err);
    struct slotfeed_error failure;
    int rc = tensor->data ? slotfeed_batch_download(batch, tensor, *host, &failure) : 0;
    return rc < 0 ? sf_fail(err, rc, "%s", failure.message) : 0;
}

static int add_slot(struct sf_slot_survey *survey, const struct slotfeed_batch *batch, size_t slot,
                    struct sf_error *err)
{
    struct sf_slot_figures *figures = &survey->slots[slot];
    struct slotfeed_tensor values;
    struct slotfeed_tensor offsets;
    if (slotfeed_batch_slot(batch, slot, &values, &offsets) < 0)
        return sf_fail(err, -ESTALE, "the configuration changed during the check; run it again");
    int rc = download(batch, &values, &survey->values, &survey->value_capacity, err);
    if (rc == 0)
        rc = download(batch, &offsets, &survey->offsets, &survey->offset_capacity, err);
    const int32_t *starts = survey->offsets;
    bool is_string = sf_slot_is_string(figures->slot);
    for (uint64_t row = 0; rc == 0 && row < slotfeed_batch_info(batch)->rows; row++) {
        size_t length = (size_t)(offsets.data ? starts[row + 1] - starts[row] : values.shape[1]);
        if (is_string)
            rc = add_string(figures, (const uint64_t *)survey->values + starts[row], length, err);
        else
            add_length(figures, length);
    }
    return rc < 0 || is_string ? rc
                               : add_values(figures, survey->values, count_elements(&values), err);
}

int sf_slot_survey_add(struct sf_slot_survey *survey, const struct slotfeed_batch *batch,
                       struct sf_error *err)
{
    int rc = 0;
    for (size_t slot = 0; rc == 0 && slot < survey->slot_count; slot++)
        rc = add_slot(survey, batch, slot, err);
    survey->records += slotfeed_batch_info(batch)->rows;
    return rc;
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
