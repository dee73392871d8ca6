#include "base/memfd.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

int sf_memfd_create(const char *name, size_t bytes, bool peer_writes, int *fd, void **base,
                    struct sf_error *err)
{
    int file = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file < 0)
        return sf_fail_errno(err, "cannot create shared memory");

    void *mapping = MAP_FAILED;
    if (ftruncate(file, (off_t)bytes) == 0)
        mapping = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    int seals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL | (peer_writes ? 0 : F_SEAL_FUTURE_WRITE);
    if (mapping == MAP_FAILED || fcntl(file, F_ADD_SEALS, seals) < 0) {
        int rc = sf_fail_errno(err, "cannot set up %zu bytes of shared memory", bytes);
        if (mapping != MAP_FAILED)
            munmap(mapping, bytes);
        close(file);
        return rc;
    }
    *fd = file;
    *base = mapping;
    return 0;
}

int sf_memfd_map(int fd, bool writable, void **base, size_t *bytes, struct sf_error *err)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return sf_fail_errno(err, "cannot inspect the producer's shared memory");
    int protection = PROT_READ | (writable ? PROT_WRITE : 0);
    void *mapping = mmap(NULL, (size_t)status.st_size, protection, MAP_SHARED, fd, 0);
    if (mapping == MAP_FAILED)
        return sf_fail_errno(err, "cannot map the producer's shared memory");
    *base = mapping;
    *bytes = (size_t)status.st_size;
    return 0;
}
