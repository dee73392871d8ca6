#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shm/socket.h"
#include "tests/support/scratch.h"

static struct sf_error err;

static int listen_on(const char *path)
{
    int listener = -1;
    check(sf_socket_listen(path, &listener, &err) == 0, "%s", err.message);
    return listener;
}

static int connect_to(const char *path)
{
    int connection = -1;
    check(sf_socket_connect(path, &connection, &err) == 0, "%s", err.message);
    return connection;
}

static void only_the_owner_may_reach_a_socket(void **state)
{
    const char *path = scratch_path("owned");
    mode_t earlier_mask = umask(0);
    int listener = listen_on(path);
    umask(earlier_mask);
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    close(listener);
}

static void a_listener_never_blocks_and_knows_its_peer(void **state)
{
    const char *path = scratch_path("peer");
    int listener = listen_on(path);
    assert_int_equal(accept(listener, NULL, NULL), -1);
    int connection = connect_to(path);
    int accepted = accept(listener, NULL, NULL);
    struct sf_peer peer;
    assert_int_equal(sf_socket_peer(accepted, &peer, &err), 0);
    assert_int_equal(peer.pid, getpid());
    assert_int_equal(peer.uid, geteuid());
    close(peer.pidfd);
    close(accepted);
    close(connection);
    close(listener);
}

static void a_live_socket_is_kept(void **state)
{
    const char *path = scratch_path("live");
    int listener = listen_on(path);
    int second;
    assert_int_equal(sf_socket_listen(path, &second, &err), -EADDRINUSE);
    check_contains(err.message, path);
    close(connect_to(path));
    close(listener);
}

static void a_stale_socket_is_replaced(void **state)
{
    const char *path = scratch_path("stale");
    close(listen_on(path));
    int connection;
    assert_int_equal(sf_socket_connect(path, &connection, &err), -ECONNREFUSED);
    check_contains(err.message, "no service is listening");
    int listener = listen_on(path);
    close(connect_to(path));
    close(listener);
}

static void other_files_are_never_removed(void **state)
{
    const char *file = scratch_write("data", "precious");
    const char *link = scratch_path("link");
    close(listen_on(scratch_path("linked")));
    assert_int_equal(symlink("linked", link), 0);

    int listener;
    assert_int_equal(sf_socket_listen(file, &listener, &err), -EEXIST);
    assert_string_equal(scratch_read(file, NULL), "precious");
    assert_int_equal(sf_socket_listen(link, &listener, &err), -EEXIST);
    assert_int_equal(access(link, F_OK), 0);
}

static void unusable_paths_are_explained(void **state)
{
    int fd;
    const char *long_path = scratch_path("%0108d", 0);
    assert_int_equal(sf_socket_listen(long_path, &fd, &err), -ENAMETOOLONG);
    check_contains(err.message, "107");
    assert_int_equal(sf_socket_connect(long_path, &fd, &err), -ENAMETOOLONG);
    assert_int_equal(sf_socket_listen("", &fd, &err), -EINVAL);
    assert_int_equal(sf_socket_listen(scratch_path("missing/socket"), &fd, &err), -ENOENT);
    check_contains(err.message, "missing/socket");
}

static void a_watched_process_is_seen_to_die(void **state)
{
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0)
        _exit(pause());
    struct pollfd watch = { .fd = sf_watch_process(child), .events = POLLIN };
    int events_while_alive = poll(&watch, 1, 0);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    if (watch.fd < 0)
        skip(); /* the kernel has no pidfds */
    assert_int_equal(events_while_alive, 0);
    assert_int_equal(poll(&watch, 1, 0), 1);
    close(watch.fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_owner_may_reach_a_socket),
        cmocka_unit_test(a_listener_never_blocks_and_knows_its_peer),
        cmocka_unit_test(a_live_socket_is_kept),
        cmocka_unit_test(a_stale_socket_is_replaced),
        cmocka_unit_test(other_files_are_never_removed),
        cmocka_unit_test(unusable_paths_are_explained),
        cmocka_unit_test(a_watched_process_is_seen_to_die),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
