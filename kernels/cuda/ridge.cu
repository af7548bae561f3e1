// Ridge regression's dual system, inverted in f64 by blocked Gauss-Jordan elimination. It is positive definite, so it
// needs no pivoting. `matrix` is [system | targets], with both sides padded to whole tiles.
#include "threads.cuh"

constexpr int TILE = 32, WARPS = 8;

// The mean of the Gram matrix's diagonal. Grid (1).
KERNEL void compute_mean_diagonal(const float* gram, float* mean, int row_count) {
    float sum[1] = {};
    for (size_t row = threadIdx.x; row < row_count; row += blockDim.x) sum[0] += gram[row * (row_count + 1)];
    sum_block(sum);
    if (threadIdx.x == 0) *mean = fmaxf(sum[0] / row_count, FLT_EPSILON);
}

// Grid (columns of `matrix`, its rows). Only the upper triangle of `gram` is read. Padding is the identity.
KERNEL void build_ridge_system(
    const float* gram, const float* mean_diagonal, float penalty, const float* targets, double* matrix, int row_count,
    int target_count, int column_count) {
    const int column = get_global_index(), row = blockIdx.y, target = column - int(gridDim.y);
    if (column >= column_count) return;
    double value = row == column;
    if (row < row_count && column < row_count)
        value = double(gram[size_t(min(row, column)) * row_count + max(row, column)]) / *mean_diagonal + 1 +
                value * penalty;
    else if (row < row_count && target >= 0 && target < target_count)
        value = targets[size_t(row) * target_count + target];
    matrix[size_t(row) * column_count + column] = value;
}

// Prepares the elimination of the 32 rows from `first_pivot`: `pivot_rows`, [32, columns], gets them times the inverse
// of their diagonal tile, and `pivot_columns`, [rows, 32], a copy of their columns. Grid (column tiles).
KERNEL void prepare_pivots(
    const double* __restrict__ matrix, double* pivot_rows, double* pivot_columns, int first_pivot, int row_count,
    int column_count) {
    // The diagonal tile, and beside it the block's own tile of the pivot rows.
    __shared__ double tiles[TILE][2 * TILE];
    const int thread = get_warp_thread(), first_column = blockIdx.x * TILE;
    for (int row = get_warp_index(); row < TILE; row += WARPS) {
        const double* source = matrix + size_t(first_pivot + row) * column_count;
        tiles[row][thread] = source[first_pivot + thread];
        tiles[row][TILE + thread] = first_column == first_pivot ? row == thread : source[first_column + thread];
        if (first_column < row_count)
            pivot_columns[(first_column + row) * TILE + thread] =
                matrix[size_t(first_column + row) * column_count + first_pivot + thread];
    }
    for (int pivot = 0; pivot < TILE; pivot++) {
        __syncthreads();
        // A system that is not positive definite turns into NaN.
        const double scale = tiles[pivot][pivot] > 0 ? 1 / tiles[pivot][pivot] : NAN;
        const double scaled[2] = {tiles[pivot][thread] * scale, tiles[pivot][TILE + thread] * scale};
        double factors[TILE / WARPS];
        for (int index = 0; index < TILE / WARPS; index++)
            factors[index] = tiles[index * WARPS + get_warp_index()][pivot];
        __syncthreads();
        for (int index = 0; index < TILE / WARPS; index++)
            for (int half = 0; half < 2; half++) {
                const int row = index * WARPS + get_warp_index();
                double& value = tiles[row][half * TILE + thread];
                value = row == pivot ? scaled[half] : value - factors[index] * scaled[half];
            }
    }
    for (int row = get_warp_index(); row < TILE; row += WARPS)
        pivot_rows[size_t(row) * column_count + first_column + thread] = tiles[row][TILE + thread];
}

// Eliminates in place, so that the system's part of `matrix` ends as its inverse. Grid (column tiles, row tiles).
KERNEL void eliminate_pivots(
    double* matrix, const double* __restrict__ pivot_rows, const double* __restrict__ pivot_columns, int first_pivot,
    int column_count) {
    constexpr int ROWS = TILE / WARPS;
    const int column = blockIdx.x * TILE + get_warp_thread(), first_row = blockIdx.y * TILE + ROWS * get_warp_index();
    matrix += size_t(first_row) * column_count + column;
    double values[ROWS];
    if (blockIdx.y * TILE == first_pivot) {
        for (int row = 0; row < ROWS; row++)
            values[row] = pivot_rows[(first_row - first_pivot + row) * column_count + column];
    } else {
        for (int row = 0; row < ROWS; row++)
            values[row] = blockIdx.x * TILE == first_pivot ? 0 : matrix[row * column_count];
        const double2* factors = reinterpret_cast<const double2*>(pivot_columns + first_row * TILE);
#pragma unroll 4
        for (int pair = 0; pair < TILE / 2; pair++) {
            const double first = pivot_rows[2 * pair * column_count + column],
                         second = pivot_rows[(2 * pair + 1) * column_count + column];
            for (int row = 0; row < ROWS; row++) {
                const double2 factor = factors[row * TILE / 2 + pair];
                values[row] = fma(-factor.y, second, fma(-factor.x, first, values[row]));
            }
        }
    }
    for (int row = 0; row < ROWS; row++) matrix[row * column_count] = values[row];
}

// `solution` is [2, rows, targets]: the coefficients, and the leave-one-out residuals.
KERNEL void extract_ridge_solution(
    const double* matrix, const float* mean_diagonal, float* solution, int row_count, int padded_row_count,
    int target_count, int column_count) {
    const int index = get_global_index(), row = index / target_count;
    if (row >= row_count) return;
    matrix += size_t(row) * column_count;
    const double coefficient = matrix[padded_row_count + index % target_count];
    solution[index] = coefficient / *mean_diagonal;
    solution[row_count * target_count + index] = coefficient / matrix[row];
}
