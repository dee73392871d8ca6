#include "producer/epoch/order.h"

#include <Random123/philox.h>
#include <stdlib.h>

/*
 * Window w takes chunk (turn(w) + shift(s)) mod K of stretch s, where K is a stretch's length.
 * Both the turns and the shifts are drawn afresh for each epoch. With lanes, turn(w) is w, and
 * window w takes that run of neighbouring chunks from each lane.
 */
enum purpose { TURNS, SHIFTS, ROWS };
enum { SHIFTS_PER_DRAW = 8 };

struct sf_order sf_order_of(uint64_t chunks, bool shuffles, uint32_t shuffle_window, uint64_t seed,
                            uint32_t most_lanes)
{
    struct sf_order order = { chunks, chunks, 1, shuffles, seed, 0 };
    if (shuffles && chunks > 0) {
        /* Equal windows, so that the last one is as well mixed as the others. */
        order.windows = sf_divide_up(chunks, shuffle_window);
        order.stretches = (uint32_t)sf_divide_up(chunks, order.windows);
    }
    order.lane_width = most_lanes ? (uint32_t)sf_divide_up(order.stretches, most_lanes) : 0;
    return order;
}

uint32_t sf_order_lane(const struct sf_order *order, uint64_t chunk)
{
    return (uint32_t)(chunk / order->windows / order->lane_width);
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
    struct sf_permutation permutation = sf_permutation_over(count);
    draw(order, purpose, epoch, subject, permutation.keys);
    return permutation;
}

/* The chunks that one stretch, or one lane, gives to the windows. */
struct strip {
    uint64_t first_chunk;
    uint32_t width; /* how many to each */
    uint64_t shift;
    uint32_t next_stretch;
    uint32_t number;
    uint32_t words[SHIFTS_PER_DRAW]; /* a draw, which serves several in turn */
};

/* Starts from a zeroed one. False after the last. */
static bool next_strip(const struct sf_order *order, uint64_t epoch, struct strip *strip)
{
    if (strip->next_stretch == order->stretches)
        return false;
    if (strip->number % SHIFTS_PER_DRAW == 0)
        draw(order, SHIFTS, epoch, strip->number, strip->words);
    strip->shift = strip->words[strip->number++ % SHIFTS_PER_DRAW] * order->windows >> 32;
    strip->first_chunk = strip->next_stretch * order->windows;
    strip->width = (uint32_t)sf_clamp(order->lane_width, 1, order->stretches - strip->next_stretch);
    strip->next_stretch += strip->width;
    return true;
}

static uint64_t first_chunk_of(const struct sf_order *order, const struct strip *strip,
                               uint64_t turn)
{
    turn += strip->shift;
    return strip->first_chunk +
           (turn < order->windows ? turn : turn - order->windows) * strip->width;
}

static uint64_t turn_of(const struct sf_order *order, const struct sf_permutation *turns,
                        uint64_t window)
{
    return order->lane_width ? window : sf_permute(turns, (uint32_t)window);
}

uint32_t sf_order_chunks(const struct sf_order *order, uint64_t epoch, uint64_t window,
                         uint64_t *chunks)
{
    chunks[0] = window;
    if (!order->shuffles)
        return 1;
    struct sf_permutation turns =
        draw_permutation(order, TURNS, epoch, 0, (uint32_t)order->windows);
    uint64_t turn = turn_of(order, &turns, window);
    uint32_t count = 0;
    for (struct strip strip = { 0 }; next_strip(order, epoch, &strip);) {
        uint64_t chunk = first_chunk_of(order, &strip, turn);
        /* The last stretch may be short. */
        for (uint64_t end = sf_min(chunk + strip.width, order->chunks); chunk < end; chunk++)
            chunks[count++] = chunk;
    }
    return count;
}

bool sf_order_count_windows(const struct sf_order *order, uint64_t epoch,
                            const uint32_t *chunk_rows, uint64_t *window_rows)
{
    uint64_t *turn_rows = calloc(order->windows, sizeof *turn_rows);
    if (!turn_rows)
        return false;
    for (struct strip strip = { 0 }; next_strip(order, epoch, &strip);) {
        for (uint64_t turn = 0; turn < order->windows; turn++) {
            uint64_t chunk = first_chunk_of(order, &strip, turn);
            for (uint64_t end = sf_min(chunk + strip.width, order->chunks); chunk < end; chunk++)
                turn_rows[turn] += chunk_rows[chunk];
        }
    }
    struct sf_permutation turns =
        draw_permutation(order, TURNS, epoch, 0, (uint32_t)order->windows);
    for (uint32_t window = 0; window < order->windows; window++)
        window_rows[window] = turn_rows[turn_of(order, &turns, window)];
    free(turn_rows);
    return true;
}

struct sf_permutation sf_order_rows(const struct sf_order *order, uint64_t epoch, uint64_t window,
                                    uint32_t rows)
{
    return draw_permutation(order, ROWS, epoch, window, rows);
}
