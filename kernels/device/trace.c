#include "kernels/device/trace.h"

#if SF_WITH_CUDA
#include <nvtx3/nvToolsExt.h>
#endif

void sf_trace_push(const char *name)
{
#if SF_WITH_CUDA
    nvtxRangePushA(name);
#endif
}

void sf_trace_pop(void)
{
#if SF_WITH_CUDA
    nvtxRangePop();
#endif
}
