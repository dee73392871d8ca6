#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "kernels/arrays/backends.h"
#include "kernels/arrays/short_sort.cuh"

namespace
{

/* The oldest CUB that we build with counts a scan's items in an int. */
constexpr uint64_t MOST_SUMMED = 1 << 30;

cudaError_t sum(void *scratch, size_t &bytes, uint64_t *values, uint64_t count, cudaStream_t stream)
{
    return cub::DeviceScan::ExclusiveSum(scratch, bytes, values, (int)count, stream);
}

/* What must be added to the next piece is its last value, and then the sum that replaces it. */
__global__ void note_last(uint64_t *carry, const uint64_t *last, bool is_sum)
{
    *carry = *last + (is_sum ? *carry : 0);
}

__global__ void add_carry(uint64_t *values, uint64_t count, const uint64_t *carry)
{
    if (thread_index() < count)
        values[thread_index()] += *carry;
}

cudaError_t sort(void *scratch, size_t &bytes, sf_sorting *sorting, cudaStream_t stream)
{
    cub::DoubleBuffer<uint64_t> keys(sorting->keys, sorting->spare_keys);
    cub::DoubleBuffer<uint32_t> values(sorting->values, sorting->spare_values);
    int bits = (int)sorting->key_bits;
    cudaError_t status =
        sorting->values
            ? cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, values, sorting->count, 0, bits,
                                              stream)
            : cub::DeviceRadixSort::SortKeys(scratch, bytes, keys, sorting->count, 0, bits, stream);
    sorting->keys = keys.Current();
    sorting->spare_keys = keys.Alternate();
    sorting->values = values.Current();
    sorting->spare_values = values.Alternate();
    return status;
}

constexpr size_t CARRIES_BYTES = 256;

} // namespace

int sf_array_fill_cuda(sf_device *device, sf_stream *stream, void *memory, uint8_t byte,
                       size_t bytes, sf_error *err)
{
    SF_CUDA_USE(device);
    return sf_cuda_check(cudaMemsetAsync(memory, byte, bytes, (cudaStream_t)stream),
                         "fill memory on the GPU", err);
}

size_t sf_array_sum_scratch_bytes_cuda(const sf_device *device, uint64_t count)
{
    SF_CUDA_USE(device);
    size_t bytes = 0;
    sum(nullptr, bytes, nullptr, sf_min(count, MOST_SUMMED), nullptr);
    return CARRIES_BYTES + bytes;
}

int sf_array_sum_cuda(sf_device *device, sf_stream *queue, uint64_t *values, uint64_t count,
                      void *scratch, sf_error *err)
{
    size_t bytes = sf_array_sum_scratch_bytes_cuda(device, count) - CARRIES_BYTES;
    SF_CUDA_USE(device);
    cudaStream_t stream = (cudaStream_t)queue;
    uint64_t *carries = (uint64_t *)scratch;
    cudaError_t status = cudaSuccess;
    for (uint64_t piece = 0; status == cudaSuccess && count; piece++) {
        uint64_t own = sf_min(count, MOST_SUMMED);
        if (own < count)
            note_last<<<1, 1, 0, stream>>>(carries + piece % 2, values + own - 1, false);
        status = sum((char *)scratch + CARRIES_BYTES, bytes, values, own, stream);
        if (piece)
            add_carry<<<blocks_for(own, 256), 256, 0, stream>>>(values, own,
                                                                carries + (piece - 1) % 2);
        if (own < count)
            note_last<<<1, 1, 0, stream>>>(carries + piece % 2, values + own - 1, true);
        values += own;
        count -= own;
    }
    return sf_cuda_check(status == cudaSuccess ? cudaGetLastError() : status,
                         "start a sum on the GPU", err);
}

size_t sf_array_sort_scratch_bytes_cuda(const sf_device *device, const sf_sorting *sorting)
{
    SF_CUDA_USE(device);
    sf_sorting copy = *sorting;
    size_t bytes = 0;
    sort(nullptr, bytes, &copy, nullptr);
    return sf_max(bytes, short_sort_scratch_bytes(device));
}

int sf_array_sort_cuda(sf_device *device, sf_stream *stream, sf_sorting *sorting, void *scratch,
                       sf_error *err)
{
    SF_CUDA_USE(device);
    if (try_short_sort(device, (cudaStream_t)stream, sorting, scratch))
        return 0;
    size_t bytes = sf_array_sort_scratch_bytes_cuda(device, sorting);
    return sf_cuda_check(sort(scratch, bytes, sorting, (cudaStream_t)stream),
                         "start sorting on the GPU", err);
}
