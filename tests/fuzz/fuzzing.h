/* What the libFuzzer targets share. They write their files into the working directory. */
#ifndef SF_TESTS_FUZZING_H
#define SF_TESTS_FUZZING_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size);

/* libFuzzer saves the input of a run that aborts. */
#define require(condition)                                                                         \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: expected %s\n", __FILE__, __LINE__, #condition), abort()))

static inline void write_file(const char *name, const void *bytes, size_t size)
{
    /* Some file systems write a file out at once if it was truncated. */
    unlink(name);
    FILE *file = fopen(name, "we");
    require(file);
    require(fwrite(bytes, 1, size, file) == size);
    require(fclose(file) == 0);
}

#endif
