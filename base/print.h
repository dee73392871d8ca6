/* Exact numbers as text, fit for JSON, whose libraries know neither uint64 nor float32. */
#ifndef SF_BASE_PRINT_H
#define SF_BASE_PRINT_H

#include <stdint.h>
#include <stdio.h>

enum { SF_NUMBER_BYTES = 32 };

/* Each needs SF_NUMBER_BYTES at `out`, and returns the end of its text, which is short of that. */
char *sf_put_unsigned(char *out, uint64_t value);
char *sf_put_signed(char *out, int64_t value);

/*
 * Reads back to the same bits, whether parsed as a float or as a double that is then narrowed.
 * JSON has no NaN or infinities; they are spelt as Python's json module spells them.
 */
char *sf_put_float(char *out, float value);
char *sf_put_double(char *out, double value);

/* The same for a file, which they do not lock. */
void sf_print_unsigned(FILE *out, uint64_t value);
void sf_print_signed(FILE *out, int64_t value);
void sf_print_float(FILE *out, float value);

#endif
