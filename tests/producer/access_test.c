/* Who may read which pipeline, what a trainer can ask of a service, and how much it may take. */
#include <errno.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "shm/message.h"
#include "shm/recipe.h"
#include "shm/socket.h"
#include "tests/support/generate.h"
#include "tests/support/scratch.h"
#include "tests/support/trainer.h"

enum { ALICE = 4001, BOB = 4002, NO_GROUP = 5000, RED = 5001, BLUE = 5002, MANY_GROUPS = 300 };

static struct feed *feed;

static int write_feed(void **state)
{
    feed = generate_numbered("private", 100000);
    feed->batch_size = 1000;
    scratch_write("edges.txt", "1 2\n2 1\n");
    return chmod(scratch_folder(), 0711);
}

static struct service *start_with(const char *settings, bool has_groups)
{
    struct service *service = service_create("threads = 2\n%s", settings);
    service_add_feed(service, feed);
    if (has_groups) {
        service_add(service, "red", "extends = private\ngroups = %d", RED);
        service_add(service, "withdrawn", "extends = red\ngroups =");
        buffer_add_text(&service->ini, "[graph.small]\nedges = edges.txt\n");
        service_add(service, "purple", "kind = walks\ngroups = %d, %d", BLUE, RED);
    }
    service_start(service);
    return service;
}

/* This process becomes one of these made-up users, for as long as it takes to attach. */
struct user {
    uid_t uid;
    gid_t group;
    gid_t last_of_many;
};

static void become(struct user user)
{
    gid_t groups[MANY_GROUPS];
    for (size_t i = 0; i < MANY_GROUPS; i++)
        groups[i] = i + 1 < MANY_GROUPS ? (gid_t)(100 + i) : user.last_of_many;
    if (setgroups(user.last_of_many ? MANY_GROUPS : 0, groups) < 0 || setegid(user.group) < 0 ||
        seteuid(user.uid) < 0)
        skip(); /* only root can */
}

static void become_root_again(void)
{
    assert_true(seteuid(0) == 0 && setegid(0) == 0 && setgroups(0, NULL) == 0);
}

static struct slotfeed_reader *open_as(struct user user, const struct service *service,
                                       const char *pipeline, struct slotfeed_error *err)
{
    struct slotfeed_options options = trainer_options(service, pipeline);
    struct slotfeed_reader *reader;
    options.reconnect_ms = -1;
    become(user);
    slotfeed_reader_open(&options, &reader, err);
    become_root_again();
    return reader;
}

static void check_may_read(struct user user, const struct service *service, const char *pipeline)
{
    struct slotfeed_error err;
    struct slotfeed_reader *reader = open_as(user, service, pipeline, &err);
    check(reader, "%s", err.message);
    trainer_take(reader);
    slotfeed_reader_close(reader);
}

static struct slotfeed_error refusal_of(struct user user, const struct service *service,
                                        const char *pipeline)
{
    struct slotfeed_error err;
    assert_null(open_as(user, service, pipeline, &err));
    return err;
}

static mode_t mode_of(const struct service *service)
{
    struct stat status;
    assert_return_code(stat(service->socket, &status), errno);
    return status.st_mode & ACCESSPERMS;
}

static void by_default_only_the_services_user_is_served(void **state)
{
    const struct user alice = { ALICE, RED, 0 };
    struct service *service = *state = start_with("", false);
    assert_int_equal(mode_of(service), 0600);
    check_contains(refusal_of(alice, service, NULL).message, strerror(EACCES));

    assert_return_code(chmod(service->socket, 0666), errno);
    struct slotfeed_error err = refusal_of(alice, service, feed->name);
    check_ended_with(&err, -EACCES);
    check_contains(err.message, "user 4001 may read no pipeline");
}

static void a_group_reads_its_pipelines_and_learns_of_no_other(void **state)
{
    const struct user red = { ALICE, RED, 0 }, blue = { BOB, NO_GROUP, BLUE };
    struct service *service = *state = start_with("", true);
    wait_until(mode_of(service) == 0666);
    check_may_read(red, service, "red");
    check_may_read(red, service, "purple");
    check_may_read(blue, service, "purple");
    check_may_read(blue, service, NULL);
    assert_string_equal(refusal_of(red, service, NULL).message,
                        "there are several pipelines; name one of: red, purple");
    const char *hidden[] = { "private", "red", "withdrawn", "unheard_of" };
    for (size_t i = 0; i < COUNT_OF(hidden); i++)
        assert_string_equal(
            refusal_of(blue, service, hidden[i]).message,
            scratch_format("no pipeline is called \"%s\"; choose from: purple", hidden[i]));
    assert_int_equal(refusal_of(red, service, "withdrawn").code, -ENOENT);
    assert_int_equal(refusal_of((struct user){ BOB, NO_GROUP, NO_GROUP }, service, "red").code,
                     -EACCES);

    struct slotfeed_options options = trainer_options(service, "private");
    struct slotfeed_description description;
    become(red);
    int code = slotfeed_describe(&options, true, &description, NULL);
    become_root_again();
    assert_int_equal(code, -ENOENT);
}

static void groups_may_be_named_but_must_exist(void **state)
{
    const struct group *own = getgrgid(getegid());
    check(own, "this process's group has no name");
    struct service *named = service_create("threads = 2");
    service_add(named, "named", "%sgroups = \"%s\"", feed_settings(feed), own->gr_name);
    service_start(*state = named);
    check_may_read((struct user){ ALICE, getegid(), 0 }, named, NULL);

    struct service *misspelt = service_create("threads = 2");
    service_add(misspelt, "misspelt", "%sgroups = no-such-group", feed_settings(feed));
    check_failure(run_slotfeed("serve", service_write_ini(misspelt)),
                  "groups: this machine has no group \"no-such-group\"");
}

static void a_service_takes_no_recipe_and_no_path(void **state)
{
    struct service *service = *state = start_with("", false);
    const char *settings[] = { "files=edges.txt", "slots=a:id", "pipe_command=touch ran" };
    const struct sf_recipe recipe = { NULL, scratch_folder(), settings, COUNT_OF(settings) };
    struct sf_message message = { .kind = SF_MESSAGE_CONNECT };
    struct sf_error err;
    int connection = -1, fds[SF_MESSAGE_MAX_FDS];
    check(sf_socket_connect(service->socket, &connection, &err) == 0 &&
              sf_recipe_seal(&recipe, &fds[1], &err) == 0,
          "%s", err.message);
    fds[0] = fds[1];
    assert_int_equal(sf_message_send(connection, &message, fds, &err), 0);
    poll(&(struct pollfd){ .fd = connection, .events = POLLIN }, 1, PATIENCE_MILLISECONDS);
    assert_int_equal(sf_message_receive(connection, &message, fds, &err), 0);
    assert_int_equal(message.kind, SF_MESSAGE_REFUSAL);
    close(connection);

    const char *names[] = { "edges.txt", "../private", "$(touch ran)", "@edges.txt" };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        check_contains(trainer_first_failure(trainer_options(service, names[i])).message,
                       "no pipeline is called");
    assert_int_equal(access(scratch_path("ran"), F_OK), -1);
}

static void one_trainer_too_many_is_refused_until_another_leaves(void **state)
{
    struct service *service = *state = start_with("max_trainers = 2", false);
    struct slotfeed_options options = trainer_options(service, NULL);
    struct slotfeed_reader *first = trainer_open(options), *second = trainer_open(options);
    struct slotfeed_error err = trainer_first_failure(options);
    check_ended_with(&err, -EUSERS);
    check_contains(err.message, "`max_trainers = 2`");
    for (int i = 0; i < 20; i++) {
        slotfeed_reader_close(second);
        second = trainer_open(options);
    }
    slotfeed_reader_close(first);
    slotfeed_reader_close(second);
}

static void reload(const struct service *service)
{
    service_write_ini(service);
    assert_return_code(kill(service->producer, SIGHUP), errno);
    wait_until(strstr(scratch_read(service->log_path, NULL), ": reloaded "));
}

static void a_reload_costs_no_trainer_its_seat(void **state)
{
    struct service *service = *state = start_with("max_trainers = 1", false);
    struct slotfeed_reader *reader = trainer_open(trainer_options(service, NULL));
    trainer_take(reader); /* which keeps the old connection */
    reload(service);
    trainer_finish_epoch(reader, 0, 1);
    struct epoch next = trainer_finish_epoch(reader, 1, 0);
    check_ended_with(&next.end, -ENODATA);
    slotfeed_reader_close(reader);
}

static void a_reload_can_close_the_service_to_a_group(void **state)
{
    const struct user alice = { ALICE, RED, 0 };
    struct service *service = *state = start_with("", true);
    wait_until(mode_of(service) == 0666);
    check_may_read(alice, service, "red");
    service->ini.size = (size_t)(strstr(service->ini.bytes, "[pipeline.red]") - service->ini.bytes);
    reload(service);
    assert_int_equal(mode_of(service), 0600);
    assert_int_equal(refusal_of(alice, service, "red").code, -EACCES);
}

static void one_user_cannot_take_every_seat(void **state)
{
    const struct user alice = { ALICE, RED, 0 }, bob = { BOB, RED, 0 };
    struct service *service = *state = start_with("max_user_trainers = 1", true);
    wait_until(mode_of(service) == 0666);
    struct slotfeed_reader *reader = open_as(alice, service, "red", NULL);
    assert_non_null(reader);
    check_contains(refusal_of(alice, service, "purple").message, "`max_user_trainers = 1`");
    check_may_read(bob, service, "red");
    slotfeed_reader_close(reader);
}

static void check_exceeds_trainer_memory(struct slotfeed_options options, const char *advice)
{
    struct slotfeed_error err = trainer_first_failure(options);
    check_ended_with(&err, -ENOMEM);
    check_contains(err.message, "`trainer_memory = 2MiB`");
    check_contains(err.message, advice);
}

static void a_trainer_stays_within_trainer_memory_or_is_refused(void **state)
{
    struct service *service = *state = start_with("trainer_memory = 2MiB", true);
    check_feed(service, feed);
    struct slotfeed_options options = trainer_options(service, "private");
    options.shuffle = SLOTFEED_SHUFFLE_ON;
    check_exceeds_trainer_memory(options, "shuffle_window");
    options.shuffle = SLOTFEED_SHUFFLE_OFF;
    options.batch_size = 20000;
    check_exceeds_trainer_memory(options, "batch_size");
}

static int stop_service(void **state)
{
    if (*state)
        service_stop(*state);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(by_default_only_the_services_user_is_served, stop_service),
        cmocka_unit_test_teardown(a_group_reads_its_pipelines_and_learns_of_no_other, stop_service),
        cmocka_unit_test_teardown(groups_may_be_named_but_must_exist, stop_service),
        cmocka_unit_test_teardown(a_service_takes_no_recipe_and_no_path, stop_service),
        cmocka_unit_test_teardown(one_trainer_too_many_is_refused_until_another_leaves,
                                  stop_service),
        cmocka_unit_test_teardown(a_reload_costs_no_trainer_its_seat, stop_service),
        cmocka_unit_test_teardown(a_reload_can_close_the_service_to_a_group, stop_service),
        cmocka_unit_test_teardown(one_user_cannot_take_every_seat, stop_service),
        cmocka_unit_test_teardown(a_trainer_stays_within_trainer_memory_or_is_refused,
                                  stop_service),
    };
    return cmocka_run_group_tests(tests, write_feed, NULL);
}
