#include "kernels/arrays/prefetch.h"
#include "kernels/graph/given_steps.h"
#include "kernels/graph/line_steps.h"
#include "kernels/graph/row_steps.h"

/* Where sf_find_entry starts, for all keys but one. */
static inline const void *first_probe(struct sf_id_table table, uint64_t key)
{
    return sf_entry_at(table, sf_scramble(key) & (table.size - 1));
}

static inline const void *read_by_adding(const struct sf_add_ids *step, uint64_t i)
{
    return first_probe(step->table, step->piece.keys[i]);
}

static inline const void *read_by_finding(const struct sf_find_ids *step, uint64_t i)
{
    return first_probe(step->table, step->piece.keys[i]);
}

static inline const void *read_by_others(const void *step, uint64_t i)
{
    return step;
}

/* An address, since GCC drops a call that does nothing but prefetch. */
/* clang-format off */
#define random_read(step, i) _Generic(step, \
    const struct sf_add_ids *: read_by_adding, \
    const struct sf_find_ids *: read_by_finding, \
    default: read_by_others)(step, i)
/* clang-format on */

#define DEFINE_LOOKING_AHEAD(name)                                                                 \
    static void name##_run(const void *context, uint64_t begin, uint64_t end)                      \
    {                                                                                              \
        const struct name arguments = *(const struct name *)context;                               \
        for (uint64_t i = begin; i < end; i++) {                                                   \
            sf_fetch_early(random_read(&arguments, sf_min(i + SF_AHEAD, end - 1)));                \
            name##_at(&arguments, i);                                                              \
        }                                                                                          \
    }                                                                                              \
    SF_EACH_DEFINE_WITH_RUN(name)

SF_ID_STEPS(DEFINE_LOOKING_AHEAD)
SF_LINE_STEPS(SF_EACH_DEFINE)
SF_ROW_STEPS(SF_EACH_DEFINE)
SF_GIVEN_STEPS(SF_EACH_DEFINE)
