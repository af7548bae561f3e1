// The elementwise operations of networks, and the loss. Unless a kernel says otherwise, its grid is (values of a lane,
// lanes).
#include "optimizer.cuh"
#include "random.cuh"

#define FOR_EACH_VALUE(COUNT)             \
    const int index = get_global_index(); \
    if (index >= (COUNT)) return;         \
    const size_t lane = blockIdx.y, offset = lane * (COUNT) + index

KERNEL void relu_forward(const float* input, float* output, int value_count) {
    FOR_EACH_VALUE(value_count);
    output[offset] = input[offset] < 0 ? 0 : input[offset];
}

KERNEL void relu_backward(const float* output, float* gradient, int value_count) {
    FOR_EACH_VALUE(value_count);
    if (!(output[offset] > 0)) gradient[offset] = 0;
}

// `keys` is null outside training.
KERNEL void apply_dropout(
    const uint32_t* keys, uint32_t salt, float probability, const float* input, float* output, int value_count) {
    FOR_EACH_VALUE(value_count);
    if (!keys) output[offset] = input[offset];
    else
        output[offset] =
            draw_uniform(keys[lane] + salt, index) > probability ? input[offset] * (1 / (1 - probability)) : 0;
}

KERNEL void update_parameter(
    Parameter parameter, const OptimizerSettings* settings, const float* gradient, int value_count) {
    FOR_EACH_VALUE(value_count);
    parameter.update(settings[lane], offset, gradient[offset]);
}

KERNEL void gather_batch(
    const float* table, const uint32_t* rows, float* output, int row_count, int feature_count, int batch_size) {
    FOR_EACH_VALUE(feature_count * batch_size);
    const uint32_t row = min(rows[lane * batch_size + index % batch_size], row_count - 1);
    output[offset] = table[(lane * row_count + row) * feature_count + index / batch_size];
}

struct SeriesShift {
    int start, direction, length;
};

KERNEL void gather_shifted_batch(
    const float* table, const uint32_t* rows, const SeriesShift* shifts, const float* center, const float* scale,
    float limit, float* output, int row_count, int feature_count, int channel_count, int is_closed, int batch_size) {
    FOR_EACH_VALUE(feature_count * batch_size);
    const int feature = index / batch_size, position = feature / channel_count;
    const size_t batch_row = lane * batch_size + index % batch_size;
    const SeriesShift shift = shifts[batch_row];
    float value = NAN;
    if (position < shift.length) {
        int source = shift.start + shift.direction * position;
        source =
            is_closed ? (source % shift.length + shift.length) % shift.length : max(0, min(source, shift.length - 1));
        value = table
            [(lane * row_count + rows[batch_row]) * feature_count + source * channel_count + feature % channel_count];
        value = (value - center[lane * feature_count + feature]) * scale[lane * feature_count + feature];
    }
    output[offset] = isnan(value) ? 0 : fminf(fmaxf(value, -limit), limit);
}

// Grid (values of the batch's real rows, lanes).
KERNEL void scatter_batch(
    const float* batch, float* table, int first_row, int row_count, int feature_count, int batch_size) {
    const int index = get_global_index(), row = index / feature_count, feature = index % feature_count;
    const size_t lane = blockIdx.y;
    if (row < batch_size && first_row + row < row_count)
        table[(lane * row_count + first_row + row) * feature_count + feature] =
            batch[(lane * feature_count + feature) * batch_size + row];
}

// `network/movement.rs` has the same constants.
constexpr int MAX_COPIED_LANES = 256, MAX_COPIED_TENSORS = 96;

struct LaneCopies {
    int lanes[MAX_COPIED_LANES];
    struct {
        const float* source;
        float* target;
        int value_count;
    } tensors[MAX_COPIED_TENSORS];
};

// Grid (any, selected lanes).
KERNEL void copy_lanes(int tensor_count, const __grid_constant__ LaneCopies copies) {
    for (int tensor = 0; tensor < tensor_count; tensor++) {
        const int value_count = copies.tensors[tensor].value_count;
        const size_t offset = size_t(copies.lanes[blockIdx.y]) * value_count;
        const float* source = copies.tensors[tensor].source + offset;
        float* target = copies.tensors[tensor].target + offset;
#pragma unroll 8
        for (int index = get_global_index(); index < value_count; index += gridDim.x * blockDim.x)
            target[index] = __ldg(source + index);
    }
}

// Grid (rows of the batch, lanes), with a warp for each row.
KERNEL void cross_entropy(
    const float* __restrict__ logits, const uint32_t* labels, const float* mask, float* losses, float* hits,
    float* __restrict__ gradient, int class_count, int batch_size) {
    const int row = get_global_index() / WARP_SIZE, thread = get_warp_thread();
    const size_t lane = blockIdx.y, batch_row = lane * batch_size + row;
    const int label = min(labels[batch_row], class_count - 1);
    logits += lane * class_count * batch_size + row, gradient += lane * class_count * batch_size + row;

    float largest = -FLT_MAX, sum = 0;
    for (int index = thread; index < class_count; index += WARP_SIZE)
        largest = fmaxf(largest, logits[index * batch_size]);
    for (int offset = WARP_SIZE / 2; offset > 0; offset /= 2)
        largest = fmaxf(largest, __shfl_xor_sync(FULL_MASK, largest, offset));
    bool is_outranked = false;
    for (int index = thread; index < class_count; index += WARP_SIZE) {
        sum += expf(logits[index * batch_size] - largest);
        is_outranked |= index < label && logits[index * batch_size] == largest;
    }
    sum = sum_warp(sum), is_outranked = __any_sync(FULL_MASK, is_outranked);

    const float weight = mask[batch_row] / count_real_rows(mask + lane * batch_size, batch_size);
    for (int index = thread; index < class_count; index += WARP_SIZE)
        gradient[index * batch_size] = (expf(logits[index * batch_size] - largest) / sum - (index == label)) * weight;
    if (thread == 0) {
        const float margin = logits[label * batch_size] - largest;
        losses[batch_row] += (logf(sum) - margin) * mask[batch_row];
        hits[batch_row] += margin == 0 && !is_outranked ? mask[batch_row] : 0;
    }
}
