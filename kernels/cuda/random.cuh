// The counter-based generator of `network/random.rs`.
#pragma once
#include "threads.cuh"

// A uniform number in (0, 1].
INLINE float draw_uniform(uint32_t key, uint32_t index) {
    const uint32_t counter = index * 0x61c88647u + key;
    uint32_t hash = counter;
    for (int round = 0; round < 3; round++) {
        const uint32_t swapped = hash << 16 | hash >> 16;
        hash = (swapped >> 1) * swapped + counter;
    }
    return ((hash >> 8) + 1) * 0x1p-24f;
}

// Two standard normal numbers, for the values at `index` and at `index + pair_count`.
INLINE float2 draw_normal_pair(uint32_t key, uint32_t index, uint32_t pair_count) {
    const float radius = sqrtf(-2 * logf(draw_uniform(key, index)));
    float sine, cosine;
    sincospif(2 * draw_uniform(key, index + pair_count) - 1, &sine, &cosine);
    return {radius * sine, radius * cosine};
}
