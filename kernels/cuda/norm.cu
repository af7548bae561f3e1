// Batch normalization, optionally followed by PReLU, and a fixed normalization.
#include "norm.cuh"

// The channel that this warp owns, on a grid of (groups of channels, lanes).
struct Channel {
    int channel, channel_count, position_count, batch_size;

    INLINE Channel(int channel_count, int position_count, int batch_size)
        : channel(get_global_index() / WARP_SIZE),
          channel_count(channel_count),
          position_count(position_count),
          batch_size(batch_size) {}

    INLINE bool exists() const { return channel < channel_count; }
    INLINE size_t get_index() const { return size_t(blockIdx.y) * channel_count + channel; }

    // Calls `visit(offset, row)` for each of this thread's values.
    template <class Visit>
    INLINE void visit_values(Visit visit) const {
        size_t offset = (size_t(blockIdx.y) * position_count * channel_count + channel) * batch_size;
#pragma unroll 1
        for (int position = 0; position < position_count; position++, offset += channel_count * batch_size)
#pragma unroll 1
            for (int row = get_warp_thread(); row < batch_size; row += WARP_SIZE) visit(offset + row, row);
    }
};

// `slopes` is null without PReLU. `mask` and `statistics_rates` are null outside training.
KERNEL void batch_norm_forward(
    BatchNorm norm, const float* __restrict__ slopes, const float* __restrict__ mask, const float* statistics_rates,
    const float* __restrict__ input, float* __restrict__ output, int channel_count, int position_count,
    int batch_size) {
    const Channel channel(channel_count, position_count, batch_size);
    if (!channel.exists()) return;
    const size_t index = channel.get_index();
    const float slope = slopes ? slopes[index] : 1;
    float mean = 0, variance = 0;
    if (mask) {
        mask += blockIdx.y * batch_size;
        channel.visit_values([&](size_t offset, int row) { mean += input[offset] * mask[row]; });
        const float inverse_count = 1 / (count_real_rows(mask, batch_size) * position_count);
        mean = sum_warp(mean) * inverse_count;
        channel.visit_values([&](size_t offset, int row) {
            const float deviation = (input[offset] - mean) * mask[row];
            variance += deviation * deviation;
        });
        variance = sum_warp(variance) * inverse_count;
    }
    const ChannelNorm channel_norm =
        mask ? norm.with_statistics(index, mean, variance) : norm.with_running_statistics(index);
    if (mask && get_warp_thread() == 0) norm.record_statistics(index, mean, variance, statistics_rates[blockIdx.y]);
    channel.visit_values([&](size_t offset, int) {
        const float value = channel_norm.apply(input[offset]);
        output[offset] = value > 0 ? value : slope * value;
    });
}

// Replaces `gradient` by that of the input, and updates the parameters. `slopes.values` is null without PReLU.
KERNEL void batch_norm_backward(
    BatchNorm norm, Parameter slopes, const float* __restrict__ mask, const OptimizerSettings* settings,
    const float* __restrict__ input, float* gradient, int channel_count, int position_count, int batch_size) {
    const Channel channel(channel_count, position_count, batch_size);
    if (!channel.exists()) return;
    const size_t index = channel.get_index();
    const ChannelNorm channel_norm = norm.with_batch_statistics(index);
    const float slope = slopes.values ? slopes.values[index] : 1;
    const auto undo_prelu = [&](size_t offset) {
        return gradient[offset] * (channel_norm.apply(input[offset]) > 0 ? 1 : slope);
    };
    mask += blockIdx.y * batch_size;

    float shift_gradient = 0, gain_gradient = 0, slope_gradient = 0;
    channel.visit_values([&](size_t offset, int) {
        shift_gradient += undo_prelu(offset);
        gain_gradient += undo_prelu(offset) * channel_norm.standardize(input[offset]);
        slope_gradient += gradient[offset] * fminf(channel_norm.apply(input[offset]), 0);
    });
    shift_gradient = sum_warp(shift_gradient), gain_gradient = sum_warp(gain_gradient),
    slope_gradient = sum_warp(slope_gradient);
    const float inverse_count = 1 / (count_real_rows(mask, batch_size) * position_count);
    channel.visit_values([&](size_t offset, int row) {
        gradient[offset] = mask[row] * channel_norm.backpropagate(
                                           input[offset], undo_prelu(offset), shift_gradient * inverse_count,
                                           gain_gradient * inverse_count);
    });
    const int thread = get_warp_thread();
    if (thread < (slopes.values ? 3 : 2)) {
        const Parameter parameter = thread == 0 ? norm.shift : thread == 1 ? norm.gain : slopes;
        parameter.update(
            settings[blockIdx.y], index,
            thread == 0   ? shift_gradient
            : thread == 1 ? gain_gradient
                          : slope_gradient);
    }
}

// Grid (values of a lane, lanes).
KERNEL void normalize(
    const float* mean, const float* variance, const float* gain, const float* shift, float epsilon, const float* input,
    float* output, int channel_count, int value_count, int batch_size) {
    const int index = get_global_index();
    if (index >= value_count) return;
    const size_t channel = blockIdx.y * channel_count + index / batch_size % channel_count;
    const size_t offset = size_t(blockIdx.y) * value_count + index;
    output[offset] =
        ChannelNorm{mean[channel], 1 / sqrtf(variance[channel] + epsilon), gain[channel], shift[channel]}.apply(
            input[offset]);
}
