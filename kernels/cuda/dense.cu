// Dense layers. Both passes are bound by memory: the forward pass reads 4 bytes for each weight, and the backward pass
// moves 16 (24 under Adam).
#include "mma.cuh"
#include "optimizer.cuh"

constexpr int FORWARD_WARPS = 4, BACKWARD_WARPS = 4;
constexpr int FORWARD_THREADS = FORWARD_WARPS * WARP_SIZE, BACKWARD_THREADS = BACKWARD_WARPS * WARP_SIZE;

// Grid (output tiles, lanes, batch tiles). The warps split the inputs.
KERNEL __launch_bounds__(FORWARD_THREADS) void dense_forward(
    const float* __restrict__ weights, const float* __restrict__ bias, const float* __restrict__ input,
    float* __restrict__ output, int input_count, int output_count, int batch_size) {
    const size_t lane = blockIdx.y;
    const int first_output = blockIdx.x * TILE_SIZE, first_row = blockIdx.z * TILE_SIZE;
    input += lane * input_count * batch_size + first_row + 4 * get_group();
    const auto load_input = [&](int feature) { return load_vector(input + feature * batch_size); };
    const Tile<4> tile = multiply_weights(
        weights + lane * output_count * input_count, first_output, output_count, input_count, 16 * get_warp_index(),
        16 * FORWARD_WARPS, load_input);
    sum_tiles<FORWARD_WARPS>(tile, [&](int unit, int row, float sum) {
        const size_t feature = lane * output_count + first_output + unit;
        if (first_output + unit < output_count) output[feature * batch_size + first_row + row] = sum + bias[feature];
    });
}

// The input gradient, the weight gradient and the update, in one pass over the weights.
//
// Grid (input tiles, lanes). A block owns 32 columns of the weights, and a warp takes 8 of their rows at a time. The
// weight gradient is computed transposed, so that it has the layout in which the weights are the input gradient's
// operand. Only the first `input_gradient_count` inputs get a gradient.
template <bool IS_ADAM, bool IS_ONE_TILE>
INLINE void run_dense_backward(
    Parameter weights, Parameter bias, const OptimizerSettings* all_settings, const float* __restrict__ input,
    const float* __restrict__ gradient, float* __restrict__ input_gradient, int input_count, int input_gradient_count,
    int output_count, int batch_size) {
    constexpr int ARRAYS = IS_ADAM ? 3 : 2, OUTPUT_STEP = 8 * BACKWARD_WARPS;
    if (IS_ONE_TILE) batch_size = TILE_SIZE;
    const size_t lane = blockIdx.y;
    const int group = get_group(), quad = get_quad(), first_input = blockIdx.x * TILE_SIZE,
              column = first_input + 4 * group;
    const OptimizerSettings settings = all_settings[lane];
    const RowAccess access = {input_count};
    float* const arrays[3] = {weights.values, weights.first_moments, weights.second_moments};
    input += lane * input_count * batch_size;
    gradient += lane * output_count * batch_size;

    const auto get_offset = [&](int unit) { return (lane * output_count + unit) * input_count; };
    const auto load_gradient = [&](int unit, int row) {
        return unit < output_count ? load_vector(gradient + unit * batch_size + row) : Vector{};
    };
    Vector inputs[4][2];
    const auto load_inputs = [&](int first_row) {
        for (int index = 0; index < 4; index++)
            for (int half = 0; half < 2; half++)
                inputs[index][half] = load_vector(
                    input + min(column + index, input_count - 1) * batch_size + first_row + 8 * quad + 4 * half);
    };
    if (IS_ONE_TILE) load_inputs(0);

    // Each tile of the batch takes a pass for its input gradient. The last pass also updates the weights.
    const bool has_input_gradient = first_input < input_gradient_count;
    const int last_row = batch_size - TILE_SIZE;
    for (int first_row = has_input_gradient ? 0 : last_row; first_row <= last_row; first_row += TILE_SIZE) {
        const bool is_updating = IS_ONE_TILE || first_row == last_row;
        Vector next[ARRAYS][2];
        const auto prefetch_weights = [&](int first_output) {
            for (int array = 0; array < ARRAYS; array++)
                for (int half = 0; half < 2; half++) {
                    const int unit = first_output + 2 * quad + half;
                    const bool is_needed = unit < output_count && (array == 0 || is_updating);
                    next[array][half] = is_needed ? access.load(arrays[array] + get_offset(unit), column) : Vector{};
                }
        };
        prefetch_weights(8 * get_warp_index());
        Tile<4> tile;
        for (int first_output = 8 * get_warp_index(); first_output < output_count; first_output += OUTPUT_STEP) {
            const int unit = first_output + 2 * quad;
            Vector state[ARRAYS][2];
            for (int array = 0; array < ARRAYS; array++)
                state[array][0] = next[array][0], state[array][1] = next[array][1];
            prefetch_weights(first_output + OUTPUT_STEP);
            if (has_input_gradient)
                tile.add_terms(
                    {{state[0][0][0], state[0][0][1], state[0][0][2], state[0][0][3]},
                     {state[0][1][0], state[0][1][1], state[0][1][2], state[0][1][3]}},
                    {load_gradient(unit, first_row + 4 * group), load_gradient(unit + 1, first_row + 4 * group)});
            if (!is_updating) continue;

            float weight_gradient[2][4] = {};
            for (int row = 0; row < batch_size; row += TILE_SIZE) {
                if (!IS_ONE_TILE) load_inputs(row);
                for (int half = 0; half < 2; half++) {
                    const Vector right = load_gradient(first_output + group, row + 8 * quad + 4 * half);
                    for (int m = 0; m < 2; m++)
                        for (int term = 0; term < 4; term += 2) {
                            const Vector &upper = inputs[2 * m][half], &lower = inputs[2 * m + 1][half];
                            multiply_add(
                                weight_gradient[m], upper[term], lower[term], upper[term + 1], lower[term + 1],
                                right[term], right[term + 1]);
                        }
                }
            }
            for (int half = 0; half < 2; half++) {
                if (unit + half >= output_count) continue;
                for (int index = 0; index < 4; index++) {
                    float &value = state[0][half][index], &first_moment = state[1][half][index];
                    const float slope = weight_gradient[index / 2][2 * (index % 2) + half];
                    if (IS_ADAM) settings.apply_adam(value, first_moment, state[ARRAYS - 1][half][index], slope);
                    else settings.apply_nesterov(value, first_moment, slope);
                }
                for (int array = 0; array < ARRAYS; array++)
                    access.store(arrays[array] + get_offset(unit + half), column, state[array][half]);
            }
        }
        if (has_input_gradient)
            sum_tiles<BACKWARD_WARPS>(tile, [&](int tile_row, int row, float sum) {
                const int feature = first_input + 4 * (tile_row % 8) + tile_row / 8;
                if (feature < input_gradient_count)
                    input_gradient[(lane * input_gradient_count + feature) * batch_size + first_row + row] = sum;
            });
    }

    for (int unit = get_global_index(); unit < output_count; unit += gridDim.x * blockDim.x) {
        float sum = 0;
        for (int first_row = 0; first_row < batch_size; first_row += TILE_SIZE)
            for (int row = 0; row < TILE_SIZE; row += 4) {
                const Vector values = load_gradient(unit, first_row + row);
                sum += (values[0] + values[1]) + (values[2] + values[3]);
            }
        bias.update(settings, lane * output_count + unit, sum);
    }
}

#define DEFINE_DENSE_BACKWARD(NAME, IS_ADAM, IS_ONE_TILE)                                                              \
    KERNEL __launch_bounds__(BACKWARD_THREADS, IS_ADAM ? 2 : 3) void NAME(                                             \
        Parameter weights, Parameter bias, const OptimizerSettings* settings, const float* input,                      \
        const float* gradient, float* input_gradient, int input_count, int input_gradient_count, int output_count,     \
        int batch_size) {                                                                                              \
        run_dense_backward<IS_ADAM, IS_ONE_TILE>(                                                                      \
            weights, bias, settings, input, gradient, input_gradient, input_count, input_gradient_count, output_count, \
            batch_size);                                                                                               \
    }
DEFINE_DENSE_BACKWARD(dense_backward_nesterov_32, false, true)
DEFINE_DENSE_BACKWARD(dense_backward_nesterov, false, false)
DEFINE_DENSE_BACKWARD(dense_backward_adam_32, true, true)
DEFINE_DENSE_BACKWARD(dense_backward_adam, true, false)
