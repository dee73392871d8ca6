#include "cli/guess/evidence.h"

#include <ctype.h>
#include <math.h>

#include "kernels/parse/token.h"

enum { LOGKEY_DIGITS = 32, SHORTEST_HASH_DIGITS = 6 };

#define FLOAT_INTEGERS 0x1p24F

bool sf_text_converts(struct sf_text text, enum sf_slot_type type, uint64_t *word)
{
    return sf_convert((struct sf_column){ .type = (uint16_t)type, .flags = SF_COLUMN_LOOSE },
                      (const uint8_t *)text.at, (struct sf_token){ 0, text.length }, word);
}

bool sf_text_is_missing(struct sf_text text)
{
    return !text.length ||
           sf_spells_missing((const uint8_t *)text.at, (struct sf_token){ 0, text.length });
}

bool sf_text_is_count(struct sf_text text, uint64_t *count)
{
    return sf_parse_unsigned((const uint8_t *)text.at, text.length, count);
}

static bool is_logkey(struct sf_text text)
{
    uint32_t digits = 0;
    while (digits < text.length && isxdigit((unsigned char)text.at[digits]))
        digits++;
    return digits >= LOGKEY_DIGITS;
}

static bool has_decimal_comma(struct sf_text text)
{
    uint64_t word;
    struct sf_text whole = sf_text_cut(&text, ',');
    return text.at && sf_text_is_count(text, &word) &&
           sf_text_converts(whole, SF_SLOT_FLOAT, &word);
}

static bool is_dressed_number(struct sf_text text)
{
    enum { LONGEST = 32 };
    /* With the bytes of the euro, pound and yen signs, and of a no-break space. */
    static const char dress[] = "$%, \xe2\x82\xac\xc2\xa3\xa5\xa0";
    char bare[2 * LONGEST] = { 0 };
    uint32_t length = 0;
    for (uint32_t i = 0; text.length <= LONGEST && i < text.length; i++)
        if (!strchr(dress, text.at[i]))
            bare[length++] = text.at[i];
    uint64_t word;
    return length && sf_text_converts((struct sf_text){ bare, length }, SF_SLOT_FLOAT, &word);
}

void sf_evidence_add(struct sf_evidence *evidence, struct sf_text value)
{
    uint64_t id = 0;
    uint64_t word = 0;
    evidence->not_hex += !sf_text_converts(value, SF_SLOT_HEX, &word);
    bool is_id = sf_text_converts(value, SF_SLOT_ID, &id);
    bool is_float = sf_text_converts(value, SF_SLOT_FLOAT, &word);
    float number;
    memcpy(&number, &(uint32_t){ (uint32_t)word }, sizeof number);

    evidence->not_id += !is_id;
    evidence->not_plain += !is_id || sf_text_has(value, ".eE");
    evidence->not_float += !is_float;
    evidence->not_logkey += !is_logkey(value);
    evidence->not_binary += !is_float || (number != 0 && fabsf(number) != 1);
    evidence->not_one += !is_float || number != 1;
    evidence->not_next += !is_id || (evidence->values && id != evidence->last + 1);
    evidence->zero_padded +=
        value.length > 1 && value.at[0] == '0' && isalnum((unsigned char)value.at[1]);
    evidence->with_comma += !is_float && has_decimal_comma(value);
    evidence->dressed += !is_float && is_dressed_number(value);
    evidence->large += is_id && fabsf(number) >= FLOAT_INTEGERS;
    evidence->narrowest =
        evidence->values ? (uint32_t)sf_min(evidence->narrowest, value.length) : value.length;
    evidence->widest = (uint32_t)sf_max(evidence->widest, value.length);
    evidence->last = id;
    evidence->values++;
    evidence->open_length++;
}

void sf_evidence_end_cell(struct sf_evidence *evidence)
{
    uint32_t length = evidence->open_length;
    if (length == 0)
        return;
    evidence->shortest = evidence->cells ? (uint32_t)sf_min(evidence->shortest, length) : length;
    evidence->longest = (uint32_t)sf_max(evidence->longest, length);
    evidence->cells++;
    evidence->lists += length > 1;
    evidence->open_length = 0;
}

/* A hash may look like a decimal number, as 05379164 and 12e00003 do; a short word like hex. */
static bool looks_hashed(const struct sf_evidence *evidence)
{
    bool has_hash_width = evidence->narrowest == evidence->widest && evidence->widest % 8 == 0;
    if (evidence->not_hex || evidence->widest < SHORTEST_HASH_DIGITS)
        return false;
    return evidence->not_float ||
           (has_hash_width && (evidence->not_plain || evidence->zero_padded));
}

enum sf_slot_type sf_evidence_type(const struct sf_evidence *evidence)
{
    if (looks_hashed(evidence))
        return SF_SLOT_HEX;
    if (!evidence->values || evidence->not_float)
        return SF_SLOT_TEXT;
    if (!evidence->not_plain)
        return SF_SLOT_ID;
    /* Such long runs of digits are keys, which a float would merge. */
    if (!evidence->not_logkey)
        return SF_SLOT_TEXT;
    return evidence->shortest == evidence->longest ? SF_SLOT_FLOAT : SF_SLOT_FLOATS;
}

bool sf_evidence_is_numeric(const struct sf_evidence *evidence)
{
    enum sf_slot_type type = sf_evidence_type(evidence);
    return type != SF_SLOT_TEXT && type != SF_SLOT_HEX;
}

bool sf_evidence_is_single(const struct sf_evidence *evidence, uint64_t records)
{
    return evidence->cells == records && evidence->values == records;
}
