// The device's side of `BatchNorm` in `network/norm.rs`. A `channel` here counts through all lanes.
#pragma once
#include "optimizer.cuh"

// The normalization of one channel.
struct ChannelNorm {
    float mean, inverse_std, gain, shift;

    INLINE float standardize(float value) const { return (value - mean) * inverse_std; }
    INLINE float apply(float value) const { return fmaf(value - mean, gain * inverse_std, shift); }

    // The gradient of an input `value`, given the batch means of `gradient` and of `gradient * standardize(value)`.
    INLINE float backpropagate(float value, float gradient, float mean_gradient, float mean_product) const {
        return gain * inverse_std * (gradient - fmaf(standardize(value), mean_product, mean_gradient));
    }
};

struct BatchNorm {
    Parameter gain, shift;
    float *batch_mean, *batch_variance, *running_mean, *running_variance;
    float epsilon;

    INLINE ChannelNorm with_statistics(size_t channel, float mean, float variance) const {
        return {mean, 1 / sqrtf(variance + epsilon), gain.values[channel], shift.values[channel]};
    }

    INLINE ChannelNorm with_running_statistics(size_t channel) const {
        return with_statistics(channel, running_mean[channel], running_variance[channel]);
    }

    INLINE ChannelNorm with_batch_statistics(size_t channel) const {
        return with_statistics(channel, batch_mean[channel], batch_variance[channel]);
    }

    INLINE void record_statistics(size_t channel, float mean, float variance, float rate) const {
        const float old_mean = running_mean[channel], old_variance = running_variance[channel];
        batch_mean[channel] = mean, batch_variance[channel] = variance;
        running_mean[channel] = old_mean + rate * (mean - old_mean);
        running_variance[channel] = old_variance + rate * (variance - old_variance);
    }
};
