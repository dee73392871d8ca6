/* Pushes against an oracle in double, which knows nothing of hashing, sorting or quads. */
#include <float.h>

#include "tests/consumer/table/rig.h"
#include "tests/support/backend.h"

enum { KEYS = 120, SLOTS = 4, WIDEST = 13, FLOATS = 3 + WIDEST };
static const struct slotfeed_table_slot slot_list[] = { { 9008, 8, true, 0.2 },
                                                        { -1, .width = 0 },
                                                        { 7, .width = WIDEST } };
static const int32_t slot_numbers[SLOTS] = { 9008, -1, 7, 3 };
static const uint32_t slot_widths[SLOTS] = { 8, 0, WIDEST, 1 };

struct part {
    uint32_t width;
    double w[WIDEST], m[WIDEST], v[WIDEST], g2sum, p1, p2;
};

struct row {
    bool exists;
    double show, click, delta_score;
    struct part weight, vector;
};

static void update_part(const struct slotfeed_table_rules *rules,
                        const struct slotfeed_table_part *own, double rate, struct part *part,
                        const double *g)
{
    double squares = 0, m_mean = 0, v_mean = 0, n = part->width;
    for (uint32_t i = 0; i < part->width; i++)
        squares += g[i] * g[i] / n;
    for (uint32_t i = 0; i < part->width; i++) {
        m_mean += (part->m[i] = rules->beta1 * part->m[i] + (1 - rules->beta1) * g[i]) / n;
        v_mean += (part->v[i] = rules->beta2 * part->v[i] + (1 - rules->beta2) * g[i] * g[i]) / n;
        if (rules->optimizer == SLOTFEED_ADAGRAD)
            part->w[i] +=
                rate * sqrt(own->initial_g2sum / (own->initial_g2sum + part->g2sum)) * g[i];
        else if (rules->optimizer == SLOTFEED_ADAGRAD_V2)
            part->w[i] += rate * g[i] / (sqrt(part->g2sum + squares) + rules->epsilon);
        else
            part->w[i] += rate * sqrt(1 - part->p2) / (1 - part->p1) * part->m[i] /
                          (sqrt(part->v[i]) + rules->epsilon);
        part->w[i] = fmin(fmax(part->w[i], own->lowest), own->highest);
    }
    for (uint32_t i = 0; rules->optimizer == SLOTFEED_SHARED_ADAM && i < part->width; i++) {
        part->m[i] = m_mean;
        part->v[i] = v_mean;
    }
    part->g2sum += squares;
    part->p1 *= rules->beta1;
    part->p2 *= rules->beta2;
}

static double score(const struct slotfeed_table_rules *rules, double show, double click)
{
    return rules->nonclick_coefficient * (show - click) + rules->click_coefficient * click;
}

/* `first` is the row as a table without a threshold or learning makes it. */
static void update_row(const struct slotfeed_table_rules *rules, struct row *row, size_t slot,
                       const double *sums, double batch_size, const float *first)
{
    const struct part fresh = { 1, { first[2] }, .p1 = rules->beta1, .p2 = rules->beta2 };
    if (!row->exists)
        *row = (struct row){ true, .weight = fresh };
    row->show += sums[0];
    row->click += sums[1];
    row->delta_score = fmax(row->delta_score + score(rules, sums[0], sums[1]), FLT_MIN);
    double g[FLOATS];
    for (size_t i = 2; i < FLOATS; i++)
        g[i] = -batch_size * sums[i] / (sums[0] > 0 ? sums[0] : 1);
    bool has_rate = slot_numbers[slot] == slot_list[0].number;
    update_part(rules, &rules->weight,
                has_rate ? slot_list[0].learning_rate : rules->weight.learning_rate, &row->weight,
                g + 2);
    if (row->vector.width) {
        update_part(rules, &rules->vector,
                    has_rate ? slot_list[0].learning_rate : rules->vector.learning_rate,
                    &row->vector, g + 3);
    } else if (score(rules, row->show, row->click) >= rules->create_threshold) {
        row->vector = fresh;
        row->vector.width = slot_widths[slot];
        for (size_t i = 0; i < WIDEST; i++)
            row->vector.w[i] = i < slot_widths[slot] ? first[3 + i] : 0;
    }
}

static const float *check_state(enum slotfeed_optimizer optimizer, const struct part *part,
                                const float *state)
{
    uint32_t moments = optimizer == SLOTFEED_ADAM ? part->width : 1;
    if (part->width == 0)
        return state;
    if (optimizer == SLOTFEED_ADAGRAD || optimizer == SLOTFEED_ADAGRAD_V2) {
        check_near(*state, part->g2sum, 1e-5 * part->g2sum);
        return state + 1;
    }
    for (uint32_t i = 0; i < moments; i++) {
        check_near(state[i], part->m[i], 1e-5);
        check_near(state[moments + i], part->v[i], 1e-5 * part->v[i]);
    }
    state += 2 * (size_t)moments;
    check_near(state[0], part->p1, 1e-5);
    check_near(state[1], part->p2, 1e-5);
    return state + 2;
}

static void check_rows(struct slotfeed_table *table, const int64_t *keys, const struct row *wanted)
{
    struct slotfeed_table_rows rows = rows_of(table, keys, KEYS);
    assert_memory_equal(pull(table, keys, KEYS, false), rows.values, sizeof(float[KEYS][FLOATS]));
    enum slotfeed_optimizer optimizer = slotfeed_table_get_rules(table)->optimizer;
    for (size_t k = 0; k < KEYS; k++) {
        const struct row *row = &wanted[k];
        const float *values = rows.values + k * FLOATS;
        assert_int_equal(rows.widths[k], row->exists ? (int32_t)row->vector.width : -1);
        assert_int_equal(rows.slots[k], row->exists ? slot_numbers[k % SLOTS] : 0);
        check_near(values[0], row->show, 0);
        check_near(values[1], row->click, 0);
        check_near(values[2], row->weight.w[0], 5e-5);
        check_near(rows.delta_scores[k], row->delta_score, 1e-5 * row->delta_score);
        for (size_t i = 0; i < WIDEST; i++)
            check_near(values[3 + i], row->vector.w[i], 5e-5);
        check_state(optimizer, &row->vector,
                    check_state(optimizer, &row->weight, rows.states + k * state_floats(table)));
    }
}

static const float *first_values(struct slotfeed_table_options options, const int64_t *keys)
{
    options.rules.create_threshold = 0;
    options.rules.slot_count = 0;
    options.rules.width = WIDEST;
    struct slotfeed_table *table = make_table(options);
    push(table, keys, KEYS, NULL, scratch_allocate(sizeof(float[KEYS][FLOATS])), 1);
    const float *values = pull(table, keys, KEYS, false);
    slotfeed_table_destroy(table);
    return values;
}

static void take_step(struct slotfeed_table *table, struct random *random, struct row *rows,
                      const float *first)
{
    size_t count = random_size(random, random_one_in(random, 20) ? 5000 : 100);
    int64_t *keys = scratch_allocate(count * sizeof *keys);
    int32_t *slots = scratch_allocate(count * sizeof *slots);
    float(*gradients)[FLOATS] = scratch_allocate(count * sizeof *gradients);
    double sums[KEYS][FLOATS] = { 0 };
    bool is_pushed[KEYS] = { 0 };
    for (size_t i = 0; i < count; i++) {
        size_t k = random_size(random, KEYS - 5) - 1;
        keys[i] = key_for(k);
        slots[i] = slot_numbers[k % SLOTS];
        is_pushed[k] = true;
        gradients[i][0] = (float)random_below(random, 3);
        gradients[i][1] = gradients[i][0] > 0 && random_one_in(random, 5) ? 1 : 0;
        for (size_t c = 0; c < FLOATS; c++)
            sums[k][c] +=
                c < 2 ? gradients[i][c] : (gradients[i][c] = random_float(random) / (float)count);
    }
    push(table, keys, count, slots, *gradients, (double)count);
    for (size_t k = 0; k < KEYS; k++)
        if (is_pushed[k])
            update_row(slotfeed_table_get_rules(table), &rows[k], k % SLOTS, sums[k], (double)count,
                       first + k * FLOATS);
}

static void a_thousand_steps_follow_the_formulas(void **state)
{
    int64_t keys[KEYS];
    for (size_t k = 0; k < KEYS; k++)
        keys[k] = key_for(k);
    for (unsigned optimizer = 0; optimizer <= SLOTFEED_SHARED_ADAM; optimizer++) {
        struct slotfeed_table_options options = usual_options();
        options.rules.optimizer = optimizer;
        options.rules.width = 1;
        options.rules.slots = slot_list;
        options.rules.slot_count = COUNT_OF(slot_list);
        options.rules.weight = (struct slotfeed_table_part){ 0.03, 2, -0.3, 0.4, 0.1 };
        options.rules.vector = (struct slotfeed_table_part){ 0.05, 3, -0.6, 0.5, 0.01 };
        options.rules.epsilon = 1e-4;
        const float *first = first_values(options, keys);
        struct slotfeed_table *table = make_table(options);
        struct row *rows = scratch_allocate(KEYS * sizeof *rows);
        struct random random = random_for_case(optimizer);
        for (unsigned step = 1; step <= 1000; step++) {
            const void *mark = scratch_mark();
            describe_case("optimizer %u, step %u", optimizer, step);
            take_step(table, &random, rows, first);
            if (step < 20 || step % 50 == 0)
                check_rows(table, keys, rows);
            scratch_rewind(mark);
        }
        slotfeed_table_destroy(table);
    }
}

static void two_records_of_one_key_make_one_update(void **state)
{
    struct slotfeed_table *table = make_table(usual_options());
    const int64_t keys[] = { 42, 42 };
    push(table, keys, 2, (int32_t[]){ 7, 9 }, (float[22]){ 1, 1, 0.1F, [11] = 1, 0, 0.3F }, 2);
    struct slotfeed_table_rows rows = rows_of(table, keys, 1);
    const double wanted[11] = { 2, 1, -0.02 };
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        check_near(rows.values[i], wanted[i], 1e-8);
    check_near(rows.states[0], 0.16, 1e-7);
    check_near(rows.delta_scores[0], 1.1, 1e-7);
    assert_int_equal(rows.widths[0], 0);
    assert_int_equal(rows.slots[0], 7);
    slotfeed_table_destroy(table);
}

static void first_values_depend_on_the_seed_and_the_key_alone(void **state)
{
    int64_t keys[KEYS], reversed[KEYS];
    for (size_t k = 0; k < KEYS; k++)
        keys[k] = reversed[KEYS - 1 - k] = key_for(k);
    struct slotfeed_table_options options = usual_options();
    options.rules.weight.initial_range = 0.5;
    const float *first = first_values(options, keys), *turned = first_values(options, reversed);
    struct slotfeed_table *empty = make_table(options);
    const float *training = pull(empty, keys, KEYS, true),
                *evaluation = pull(empty, keys, KEYS, false);
    options.rules.seed = 1;
    options.rules.is_centered = true;
    const float *other = first_values(options, keys);
    double mean = 0, other_mean = 0;
    for (size_t k = 0; k < KEYS; k++) {
        const float *row = first + k * FLOATS;
        assert_memory_equal(row, turned + (KEYS - 1 - k) * FLOATS, sizeof(float[FLOATS]));
        assert_true(row[2] != other[k * FLOATS + 2] && fabsf(row[2]) <= 0.5);
        assert_true(training[k * 11 + 2] == row[2] && evaluation[k * 11 + 2] == 0);
        for (size_t i = 3; i < FLOATS; i++) {
            assert_true(row[i] > 0 && row[i] <= 1e-4);
            mean += row[i] / (double)(KEYS * WIDEST);
            other_mean += other[k * FLOATS + i] / (double)(KEYS * WIDEST);
        }
    }
    check_near(mean, 0.5e-4, 0.03e-4);
    check_near(other_mean, 0, 0.06e-4);
    assert_int_equal(counts_of(empty).rows, 0);
    slotfeed_table_destroy(empty);
}

/* Its sum in floats would depend on the order, and be far off. */
static void a_hot_key_is_summed_exactly(void **state)
{
    enum { COUNT = 300001 };
    struct slotfeed_table_options options = usual_options();
    options.rules.width = 0;
    options.rules.weight = (struct slotfeed_table_part){ 1, 3, -INFINITY, INFINITY, 0 };
    int64_t *keys = scratch_allocate(COUNT * sizeof *keys);
    float(*gradients)[3] = scratch_allocate(COUNT * sizeof *gradients);
    struct random random = random_for_case(0);
    double sum = 0, shows = 0;
    for (size_t i = 0; i < COUNT; i++) {
        keys[i] = i < 777 || random_one_in(&random, 50) ? key_for(2 + i % 100) : 0;
        gradients[i][0] = 1;
        gradients[i][2] = 1000 + random_float(&random);
        sum += keys[i] ? 0 : gradients[i][2];
        shows += !keys[i];
    }
    struct slotfeed_table *table = make_table(options);
    push(table, keys, COUNT, NULL, *gradients, 1);
    const float *row = pull(table, (int64_t[]){ 0 }, 1, false);
    check_near(row[0], shows, 0);
    check_near(row[2], (float)(-1 / shows * (float)sum), 0);
    slotfeed_table_destroy(table);
}

/* The other is on the CPU, with one thread. */
static void back_ends_agree_at_any_width(void **state)
{
    const uint32_t widths[] = { 3, 16, 70, 301, 4096 };
    for (unsigned round = 0; round < 2 * COUNT_OF(widths); round++) {
        const void *mark = scratch_mark();
        describe_case("round %u", round);
        struct slotfeed_table_options options = usual_options();
        options.rules.width = widths[round / 2];
        options.rules.optimizer = round % 4;
        options.rules.create_threshold = 1;
        struct slotfeed_table *table = make_table(options);
        options.device = SLOTFEED_DEVICE_CPU;
        options.threads = 1;
        struct slotfeed_table *other = make_table(options);
        struct random random = random_for_case(round);
        size_t floats = 3 + options.rules.width, count = 1000000 / floats;
        int64_t *keys = scratch_allocate(count * sizeof *keys);
        float *gradients = scratch_allocate(count * floats * sizeof *gradients);
        for (size_t i = 0; i < count * floats; i++)
            gradients[i] = random_float(&random);
        for (int step = 0; step < 3; step++) {
            for (size_t i = 0; i < count; i++)
                keys[i] = key_for(random_size(&random, count));
            push(table, keys, count, NULL, gradients, 3);
            call_succeeds(slotfeed_table_push(
                other, &(struct slotfeed_table_call){ keys, .count = count },
                &(struct slotfeed_table_gradients){ gradients, .batch_size = 3 }, &failure));
        }
        assert_int_not_equal(counts_of(table).vectors, 0);
        check_same_rows(table, other);
        assert_int_equal(memcmp(pull(table, keys, count, false), rows_of(other, keys, count).values,
                                4 * count * floats),
                         0);
        slotfeed_table_destroy(table);
        slotfeed_table_destroy(other);
        scratch_rewind(mark);
    }
}

static void padding_and_bad_values_leave_no_trace(void **state)
{
    struct slotfeed_table_options options = usual_options();
    options.rules.width = 0;
    options.rules.has_padding = true;
    struct slotfeed_table *table = make_table(options);
    const int64_t keys[] = { 0, 5, 6, 6 };
    push(table, keys, 4, NULL, (float[]){ 1, 1, 1, 1, -1, NAN, 1, 0, 3e38F, 1, 0, 3e38F }, 1);
    assert_memory_equal(pull(table, keys, 3, true), ((float[]){ 0, 0, 0, 1, 0, 0, 2, 0, 0 }),
                        sizeof(float[9]));
    assert_int_equal(counts_of(table).rows, 2);
    assert_int_equal(counts_of(table).non_finite, 2);
    slotfeed_table_destroy(table);
}

static void a_rate_can_change_between_pushes(void **state)
{
    struct slotfeed_table_options options = usual_options();
    options.rules.width = 0;
    struct slotfeed_table *table = make_table(options);
    struct slotfeed_table_slot own = { 1, 0, true, 0 };
    for (int64_t step = 1; step <= 3; step++) {
        options.rules.weight.learning_rate = 0.25 * (double)step;
        own.learning_rate = (double)step;
        options.rules.slots = &own;
        options.rules.slot_count = 1;
        call_succeeds(slotfeed_table_set_rules(table, &options.rules, &failure));
        const int64_t keys[] = { step, -step };
        push(table, keys, 2, (int32_t[]){ 0, 1 }, (float[]){ 1, 0, -1, 1, 0, -1 }, 1);
        const float *rows = pull(table, keys, 2, false);
        check_near(rows[2], 0.25 * (double)step, 0);
        check_near(rows[5], (double)step, 0);
    }
    slotfeed_table_destroy(table);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_records_of_one_key_make_one_update),
        cmocka_unit_test(a_thousand_steps_follow_the_formulas),
        cmocka_unit_test(first_values_depend_on_the_seed_and_the_key_alone),
        cmocka_unit_test(a_hot_key_is_summed_exactly),
        cmocka_unit_test(back_ends_agree_at_any_width),
        cmocka_unit_test(padding_and_bad_values_leave_no_trace),
        cmocka_unit_test(a_rate_can_change_between_pushes),
    };
    return run_table_tests(argc, argv, tests);
}
