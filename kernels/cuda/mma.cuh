// Tensor-core products that are as accurate as f32, for compute capability 8.0 and later.
//
// In a warp, group = thread / 4 and quad = thread % 4. The fragments of mma.m16n8k8 are:
//   a = A[group][quad], A[group + 8][quad], A[group][quad + 4], A[group + 8][quad + 4]
//   b = B[quad][group], B[quad + 4][group]
//   c = C[group][2 quad], C[group][2 quad + 1], C[group + 8][2 quad], C[group + 8][2 quad + 1]
// Rows, columns and the summed axis may each be permuted, which lets operands load as 16-byte vectors.
#pragma once
#include "threads.cuh"

constexpr int TILE_SIZE = 32;

INLINE int get_group() { return get_warp_thread() / 4; }
INLINE int get_quad() { return threadIdx.x % 4; }

struct __align__(16) Vector {
    float values[4];

    INLINE float& operator[](int index) { return values[index]; }
    INLINE float operator[](int index) const { return values[index]; }
};

INLINE Vector load_vector(const float* address) {
    const float4 loaded = *reinterpret_cast<const float4*>(address);
    return {loaded.x, loaded.y, loaded.z, loaded.w};
}

INLINE void store_vector(float* address, Vector vector) {
    *reinterpret_cast<float4*>(address) = {vector[0], vector[1], vector[2], vector[3]};
}

// Vector access to the rows of a matrix that starts on a 16-byte boundary. Columns past the end read as zero.
struct RowAccess {
    int column_count;

    INLINE Vector load(const float* row, int column) const {
        Vector vector = {};
        if (column_count % 4 == 0) {
            if (column < column_count) vector = load_vector(row + column);
        } else {
            for (int index = 0; index < 4; index++)
                if (column + index < column_count) vector[index] = row[column + index];
        }
        return vector;
    }

    INLINE void store(float* row, int column, Vector vector) const {
        if (column_count % 4 == 0) {
            if (column < column_count) store_vector(row + column, vector);
        } else {
            for (int index = 0; index < 4; index++)
                if (column + index < column_count) row[column + index] = vector[index];
        }
    }
};

// A value as the sum of two TF32 numbers.
struct Operand {
    uint32_t high, low;

    INLINE Operand(float value) {
        high = (__float_as_uint(value) + 0x1000u) & 0xffffe000u;
        low = __float_as_uint(value - __uint_as_float(high));
    }
};

INLINE void issue_mma(float (&c)[4], uint32_t a0, uint32_t a1, uint32_t a2, uint32_t a3, uint32_t b0, uint32_t b1) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
}

// c += a * b, from three TF32 products. Tensor cores truncate their sums, so the running sum is kept outside them.
INLINE void multiply_add(float (&c)[4], Operand a0, Operand a1, Operand a2, Operand a3, Operand b0, Operand b1) {
    float product[4] = {};
    issue_mma(product, a0.low, a1.low, a2.low, a3.low, b0.high, b1.high);
    issue_mma(product, a0.high, a1.high, a2.high, a3.high, b0.low, b1.low);
    issue_mma(product, a0.high, a1.high, a2.high, a3.high, b0.high, b1.high);
    for (int index = 0; index < 4; index++) c[index] += product[index];
}

// A warp's part of a matrix product, of 8 ROWS rows and 32 columns.
// A thread holds rows `8 row + group` and columns `8 quad + column`, for row < ROWS and column < 8.
template <int ROWS>
struct Tile {
    float sums[ROWS / 2][4][4] = {};

    INLINE float get(int row, int column) const { return sums[row / 2][column % 4][2 * (row % 2) + column / 4]; }

    // Adds 8 terms, of which each quad supplies two. For each term, `left` holds rows `8 row + group`, and `right`
    // holds the four columns from `4 group`.
    INLINE void add_terms(const float (&left)[2][ROWS], const Vector (&right)[2]) {
        for (int m = 0; m < ROWS / 2; m++)
            for (int n = 0; n < 4; n++)
                multiply_add(
                    sums[m][n], left[0][2 * m], left[0][2 * m + 1], left[1][2 * m], left[1][2 * m + 1], right[0][n],
                    right[1][n]);
    }

    // Adds 16 terms, of which each quad supplies four: `left[row][term]` and `right[term][column]`.
    INLINE void add_terms(const Vector (&left)[ROWS], const Vector (&right)[4]) {
        for (int term = 0; term < 4; term += 2) {
            float pair[2][ROWS];
            for (int row = 0; row < ROWS; row++) pair[0][row] = left[row][term], pair[1][row] = left[row][term + 1];
            add_terms(pair, {right[term], right[term + 1]});
        }
    }
};

// Adds up the tiles of the block's WARPS warps, and calls `store(row, column, sum)` once for each element.
template <int WARPS, class Store>
INLINE void sum_tiles(const Tile<4>& tile, Store store) {
    __shared__ float partial_sums[WARPS][TILE_SIZE][TILE_SIZE + 1];
    for (int row = 0; row < 4; row++)
        for (int column = 0; column < 8; column++)
            partial_sums[get_warp_index()][8 * row + get_group()][8 * get_quad() + column] = tile.get(row, column);
    __syncthreads();
    for (int row = get_warp_index(); row < TILE_SIZE; row += WARPS) {
        float sum = 0;
        for (int warp = 0; warp < WARPS; warp++) sum += partial_sums[warp][row][get_warp_thread()];
        store(row, get_warp_thread(), sum);
    }
    __syncthreads();
}

// Multiplies 32 rows of `weights`, from `first_row`, by the matrix of which `load_right(term)` gives a thread's
// columns. It takes 16 terms from `first_term`, and again every `term_step`.
template <class LoadRight>
INLINE Tile<4> multiply_weights(
    const float* weights, int first_row, int row_count, int term_count, int first_term, int term_step,
    LoadRight load_right) {
    const RowAccess access = {term_count};
    const float* rows[4];
    Vector next_left[4];
    for (int row = 0; row < 4; row++) {
        rows[row] = weights + size_t(min(first_row + 8 * row + get_group(), row_count - 1)) * term_count;
        next_left[row] = access.load(rows[row], first_term + 4 * get_quad());
    }
    Tile<4> tile;
    for (; first_term < term_count; first_term += term_step) {
        const int term = first_term + 4 * get_quad();
        Vector left[4], right[4];
        for (int index = 0; index < 4; index++)
            right[index] = term + index < term_count ? load_right(term + index) : Vector{};
        for (int row = 0; row < 4; row++) {
            left[row] = next_left[row];
            next_left[row] = access.load(rows[row], term + term_step);
        }
        tile.add_terms(left, right);
    }
    return tile;
}
