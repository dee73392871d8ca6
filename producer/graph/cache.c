#include "producer/graph/cache.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/sink.h"
#include "producer/graph/transfer.h"
#include "producer/io/cache_folder.h"
#include "producer/io/stamp.h"

static struct sf_cache_kind graphs = { .ending = "graph" };

/* A file is this, the arrays, the names and a checksum of those, in the machine's byte order. */
struct header {
    struct sf_stamp stamp; /* whose version also rises when files are read otherwise */
    uint64_t state;
    struct sf_graph_facts facts;
    uint64_t checksum; /* of the above */
};

static const struct sf_stamp stamp = { "slotfeed gph 2\n" };

static uint64_t checksum_of(const struct header *header)
{
    return sf_transfer_checksum(header, offsetof(struct header, checksum), 0);
}

static int read_arrays(const struct sf_file *file, int fd, struct sf_stored_graph *stored,
                       struct sf_device *device, struct sf_error *err)
{
    const struct sf_graph_facts *facts = &stored->facts;
    struct sf_device host;
    struct sf_transfer transfers[2] = { 0 };
    uint64_t offset = sizeof(struct header);
    uint64_t checksum = 0;
    uint64_t expected = 0;
    int rc = sf_device_open(&host, &(struct sf_device_id){ 0 }, device->threads, err);
    if (rc == 0)
        rc = sf_stored_allocate(stored, err);
    if (rc == 0 && facts->name_bytes && !(stored->names = malloc(facts->name_bytes)))
        rc = sf_fail_memory(err);
    if (rc == 0)
        rc = sf_transfer_open(stored->graph.is_in_host_memory ? &host : device, file->size,
                              &transfers[0], err);
    if (rc == 0)
        rc = sf_transfer_open(&host, facts->name_bytes, &transfers[1], err);
    for (size_t i = 0; rc == 0 && i <= SF_GRAPH_ARRAYS; i++) {
        bool are_names = i == SF_GRAPH_ARRAYS;
        uint64_t bytes = are_names ? facts->name_bytes : facts->array_bytes[i];
        rc = sf_transfer_read(&transfers[are_names], file, fd,
                              are_names ? stored->names : stored->arrays[i].memory, bytes, offset,
                              &checksum, err);
        offset += bytes;
    }
    sf_transfer_close(&transfers[0]);
    sf_transfer_close(&transfers[1]);
    if (rc == 0)
        rc = sf_file_read(file, fd, &expected, sizeof expected, offset, err);
    return rc == -ESTALE || (rc == 0 && checksum != expected) ? sf_fail_damaged(file->path, err)
                                                              : rc;
}

/* Another version's may be shorter, so the stamp is judged first. */
static int read_header(const struct sf_file *file, int fd, struct header *header,
                       struct sf_error *err)
{
    if (sf_file_read(file, fd, &header->stamp, sizeof header->stamp, 0, err) < 0)
        return sf_fail_damaged(file->path, err);
    int rc = sf_stamp_check(&header->stamp, &stamp, file->path, err);
    if (rc == 0 && (sf_file_read(file, fd, header, sizeof *header, 0, err) < 0 ||
                    header->checksum != checksum_of(header)))
        return sf_fail_damaged(file->path, err);
    return rc;
}

bool sf_graph_cache_load(const char *folder, uint64_t name, struct sf_stored_graph *stored,
                         struct sf_device *device)
{
    struct sf_cache_path path = sf_cache_path(folder, name, graphs.ending);
    struct sf_file file = { .path = path.text };
    struct sf_error err;
    int fd;
    if (sf_file_first_open(&file, &fd, &err) < 0)
        return false;
    struct header *header = malloc(sizeof *header);
    int rc = header ? read_header(&file, fd, header, &err) : sf_fail_memory(&err);
    bool is_current = rc == 0 && header->state == stored->state;
    if (is_current) {
        stored->facts = header->facts;
        rc = read_arrays(&file, fd, stored, device, &err);
    }
    if (rc < 0)
        sf_warn_of_rebuilding(&err);
    if (is_current && rc == 0) {
        futimens(fd, NULL); /* against sweeping */
    } else if (is_current) {
        sf_stored_free_arrays(stored);
        free(stored->names);
        stored->names = NULL;
        stored->graph.is_in_host_memory = false;
    }
    free(header);
    close(fd);
    return is_current && rc == 0;
}

struct writer {
    struct sf_stored_graph *stored;
    char folder[PATH_MAX];
    uint64_t name;
    int fd;
    uint64_t offset;
    uint64_t checksum;
    struct header header;
    uint8_t piece[SF_TRANSFER_PIECE_BYTES];
};

static int write_array(struct writer *writer, const uint8_t *array, uint64_t bytes,
                       struct sf_error *err)
{
    int rc = 0;
    for (uint64_t at = 0; rc == 0 && at < bytes; at += sizeof writer->piece) {
        size_t own = sf_min(sizeof writer->piece, bytes - at);
        rc = sf_device_download(&writer->stored->graph.device, writer->piece, array + at, own, err);
        writer->checksum += sf_transfer_checksum(writer->piece, own, writer->offset);
        writer->offset += own;
        if (rc == 0)
            rc = sf_sink_write_fd(&writer->fd, writer->piece, own, err);
    }
    return rc;
}

static int write_graph(struct writer *writer, struct sf_error *err)
{
    const struct sf_stored_graph *stored = writer->stored;
    struct header *header = &writer->header;
    header->stamp = stamp;
    header->state = stored->state;
    header->facts = stored->facts;
    header->checksum = checksum_of(header);
    writer->offset = sizeof *header;
    int rc = sf_sink_write_fd(&writer->fd, header, sizeof *header, err);
    for (size_t i = 0; rc == 0 && i < SF_GRAPH_ARRAYS; i++)
        rc = write_array(writer, stored->arrays[i].memory, stored->facts.array_bytes[i], err);
    if (rc == 0)
        rc = write_array(writer, (const uint8_t *)stored->names, stored->facts.name_bytes, err);
    if (rc == 0)
        rc = sf_sink_write_fd(&writer->fd, &writer->checksum, sizeof writer->checksum, err);
    struct sf_cache_path path = sf_cache_path(writer->folder, writer->name, graphs.ending);
    return rc == 0 && sf_cache_publish(writer->fd, &path) < 0 ? sf_errno() : rc;
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t writer_ended = PTHREAD_COND_INITIALIZER;
static unsigned writers;

static void *run_writer(void *context)
{
    struct writer *writer = context;
    struct sf_error ignored; /* its code says as much */
    sf_cache_sweep(writer->folder, &graphs);
    writer->fd = sf_cache_draft(writer->folder);
    int rc = writer->fd < 0 ? sf_errno() : write_graph(writer, &ignored);
    if (rc < 0)
        sf_log(SF_LOG_WARNING, "cannot keep graph %s in %s (%s); set [service] cache",
               writer->stored->name, writer->folder, strerror(-rc));
    if (writer->fd >= 0)
        close(writer->fd);
    sf_graph_release(&writer->stored->graph);
    free(writer);
    pthread_mutex_lock(&lock);
    writers--;
    pthread_cond_broadcast(&writer_ended);
    pthread_mutex_unlock(&lock);
    return NULL;
}

void sf_graph_cache_store(const char *folder, uint64_t name, struct sf_stored_graph *stored)
{
    struct writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return;
    writer->stored = stored;
    writer->name = name;
    snprintf(writer->folder, sizeof writer->folder, "%s", folder);
    sf_graph_retain(&stored->graph);
    pthread_mutex_lock(&lock);
    writers++;
    pthread_mutex_unlock(&lock);
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_writer, writer) == 0)
        pthread_detach(thread);
    else
        run_writer(writer);
}

void sf_graph_cache_wait(void)
{
    pthread_mutex_lock(&lock);
    while (writers > 0)
        pthread_cond_wait(&writer_ended, &lock);
    pthread_mutex_unlock(&lock);
}
