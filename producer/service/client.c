#include "producer/service/client.h"

#include <unistd.h>

#include "base/log.h"

struct sf_welcome sf_welcome_to(const struct sf_source *source, const struct sf_plan *plan)
{
    return (struct sf_welcome){ .batch_size = plan->start.batch_size,
                                .is_live = plan->is_live,
                                .input_bytes = source->bytes,
                                .start = plan->start };
}

void sf_client_close(const struct sf_client *client)
{
    close(client->socket);
    if (client->peer.pidfd >= 0)
        close(client->peer.pidfd);
}

void sf_client_refuse(const struct sf_client *client, const struct sf_error *reason)
{
    struct sf_message message = { .kind = SF_MESSAGE_REFUSAL, .refusal = *reason };
    struct sf_error ignored; /* it may be gone already */
    sf_message_send(client->socket, &message, NULL, &ignored);
    sf_log(SF_LOG_INFO, "trainer %d refused: %s", (int)client->peer.pid, reason->message);
    sf_client_close(client);
}
