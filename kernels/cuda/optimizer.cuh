// The device's side of `network/optimizer.rs`.
#pragma once
#include "threads.cuh"

struct OptimizerSettings {
    float rate, momentum, square_momentum, epsilon, weight_decay, weight_scale;

    INLINE void apply_nesterov(float& value, float& velocity, float gradient) const {
        gradient = fmaf(weight_decay, value, gradient);
        velocity = fmaf(momentum, velocity, gradient);
        value = fmaf(-rate, fmaf(momentum, velocity, gradient), value);
    }

    INLINE void apply_adam(float& value, float& mean, float& square, float gradient) const {
        gradient = fmaf(weight_decay, value, gradient);
        mean = fmaf(momentum, mean, (1 - momentum) * gradient);
        square = fmaf(square_momentum, square, (1 - square_momentum) * gradient * gradient);
        value = fmaf(-rate, mean / (sqrtf(square) + epsilon), weight_scale * value);
    }
};

// `second_moments` is null under Nesterov momentum.
struct Parameter {
    float *values, *first_moments, *second_moments;

    INLINE void update(const OptimizerSettings& settings, size_t index, float gradient) const {
        float value = values[index], first_moment = first_moments[index];
        if (second_moments) settings.apply_adam(value, first_moment, second_moments[index], gradient);
        else settings.apply_nesterov(value, first_moment, gradient);
        values[index] = value, first_moments[index] = first_moment;
    }
};
