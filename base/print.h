/* Exact numbers as text, fit for JSON, whose libraries know neither uint64 nor float32. */
#ifndef SF_BASE_PRINT_H
#define SF_BASE_PRINT_H

#include <stdint.h>
#include <stdio.h>

/* None of these locks `out`. */
void sf_print_unsigned(FILE *out, uint64_t value);
void sf_print_signed(FILE *out, int64_t value);

/*
 * Reads back to the same bits, whether parsed as a float or as a double that is then narrowed.
 * JSON has no NaN or infinities; they are spelt as Python's json module spells them.
 */
void sf_print_float(FILE *out, float value);
void sf_print_double(FILE *out, double value);

#endif
