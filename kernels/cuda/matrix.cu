// Reductions and elementwise operations on row-major matrices.
#include "threads.cuh"

constexpr int WARPS = 8;

// Sums `term(row, column)` over every `gridDim.y`-th group of rows, and calls `store(column, sum)`. A block owns 32
// columns.
template <class Term, class Store>
INLINE void sum_over_rows(int row_count, int column_count, Term term, Store store) {
    __shared__ double partial_sums[WARPS][WARP_SIZE];
    const int column = blockIdx.x * WARP_SIZE + get_warp_thread();
    double sum = 0;
    if (column < column_count)
#pragma unroll 8
        for (size_t row = blockIdx.y * WARPS + get_warp_index(); row < row_count; row += gridDim.y * WARPS)
            sum += term(row, column);
    partial_sums[get_warp_index()][get_warp_thread()] = sum;
    __syncthreads();
    if (get_warp_index() > 0 || column >= column_count) return;
    for (int warp = 1; warp < WARPS; warp++) sum += partial_sums[warp][get_warp_thread()];
    store(column, sum);
}

// One of `sums` and `double_sums` is null. Grid (groups of 32 columns).
KERNEL void sum_rows(
    const float* __restrict__ matrix, float* sums, double* double_sums, int row_count, int column_count) {
    sum_over_rows(
        row_count, column_count, [&](size_t row, int column) { return matrix[row * column_count + column]; },
        [&](int column, double sum) {
            if (sums) sums[column] = sum;
            else double_sums[column] = sum;
        });
}

// Sums the offsets from the first row, and their squares. Grid (groups of 32 columns, splits, 2).
// `sums` is [2 * splits + 1, columns]: the sums, the sums of squares, and the first row.
KERNEL void sum_column_offsets(const float* __restrict__ matrix, double* sums, int row_count, int column_count) {
    const auto get_term = [&](size_t row, int column) {
        const double offset = double(matrix[row * column_count + column]) - matrix[column];
        return blockIdx.z ? offset * offset : offset;
    };
    sum_over_rows(row_count, column_count, get_term, [&](int column, double sum) {
        sums[size_t(blockIdx.z * gridDim.y + blockIdx.y) * column_count + column] = sum;
        if (blockIdx.y + blockIdx.z == 0) sums[size_t(2 * gridDim.y) * column_count + column] = matrix[column];
    });
}

KERNEL void rescale_columns(float* matrix, const float* center, const float* scale, int row_count, int column_count) {
    const size_t index = get_global_index();
    if (index < size_t(row_count) * column_count)
        matrix[index] = (matrix[index] - center[index % column_count]) * scale[index % column_count];
}

KERNEL void add_upper_triangle(const float* products, float* sums, int row_count) {
    const size_t index = get_global_index();
    if (index < size_t(row_count) * row_count && index / row_count <= index % row_count) sums[index] += products[index];
}

// Grid (left rows, right rows). It suits a few long rows on the right, as a linear head has.
KERNEL void compute_inner_products(
    const float* __restrict__ left, const float* __restrict__ right, float* products, int column_count) {
    left += size_t(blockIdx.x) * column_count, right += size_t(blockIdx.y) * column_count;
    float sum[1] = {};
#pragma unroll 8
    for (int column = threadIdx.x; column < column_count; column += blockDim.x)
        sum[0] = fmaf(left[column], right[column], sum[0]);
    sum_block(sum);
    if (threadIdx.x == 0) products[size_t(blockIdx.x) * gridDim.y + blockIdx.y] = sum[0];
}
