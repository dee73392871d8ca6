#include "tests/support/npy.h"

#include "tests/support/buffer.h"

void npy_write(const char *name, const char *type, bool is_fortran, const char *shape,
               const void *elements, size_t count)
{
    struct buffer file = { 0 };
    buffer_add(&file, "\x93NUMPY\1\0\x76\0", 10);
    buffer_printf(&file, "%-117s\n",
                  scratch_format("{'descr': '%s', 'fortran_order': %s, 'shape': %s, }", type,
                                 is_fortran ? "True" : "False", shape));
    size_t width = (size_t)(type[2] - '0');
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < width; k++)
            buffer_add_char(
                &file, ((const char *)elements)[i * width + (*type == '>' ? width - 1 - k : k)]);
    scratch_write_bytes(name, file.bytes, file.size);
}
