// Distance, arg-min and cluster sums in one pass over the points, with a fixed order of summation.
#include "mma.cuh"

// `matrix/clusters_cuda.rs` has the same constants.
constexpr int WARPS = 4, THREADS = WARPS * WARP_SIZE, MAX_TILE_ROWS = 16 * WARPS;

struct Centroids {
    // [clusters, dimensions].
    const float* values;
    // [groups of 32 clusters, dimensions padded to 8, 32], padded with zeros.
    const float* transposed;
    // Half of each squared norm, padded with infinity to whole groups.
    const float* half_norms;
    int cluster_count, dimension_count, are_crowded;

    // The whole warp must call it.
    INLINE float compute_squared_distance(const float* point, int cluster) const {
        float sum = 0;
        for (int column = get_warp_thread(); column < dimension_count; column += WARP_SIZE) {
            const float difference = point[column] - __ldg(values + size_t(cluster) * dimension_count + column);
            sum = fmaf(difference, difference, sum);
        }
        return sum_warp(sum);
    }
};

// Up to MAX_TILE_ROWS points, `stride` values apart.
struct PointTile {
    const float* values;
    int row_count, stride;

    INLINE const float* get_row(int row) const { return values + size_t(min(row, row_count - 1)) * stride; }
};

INLINE void copy_async(float* target, const float* source) {
    asm volatile(
        "cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(uint32_t(__cvta_generic_to_shared(target))), "l"(source));
}

// Copies a tile that starts on a 16-byte boundary into shared memory. Rows are padded only if they are whole vectors.
INLINE PointTile stage_tile(PointTile tile, float* shared, int shared_stride) {
    if (shared_stride == tile.stride) {
        const int value_count = tile.row_count * tile.stride, vector_end = value_count / 4 * 4;
        for (int index = 4 * threadIdx.x; index < vector_end; index += 4 * blockDim.x)
            copy_async(shared + index, tile.values + index);
        if (vector_end + threadIdx.x < value_count)
            shared[vector_end + threadIdx.x] = tile.values[vector_end + threadIdx.x];
    } else {
        for (int row = get_warp_index(); row < tile.row_count; row += WARPS)
            for (int column = 4 * get_warp_thread(); column < tile.stride; column += 4 * WARP_SIZE)
                copy_async(shared + row * shared_stride + column, tile.get_row(row) + column);
    }
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
    return {shared, tile.row_count, shared_stride};
}

// Finds the lowest `|c|² / 2 - x · c` for 16 rows in each warp.
INLINE void assign_by_products(PointTile tile, const Centroids& centroids, int* clusters) {
    // A warp reads 8 rows at once. With this spacing, they start in different banks of shared memory.
    const int spacing = tile.stride % 2 ? 4 : tile.stride % 4 ? 2 : 1, quad = get_quad();
    const auto get_first_row = [&](int set) { return set / spacing * 8 * spacing + set % spacing; };
    if (get_first_row(2 * get_warp_index()) >= tile.row_count) return;
    int rows[2], nearest[2] = {};
    const float* points[2];
    float lowest[2] = {INFINITY, INFINITY};
    for (int half = 0; half < 2; half++) {
        rows[half] = get_first_row(2 * get_warp_index() + half) + spacing * get_group();
        points[half] = tile.get_row(rows[half]) + quad;
    }

    const int dimension_count = centroids.dimension_count;
    const float* right = centroids.transposed + quad * TILE_SIZE + 4 * get_group();
    for (int first_cluster = 0; first_cluster < centroids.cluster_count; first_cluster += TILE_SIZE) {
        Tile<2> products;
        const auto add_columns = [&](int column, bool has_first, bool has_second) {
            const float left[2][2] = {
                {has_first ? points[0][column] : 0, has_first ? points[1][column] : 0},
                {has_second ? points[0][column + 4] : 0, has_second ? points[1][column + 4] : 0}};
            products.add_terms(left, {load_vector(right), load_vector(right + 4 * TILE_SIZE)});
            right += 8 * TILE_SIZE;
        };
        int column = 0;
#pragma unroll 3
        for (; column + 8 <= dimension_count; column += 8) add_columns(column, true, true);
        if (column < dimension_count)
            add_columns(column, column + quad < dimension_count, column + quad + 4 < dimension_count);

        for (int index = 0; index < 8; index++) {
            const int cluster = first_cluster + 8 * quad + index;
            const float half_norm = __ldg(centroids.half_norms + cluster);
            for (int half = 0; half < 2; half++) {
                const float score = half_norm - products.get(half, index);
                if (score < lowest[half]) lowest[half] = score, nearest[half] = cluster;
            }
        }
    }
    for (int half = 0; half < 2; half++) {
        for (int offset = 1; offset < 4; offset *= 2) {
            const float score = __shfl_xor_sync(FULL_MASK, lowest[half], offset);
            const int cluster = __shfl_xor_sync(FULL_MASK, nearest[half], offset);
            if (score < lowest[half] || (score == lowest[half] && cluster < nearest[half]))
                lowest[half] = score, nearest[half] = cluster;
        }
        if (quad == 0) clusters[rows[half]] = nearest[half];
    }
}

INLINE void assign_by_subtraction(PointTile tile, const Centroids& centroids, int* clusters) {
    for (int row = get_warp_index(); row < tile.row_count; row += WARPS) {
        float lowest = INFINITY;
        int nearest = 0;
        for (int cluster = 0; cluster < centroids.cluster_count; cluster++) {
            const float distance = centroids.compute_squared_distance(tile.get_row(row), cluster);
            if (distance < lowest) lowest = distance, nearest = cluster;
        }
        if (get_warp_thread() == 0) clusters[row] = nearest;
    }
}

// Adds each row to `sums`, [clusters, dimensions + 1], whose last column counts the rows.
// The warp that has the first row of a cluster adds all of them, so no two warps write the same sum.
INLINE void add_to_clusters(PointTile tile, const int* clusters, int dimension_count, float* sums) {
    constexpr int COLUMN_GROUP = 5;
    const int thread = get_warp_thread();
    const int low_cluster = thread < tile.row_count ? clusters[thread] : -1;
    const int high_cluster = thread + WARP_SIZE < tile.row_count ? clusters[thread + WARP_SIZE] : -1;
    for (int row = get_warp_index(); row < tile.row_count; row += WARPS) {
        const int cluster = clusters[row];
        const uint64_t members = __ballot_sync(FULL_MASK, low_cluster == cluster) |
                                 uint64_t(__ballot_sync(FULL_MASK, high_cluster == cluster)) << WARP_SIZE;
        if (members & ((uint64_t(1) << row) - 1)) continue;
        float* cluster_sums = sums + size_t(cluster) * (dimension_count + 1);
        for (int first_column = thread; first_column <= dimension_count; first_column += COLUMN_GROUP * WARP_SIZE) {
            float totals[COLUMN_GROUP];
            for (int index = 0; index < COLUMN_GROUP; index++)
                totals[index] = first_column + index * WARP_SIZE <= dimension_count
                                    ? cluster_sums[first_column + index * WARP_SIZE]
                                    : 0;
            for (uint64_t remaining = members; remaining; remaining &= remaining - 1) {
                const float* point = tile.values + size_t(__ffsll(remaining) - 1) * tile.stride + first_column;
                for (int index = 0; index < COLUMN_GROUP; index++)
                    totals[index] += first_column + index * WARP_SIZE < dimension_count ? point[index * WARP_SIZE] : 1;
            }
            for (int index = 0; index < COLUMN_GROUP; index++)
                if (first_column + index * WARP_SIZE <= dimension_count)
                    cluster_sums[first_column + index * WARP_SIZE] = totals[index];
        }
    }
}

// Writes each block's `partial_sums`, [blocks, clusters, dimensions + 1], or else `nearest` and `squared_distances`.
// With IS_STAGED, a tile lies in shared memory with rows `shared_stride` apart. With HAS_SHARED_SUMS, the sums follow
// it.
template <bool IS_STAGED, bool HAS_SHARED_SUMS>
INLINE void run_assignment(
    const float* points, const Centroids& centroids, float* partial_sums, uint32_t* nearest, float* squared_distances,
    int row_count, int tile_rows, int shared_stride) {
    extern __shared__ float4 shared[];
    __shared__ int clusters[MAX_TILE_ROWS];
    const int dimension_count = centroids.dimension_count;
    const size_t sum_count = partial_sums ? size_t(centroids.cluster_count) * (dimension_count + 1) : 0;
    float* block_sums = partial_sums + blockIdx.x * sum_count;
    float* sums = HAS_SHARED_SUMS ? reinterpret_cast<float*>(shared) + tile_rows * shared_stride : block_sums;
    for (size_t index = threadIdx.x; index < sum_count; index += blockDim.x) sums[index] = 0;

    for (size_t first_row = blockIdx.x * tile_rows; first_row < row_count; first_row += gridDim.x * tile_rows) {
        PointTile tile = {
            points + first_row * dimension_count, min(int(row_count - first_row), tile_rows), dimension_count};
        if (IS_STAGED) tile = stage_tile(tile, reinterpret_cast<float*>(shared), shared_stride);
        if (centroids.are_crowded) assign_by_subtraction(tile, centroids, clusters);
        else assign_by_products(tile, centroids, clusters);
        __syncthreads();
        if (partial_sums) add_to_clusters(tile, clusters, dimension_count, sums);
        else
            for (int row = get_warp_index(); row < tile.row_count; row += WARPS) {
                const float distance = centroids.compute_squared_distance(tile.get_row(row), clusters[row]);
                if (get_warp_thread() == 0)
                    nearest[first_row + row] = clusters[row], squared_distances[first_row + row] = distance;
            }
        __syncthreads();
    }
    if (HAS_SHARED_SUMS)
        for (size_t index = threadIdx.x; index < sum_count; index += blockDim.x) block_sums[index] = sums[index];
}

#define DEFINE_ASSIGNMENT(NAME, IS_STAGED, HAS_SHARED_SUMS)                                                    \
    KERNEL __launch_bounds__(THREADS, 4) void NAME(                                                            \
        const float* __restrict__ points, Centroids centroids, float* partial_sums, uint32_t* nearest,         \
        float* squared_distances, int row_count, int tile_rows, int shared_stride) {                           \
        run_assignment<IS_STAGED, HAS_SHARED_SUMS>(                                                            \
            points, centroids, partial_sums, nearest, squared_distances, row_count, tile_rows, shared_stride); \
    }
DEFINE_ASSIGNMENT(assign_points, true, true)
DEFINE_ASSIGNMENT(assign_points_with_global_sums, true, false)
DEFINE_ASSIGNMENT(assign_unstaged_points, false, false)
