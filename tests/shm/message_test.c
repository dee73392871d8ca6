#include <fcntl.h>
#include <stdalign.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "shm/message.h"
#include "tests/support/testing.h"

enum { TOO_MANY_FDS = 8, HEADER_BYTES = offsetof(struct sf_message, hello) };

static int sender;
static int receiver;
static struct sf_message received;
static int received_fds[SF_MESSAGE_MAX_FDS];
static struct sf_error err;

static int connect_pair(void **state)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
    sender = ends[0];
    receiver = ends[1];
    return 0;
}

static void hang_up(void)
{
    if (sender >= 0)
        close(sender);
    sender = -1;
}

static int close_pair(void **state)
{
    hang_up();
    close(receiver);
    return 0;
}

static int send_kind(int socket, uint32_t kind)
{
    return sf_message_send(socket, &(struct sf_message){ .kind = kind }, NULL, &err);
}

static int receive(void)
{
    return sf_message_receive(receiver, &received, received_fds, &err);
}

/* Whether every copy of the pipe's writing end is closed, once the caller's is. Closes the pipe. */
static bool close_and_find_unused(const int pipe_ends[2])
{
    char byte;
    close(pipe_ends[1]);
    bool is_unused = read(pipe_ends[0], &byte, 1) == 0;
    close(pipe_ends[0]);
    return is_unused;
}

/* Sends what sf_message_send() would not: any bytes, with any number of copies of `fd`. */
static void send_raw(const void *bytes, size_t size, int fd, size_t copies)
{
    alignas(struct cmsghdr) char control[CMSG_SPACE(TOO_MANY_FDS * sizeof fd)] = { 0 };
    struct cmsghdr rights = { .cmsg_len = CMSG_LEN(copies * sizeof fd),
                              .cmsg_level = SOL_SOCKET,
                              .cmsg_type = SCM_RIGHTS };
    memcpy(control, &rights, sizeof rights);
    for (size_t i = 0; i < copies; i++)
        memcpy(control + CMSG_LEN(i * sizeof fd), &fd, sizeof fd);
    struct msghdr packet = { .msg_iov = &(struct iovec){ (void *)bytes, size },
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = copies ? CMSG_SPACE(copies * sizeof fd) : 0 };
    assert_int_equal(sendmsg(sender, &packet, 0), size);
}

static void a_hello_arrives_whole(void **state)
{
    struct sf_message hello = { .kind = SF_MESSAGE_HELLO,
                                .hello = { "clicks", .batch_size = 7, .epochs = UINT64_MAX } };
    assert_int_equal(sf_message_send(sender, &hello, NULL, &err), 0);
    assert_int_equal(receive(), 0);
    assert_int_equal(received.version, SF_PROTOCOL_VERSION);
    assert_int_equal(received.kind, SF_MESSAGE_HELLO);
    assert_string_equal(received.hello.pipeline, "clicks");
    assert_int_equal(received.hello.batch_size, 7);
    assert_int_equal(received.hello.epochs, UINT64_MAX);
    assert_int_equal(receive(), -EAGAIN);
}

static void descriptors_arrive_and_close_on_exec(void **state)
{
    int pipe_ends[2];
    assert_int_equal(pipe2(pipe_ends, O_NONBLOCK), 0);
    int fds[] = { pipe_ends[1], pipe_ends[1], pipe_ends[1] };
    struct sf_message welcome = { .kind = SF_MESSAGE_WELCOME };
    assert_int_equal(sf_message_send(sender, &welcome, fds, &err), 0);
    assert_int_equal(receive(), 0);
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        assert_int_equal(fcntl(received_fds[i], F_GETFD), FD_CLOEXEC);
    sf_message_close_fds(&received, received_fds);
    assert_true(close_and_find_unused(pipe_ends));
}

static void strings_are_terminated(void **state)
{
    struct sf_message message;
    memset(&message, 'x', sizeof message);
    message.kind = SF_MESSAGE_HELLO;
    assert_int_equal(sf_message_send(sender, &message, NULL, &err), 0);
    assert_int_equal(receive(), 0);
    assert_int_equal(strlen(received.hello.pipeline), SF_NAME_BYTES - 1);

    message.kind = SF_MESSAGE_REFUSAL;
    assert_int_equal(sf_message_send(sender, &message, NULL, &err), 0);
    assert_int_equal(receive(), 0);
    assert_int_equal(strlen(received.refusal.message), SF_ERROR_BYTES - 1);
}

static void malformed_messages_are_refused_and_leak_no_descriptor(void **state)
{
    static const struct {
        uint32_t kind;
        size_t bytes;
        size_t fds;
    } cases[] = {
        { 0, HEADER_BYTES, 0 },
        { 1000, HEADER_BYTES, 1 },
        { SF_MESSAGE_DOORBELL, 3, 0 },
        { SF_MESSAGE_DOORBELL, HEADER_BYTES + 1, 0 },
        { SF_MESSAGE_DOORBELL, HEADER_BYTES, 1 },
        { SF_MESSAGE_HELLO, HEADER_BYTES + sizeof(struct sf_hello) - 1, 0 },
        { SF_MESSAGE_REFUSAL, 2 * sizeof(struct sf_message), 0 },
        { SF_MESSAGE_CONNECT, HEADER_BYTES, 0 },
        { SF_MESSAGE_CONNECT, HEADER_BYTES, 1 },
        { SF_MESSAGE_WELCOME, HEADER_BYTES + sizeof(struct sf_welcome), 4 },
        { SF_MESSAGE_WELCOME, HEADER_BYTES + sizeof(struct sf_welcome), TOO_MANY_FDS },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sf_message bytes[2] = { { .version = SF_PROTOCOL_VERSION, .kind = cases[i].kind } };
        int pipe_ends[2];
        assert_int_equal(pipe2(pipe_ends, O_NONBLOCK), 0);
        send_raw(bytes, cases[i].bytes, pipe_ends[1], cases[i].fds);
        check(receive() == -EPROTO, "case %zu was not refused", i);
        check(close_and_find_unused(pipe_ends), "case %zu leaked a descriptor", i);
    }
}

static void another_version_is_refused_naming_both(void **state)
{
    struct sf_message message = { .version = 77, .kind = SF_MESSAGE_DOORBELL };
    send_raw(&message, HEADER_BYTES, -1, 0);
    assert_int_equal(receive(), -EPROTO);
    check_contains(err.message, "version 77");
    check_contains(err.message, "version 4");
}

static void a_full_socket_does_not_block(void **state)
{
    int rc = 0;
    while (rc == 0)
        rc = send_kind(sender, SF_MESSAGE_DOORBELL);
    assert_int_equal(rc, -EAGAIN);
}

static void a_hang_up_raises_no_signal(void **state)
{
    hang_up();
    assert_int_equal(send_kind(receiver, SF_MESSAGE_DOORBELL), -EPIPE);
    assert_int_equal(receive(), -EPIPE);
}

static void a_refusal_outlives_a_sender_that_never_read(void **state)
{
    assert_int_equal(send_kind(receiver, SF_MESSAGE_HELLO), 0);
    assert_int_equal(send_kind(sender, SF_MESSAGE_REFUSAL), 0);
    hang_up();
    assert_int_equal(receive(), 0);
    assert_int_equal(received.kind, SF_MESSAGE_REFUSAL);
    assert_int_equal(receive(), -EPIPE);
}

#define pair_test(test) cmocka_unit_test_setup_teardown(test, connect_pair, close_pair)

int main(void)
{
    const struct CMUnitTest tests[] = {
        pair_test(a_hello_arrives_whole),
        pair_test(descriptors_arrive_and_close_on_exec),
        pair_test(strings_are_terminated),
        pair_test(malformed_messages_are_refused_and_leak_no_descriptor),
        pair_test(another_version_is_refused_naming_both),
        pair_test(a_full_socket_does_not_block),
        pair_test(a_hang_up_raises_no_signal),
        pair_test(a_refusal_outlives_a_sender_that_never_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
