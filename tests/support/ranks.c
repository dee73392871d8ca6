#include "tests/support/ranks.h"

#include <errno.h>
#include <stdlib.h>

#include "tests/support/scratch.h"

static void check_points_at(const struct slotfeed_position *position, uint64_t epoch,
                            uint64_t batch)
{
    uint64_t found_epoch, found_batch;
    struct slotfeed_error err;
    check(slotfeed_position_read(position->text, &found_epoch, &found_batch, &err) == 0, "%s",
          err.message);
    assert_int_equal(found_epoch, epoch);
    assert_int_equal(found_batch, batch);
}

static struct step take_step(struct slotfeed_reader *reader, struct slotfeed_batch *batch,
                             struct pass *pass)
{
    struct slotfeed_batch_info info = *slotfeed_batch_info(batch);
    if (pass->step_count == 0)
        pass->first_index = info.index;
    assert_int_equal(info.index, pass->first_index + pass->step_count);
    struct step step = { .first_row = pass->table.rows, .rows = info.rows };
    batch_add_rows(reader, batch, &pass->table);
    slotfeed_batch_position(batch, &step.after);
    trainer_release(batch);

    check_points_at(&step.after, info.epoch, info.index + 1);
    slotfeed_reader_position(reader, &pass->end);
    assert_string_equal(pass->end.text, step.after.text);
    return step;
}

struct pass pass_continue(struct slotfeed_reader *reader, size_t most_steps)
{
    struct pass pass = { 0 };
    struct buffer steps = { 0 };
    for (; pass.step_count < most_steps; pass.step_count++) {
        struct slotfeed_batch *batch;
        struct slotfeed_error end;
        if (slotfeed_reader_next(reader, PATIENCE_MILLISECONDS, &batch, &end) < 0) {
            check_ended_with(&end, -ENODATA);
            break;
        }
        struct step step = take_step(reader, batch, &pass);
        buffer_add(&steps, &step, sizeof(step));
    }
    pass.steps = (const void *)steps.bytes;
    slotfeed_reader_position(reader, &pass.end);
    return pass;
}

struct pass pass_read(struct slotfeed_options options, size_t most_steps)
{
    options.epochs = 1;
    struct slotfeed_reader *reader = trainer_open(options);
    struct pass pass = pass_continue(reader, most_steps);
    slotfeed_reader_close(reader);
    return pass;
}

void check_rest_of_pass(const struct pass *found, const struct pass *whole, size_t first_step)
{
    check(first_step + found->step_count == whole->step_count,
          "%zu batches from step %zu, of %zu in all", found->step_count, first_step,
          whole->step_count);
    assert_string_equal(found->end.text, whole->end.text);
    if (found->step_count == 0)
        return;
    assert_int_equal(found->first_index, whole->first_index + first_step);
    check_run_of(&found->table, &whole->table, whole->steps[first_step].first_row);
    for (size_t i = 0; i < found->step_count; i++) {
        assert_int_equal(found->steps[i].rows, whole->steps[first_step + i].rows);
        assert_string_equal(found->steps[i].after.text, whole->steps[first_step + i].after.text);
    }
}

size_t sharing_steps(struct sharing sharing)
{
    size_t per_step = (size_t)sharing.world * sharing.batch_size;
    return (sharing.records + (sharing.drop_last ? 0 : per_step - 1)) / per_step;
}

bool sharing_is_possible(struct sharing sharing)
{
    return sharing.records / sharing.world >= sharing_steps(sharing);
}

/* Whether these could be the first batches of a rank that has `rows` records. */
static bool is_cut_from(const struct pass *pass, size_t rows, struct sharing sharing)
{
    size_t steps = sharing_steps(sharing);
    for (size_t taken = 1; taken <= pass->step_count; taken++) {
        size_t if_full = taken * sharing.batch_size, if_sparing = rows - (steps - taken);
        const struct step *step = &pass->steps[taken - 1];
        if (step->first_row + step->rows != (if_full < if_sparing ? if_full : if_sparing))
            return false;
    }
    return true;
}

static void check_share(const struct pass *pass, struct sharing sharing, size_t most_steps)
{
    size_t steps = sharing_steps(sharing);
    check(pass->step_count == (most_steps < steps ? most_steps : steps),
          "%zu steps, in a share of %zu", pass->step_count, steps);
    size_t rows = sharing.drop_last ? steps * sharing.batch_size : sharing.records / sharing.world;
    bool may_have_more = !sharing.drop_last && sharing.records % sharing.world;
    check(is_cut_from(pass, rows, sharing) ||
              (may_have_more && is_cut_from(pass, rows + 1, sharing)),
          "%zu rows in %zu steps, or their batches, do not suit a share of %zu", pass->table.rows,
          pass->step_count, rows);
}

struct job job_read(struct slotfeed_options options, struct sharing sharing, size_t most_steps)
{
    struct job job = { .ranks = scratch_allocate(sharing.world * sizeof(struct pass)) };
    options.world = sharing.world;
    options.batch_size = sharing.batch_size;
    for (options.rank = 0; options.rank < sharing.world; options.rank++) {
        struct pass *pass = &job.ranks[options.rank];
        *pass = pass_read(options, most_steps);
        check_share(pass, sharing, most_steps);
        assert_string_equal(pass->end.text, job.ranks[0].end.text);
        for (size_t i = 0; i < pass->step_count; i++)
            assert_string_equal(pass->steps[i].after.text, job.ranks[0].steps[i].after.text);
        table_add_all(&job.table, &pass->table);
    }
    return job;
}

struct job job_check_epoch(struct slotfeed_options options, const struct feed *feed,
                           const struct table *records)
{
    struct sharing sharing = { records->rows, options.world ? options.world : 1, feed->batch_size,
                               feed->drop_last };
    struct job job = job_read(options, sharing, ALL_STEPS);
    (feed->drop_last ? check_drawn_from : check_permutation_of)(&job.table, records);
    for (uint32_t rank = 0; !feed->shuffle && rank < sharing.world; rank++)
        check_in_order_of(&job.ranks[rank].table, records);
    check_points_at(&job.ranks[0].end, options.epoch + 1, 0);
    return job;
}

void check_refused_naming(struct slotfeed_options options, const char *setting)
{
    struct slotfeed_error err = trainer_first_failure(options);
    check_ended_with(&err, -EINVAL);
    check_contains(err.message, setting);
}

struct slotfeed_description trainer_count(struct slotfeed_options options)
{
    struct slotfeed_description description;
    struct slotfeed_error err;
    check(slotfeed_describe(&options, true, &description, &err) == 0, "cannot count: %s",
          err.message);
    free(description.slots);
    description.slots = NULL;
    return description;
}
