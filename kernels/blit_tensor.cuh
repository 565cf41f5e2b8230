/*
 * The commonest blit, made as lean as it can be: NV12 in linear memory, unturned and bilinear, to
 * planes. A thread writes a run of pixels in each of its rows, with one store for each plane.
 */
#ifndef WEIR_KERNELS_BLIT_TENSOR_CUH
#define WEIR_KERNELS_BLIT_TENSOR_CUH

#include "blit_pixels.cuh"
#include "block.cuh"

/* Two samples, and the second's weight. With none, it is the first again, and costs no traffic. */
struct pair {
    uint32_t first, second;
    float weight;
};

WEIR_DEVICE pair find_pair(weir__blit_range range, float center) {
    const float at =
        fminf(fmaxf(center - 0.5f, (float)range.first), (float)(range.first + range.count - 1));
    const uint32_t first = (uint32_t)at;
    const float weight = at - (float)first;
    return {first, first + (weight > 0), weight};
}

struct pairs {
    pair luma, chroma;
};

/* A pixel that the source does not cover gets valid samples too, so that loads need no branch. */
WEIR_DEVICE pairs find_pairs(const weir__blit_image &image, const weir__blit_axis &axis, int index,
                             float ratio, uint32_t pixel) {
    const float along = (float)(int)within_placed(axis, image.is_reversed[index], 2 * pixel + 1);
    const float center = (float)axis.from.first + along * 0.5f * ratio;
    return {find_pair(axis.from, center),
            find_pair(halve(axis.from), center / 2 + chroma_shift(image.siting, index))};
}

WEIR_DEVICE float blend(float a, float b, float weight) {
    return a + (b - a) * weight;
}

WEIR_DEVICE float blend(uint32_t a, uint32_t b, uint32_t c, uint32_t d, float across, float down) {
    return blend(blend((float)a, (float)b, across), blend((float)c, (float)d, across), down);
}

template <class T> struct two_rows { const T *upper, *lower; };

template <class T>
WEIR_DEVICE two_rows<T> rows_of(const weir__blit_image &image, int plane, pair y) {
    return {(const T *)(image.planes[plane] + (uint64_t)y.first * image.pitches[plane]),
            (const T *)(image.planes[plane] + (uint64_t)y.second * image.pitches[plane])};
}

WEIR_DEVICE float3 sample_nv12(const weir__blit_image &image, const yuv_decoder &decoder, pairs x,
                               pairs y) {
    const two_rows<uint8_t> luma = rows_of<uint8_t>(image, 0, y.luma);
    const two_rows<uint16_t> chroma = rows_of<uint16_t>(image, 1, y.chroma);
    const uint32_t a = __ldg(chroma.upper + x.chroma.first),
                   b = __ldg(chroma.upper + x.chroma.second);
    const uint32_t c = __ldg(chroma.lower + x.chroma.first),
                   d = __ldg(chroma.lower + x.chroma.second);
    return decode(decoder,
                  blend(__ldg(luma.upper + x.luma.first), __ldg(luma.upper + x.luma.second),
                        __ldg(luma.lower + x.luma.first), __ldg(luma.lower + x.luma.second),
                        x.luma.weight, y.luma.weight),
                  blend(a & 255, b & 255, c & 255, d & 255, x.chroma.weight, y.chroma.weight),
                  blend(a >> 8, b >> 8, c >> 8, d >> 8, x.chroma.weight, y.chroma.weight));
}

template <uint32_t Type>
WEIR_DEVICE void store_run(const weir__blit_params &p, uint32_t channel, uint32_t x, uint32_t y,
                           const float (&colors)[WEIR__BLIT_RUN]) {
    char *row = dst_row(p, has_blue_first(p.dst.format) ? 2 - channel : channel, y);
    uint32_t s[WEIR__BLIT_RUN];
    UNROLLED for (int i = 0; i < WEIR__BLIT_RUN; i++) s[i] =
        to_sample(Type, clamp_color(colors[i]) * p.scale[channel] + p.offset[channel]);
    if (Type == WEIR_SAMPLE_U8)
        *(uint32_t *)(row + x) = s[0] | s[1] << 8 | s[2] << 16 | s[3] << 24;
    else if (Type == WEIR_SAMPLE_F32)
        *(uint4 *)(row + (size_t)4 * x) = {s[0], s[1], s[2], s[3]};
    else
        *(uint2 *)(row + (size_t)2 * x) = {s[0] | s[1] << 16, s[2] | s[3] << 16};
}

template <uint32_t Type> WEIR_DEVICE void blit_tensor(const weir__blit_params &p) {
    const uint32_t x = (blockIdx.x * WEIR__BLIT_COLUMNS + threadIdx.x) * WEIR__BLIT_RUN;
    if (x >= p.dst.size[0])
        return;
    const blit_job job = plan_job(p);
    const weir__blit_image &image = *job.source;
    const yuv_decoder decoder = decoder_of(image);
    const bool has_source = job.x.to.count;
    const float across = has_source ? ratio_of(job.x) : 0, down = has_source ? ratio_of(job.y) : 0;
    pairs columns[WEIR__BLIT_RUN];
    UNROLLED for (int i = 0; i < WEIR__BLIT_RUN; i++) columns[i] =
        has_source ? find_pairs(image, job.x, 0, across, x + i) : pairs{};
    ROLLED for (uint32_t turn = 0; turn < WEIR__BLIT_TURNS && own_row(turn) < p.dst.size[1];
                turn++) {
        const uint32_t y = own_row(turn);
        float colors[3][WEIR__BLIT_RUN];
        UNROLLED for (int i = 0; i < 3 * WEIR__BLIT_RUN; i++)
            colors[i / WEIR__BLIT_RUN][i % WEIR__BLIT_RUN] = p.fill[i / WEIR__BLIT_RUN];
        if (covers(job.y, y)) {
            const pairs rows = find_pairs(image, job.y, 1, down, y);
            UNROLLED for (int i = 0; i < WEIR__BLIT_RUN; i++) {
                const float3 color = sample_nv12(image, decoder, columns[i], rows);
                const bool is_covered = covers(job.x, x + i);
                colors[0][i] = is_covered ? color.x : colors[0][i];
                colors[1][i] = is_covered ? color.y : colors[1][i];
                colors[2][i] = is_covered ? color.z : colors[2][i];
            }
        }
        UNROLLED for (uint32_t channel = 0; channel < 3; channel++)
            store_run<Type>(p, channel, x, y, colors[channel]);
    }
}

/* Eight blocks on an SM leave 64 registers, and hide more of the loads' latency than six would. */
#define BLIT_TENSOR(name, type)                                                                    \
    extern "C" __global__ void __launch_bounds__(WEIR__BLIT_COLUMNS *WEIR__BLIT_ROWS, 8)           \
        name(const __grid_constant__ weir__blit_params p) {                                        \
        blit_tensor<type>(p);                                                                      \
    }
BLIT_TENSOR(blit_tensor_u8, WEIR_SAMPLE_U8)
BLIT_TENSOR(blit_tensor_f16, WEIR_SAMPLE_F16)
BLIT_TENSOR(blit_tensor_bf16, WEIR_SAMPLE_BF16)
BLIT_TENSOR(blit_tensor_f32, WEIR_SAMPLE_F32)

#endif
