#include "producer/service/access.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static bool names_group(const struct sf_pipeline_config *pipeline, gid_t group)
{
    for (size_t i = 0; i < pipeline->group_count; i++)
        if (pipeline->groups[i] == group)
            return true;
    return false;
}

/* Those that the client had when it connected. */
static bool names_supplementary_group(const struct sf_pipeline_config *pipeline, int socket)
{
    socklen_t bytes = 0;
    getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &bytes); /* fails, giving the size */
    gid_t *groups = bytes ? malloc(bytes) : NULL;
    bool is_named = false;
    if (groups && getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups, &bytes) == 0)
        for (size_t i = 0; !is_named && i < bytes / sizeof *groups; i++)
            is_named = names_group(pipeline, groups[i]);
    free(groups);
    return is_named;
}

bool sf_access_is_owner(const struct sf_client *client)
{
    return client->peer.uid == geteuid() || client->peer.uid == 0;
}

bool sf_access_allows(const struct sf_client *client, const struct sf_pipeline_config *pipeline)
{
    return sf_access_is_owner(client) || names_group(pipeline, client->peer.gid) ||
           (pipeline->group_count > 0 && names_supplementary_group(pipeline, client->socket));
}

int sf_access_check_entry(const struct sf_client *client, const struct sf_config *config,
                          struct sf_error *err)
{
    bool is_welcome = sf_access_is_owner(client);
    for (size_t i = 0; !is_welcome && config && i < config->pipeline_count; i++)
        is_welcome = sf_access_allows(client, &config->pipelines[i]);
    return is_welcome ? 0
                      : sf_fail(err, -EACCES,
                                "user %u may read no pipeline of this service; ask its owner to "
                                "name one of your groups in a pipeline's `groups`",
                                (unsigned)client->peer.uid);
}

static bool is_allowed(const struct sf_pipeline_config *pipeline, const void *client)
{
    return sf_access_allows(client, pipeline);
}

int sf_access_find_pipeline(const struct sf_client *client, const struct sf_config *config,
                            const char *name, size_t *index, struct sf_error *err)
{
    int rc = sf_access_check_entry(client, config, err);
    return rc < 0 ? rc
                  : sf_config_find_pipeline_among(config, is_allowed, client, name, index, err);
}

/* A file has one group, which its owner must be in. So the mode cannot say more than this. */
int sf_access_set_socket_mode(const struct sf_config *config, struct sf_error *err)
{
    mode_t mode = S_IRUSR | S_IWUSR;
    for (size_t i = 0; i < config->pipeline_count; i++)
        mode |= config->pipelines[i].group_count > 0 ? DEFFILEMODE : 0;
    return chmod(config->socket, mode) < 0
               ? sf_fail_errno(err, "cannot set the mode of %s", config->socket)
               : 0;
}
