/* Nested NVTX ranges on the calling thread, for a profiler. A CPU-only build has none. */
#ifndef SF_KERNELS_DEVICE_TRACE_H
#define SF_KERNELS_DEVICE_TRACE_H

void sf_trace_push(const char *name);
void sf_trace_pop(void);

#endif
