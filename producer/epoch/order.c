#include "producer/epoch/order.h"

#include <Random123/philox.h>
#include <math.h>
#include <stdlib.h>

/*
 * Window w takes chunk (turn(w) + shift(s)) mod K of stretch s, where K is a stretch's length.
 * Both the turns and the shifts are drawn afresh for each epoch.
 */
enum purpose { TURNS, SHIFTS, ROWS };
enum { SHIFTS_PER_DRAW = 8 };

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

static void draw(const struct sf_order *order, enum purpose purpose, uint64_t epoch,
                 uint64_t subject, uint32_t words[8])
{
    philox4x64_ctr_t counter = { { purpose, epoch, subject, 0 } };
    philox4x64_ctr_t random = philox4x64(counter, ((philox4x64_key_t){ { order->seed, 0 } }));
    for (int i = 0; i < 8; i++)
        words[i] = (uint32_t)(random.v[i / 2] >> i % 2 * 32);
}

static struct sf_permutation draw_permutation(const struct sf_order *order, enum purpose purpose,
                                              uint64_t epoch, uint64_t subject, uint32_t count)
{
    struct sf_permutation permutation = { .count = count };
    permutation.width = (uint32_t)sf_max(1, (uint64_t)ceil(sqrt(count)));
    permutation.height = (uint32_t)sf_max(1, sf_divide_up(count, permutation.width));
    draw(order, purpose, epoch, subject, permutation.keys);
    return permutation;
}

/* For one stretch after another, from the first; `words` carries a draw from call to call. */
static uint64_t next_shift(const struct sf_order *order, uint64_t epoch, uint32_t stretch,
                           uint32_t words[SHIFTS_PER_DRAW])
{
    if (stretch % SHIFTS_PER_DRAW == 0)
        draw(order, SHIFTS, epoch, stretch, words);
    return words[stretch % SHIFTS_PER_DRAW] * order->windows >> 32;
}

static uint64_t chunk_of(const struct sf_order *order, uint32_t stretch, uint64_t shifted_turn)
{
    return stretch * order->windows + shifted_turn -
           (shifted_turn < order->windows ? 0 : order->windows);
}

uint32_t sf_order_chunks(const struct sf_order *order, uint64_t epoch, uint64_t window,
                         uint64_t *chunks)
{
    chunks[0] = window;
    if (!order->shuffles)
        return 1;
    struct sf_permutation turns =
        draw_permutation(order, TURNS, epoch, 0, (uint32_t)order->windows);
    uint64_t turn = sf_permute(&turns, (uint32_t)window);
    uint32_t words[SHIFTS_PER_DRAW];
    uint32_t count = 0;
    for (uint32_t stretch = 0; stretch < order->stretches; stretch++) {
        chunks[count] = chunk_of(order, stretch, turn + next_shift(order, epoch, stretch, words));
        count += chunks[count] < order->chunks; /* the last stretch may be short */
    }
    return count;
}

bool sf_order_count_windows(const struct sf_order *order, uint64_t epoch,
                            const uint32_t *chunk_rows, uint64_t *window_rows)
{
    uint64_t *turn_rows = calloc(order->windows, sizeof *turn_rows);
    if (!turn_rows)
        return false;
    uint32_t words[SHIFTS_PER_DRAW];
    for (uint32_t stretch = 0; stretch < order->stretches; stretch++) {
        uint64_t shift = next_shift(order, epoch, stretch, words);
        for (uint64_t turn = 0; turn < order->windows; turn++) {
            uint64_t chunk = chunk_of(order, stretch, turn + shift);
            turn_rows[turn] += chunk < order->chunks ? chunk_rows[chunk] : 0;
        }
    }
    struct sf_permutation turns =
        draw_permutation(order, TURNS, epoch, 0, (uint32_t)order->windows);
    for (uint32_t window = 0; window < order->windows; window++)
        window_rows[window] = turn_rows[sf_permute(&turns, window)];
    free(turn_rows);
    return true;
}

struct sf_permutation sf_order_rows(const struct sf_order *order, uint64_t epoch, uint64_t window,
                                    uint32_t rows)
{
    return draw_permutation(order, ROWS, epoch, window, rows);
}
