#include "consumer/checkpoint/relay.h"

#include <semaphore.h>

#include "base/threads.h"

struct file_turn {
    sf_stage *stage;
    void *context;
    struct sf_piece *piece;
    int rc;
    struct sf_error failure;
    sem_t has_ended;
};

static void take_turn(void *context, size_t task, unsigned worker)
{
    struct file_turn *turn = context;
    turn->rc = turn->stage(turn->context, turn->piece, &turn->failure);
}

static void end_turn(void *context)
{
    sem_post(&((struct file_turn *)context)->has_ended);
}

static int run_both(struct sf_threads *helper, struct file_turn *turn, sf_stage *at_table,
                    struct sf_piece *piece, struct sf_error *err)
{
    struct sf_job job = { .run = take_turn, .finish = end_turn, .context = turn, .tasks = 1 };
    sf_threads_submit(helper, &job);
    int rc = at_table(turn->context, piece, err);
    while (sem_wait(&turn->has_ended) < 0)
        continue;
    return rc == 0 && turn->rc < 0 ? sf_fail(err, turn->rc, "%s", turn->failure.message) : rc;
}

int sf_relay(const struct sf_row_form *form, enum sf_flow flow, sf_stage *at_table,
             sf_stage *at_file, void *context, struct sf_error *err)
{
    struct sf_piece pieces[2] = { 0 }, *filled = &pieces[0], *spare = &pieces[1];
    struct sf_threads *helper = NULL;
    struct file_turn turn = { .stage = at_file, .context = context };
    sem_init(&turn.has_ended, 0, 0);
    int rc = sf_piece_init(filled, form, err);
    rc = rc < 0 ? rc : sf_piece_init(spare, form, err);
    rc = rc < 0 ? rc : sf_threads_create(1, &helper, err);
    rc = rc < 0 ? rc : (flow == SF_TO_FILE ? at_table : at_file)(context, filled, err);
    while (rc == 0 && filled->rows.count > 0) {
        turn.piece = flow == SF_TO_FILE ? filled : spare;
        rc = run_both(helper, &turn, at_table, flow == SF_TO_FILE ? spare : filled, err);
        struct sf_piece *emptied = filled;
        filled = spare;
        spare = emptied;
    }
    sf_threads_destroy(helper);
    sem_destroy(&turn.has_ended);
    sf_piece_free(filled);
    sf_piece_free(spare);
    return rc;
}
