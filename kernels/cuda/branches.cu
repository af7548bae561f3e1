// The convnet's branches: noise, convolution, ReLU, batch normalization and a max pool of two positions.
// A block owns a few filters of one branch in one lane, so their batch statistics need no atomics.
#include "norm.cuh"
#include "random.cuh"

// `network/branches.rs` has the same constants.
constexpr int MAX_BRANCHES = 16, FILTER_GROUP = 4, THREADS = 128;

struct Branch {
    Parameter weights, bias;
    BatchNorm norm;
    float *noisy_input, *rectified, *response_gradient;
    // `feature_stride` and `feature_padding` are the window's stride and left padding, times the channel count.
    int filter_count, tap_count, position_count, feature_stride, feature_padding, first_feature;
    uint32_t salt;
};

struct Branches {
    Branch items[MAX_BRANCHES];
};

// Grid (pairs of values, lanes, branches + 1). The last copy is the shortcut, which is skipped if `shortcut` is null.
// `keys` is null outside training.
KERNEL void add_branch_noise(
    const float* __restrict__ input, const uint32_t* keys, float deviation, int value_count, float* shortcut,
    uint32_t shortcut_salt, int output_value_count, const __grid_constant__ Branches branches) {
    const size_t lane = blockIdx.y;
    const int index = get_global_index(), pair_count = value_count / 2;
    const bool is_shortcut = blockIdx.z == gridDim.z - 1;
    if (index >= pair_count || (is_shortcut && !shortcut)) return;
    float* output = is_shortcut ? shortcut + (lane + 1) * output_value_count - value_count
                                : branches.items[blockIdx.z].noisy_input + lane * value_count;
    const uint32_t salt = is_shortcut ? shortcut_salt : branches.items[blockIdx.z].salt;
    const float2 noise = keys ? draw_normal_pair(keys[lane] + salt, index, pair_count) : float2{};
    input += lane * value_count;
    output[index] = fmaf(deviation, noise.x, input[index]);
    output[index + pair_count] = fmaf(deviation, noise.y, input[index + pair_count]);
}

// The filters that this block owns, on a grid of (filter groups of all branches, lanes).
struct FilterGroup {
    const Branch* branch;
    int first_filter, filter_count, position_count, input_count, batch_size;
    const float* input;

    INLINE FilterGroup(const Branches& branches, int input_count, int batch_size)
        : branch(branches.items),
          first_filter(blockIdx.x * FILTER_GROUP),
          input_count(input_count),
          batch_size(batch_size) {
        for (; first_filter >= branch->filter_count; branch++)
            first_filter -= divide_up(branch->filter_count, FILTER_GROUP) * FILTER_GROUP;
        filter_count = branch->filter_count, position_count = branch->position_count;
        input = branch->noisy_input + size_t(blockIdx.y) * input_count * batch_size;
    }

    // The last group of a branch may be short. Its missing members read the last filter, and write nothing.
    INLINE bool has(int member) const { return first_filter + member < filter_count; }
    INLINE int get_filter(int member) const { return min(first_filter + member, filter_count - 1); }
    INLINE size_t get_channel(int member) const { return size_t(blockIdx.y) * filter_count + get_filter(member); }

    INLINE size_t get_lane_offset() const { return size_t(blockIdx.y) * position_count * filter_count * batch_size; }
    // Within a lane of the responses, or of the pooled responses.
    INLINE int get_offset(int position, int member, int row) const {
        return (position * filter_count + get_filter(member)) * batch_size + row;
    }

    INLINE float load_input(int position, int tap, int row) const {
        const int feature = position * branch->feature_stride - branch->feature_padding + tap;
        return unsigned(feature) < unsigned(input_count) ? __ldg(input + feature * batch_size + row) : 0;
    }

    // Calls `visit(pair, row, is_complete)` for this thread's pairs of positions, which are the same in every call.
    // After an odd number of positions, the last pair is incomplete and is not pooled.
    template <class Visit>
    INLINE void visit_pairs(Visit visit) const {
        for (int pair = get_warp_index(); 2 * pair < position_count; pair += THREADS / WARP_SIZE)
            for (int row = get_warp_thread(); row < batch_size; row += WARP_SIZE)
                visit(pair, row, 2 * pair + 1 < position_count);
    }

    INLINE void load_pair(
        const float* rectified, int pair, int row, bool is_complete, float2 (&values)[FILTER_GROUP]) const {
        for (int member = 0; member < FILTER_GROUP; member++) {
            values[member].x = rectified[get_offset(2 * pair, member, row)];
            values[member].y = is_complete ? rectified[get_offset(2 * pair + 1, member, row)] : 0;
        }
    }
};

// `mask` and `statistics_rates` are null outside training.
KERNEL __launch_bounds__(THREADS) void branches_forward(
    const float* mask, const float* statistics_rates, float* output, int input_count, int output_count, int batch_size,
    const __grid_constant__ Branches branches) {
    const FilterGroup group(branches, input_count, batch_size);
    const Branch& branch = *group.branch;
    const size_t lane = blockIdx.y;
    float* rectified = branch.rectified + group.get_lane_offset();
    if (mask) mask += lane * batch_size;

    const float* weights[FILTER_GROUP];
    float biases[FILTER_GROUP], means[FILTER_GROUP] = {};
    for (int member = 0; member < FILTER_GROUP; member++) {
        weights[member] = branch.weights.values + group.get_channel(member) * branch.tap_count;
        biases[member] = branch.bias.values[group.get_channel(member)];
    }
    group.visit_pairs([&](int pair, int row, bool is_complete) {
        float2 sums[FILTER_GROUP] = {};
#pragma unroll 4
        for (int tap = 0; tap < branch.tap_count; tap++) {
            const float first = group.load_input(2 * pair, tap, row), second = group.load_input(2 * pair + 1, tap, row);
            for (int member = 0; member < FILTER_GROUP; member++) {
                const float weight = __ldg(weights[member] + tap);
                sums[member] = {fmaf(weight, first, sums[member].x), fmaf(weight, second, sums[member].y)};
            }
        }
        const float row_weight = mask ? mask[row] : 0;
        for (int member = 0; member < FILTER_GROUP; member++) {
            // Unlike fmaxf, this passes on the NaN of a diverged network.
            const auto rectify = [&](float sum) { return sum + biases[member] < 0 ? 0 : sum + biases[member]; };
            const float first = rectify(sums[member].x), second = is_complete ? rectify(sums[member].y) : 0;
            means[member] += (first + second) * row_weight;
            if (!group.has(member)) continue;
            rectified[group.get_offset(2 * pair, member, row)] = first;
            if (is_complete) rectified[group.get_offset(2 * pair + 1, member, row)] = second;
        }
    });

    ChannelNorm norms[FILTER_GROUP];
    if (mask) {
        const float inverse_count = 1 / (count_real_rows(mask, batch_size) * group.position_count);
        float variances[FILTER_GROUP] = {};
        sum_block(means);
        for (int member = 0; member < FILTER_GROUP; member++) means[member] *= inverse_count;
        group.visit_pairs([&](int pair, int row, bool is_complete) {
            float2 values[FILTER_GROUP];
            group.load_pair(rectified, pair, row, is_complete, values);
            for (int member = 0; member < FILTER_GROUP; member++) {
                const float first = (values[member].x - means[member]) * mask[row];
                const float second = is_complete ? (values[member].y - means[member]) * mask[row] : 0;
                variances[member] += first * first + second * second;
            }
        });
        sum_block(variances);
        float2 own_statistics = {};
        for (int member = 0; member < FILTER_GROUP; member++) {
            norms[member] = branch.norm.with_statistics(
                group.get_channel(member), means[member], variances[member] * inverse_count);
            if (threadIdx.x == member) own_statistics = {means[member], variances[member] * inverse_count};
        }
        if (threadIdx.x < FILTER_GROUP && group.has(threadIdx.x))
            branch.norm.record_statistics(
                group.get_channel(threadIdx.x), own_statistics.x, own_statistics.y, statistics_rates[lane]);
    } else {
        for (int member = 0; member < FILTER_GROUP; member++)
            norms[member] = branch.norm.with_running_statistics(group.get_channel(member));
    }

    output += (lane * output_count + branch.first_feature) * batch_size;
    group.visit_pairs([&](int pair, int row, bool is_complete) {
        float2 values[FILTER_GROUP];
        group.load_pair(rectified, pair, row, is_complete, values);
        for (int member = 0; member < FILTER_GROUP; member++) {
            const float first = norms[member].apply(values[member].x), second = norms[member].apply(values[member].y);
            if (is_complete && group.has(member))
                output[group.get_offset(pair, member, row)] = second > first ? second : first;
        }
    });
}

// Updates every parameter of the branches. `gradient` has `gradient_count` features in each lane.
KERNEL __launch_bounds__(THREADS) void branches_backward(
    const float* __restrict__ mask, const OptimizerSettings* all_settings, const float* __restrict__ gradient,
    int input_count, int gradient_count, int batch_size, const __grid_constant__ Branches branches) {
    constexpr int BIAS = 0, SHIFT = 1, GAIN = 2, TAP_GROUP = 4;
    const FilterGroup group(branches, input_count, batch_size);
    const Branch& branch = *group.branch;
    const size_t lane = blockIdx.y;
    const OptimizerSettings settings = all_settings[lane];
    const float* rectified = branch.rectified + group.get_lane_offset();
    float* response_gradient = branch.response_gradient + group.get_lane_offset();
    mask += lane * batch_size;
    gradient += (lane * gradient_count + branch.first_feature) * batch_size;
    ChannelNorm norms[FILTER_GROUP];
    for (int member = 0; member < FILTER_GROUP; member++)
        norms[member] = branch.norm.with_batch_statistics(group.get_channel(member));

    // Loads a pair's rectified responses and the gradients of their normalized values.
    const auto unpool = [&](int pair, int row, bool is_complete, float2(&values)[FILTER_GROUP],
                            float2(&slopes)[FILTER_GROUP]) {
        group.load_pair(rectified, pair, row, is_complete, values);
        for (int member = 0; member < FILTER_GROUP; member++) {
            const float pooled = is_complete ? gradient[group.get_offset(pair, member, row)] : 0;
            const bool is_second = norms[member].apply(values[member].y) > norms[member].apply(values[member].x);
            slopes[member] = {is_second ? 0 : pooled, is_second ? pooled : 0};
        }
    };
    float sums[3][FILTER_GROUP] = {};
    group.visit_pairs([&](int pair, int row, bool is_complete) {
        float2 values[FILTER_GROUP], slopes[FILTER_GROUP];
        unpool(pair, row, is_complete, values, slopes);
        for (int member = 0; member < FILTER_GROUP; member++) {
            sums[SHIFT][member] += slopes[member].x + slopes[member].y;
            sums[GAIN][member] += slopes[member].x * norms[member].standardize(values[member].x) +
                                  slopes[member].y * norms[member].standardize(values[member].y);
        }
    });
    sum_block(sums[SHIFT]);
    sum_block(sums[GAIN]);

    const float inverse_count = 1 / (count_real_rows(mask, batch_size) * group.position_count);
    group.visit_pairs([&](int pair, int row, bool is_complete) {
        float2 values[FILTER_GROUP], slopes[FILTER_GROUP];
        unpool(pair, row, is_complete, values, slopes);
        for (int member = 0; member < FILTER_GROUP; member++) {
            const auto store_gradient = [&](int position, float value, float slope) {
                slope = norms[member].backpropagate(
                    value, slope, sums[SHIFT][member] * inverse_count, sums[GAIN][member] * inverse_count);
                slope = value > 0 ? slope * mask[row] : 0;
                sums[BIAS][member] += slope;
                if (group.has(member)) response_gradient[group.get_offset(position, member, row)] = slope;
            };
            store_gradient(2 * pair, values[member].x, slopes[member].x);
            if (is_complete) store_gradient(2 * pair + 1, values[member].y, slopes[member].y);
        }
    });
    // Its barrier also makes `response_gradient` visible to the whole block.
    sum_block(sums[BIAS]);

    // Warp `kind` updates that kind of parameter, with a thread for each filter.
    const int kind = get_warp_index(), thread = get_warp_thread();
    if (kind <= GAIN && thread < FILTER_GROUP && group.has(thread))
        (kind == BIAS    ? branch.bias
         : kind == SHIFT ? branch.norm.shift
                         : branch.norm.gain)
            .update(settings, group.get_channel(thread), sums[kind][thread]);

    for (int first_tap = TAP_GROUP * get_warp_index(); first_tap < branch.tap_count;
         first_tap += TAP_GROUP * THREADS / WARP_SIZE) {
        float products[FILTER_GROUP][TAP_GROUP] = {};
        for (int row = thread; row < batch_size; row += WARP_SIZE)
#pragma unroll 4
            for (int position = 0; position < group.position_count; position++) {
                float inputs[TAP_GROUP];
                for (int tap = 0; tap < TAP_GROUP; tap++)
                    inputs[tap] = group.load_input(position, first_tap + tap, row);
                for (int member = 0; member < FILTER_GROUP; member++) {
                    const float slope = response_gradient[group.get_offset(position, member, row)];
                    for (int tap = 0; tap < TAP_GROUP; tap++) products[member][tap] += slope * inputs[tap];
                }
            }
        float own_sum = 0;
        for (int index = 0; index < FILTER_GROUP * TAP_GROUP; index++) {
            const float sum = sum_warp(products[index / TAP_GROUP][index % TAP_GROUP]);
            if (thread == index) own_sum = sum;
        }
        const int member = thread / TAP_GROUP, tap = first_tap + thread % TAP_GROUP;
        if (member < FILTER_GROUP && group.has(member) && tap < branch.tap_count)
            branch.weights.update(settings, group.get_channel(member) * branch.tap_count + tap, own_sum);
    }
}
