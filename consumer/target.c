#include "consumer/target.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "consumer/forks.h"
#include "consumer/private_producer.h"
#include "shm/recipe.h"

struct known_service {
    struct known_service *next;
    char path[];
};

static struct known_service *known_services; /* under the process's lock */

static bool is_known(const char *path)
{
    const struct known_service *service = known_services;
    while (service && strcmp(service->path, path) != 0)
        service = service->next;
    return service != NULL;
}

void sf_target_remember(const struct sf_target *target)
{
    size_t bytes = strlen(target->path) + 1;
    sf_process_lock();
    struct known_service *service =
        target->is_private || is_known(target->path) ? NULL : malloc(sizeof *service + bytes);
    if (service) {
        service->next = known_services;
        memcpy(service->path, target->path, bytes);
        known_services = service;
    }
    sf_process_unlock();
}

bool sf_target_is_remembered(const struct sf_target *target)
{
    sf_process_lock();
    bool is_remembered = !target->is_private && is_known(target->path);
    sf_process_unlock();
    return is_remembered;
}

/* Resolves no links: a restart may move them, and a linked INI file's paths start beside it. */
static int make_absolute(const char *path, char absolute[PATH_MAX], struct sf_error *err)
{
    char folder[PATH_MAX] = "";
    if (path[0] != '/' && !getcwd(folder, sizeof folder))
        return sf_fail_errno(err, "cannot resolve %s", path);
    const char *slash = folder[0] && folder[1] ? "/" : "";
    if (snprintf(absolute, PATH_MAX, "%s%s%s", folder, slash, path) >= PATH_MAX)
        return sf_fail(err, -ENAMETOOLONG, "the path is too long: %s", path);
    return 0;
}

static int name_socket(struct sf_target *target, const char *path, struct sf_error *err)
{
    int rc = make_absolute(path, target->path, err);
    /* From a deep folder, only the relative path fits a socket's address. */
    if (rc == 0 && strlen(target->path) >= sizeof((struct sockaddr_un){ 0 }.sun_path))
        snprintf(target->path, sizeof target->path, "%s", path);
    return rc;
}

static int name_command(struct sf_target *target, const char *command, struct sf_error *err)
{
    if (command && strchr(command, '/'))
        return make_absolute(command, target->path, err);
    snprintf(target->path, sizeof target->path, "%s", command ? command : "");
    return 0;
}

static int open_private(struct sf_target *target, const struct slotfeed_options *options,
                        struct sf_error *err)
{
    char path[PATH_MAX];
    char folder[PATH_MAX] = "/";
    const char *named_folder = options->folder ? options->folder : ".";
    if (options->setting_count > 0 && !realpath(named_folder, folder))
        return sf_fail_errno(err, "cannot resolve the folder %s", named_folder);
    struct sf_recipe recipe = { options->target ? path : NULL, folder, options->settings,
                                options->setting_count };
    int rc = options->target ? make_absolute(options->target, path, err) : 0;
    if (rc == 0)
        rc = name_command(target, options->producer, err);
    if (rc == 0)
        rc = sf_recipe_seal(&recipe, &target->recipe, err);
    if (rc < 0)
        return rc;
    target->is_private = true;
    sf_private_producer_hold();
    return 0;
}

int sf_target_open(struct sf_target *target, const struct slotfeed_options *options,
                   struct sf_error *err)
{
    const char *path = options->target;
    *target = (struct sf_target){ .recipe = -1 };
    struct stat status = { .st_mode = S_IFREG };
    int failure = path && stat(path, &status) < 0 ? errno : 0;
    if (!failure && S_ISREG(status.st_mode))
        return open_private(target, options, err);
    if (!failure && !S_ISSOCK(status.st_mode))
        return sf_fail(err, -EINVAL, "%s is neither a service's socket nor an INI file", path);

    int rc = name_socket(target, path, err);
    if (rc == 0 && failure && !sf_target_is_remembered(target)) {
        errno = failure;
        return sf_fail(err, sf_errno(),
                       "cannot open %s: %m (expected a running service's socket, or an INI file)",
                       path);
    }
    if (rc == 0 && options->setting_count > 0)
        return sf_fail(err, -EINVAL,
                       "%s is a service, whose settings are in its own INI file; \"%s\" needs an "
                       "INI file as the target, or none",
                       path, sf_excerpt(options->settings[0], strlen(options->settings[0])).text);
    return rc;
}

void sf_target_close(struct sf_target *target)
{
    if (!target->is_private || target->recipe < 0)
        return;
    close(target->recipe);
    target->recipe = -1;
    sf_private_producer_let_go();
}
