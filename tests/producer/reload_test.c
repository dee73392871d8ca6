/* SIGHUP, and files that come while trainers read. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "tests/support/backend.h"
#include "tests/support/ranks.h"
#include "tests/support/scratch.h"

/* Small enough that many epochs wait in a ring. */
enum { FILE_ROWS = 60, BATCH_SIZE = 10, TWO_FILES = 2 * FILE_ROWS, THREE_FILES = 3 * FILE_ROWS };

struct scene {
    struct service *service;
    const char *folder;
    size_t service_section_bytes;
    size_t reloads;
};

/* Its records are the numbers from number * FILE_ROWS. */
static const char *write_file(const char *folder, int number)
{
    const char *text = "";
    for (int row = 0; row < FILE_ROWS; row++)
        text = scratch_format("%s%d\n", text, number * FILE_ROWS + row);
    return scratch_write(scratch_format("%s/%d.txt", folder, number), "%s", text);
}

static void configure(struct scene *scene, const char *settings)
{
    scene->service->ini.size = scene->service_section_bytes;
    service_add(scene->service, "base", "files = %s/*.txt\nheader = no\nbatch_size = %d\n%s\n%s",
                scene->folder, BATCH_SIZE, strstr(settings, "slots") ? "" : "slots = n:int",
                settings);
    service_write_ini(scene->service);
}

/* With the files 1 and 3. */
static struct scene start(const char *folder, const char *settings)
{
    struct scene scene = { service_create("threads = 2\nmemory = 256MiB\ncache = none"), folder, 0,
                           0 };
    scene.service_section_bytes = scene.service->ini.size;
    write_file(folder, 1);
    write_file(folder, 3);
    configure(&scene, settings);
    service_start(scene.service);
    return scene;
}

static size_t count_in_log(const struct scene *scene, const char *text)
{
    const void *mark = scratch_mark();
    size_t count = 0;
    for (const char *at = scratch_read(scene->service->log_path, NULL); (at = strstr(at, text));
         at++)
        count++;
    scratch_rewind(mark);
    return count;
}

static void reload(struct scene *scene)
{
    assert_return_code(kill(scene->service->producer, SIGHUP), errno);
    scene->reloads++;
    wait_until(count_in_log(scene, ": reloaded ") + count_in_log(scene, ": cannot reload") ==
               scene->reloads);
}

static struct slotfeed_options rank_options(const struct scene *scene, uint32_t rank,
                                            uint32_t world)
{
    struct slotfeed_options options = trainer_options(scene->service, NULL);
    options.rank = rank;
    options.world = world;
    return options;
}

static struct slotfeed_reader *attach(const struct scene *scene)
{
    return trainer_open(rank_options(scene, 0, 1));
}

static size_t rest_rows(struct slotfeed_reader *reader)
{
    return pass_continue(reader, ALL_STEPS).table.rows;
}

static void take_one(struct slotfeed_reader *reader)
{
    trainer_release(trainer_take(reader));
}

static void a_bad_file_changes_nothing_and_says_why(void **state)
{
    static const char *const mistakes[][2] = {
        { "shuffle = yes\nbatch_sise = 3", "batch_sise" },
        { "shuffle = yes\n[pipeline.more]\nextends = base\nfiles = absent.txt", "absent.txt" },
        { "shuffle = yes\n[pipeline.more]\nextends = base\nheader = yes", "pipeline more" },
        { "slots = n:int m:int", "1.txt:1: slot m" },
    };
    struct scene scene = start("bad", "");
    struct slotfeed_reader *reader = attach(&scene);
    struct pass before = pass_continue(reader, ALL_STEPS);
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        configure(&scene, mistakes[i][0]);
        reload(&scene);
        assert_int_equal(count_in_log(&scene, "nothing has changed"), i + 1);
        assert_int_not_equal(count_in_log(&scene, mistakes[i][1]), 0);
        struct table again = pass_continue(reader, ALL_STEPS).table;
        check_run_of(&again, &before.table, 0);
    }
    unlink(scene.service->ini_path);
    reload(&scene);
    struct pass newcomer = pass_read(rank_options(&scene, 0, 1), ALL_STEPS);
    check_rest_of_pass(&newcomer, &before, 0);
    assert_int_equal(count_in_log(&scene, " reads base"), 2);
    slotfeed_reader_close(reader);
    service_stop(scene.service);
}

static void an_epoch_ends_as_it_began_and_the_next_is_new(void **state)
{
    struct scene scene = start("follow", "");
    struct slotfeed_options options = rank_options(&scene, 0, 1);
    struct pass old = pass_read(options, ALL_STEPS);
    struct slotfeed_reader *reader = attach(&scene);
    struct slotfeed_batch *held = trainer_take(reader);

    write_file(scene.folder, 2);
    configure(&scene, "shuffle = yes\n[pipeline.second]\nextends = base");
    reload(&scene);
    struct pass rest = pass_continue(reader, ALL_STEPS);
    check_rest_of_pass(&rest, &old, 1);

    options.pipeline = "base";
    for (options.epoch = 1; options.epoch < 3; options.epoch++) {
        struct pass next = pass_continue(reader, ALL_STEPS), fresh = pass_read(options, ALL_STEPS);
        assert_int_equal(next.table.rows, THREE_FILES);
        check_rest_of_pass(&next, &fresh, 0);
    }
    struct slotfeed_position after_held;
    slotfeed_batch_position(held, &after_held);
    assert_string_equal(after_held.text, old.steps[0].after.text);
    check_batch(reader, held, &old.table);
    slotfeed_reader_close(reader);
    service_stop(scene.service);
}

static void a_trainer_that_cannot_follow_is_told_why(void **state)
{
    struct scene scene = start("stranded", "[pipeline.doomed]\nextends = base");
    struct slotfeed_reader *readers[] = { trainer_open(trainer_options(scene.service, "base")),
                                          trainer_open(trainer_options(scene.service, "doomed")) };
    static const char *const reasons[] = { "at slot n", "no pipeline is called \"doomed\"" };
    configure(&scene, "slots = n:float");
    reload(&scene);
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        assert_int_equal(rest_rows(readers[i]), TWO_FILES);
        struct epoch next = trainer_finish_epoch(readers[i], 1, 0);
        assert_int_equal(next.batches, 0);
        check_contains(next.end.message, reasons[i]);
        slotfeed_reader_close(readers[i]);
    }
    service_stop(scene.service);
}

static void ranks_agree_though_a_reload_falls_between_them(void **state)
{
    struct scene scene = start("ranks", "");
    struct slotfeed_reader *early = trainer_open(rank_options(&scene, 0, 2));
    write_file(scene.folder, 2); /* without a reload, too late for this job */
    struct slotfeed_reader *late = trainer_open(rank_options(&scene, 1, 2));
    assert_int_equal(rest_rows(early) + rest_rows(late), TWO_FILES);

    take_one(early);
    configure(&scene, "drop_last = yes");
    reload(&scene);
    assert_int_equal(rest_rows(late), FILE_ROWS);
    assert_int_equal(rest_rows(early), FILE_ROWS - BATCH_SIZE);
    assert_int_equal(rest_rows(early) + rest_rows(late), THREE_FILES);

    /* Another job that looks the same is not held back. */
    take_one(early);
    take_one(late);
    write_file(scene.folder, 4);
    reload(&scene);
    struct slotfeed_options other = rank_options(&scene, 0, 2);
    other.epoch = 3;
    assert_int_equal(pass_read(other, ALL_STEPS).table.rows, TWO_FILES);
    slotfeed_reader_close(early);
    slotfeed_reader_close(late);
    service_stop(scene.service);
}

static void a_rank_is_refused_files_that_changed_under_its_peer(void **state)
{
    struct scene scene = start("rewritten", "");
    struct slotfeed_reader *early = trainer_open(rank_options(&scene, 0, 2));
    scratch_write("rewritten/3.txt", "1\n2\n");
    check_contains(trainer_first_failure(rank_options(&scene, 1, 2)).message, "other ranks");
    slotfeed_reader_close(early);
    assert_int_equal(pass_read(rank_options(&scene, 1, 2), ALL_STEPS).table.rows,
                     FILE_ROWS / 2 + 1);
    service_stop(scene.service);
}

static void a_restart_between_two_ranks_beginnings_mixes_no_epoch(void **state)
{
    struct scene scene = start("parted", "");
    struct slotfeed_reader *early = trainer_open(rank_options(&scene, 0, 2));
    take_one(early);
    service_kill(scene.service);
    write_file(scene.folder, 2);
    service_start(scene.service);
    struct slotfeed_reader *late = trainer_open(rank_options(&scene, 1, 2));
    usleep(250000); /* a reader looks for its producer's death only so often */
    struct slotfeed_error end = trainer_finish_epoch(early, 0, 1).end;
    check_ended_with(&end, -ESTALE);
    check_contains(end.message, "other ranks");
    slotfeed_reader_close(early);
    slotfeed_reader_close(late);
    service_stop(scene.service);
}

static void *reload_often(void *service)
{
    for (int i = 0; i < 300; i++, usleep(1000))
        kill(((struct service *)service)->producer, SIGHUP);
    return NULL;
}

static void ranks_agree_in_a_storm_of_reloads(void **state)
{
    enum { WORLD = 3, EPOCHS = 40 };
    struct scene scene = start("storm", "shuffle = yes");
    struct slotfeed_reader *ranks[WORLD];
    for (uint32_t i = 0; i < WORLD; i++)
        ranks[i] = trainer_open(rank_options(&scene, i, WORLD));
    pthread_t thread;
    pthread_create(&thread, NULL, reload_often, scene.service);
    for (int epoch = 0; epoch < EPOCHS; epoch++) {
        struct slotfeed_position after[WORLD];
        for (int turn = 0; turn < WORLD; turn++) {
            after[turn] = pass_continue(ranks[(epoch + turn) % WORLD], 1).end;
            assert_string_equal(after[turn].text, after[0].text);
            if (turn == epoch % WORLD)
                rename(write_file("storm-staging", 4 + epoch),
                       scratch_path("storm/%d.txt", 4 + epoch));
        }
        for (int i = 0; i < WORLD; i++)
            rest_rows(ranks[i]);
    }
    pthread_join(thread, NULL);
    for (int i = 0; i < WORLD; i++)
        slotfeed_reader_close(ranks[i]);
    service_stop(scene.service);
}

static void check_position_keeps_its_files(const char *folder, int new_file, uint32_t world)
{
    describe_case("file %d, %u ranks", new_file, world);
    struct scene scene = start(folder, "shuffle = yes");
    struct slotfeed_options options = rank_options(&scene, 0, world);
    struct pass whole = pass_read(options, ALL_STEPS);
    struct slotfeed_reader *survivor = trainer_open(options);
    take_one(survivor);
    service_kill(scene.service);
    /* As from a copy that keeps times. */
    const struct timespec long_ago[] = { { 1, 0 }, { 1, 0 } };
    usleep(20000); /* a file's times move in ticks */
    utimensat(AT_FDCWD, write_file(folder, new_file), long_ago, 0);
    service_start(scene.service);

    options.position = whole.steps[0].after.text;
    struct slotfeed_reader *readers[] = { survivor, trainer_open(options) };
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        usleep(250000); /* until it has noticed that the batches in its ring are a dead one's */
        struct pass rest = pass_continue(readers[i], ALL_STEPS);
        check_rest_of_pass(&rest, &whole, 1);
        assert_int_equal(rest_rows(readers[i]), THREE_FILES / world);
        slotfeed_reader_close(readers[i]);
    }
    options.position = whole.end.text;
    assert_int_equal(pass_read(options, ALL_STEPS).table.rows, THREE_FILES / world);

    unlink(scratch_path("%s/1.txt", folder));
    write_file(folder, 5);
    options.position = whole.steps[0].after.text;
    check_refused_naming(options, "files");
    service_stop(scene.service);
}

static void a_position_keeps_its_files_across_a_restart(void **state)
{
    check_position_keeps_its_files("before", 0, 1);
    check_position_keeps_its_files("between", 2, 2);
    check_position_keeps_its_files("after", 4, 1);
}

static uint64_t count_walks(struct slotfeed_reader *reader, struct slotfeed_error *end)
{
    uint64_t walks = 0;
    for (struct slotfeed_batch *batch;
         slotfeed_reader_next(reader, PATIENCE_MILLISECONDS, &batch, end) == 0;
         trainer_release(batch))
        walks += slotfeed_batch_info(batch)->rows;
    return walks;
}

static void a_graph_is_followed_while_its_nodes_stay(void **state)
{
    const char *walks = "[graph.g]\nedges = edges\n[pipeline.walks]\nkind = walks\ngraph = g\n"
                        "output = walks\nwalks_per_node =";
    struct scene scene = start("graph", scratch_format("%s 1", walks));
    struct slotfeed_reader *reader = trainer_open(trainer_options(scene.service, "walks"));
    struct slotfeed_error err;
    scratch_write("edges/second", "3 1\n");
    configure(&scene, scratch_format("%s 2", walks));
    reload(&scene);
    assert_int_equal(count_walks(reader, &err), 3);
    assert_int_equal(count_walks(reader, &err), 6);
    scratch_write("edges/third", "3 9\n");
    reload(&scene);
    assert_int_equal(count_walks(reader, &err), 0);
    check_contains(err.message, "open a new reader");
    slotfeed_reader_close(reader);
    service_stop(scene.service);
}

static void a_graph_keeps_its_files_for_positions_and_ranks(void **state)
{
    scratch_write("ring/b", "1 2\n2 3\n3 4\n4 1\n");
    struct scene scene = start("graph", "[graph.g]\nedges = ring\nnode_ids = original\n"
                                        "[pipeline.walks]\nkind = walks\n"
                                        "graph = g\noutput = walks\nwalks_per_node = 2\n"
                                        "batch_size = 1");
    struct slotfeed_options options = rank_options(&scene, 0, 2);
    options.pipeline = "walks";
    struct slotfeed_error err;
    struct slotfeed_position position;
    struct slotfeed_reader *ranks[] = { trainer_open(options), NULL };
    take_one(ranks[0]);
    slotfeed_reader_position(ranks[0], &position);
    scratch_write("ring/a", "5 6\n");
    options.rank = 1;
    ranks[1] = trainer_open(options);
    assert_int_equal(count_walks(ranks[1], &err), 4);
    slotfeed_reader_close(ranks[0]);
    slotfeed_reader_close(ranks[1]);

    service_stop(scene.service);
    service_start(scene.service);
    options.position = position.text;
    struct slotfeed_reader *resumed = trainer_open(options);
    assert_int_equal(count_walks(resumed, &err), 3);
    assert_int_equal(count_walks(resumed, &err), 6);
    slotfeed_reader_close(resumed);
    service_stop(scene.service);
}

static void what_needs_a_restart_is_named_and_kept(void **state)
{
    struct scene scene = start("fixed", "");
    scratch_write(basename(scene.service->ini_path),
                  "[service]\nsocket = elsewhere\nmemory = 4MiB\n"
                  "[pipeline.new]\nfiles = fixed/1.txt\nslots = n:int\nheader = no\n");
    reload(&scene);
    assert_int_equal(count_in_log(&scene, "`socket` keeps its old value"), 1);
    assert_int_equal(count_in_log(&scene, "`memory` keeps its old value"), 1);
    assert_int_equal(trainer_read(trainer_options(scene.service, "new")).rows, FILE_ROWS);
    service_stop(scene.service);
}

static void a_reload_that_hangs_holds_up_no_trainer(void **state)
{
    struct scene scene = start("slow", "");
    const char *path = scene.service->ini_path;
    unlink(path);
    assert_return_code(mkfifo(path, 0600), errno);
    kill(scene.service->producer, SIGHUP);
    int writer;
    wait_until((writer = open(path, O_WRONLY | O_NONBLOCK)) >= 0);
    assert_int_equal(pass_read(rank_options(&scene, 0, 1), ALL_STEPS).table.rows, TWO_FILES);
    assert_int_equal(count_in_log(&scene, "cannot reload"), 0);
    close(writer);
    service_stop(scene.service);
}

static void a_trainer_that_is_preparing_holds_up_no_reload(void **state)
{
    struct scene scene =
        start("preparing", "shuffle = yes\npipe_command = \"touch began; sleep 200\"");
    int out = open_for_output(scratch_path("preparing.out"));
    const char *dump[] = { slotfeed_command(), "dump", scene.service->socket, NULL };
    pid_t trainer = process_start(dump, out, out, NULL);
    close(out);
    wait_until(access(scratch_path("began"), F_OK) == 0);
    reload(&scene);
    assert_int_equal(count_in_log(&scene, ": reloaded "), 1);
    process_kill(trainer);
    service_stop(scene.service);
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    scratch_write("edges/first", "1 2\n2 3\n");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bad_file_changes_nothing_and_says_why),
        cmocka_unit_test(an_epoch_ends_as_it_began_and_the_next_is_new),
        cmocka_unit_test(a_trainer_that_cannot_follow_is_told_why),
        cmocka_unit_test(ranks_agree_though_a_reload_falls_between_them),
        cmocka_unit_test(a_rank_is_refused_files_that_changed_under_its_peer),
        cmocka_unit_test(a_restart_between_two_ranks_beginnings_mixes_no_epoch),
        cmocka_unit_test(ranks_agree_in_a_storm_of_reloads),
        cmocka_unit_test(a_position_keeps_its_files_across_a_restart),
        cmocka_unit_test(a_graph_is_followed_while_its_nodes_stay),
        cmocka_unit_test(a_graph_keeps_its_files_for_positions_and_ranks),
        cmocka_unit_test(what_needs_a_restart_is_named_and_kept),
        cmocka_unit_test(a_reload_that_hangs_holds_up_no_trainer),
        cmocka_unit_test(a_trainer_that_is_preparing_holds_up_no_reload),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
