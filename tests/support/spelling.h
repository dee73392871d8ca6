/* Random values, written in every way that a file may write them. All are valid. */
#ifndef SF_TESTS_SPELLING_H
#define SF_TESTS_SPELLING_H

#include "tests/support/feed.h"
#include "tests/support/random.h"

void spell_number(struct random *random, struct buffer *out, enum slot_type type);

/* An integer as a float column has it, such as 260.0 or 1.5e3. Not for MultiSlot. */
void spell_whole_float(struct random *random, struct buffer *out);

void spell_logkey(struct random *random, struct buffer *out);

/* At or next to the point halfway between two neighbouring floats. */
void spell_hard_float(struct random *random, struct buffer *out);

/* `size` bytes, none of them in `forbidden`, and no NUL, line end, `#` or double quote. */
void spell_text(struct random *random, struct buffer *out, size_t size, const char *forbidden);

void spell_in_any_case(struct random *random, struct buffer *out, const char *word);

#endif
