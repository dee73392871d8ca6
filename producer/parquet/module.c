#include "producer/parquet/module.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

int sf_arrow_load(const struct sf_arrow **out, struct sf_error *err)
{
    char program[PATH_MAX] = "";
    char path[PATH_MAX + 64];
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        return sf_fail_errno(err, "cannot find this program, beside which the Parquet module lies");
    snprintf(path, sizeof path, "%s/../lib/slotfeed/libslotfeed_parquet.so", dirname(program));
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    *out = module ? dlsym(module, "slotfeed_arrow") : NULL;
    if (*out)
        return 0;
    return sf_fail(err, -ENOTSUP,
                   "this slotfeed cannot read Parquet (%s); its module is built by `./dev build` "
                   "and by `pip install`, when they can fetch pyarrow",
                   dlerror());
}
