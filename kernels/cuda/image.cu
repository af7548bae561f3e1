// Operations on images, which are [images, height, width, bands].
#include "mma.cuh"

// `image/color.rs` has the same constants, and passes them in.
struct Curve {
    float knee, slope, intercept, scale, offset, power;

    INLINE float apply(float x) const {
        return x > knee ? exp2f(power * log2f(scale * x + offset)) : slope * x + intercept;
    }
};

struct LabConversion {
    Curve linearize, compress;
    float to_xyz[3][3], to_lab[3][3], lab_offset[3];
};

// A thread for each three samples. They come from `bytes`, or from `pixels` itself if that is null.
KERNEL void convert_pixels(
    const uint8_t* bytes, float* pixels, size_t sample_count, int is_lab, LabConversion conversion) {
    const size_t first = 3 * get_global_index();
    float values[3] = {}, xyz[3];
    for (int band = 0; band < 3; band++)
        if (first + band < sample_count) values[band] = bytes ? bytes[first + band] / 255.0f : pixels[first + band];
    if (is_lab) {
        const auto multiply = [](const float (&row)[3], const float (&column)[3]) {
            return row[0] * column[0] + row[1] * column[1] + row[2] * column[2];
        };
        for (int band = 0; band < 3; band++) values[band] = conversion.linearize.apply(values[band]);
        for (int band = 0; band < 3; band++)
            xyz[band] = conversion.compress.apply(multiply(conversion.to_xyz[band], values));
        for (int band = 0; band < 3; band++)
            values[band] = multiply(conversion.to_lab[band], xyz) + conversion.lab_offset[band];
    }
    for (int band = 0; band < 3; band++)
        if (first + band < sample_count) pixels[first + band] = values[band];
}

// Where a term of a filter reads, relative to the corner of its window, and the band's center.
struct __align__(8) Tap {
    int offset;
    float center;
};

// Lays out `weights`, [filters, size, size, bands], as [groups of 32 filters, terms padded to 8, 32], padded with
// zeros. Grid (values of a group, groups).
KERNEL void pack_filters(
    const float* weights, const float* center, float* packed, Tap* taps, int filter_count, int size, int band_count,
    int dilation, int width) {
    const int term_count = size * size * band_count, padded_count = divide_up(term_count, 8) * 8;
    const int index = get_global_index(), term = index / TILE_SIZE, filter = blockIdx.y * TILE_SIZE + index % TILE_SIZE;
    if (term >= padded_count) return;
    const bool is_real = term < term_count;
    packed[size_t(blockIdx.y) * padded_count * TILE_SIZE + index] =
        is_real && filter < filter_count ? weights[size_t(filter) * term_count + term] : 0;
    const int band = term % band_count, y = term / band_count / size, x = term / band_count % size;
    if (filter == 0)
        taps[term] = is_real ? Tap{(y * width + x) * dilation * band_count + band, center[band]} : Tap{0, 0};
}

// A FLIM layer as an implicit matrix product. Only the responses that a pool reads are computed, and none is stored.
// Grid (cells of all images / 32 for each warp, groups of 32 filters).
KERNEL __launch_bounds__(128) void convolve_and_pool(
    const float* __restrict__ images, const float* __restrict__ packed, const Tap* __restrict__ taps,
    const float* __restrict__ bias, float* __restrict__ output, int cell_count, int height, int width, int band_count,
    int output_height, int output_width, int filter_count, int term_count, int pool_size, int pool_stride,
    int pool_dilation, float floor) {
    const int first_cell = get_global_index() / WARP_SIZE * TILE_SIZE, quad = get_quad();
    if (first_cell >= cell_count) return;
    const float* corners[4];
    float largest[4][8];
    for (int row = 0; row < 4; row++) {
        const int cell = min(first_cell + 8 * row + get_group(), cell_count - 1), line = cell / output_width;
        const size_t y = size_t(line / output_height) * height + line % output_height * pool_stride;
        corners[row] = images + (y * width + cell % output_width * pool_stride) * band_count;
        for (int column = 0; column < 8; column++) largest[row][column] = -FLT_MAX;
    }
    packed += size_t(blockIdx.y) * term_count * TILE_SIZE + 4 * get_group();

    for (int response = 0; response < pool_size * pool_size; response++) {
        const int offset = (response / pool_size * width + response % pool_size) * pool_dilation * band_count;
        Tile<4> tile;
#pragma unroll 2
        for (int first_term = 0; first_term < term_count; first_term += 8) {
            float left[2][4];
            Vector right[2];
            for (int half = 0; half < 2; half++) {
                const int term = first_term + 4 * half + quad;
                const Tap tap = taps[term];
                for (int row = 0; row < 4; row++) left[half][row] = corners[row][offset + tap.offset] - tap.center;
                right[half] = load_vector(packed + term * TILE_SIZE);
            }
            tile.add_terms(left, right);
        }
        for (int row = 0; row < 4; row++)
            for (int column = 0; column < 8; column++)
                largest[row][column] = fmaxf(largest[row][column], tile.get(row, column));
    }

    const RowAccess access = {filter_count};
    for (int half = 0; half < 2; half++) {
        const int first_filter = blockIdx.y * TILE_SIZE + 8 * quad + 4 * half;
        for (int row = 0; row < 4; row++) {
            const int cell = first_cell + 8 * row + get_group();
            Vector values;
            for (int index = 0; index < 4; index++)
                values[index] =
                    fmaxf(largest[row][4 * half + index] + bias[min(first_filter + index, filter_count - 1)], floor);
            if (cell < cell_count) access.store(output + size_t(cell) * filter_count, first_filter, values);
        }
    }
}

// The template, [outputs, rows, columns, bands], at every position where it touches the map, [height, width, bands].
// Grid (output columns / 8 for each warp, output rows, outputs).
KERNEL void correlate(
    const float* __restrict__ map, const float* __restrict__ weights, float* output, int height, int width,
    int band_count, int row_count, int column_count) {
    constexpr int POSITIONS = 8;
    const int first_x = get_global_index() / WARP_SIZE * POSITIONS, y = blockIdx.y,
              output_width = width + column_count - 1;
    const int row_size = column_count * band_count, line_size = width * band_count;
    if (first_x >= output_width) return;
    float sums[POSITIONS] = {};
    for (int row = max(0, row_count - 1 - y); row < min(row_count, height + row_count - 1 - y); row++) {
        const float* line = map + size_t(y + row - (row_count - 1)) * line_size;
        const float* row_weights = weights + size_t(blockIdx.z * row_count + row) * row_size;
        for (int term = get_warp_thread(); term < row_size; term += WARP_SIZE)
            for (int position = 0; position < POSITIONS; position++) {
                const int index = (first_x + position - (column_count - 1)) * band_count + term;
                if (unsigned(index) < unsigned(line_size))
                    sums[position] = fmaf(row_weights[term], line[index], sums[position]);
            }
    }
    for (int position = 0; position < POSITIONS; position++) {
        const float sum = sum_warp(sums[position]);
        if (get_warp_thread() == position && first_x + position < output_width)
            output[(size_t(blockIdx.z) * gridDim.y + y) * output_width + first_x + position] = sum;
    }
}

// `offsets` is [images, 1 + height + width]: the source image, and the offset in it of each row and of each column.
// `factors` is [images, 2 + bands]: contrast, saturation and each band's gain. It is null if colors do not change.
// Grid (images).
KERNEL void transform_images(
    const float* __restrict__ images, const uint32_t* __restrict__ offsets, const float* __restrict__ factors,
    float* __restrict__ output, int height, int width, int band_count) {
    const int pixel_count = height * width;
    offsets += blockIdx.x * (1 + height + width);
    images += size_t(offsets[0]) * pixel_count * band_count;
    output += size_t(blockIdx.x) * pixel_count * band_count;
    const auto get_source = [&](int pixel) {
        return images + offsets[1 + pixel / width] + offsets[1 + height + pixel % width];
    };
    const auto sum_bands = [&](const float* source) {
        float sum = 0;
        for (int band = 0; band < band_count; band++) sum += source[band];
        return sum;
    };
    float mean[1] = {};
    if (factors) {
        factors += blockIdx.x * (2 + band_count);
        for (int pixel = threadIdx.x; pixel < pixel_count; pixel += blockDim.x) mean[0] += sum_bands(get_source(pixel));
        sum_block(mean);
        mean[0] /= pixel_count * band_count;
    }
    for (int pixel = threadIdx.x; pixel < pixel_count; pixel += blockDim.x) {
        const float* source = get_source(pixel);
        const float gray = sum_bands(source) / band_count;
        for (int band = 0; band < band_count; band++) {
            float value = source[band];
            if (factors)
                value = __saturatef(
                    factors[2 + band] * (mean[0] + factors[0] * (gray + factors[1] * (value - gray) - mean[0])));
            output[pixel * band_count + band] = value;
        }
    }
}
