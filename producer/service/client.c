#include "producer/service/client.h"

#include <poll.h>
#include <unistd.h>

#include "base/log.h"
#include "base/sizes.h"
#include "producer/service/seats.h"

bool sf_client_has_gone(const struct sf_client *client)
{
    struct pollfd signs[] = { { .fd = client->socket },
                              { .fd = client->peer.pidfd, .events = POLLIN } };
    return poll(signs, SF_COUNT_OF(signs), 0) > 0;
}

void sf_client_close(const struct sf_client *client)
{
    sf_seat_leave(client);
    close(client->socket);
    if (client->peer.pidfd >= 0)
        close(client->peer.pidfd);
}

void sf_client_log_failure(const struct sf_client *client, const char *what,
                           const struct sf_error *reason)
{
    sf_log(reason->code == -EPIPE ? SF_LOG_INFO : SF_LOG_TRAINERS_ERROR,
           "trainer %d of user %u %s: %s", (int)client->peer.pid, (unsigned)client->peer.uid, what,
           reason->message);
}

void sf_client_refuse(const struct sf_client *client, const struct sf_error *reason)
{
    struct sf_message message = { .kind = SF_MESSAGE_REFUSAL, .refusal = *reason };
    struct sf_error ignored; /* it may be gone already */
    sf_message_send(client->socket, &message, NULL, &ignored);
    if (reason->code != SF_NEEDS_DEVICE)
        sf_client_log_failure(client, "refused", reason);
    sf_client_close(client);
}
