#include "tests/support/metering.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/scratch.h"
#include "tests/support/trainer.h"

static uint64_t bytes_read_by(pid_t pid)
{
    static const char label[] = "rchar: ";
    FILE *counts = fopen(scratch_format("/proc/%d/io", pid), "re");
    if (!counts)
        return 0;
    char line[64];
    bool is_found = fgets(line, sizeof(line), counts) && strncmp(line, label, strlen(label)) == 0;
    fclose(counts);
    return is_found ? strtoull(line + strlen(label), NULL, 10) : 0;
}

void metering_require(void)
{
    /* Reading the count adds to it. */
    uint64_t before = bytes_read_by(getpid());
    if (bytes_read_by(getpid()) == before || service_is_wrapped())
        skip();
}

void metering_start(struct service *service)
{
    scratch_write("warming.txt", "1\n");
    service_add(service, "warming", "files = warming.txt\nslots = a:id");
    service_start(service);
    trainer_read(trainer_options(service, "warming"));
}

uint64_t metering_bytes_read(const struct service *service)
{
    uint64_t bytes = bytes_read_by(service->producer);
    check(bytes > 0, "cannot tell how much the service has read");
    return bytes;
}
