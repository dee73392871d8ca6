#include "producer/epoch/order.h"

#include <Random123/philox.h>
#include <math.h>

enum purpose { CHUNKS_OF_STRETCH, ROWS_OF_WINDOW };

struct sf_order sf_order_of(uint64_t chunks, bool shuffles, uint32_t shuffle_window, uint64_t seed)
{
    struct sf_order order = { chunks, chunks, 1, shuffles, seed };
    if (shuffles && chunks > 0) {
        /* Equal windows, so that the last one is as well mixed as the others. */
        order.windows = sf_divide_up(chunks, shuffle_window);
        order.stretches = (uint32_t)sf_divide_up(chunks, order.windows);
    }
    return order;
}

static struct sf_permutation draw_permutation(const struct sf_order *order, enum purpose purpose,
                                              uint64_t epoch, uint64_t subject, uint32_t count)
{
    struct sf_permutation permutation = { .count = count };
    permutation.width = (uint32_t)sf_max(1, (uint64_t)ceil(sqrt(count)));
    permutation.height = (uint32_t)sf_max(1, sf_divide_up(count, permutation.width));
    philox4x64_ctr_t counter = { { purpose, epoch, subject, 0 } };
    philox4x64_ctr_t random = philox4x64(counter, ((philox4x64_key_t){ { order->seed, 0 } }));
    for (int i = 0; i < SF_PERMUTATION_ROUNDS; i++)
        permutation.keys[i] = (uint32_t)(random.v[i / 2] >> i % 2 * 32);
    return permutation;
}

bool sf_order_chunk(const struct sf_order *order, uint64_t epoch, uint64_t window, uint32_t stretch,
                    uint64_t *chunk)
{
    *chunk = window;
    if (order->shuffles) {
        struct sf_permutation turns =
            draw_permutation(order, CHUNKS_OF_STRETCH, epoch, stretch, (uint32_t)order->windows);
        *chunk = stretch * order->windows + sf_permute(&turns, (uint32_t)window);
    }
    return *chunk < order->chunks;
}

struct sf_permutation sf_order_rows(const struct sf_order *order, uint64_t epoch, uint64_t window,
                                    uint32_t rows)
{
    return draw_permutation(order, ROWS_OF_WINDOW, epoch, window, rows);
}
