// Convolution and pooling over a map. `sources[position * tap_count + tap]` is the input position under a tap, and
// `input_count` stands for padding.
#include "mma.cuh"

constexpr int WARPS = 4, THREADS = WARPS * WARP_SIZE;

struct Stencil {
    const uint32_t* sources;
    int input_count, output_count, tap_count;

    INLINE int get_source(int position, int tap) const { return __ldg(sources + size_t(position) * tap_count + tap); }
};

// Grid (positions / WARPS, filter tiles, lanes * batch tiles), with a warp for each position.
KERNEL __launch_bounds__(THREADS) void conv2d_forward(
    Stencil stencil, const float* __restrict__ weights, const float* __restrict__ bias, const float* __restrict__ input,
    float* __restrict__ output, int channel_count, int filter_count, int batch_size) {
    const int position = get_global_index() / WARP_SIZE, first_filter = blockIdx.y * TILE_SIZE;
    const int first_row = blockIdx.z * TILE_SIZE % batch_size, term_count = stencil.tap_count * channel_count;
    const size_t lane = blockIdx.z * TILE_SIZE / batch_size;
    if (position >= stencil.output_count) return;
    input += lane * stencil.input_count * channel_count * batch_size + first_row + 4 * get_group();
    const auto load_input = [&](unsigned term) {
        const unsigned tap = term / channel_count, channel = term - tap * channel_count;
        const int source = stencil.get_source(position, tap);
        return source < stencil.input_count ? load_vector(input + (source * channel_count + channel) * batch_size)
                                            : Vector{};
    };
    const Tile<4> tile = multiply_weights(
        weights + lane * filter_count * term_count, first_filter, filter_count, term_count, 0, 16, load_input);
    for (int row = 0; row < 4; row++) {
        const int filter = first_filter + 8 * row + get_group();
        if (filter >= filter_count) continue;
        float* target =
            output + ((lane * stencil.output_count + position) * filter_count + filter) * batch_size + first_row;
        Vector sums[2];
        for (int column = 0; column < 8; column++)
            sums[column / 4][column % 4] = tile.get(row, column) + bias[lane * filter_count + filter];
        store_vector(target + 8 * get_quad(), sums[0]);
        store_vector(target + 8 * get_quad() + 4, sums[1]);
    }
}

// Grid (tiles of a filter's weights, filter tiles, splits * lanes). The splits and their warps divide the positions.
// `partial_sums` is [splits, lanes, filters, taps * channels].
KERNEL __launch_bounds__(THREADS) void conv2d_weight_gradient(
    Stencil stencil, const float* __restrict__ input, const float* __restrict__ gradient, float* partial_sums,
    int channel_count, int filter_count, int batch_size, int lane_count) {
    const int first_weight = blockIdx.x * TILE_SIZE, first_filter = blockIdx.y * TILE_SIZE;
    const int weight_count = stencil.tap_count * channel_count, split = blockIdx.z / lane_count;
    const size_t lane = blockIdx.z % lane_count;
    input += lane * stencil.input_count * channel_count * batch_size;
    gradient += lane * stencil.output_count * filter_count * batch_size;
    int taps[4], channels[4], filters[4];
    for (int index = 0; index < 4; index++) {
        const int weight = min(first_weight + 4 * get_group() + index, weight_count - 1);
        taps[index] = weight / channel_count, channels[index] = weight % channel_count;
        filters[index] = min(first_filter + 8 * index + get_group(), filter_count - 1);
    }
    Tile<4> tile;
    for (int position = split * WARPS + get_warp_index(); position < stencil.output_count;
         position += gridDim.z / lane_count * WARPS)
        for (int row = 4 * get_quad(); row < batch_size; row += 16) {
            Vector left[4], right[4];
            for (int index = 0; index < 4; index++) {
                left[index] = load_vector(gradient + (position * filter_count + filters[index]) * batch_size + row);
                const int source = stencil.get_source(position, taps[index]);
                const Vector values =
                    source < stencil.input_count
                        ? load_vector(input + (source * channel_count + channels[index]) * batch_size + row)
                        : Vector{};
                for (int term = 0; term < 4; term++) right[term][index] = values[term];
            }
            tile.add_terms(left, right);
        }
    sum_tiles<WARPS>(tile, [&](int filter, int weight, float sum) {
        if (first_filter + filter < filter_count && first_weight + weight < weight_count)
            partial_sums
                [(size_t(blockIdx.z) * filter_count + first_filter + filter) * weight_count + first_weight + weight] =
                    sum;
    });
}

// Sums over positions and rows. Grid (channels, lanes).
KERNEL void sum_channels(const float* __restrict__ gradient, float* sums, int position_count, int batch_size) {
    const int channel_count = gridDim.x;
    gradient += (size_t(blockIdx.y) * position_count * channel_count + blockIdx.x) * batch_size;
    float sum[1] = {};
    for (int row = get_warp_thread(); row < batch_size; row += WARP_SIZE)
#pragma unroll 8
        for (int position = get_warp_index(); position < position_count; position += get_warp_count())
            sum[0] += gradient[size_t(position) * channel_count * batch_size + row];
    sum_block(sum);
    if (threadIdx.x == 0) sums[blockIdx.y * channel_count + blockIdx.x] = sum[0];
}

// Calls `visit(tap, input offset)` for each tap of this thread's window that is not padding. Grid (values of a lane,
// lanes). Returns the offset of the thread's output, or -1 if it has none.
template <class Visit>
INLINE long long visit_window(const Stencil& stencil, int position_size, Visit visit) {
    const int index = get_global_index(), position = index / position_size;
    const size_t lane = blockIdx.y;
    if (position >= stencil.output_count) return -1;
    for (int tap = 0; tap < stencil.tap_count; tap++) {
        const int source = stencil.get_source(position, tap);
        if (source < stencil.input_count)
            visit(tap, (lane * stencil.input_count + source) * position_size + index % position_size);
    }
    return lane * stencil.output_count * position_size + index;
}

KERNEL void max_pool(Stencil stencil, const float* input, float* output, float* argmax, int position_size) {
    float largest = -FLT_MAX, largest_tap = 0;
    const long long offset = visit_window(stencil, position_size, [&](int tap, size_t source) {
        if (input[source] > largest) largest = input[source], largest_tap = tap;
    });
    if (offset >= 0) output[offset] = largest, argmax[offset] = largest_tap;
}

// The sum of the values whose `argmax` is the tap that reads them. If `argmax` is null, the mean of the window.
KERNEL void sum_windows(Stencil stencil, const float* input, const float* argmax, float* output, int position_size) {
    float sum = 0;
    const long long offset = visit_window(stencil, position_size, [&](int tap, size_t source) {
        if (!argmax || argmax[source] == tap) sum += input[source];
    });
    if (offset >= 0) output[offset] = argmax ? sum : sum / stencil.tap_count;
}
