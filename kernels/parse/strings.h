/* Text that is hashed or kept, where a quoted cell escapes each quote. */
#ifndef SF_KERNELS_PARSE_STRINGS_H
#define SF_KERNELS_PARSE_STRINGS_H

#include "kernels/parse/hash.h"
#include "kernels/parse/marks.h"

enum sf_escapes { SF_NO_ESCAPES, SF_DOUBLED_QUOTES, SF_BACKSLASHES_TOO };

SF_SHARED enum sf_escapes sf_escapes_of(struct sf_dialect dialect)
{
    return dialect.has_backslashes ? SF_BACKSLASHES_TOO : SF_DOUBLED_QUOTES;
}

/* Whether two bytes stand for the second. Any other backslash is itself, as R writes it. */
SF_SHARED bool sf_is_escape(const uint8_t *pair, enum sf_escapes escapes)
{
    return escapes == SF_BACKSLASHES_TOO && pair[0] == '\\'
               ? pair[1] == '"' || pair[1] == '\\'
               : escapes != SF_NO_ESCAPES && pair[0] == '"' && pair[1] == '"';
}

/* The length of quoted text without its escapes, or -1 if some quote stands alone. */
SF_SHARED int32_t sf_unquoted_length(const uint8_t *text, uint32_t length, enum sf_escapes escapes)
{
    int32_t count = 0;
    for (uint32_t at = 0; at < length; at++, count++) {
        if (at + 1 < length && sf_is_escape(text + at, escapes))
            at++;
        else if (text[at] == '"')
            return -1;
    }
    return count;
}

SF_SHARED uint8_t sf_take_byte(const uint8_t **text, enum sf_escapes escapes)
{
    *text += sf_is_escape(*text, escapes);
    return *(*text)++;
}

/* The hash of the `length` bytes that quoted text stands for. */
SF_SHARED_RARE uint64_t sf_hash_unquoted(const uint8_t *text, uint32_t length,
                                         enum sf_escapes escapes)
{
    enum { STRIPE = 64, LONGEST_WHOLE = 240 };
    __attribute__((aligned(8))) uint8_t bytes[LONGEST_WHOLE + 16] = { 0 };
    if (length <= LONGEST_WHOLE) {
        for (uint32_t i = 0; i < length; i++)
            bytes[i] = sf_take_byte(&text, escapes);
        return sf_hash_text(bytes, length);
    }
    /* The stripe being filled follows the one before, since the last overlaps it. */
    uint64_t lanes[8];
    sf_xxh_start(lanes);
    for (uint32_t i = 0; i < length; i++) {
        if (i % STRIPE == 0 && i > 0) {
            sf_xxh_next_stripe(lanes, bytes + STRIPE, i / STRIPE - 1);
            memcpy(bytes, bytes + STRIPE, STRIPE);
        }
        bytes[STRIPE + i % STRIPE] = sf_take_byte(&text, escapes);
    }
    return sf_xxh_finish(lanes, bytes + (length - 1) % STRIPE + 1, length);
}

/* Packs `length` bytes into words, padding the last with NULs. */
SF_SHARED void sf_pack_string(uint64_t *words, const uint8_t *text, uint32_t length,
                              enum sf_escapes escapes)
{
    for (uint32_t done = 0; done < length; done += 8) {
        uint64_t word = 0;
        SF_KEEP_ROLLED
        for (uint32_t i = 0; i < 8 && done + i < length; i++)
            word |= (uint64_t)sf_take_byte(&text, escapes) << 8 * i;
        words[done / 8] = word;
    }
}

#endif
