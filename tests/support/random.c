#include "tests/support/random.h"

#include <stdlib.h>
#include <xxhash.h>

#include "tests/support/scratch.h"

static uint64_t number_from_environment(const char *name, uint64_t usual)
{
    const char *text = getenv(name);
    if (!text || !*text)
        return usual;
    char *end;
    uint64_t number = strtoull(text, &end, 10);
    check(!*end, "%s must be a number, not %s", name, text);
    return number;
}

uint64_t random_seed(void)
{
    return number_from_environment("SLOTFEED_TEST_SEED", 1);
}

unsigned random_rounds(unsigned usual)
{
    return (unsigned)number_from_environment("SLOTFEED_TEST_ROUNDS", usual);
}

void random_run_in_groups(unsigned usual, unsigned group_size,
                          void (*run)(unsigned first, unsigned count))
{
    unsigned cases = random_rounds(usual);
    for (unsigned first = 0; first < cases; first += group_size) {
        const void *mark = scratch_mark();
        run(first, cases - first < group_size ? cases - first : group_size);
        scratch_rewind(mark);
    }
}

struct random random_for_case(unsigned number)
{
    return (struct random){ XXH64(&number, sizeof(number), random_seed()) };
}

uint64_t random_bits(struct random *random)
{
    random->state++;
    return XXH64(&random->state, sizeof(random->state), 0);
}

uint64_t random_below(struct random *random, uint64_t limit)
{
    return random_bits(random) % limit;
}

uint64_t random_between(struct random *random, uint64_t least, uint64_t most)
{
    return least + random_below(random, most - least + 1);
}

bool random_one_in(struct random *random, uint64_t odds)
{
    return random_below(random, odds) == 0;
}

uint64_t random_size(struct random *random, uint64_t most)
{
    uint64_t limit = most >> random_below(random, 64 - (uint64_t)__builtin_clzll(most));
    return random_between(random, limit / 2 + 1, limit);
}
