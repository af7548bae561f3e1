// Thread indices, and reductions whose order of summation is fixed.
#pragma once
#include <cfloat>
#include <cstdint>

#define KERNEL extern "C" __global__
#define INLINE __device__ __forceinline__

constexpr int WARP_SIZE = 32;
constexpr unsigned FULL_MASK = 0xffffffffu;

INLINE int get_warp_index() { return threadIdx.x / WARP_SIZE; }
INLINE int get_warp_count() { return blockDim.x / WARP_SIZE; }
// The index within the warp. In this project, a "lane" is one of several models that train together.
INLINE int get_warp_thread() { return threadIdx.x % WARP_SIZE; }
INLINE size_t get_global_index() { return size_t(blockIdx.x) * blockDim.x + threadIdx.x; }
INLINE int divide_up(int dividend, int divisor) { return (dividend + divisor - 1) / divisor; }

INLINE float sum_warp(float value) {
    for (int offset = WARP_SIZE / 2; offset > 0; offset /= 2) value += __shfl_xor_sync(FULL_MASK, value, offset);
    return value;
}

// Replaces each of `values` by its sum over the block, in every thread.
template <int COUNT>
INLINE void sum_block(float (&values)[COUNT]) {
    __shared__ float warp_sums[COUNT][WARP_SIZE];
    for (int index = 0; index < COUNT; index++) {
        const float sum = sum_warp(values[index]);
        if (get_warp_thread() == 0) warp_sums[index][get_warp_index()] = sum;
    }
    __syncthreads();
    for (int index = 0; index < COUNT; index++) values[index] = 0;
    for (int warp = 0; warp < get_warp_count(); warp++)
        for (int index = 0; index < COUNT; index++) values[index] += warp_sums[index][warp];
    __syncthreads();
}

// The number of real rows in a lane's `mask`, and at least 1. The whole warp must call it.
INLINE float count_real_rows(const float* mask, int batch_size) {
    float count = 0;
    for (int row = get_warp_thread(); row < batch_size; row += WARP_SIZE) count += mask[row];
    return fmaxf(sum_warp(count), 1);
}
