#include "producer/service/seats.h"

#include <pthread.h>

#include "base/sizes.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct seat {
    struct sf_client client;
    bool is_for_description;
} * seated;
static size_t seated_count;
static size_t seated_capacity;

/*
 * A trainer that has just left must not keep out its successor, though it has yet to be cleared
 * away. But those too are bounded, for each may hold a thread. `user` is NULL for all users.
 */
static bool is_full(const uid_t *user, uint32_t limit, uint32_t flags)
{
    bool describes = flags & SF_HELLO_DESCRIBE;
    size_t all = 0;
    size_t present = 0;
    if (seated_count < limit)
        return false;
    for (const struct seat *seat = seated; seat < seated + seated_count; seat++) {
        if ((user && seat->client.peer.uid != *user) || seat->is_for_description != describes)
            continue;
        all++;
        present += !sf_client_has_gone(&seat->client);
    }
    size_t room = describes || flags & SF_HELLO_HAD_SEAT ? 2 * (size_t)limit : limit;
    return present >= room || all >= room + limit;
}

static int add(const struct sf_client *client, uint32_t flags, const struct sf_config *config,
               struct sf_error *err)
{
    if (config->max_user_trainers && is_full(&client->peer.uid, config->max_user_trainers, flags))
        return sf_fail(err, -EUSERS,
                       "user %u has as many trainers as `max_user_trainers = %u` allows; close "
                       "one, or raise that limit under [service]",
                       (unsigned)client->peer.uid, config->max_user_trainers);
    if (is_full(NULL, config->max_trainers, flags))
        return sf_fail(err, -EUSERS,
                       "the service has as many trainers as `max_trainers = %u` allows; wait for "
                       "one to leave, or raise that limit under [service]",
                       config->max_trainers);
    if (!sf_grow(&seated, &seated_capacity, seated_count + 1, sizeof *seated))
        return sf_fail_memory(err);
    seated[seated_count++] = (struct seat){ *client, (flags & SF_HELLO_DESCRIBE) != 0 };
    return 0;
}

int sf_seat_take(const struct sf_client *client, uint32_t flags, const struct sf_config *config,
                 struct sf_error *err)
{
    pthread_mutex_lock(&lock);
    int rc = add(client, flags, config, err);
    pthread_mutex_unlock(&lock);
    return rc;
}

void sf_seat_leave(const struct sf_client *client)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < seated_count; i++)
        if (seated[i].client.socket == client->socket)
            seated[i] = seated[--seated_count];
    pthread_mutex_unlock(&lock);
}
