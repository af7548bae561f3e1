// The responses of a bank of filters along series, reduced to the statistics of `series/responses.rs`.
#include "threads.cuh"

constexpr int POSITIONS = 8, COMPETITION_GROUPS = 16;

// Grid (series), with a thread for each filter. Shared memory holds POSITIONS * (filters + 2) values.
KERNEL __launch_bounds__(1024) void summarize_responses(
    const float* __restrict__ series, const uint32_t* position_counts, const float* __restrict__ filters,
    const float* __restrict__ thresholds, float* features, int channel_count, int length, int tap_count, int dilation,
    int stride, float first_wave, float second_wave, int column_count, int first_column) {
    extern __shared__ float shared[];
    const int filter = threadIdx.x, filter_count = blockDim.x, position_count = position_counts[blockIdx.x];
    float *wave_weights = shared, *responses = shared + 2 * POSITIONS;
    series += size_t(blockIdx.x) * channel_count * length;
    const float own_thresholds[2] = {thresholds[filter], thresholds[filter_count + filter]};
    float counts[2] = {}, weighted_counts[2] = {}, largest = -INFINITY, win_count = 0;

    for (int first_position = 0; first_position < position_count; first_position += POSITIONS) {
        float sums[POSITIONS] = {};
        for (int channel = 0; channel < channel_count; channel++)
            for (int tap = 0; tap < tap_count; tap++) {
                const float weight = filters[(channel * tap_count + tap) * filter_count + filter];
                const float* values = series + size_t(channel) * length + tap * dilation;
                for (int index = 0; index < POSITIONS; index++)
                    sums[index] =
                        fmaf(weight, values[min(first_position + index, position_count - 1) * stride], sums[index]);
            }
        __syncthreads();
        for (int index = 0; index < POSITIONS; index++) responses[index * filter_count + filter] = sums[index];
        if (filter < 2 * POSITIONS)
            wave_weights[filter] =
                cospif((filter % 2 ? second_wave : first_wave) * (first_position + filter / 2 + 0.5f) / position_count);
        __syncthreads();
        for (int index = 0; index < POSITIONS; index++) {
            if (first_position + index >= position_count) break;
            for (int side = 0; side < 2; side++)
                if (sums[index] > own_thresholds[side])
                    counts[side] += 1, weighted_counts[side] += wave_weights[2 * index + side];
            largest = fmaxf(largest, sums[index]);
            bool is_winner = true;
            for (int other = filter % COMPETITION_GROUPS; other < filter_count; other += COMPETITION_GROUPS)
                is_winner &= !(responses[index * filter_count + other] > sums[index]);
            win_count += is_winner;
        }
    }
    features += size_t(blockIdx.x) * column_count + first_column + filter;
    for (int side = 0; side < 2; side++) {
        features[side * filter_count] = counts[side] / position_count;
        features[(2 + side) * filter_count] = weighted_counts[side] / position_count;
    }
    features[4 * filter_count] = largest;
    features[5 * filter_count] = sqrtf(win_count / position_count);
}
