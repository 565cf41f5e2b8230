#include "blit/model.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <weir/kernel/vector.h>

static bool is_yuv(const weir_image *image) {
    return image->format >= WEIR_IMAGE_NV12;
}

static bool is_planar(const weir_image *image) {
    return image->format == WEIR_IMAGE_RGB_PLANAR || image->format == WEIR_IMAGE_BGR_PLANAR;
}

static int count_channels(const weir_image *image) {
    return image->format == WEIR_IMAGE_GREY                                       ? 1
           : image->format == WEIR_IMAGE_RGBA || image->format == WEIR_IMAGE_BGRA ? 4
                                                                                  : 3;
}

static size_t sample_bytes(const weir_image *image) {
    return image->type == WEIR_SAMPLE_F32                    ? 4
           : image->type || image->format == WEIR_IMAGE_P010 ? 2
                                                             : 1;
}

bool model_get_plane(const weir_image *image, int plane, model_plane *out) {
    const size_t pairs = (image->width + 1) / 2;
    size_t samples =
        image->width * (size_t)(is_yuv(image) || is_planar(image) ? 1 : count_channels(image));
    int num_planes = is_planar(image) || image->format == WEIR_IMAGE_I420 ? 3
                     : is_yuv(image)                                      ? 2
                                                                          : 1;
    if (image->format == WEIR_IMAGE_YUYV) {
        samples = 4 * pairs;
        num_planes = 1;
    } else if (plane && is_yuv(image)) {
        samples = num_planes == 3 ? pairs : 2 * pairs;
    }
    if (plane >= num_planes)
        return false;
    *out = (model_plane){plane ? image->plane_offsets[plane - 1] : 0,
                         plane ? image->plane_pitches[plane - 1] : image->span.pitch_bytes,
                         samples * sample_bytes(image),
                         plane && is_yuv(image) ? (image->height + 1) / 2 : image->height};
    return true;
}

model_image model_image_new(weir_image shape, size_t count, uint32_t padding, uint64_t seed) {
    const size_t gap = padding * sample_bytes(&shape);
    size_t end = 0;
    model_plane plane;
    for (int i = 0; model_get_plane(&shape, i, &plane); i++) {
        *(i ? &shape.plane_pitches[i - 1] : &shape.span.pitch_bytes) = plane.row_bytes + gap;
        if (i)
            shape.plane_offsets[i - 1] = end;
        end += (plane.row_bytes + gap) * plane.num_rows + gap;
    }
    model_image made = {shape, malloc(end * count + 1), end * count};
    assert_non_null(made.bytes);
    test_fill_random(made.bytes, made.size, seed);
    made.image.span =
        weir_span_pitched(weir_span_host(made.bytes, made.size), shape.span.pitch_bytes, end);
    return made;
}

/* Channels are red, green, blue and alpha, or Y, U and V. Chroma has coordinates of its own. */
static const uint8_t *locate(const model_image *m, size_t index, int channel, size_t x, size_t y) {
    const weir_image_format format = m->image.format;
    const bool is_reversed =
        format == WEIR_IMAGE_BGR || format == WEIR_IMAGE_BGRA || format == WEIR_IMAGE_BGR_PLANAR;
    const int place = is_reversed && channel < 3 ? 2 - channel : channel;
    int plane = 0;
    if (is_planar(&m->image) || format == WEIR_IMAGE_I420) {
        plane = place;
    } else if (format == WEIR_IMAGE_YUYV) {
        x = channel ? 4 * x + 2 * (size_t)channel - 1 : 2 * x;
    } else if (is_yuv(&m->image)) {
        plane = channel > 0;
        x = channel ? 2 * x + (size_t)channel - 1 : x;
    } else {
        x = x * (size_t)count_channels(&m->image) + (size_t)place;
    }
    model_plane p;
    assert_true(model_get_plane(&m->image, plane, &p));
    return m->bytes + index * m->image.span.slice_pitch_bytes + p.offset + y * p.pitch +
           x * sample_bytes(&m->image);
}

static double read_sample(const model_image *m, size_t index, int channel, size_t x, size_t y) {
    uint32_t bits = 0;
    memcpy(&bits, locate(m, index, channel, x, y), sample_bytes(&m->image));
    switch (m->image.type) {
    case WEIR_SAMPLE_F16: return weir_half_to_float((uint16_t)bits);
    case WEIR_SAMPLE_BF16: return weir_bits_float(bits << 16);
    case WEIR_SAMPLE_F32: return weir_bits_float(bits);
    default: return m->image.format == WEIR_IMAGE_P010 ? bits >> 6 : bits;
    }
}

/* One axis of one channel of the source. */
typedef struct line {
    int first, last;
    double center, width;
} line;

static double weigh(weir_resize_filter filter, line l, int i) {
    const double d = fabs(i + 0.5 - l.center), a = -0.75;
    if (filter == WEIR_RESIZE_NEAREST)
        return i == (int)l.center;
    if (filter == WEIR_RESIZE_BICUBIC)
        return d < 1   ? (a + 2) * d * d * d - (a + 3) * d * d + 1
               : d < 2 ? a * (d * d * d - 5 * d * d + 8 * d - 4)
                       : 0;
    if (filter == WEIR_RESIZE_ANTIALIAS && (i < l.first || i > l.last))
        return 0;
    return fmax(0, 1 - d / l.width);
}

static size_t clamp(line l, int i) {
    return (size_t)(i < l.first ? l.first : i > l.last ? l.last : i);
}

static double resample(const model_image *source, int channel, weir_resize_filter filter,
                       const line lines[2]) {
    double sum = 0, total = 0;
    const line x = lines[0], y = lines[1];
    for (int j = (int)(y.center - y.width) - 2; j < y.center + y.width + 2; j++) {
        for (int i = (int)(x.center - x.width) - 2; i < x.center + x.width + 2; i++) {
            const double weight = weigh(filter, x, i) * weigh(filter, y, j);
            sum += weight != 0 ? weight * read_sample(source, 0, channel, clamp(x, i), clamp(y, j))
                               : 0;
            total += weight;
        }
    }
    return sum / total;
}

/* Where a chroma sample lies, in pixels from the start of the two that share it. */
static double site_of(const weir_image *image, int axis) {
    return image->siting == WEIR_CHROMA_CENTER || (image->siting == WEIR_CHROMA_LEFT && axis) ? 1
                                                                                              : 0.5;
}

typedef struct space {
    double kr, kb, black, white, grey, swing;
} space;

static space space_of(const weir_image *image) {
    static const double shares[][2] = {
        {0.299, 0.114}, {0.299, 0.114}, {0.2126, 0.0722}, {0.2627, 0.0593}};
    const double *k = shares[image->matrix], unit = image->format == WEIR_IMAGE_P010 ? 4 : 1;
    if (image->is_full_range)
        return (space){k[0], k[1], 0, 256 * unit - 1, 128 * unit, 256 * unit - 1};
    return (space){k[0], k[1], 16 * unit, 235 * unit, 128 * unit, 224 * unit};
}

static void to_rgb(const weir_image *image, double c[4]) {
    const space s = space_of(image);
    const double y = 255 * (c[0] - s.black) / (s.white - s.black);
    const double blue = y + 255 * (c[1] - s.grey) / s.swing * 2 * (1 - s.kb);
    c[0] = y + 255 * (c[2] - s.grey) / s.swing * 2 * (1 - s.kr);
    c[1] = (y - s.kr * c[0] - s.kb * blue) / (1 - s.kr - s.kb);
    c[2] = blue;
}

static void to_yuv(const weir_image *image, double c[4]) {
    const space s = space_of(image);
    const double y = s.kr * c[0] + (1 - s.kr - s.kb) * c[1] + s.kb * c[2], red = c[0];
    c[0] = s.black + y / 255 * (s.white - s.black);
    c[1] = s.grey + (c[2] - y) / 255 / (2 * (1 - s.kb)) * s.swing;
    c[2] = s.grey + (red - y) / 255 / (2 * (1 - s.kr)) * s.swing;
}

/* The colour at (x, y) of `size`, which is what the turned region `from` is resized to. */
static void color_at(const model_image *source, weir_rect from, const double size[2],
                     const double point[2], weir_resize_filter filter, double span, double c[4]) {
    const weir_image *image = &source->image;
    double at[2] = {image->is_flipped_x ? size[0] - point[0] : point[0],
                    image->is_flipped_y ? size[1] - point[1] : point[1]};
    double sides[2] = {size[0], size[1]};
    for (uint32_t turn = 0; turn < image->quarter_turns; turn++) {
        const double x = at[0], width = sides[0];
        at[0] = at[1];
        at[1] = width - x;
        sides[0] = sides[1];
        sides[1] = width;
    }
    const uint32_t starts[2] = {from.x, from.y}, counts[2] = {from.width, from.height};
    c[3] = 255;
    for (int channel = 0; channel < count_channels(image); channel++) {
        line lines[2];
        for (int axis = 0; axis < 2; axis++) {
            line l = {(int)starts[axis], (int)(starts[axis] + counts[axis] - 1),
                      starts[axis] + at[axis] * counts[axis] / sides[axis],
                      span * counts[axis] / sides[axis]};
            if (channel && is_yuv(image) && !(axis && image->format == WEIR_IMAGE_YUYV))
                l = (line){l.first / 2, l.last / 2,
                           filter == WEIR_RESIZE_NEAREST
                               ? l.center / 2
                               : (l.center - site_of(image, axis)) / 2 + 0.5,
                           l.width / 2};
            l.width = filter == WEIR_RESIZE_ANTIALIAS ? fmax(l.width, 1) : 1;
            lines[axis] = l;
        }
        c[channel] = resample(source, channel, filter, lines);
    }
    if (image->format == WEIR_IMAGE_GREY)
        c[1] = c[2] = c[0];
    if (is_yuv(image))
        to_rgb(image, c);
}

static void expect_sample(const model_image *dst, size_t index, int channel, uint32_t x, uint32_t y,
                          double wanted, double scale) {
    static const double relative[] = {0, 0x1p-11, 0x1p-8, 0};
    const bool is_byte = dst->image.type == WEIR_SAMPLE_U8;
    const double got = read_sample(dst, index, channel, x, y);
    wanted = is_byte ? fmin(fmax(wanted, 0), 255) : wanted;
    if (!(fabs(got - wanted) <=
          0.02 * fabs(scale) + (is_byte ? 0.5 : fabs(wanted) * relative[dst->image.type])))
        fail_msg("image %zu, channel %d at (%u, %u) is %g, and not %g", index, channel, x, y, got,
                 wanted);
}

static void expect_color(const model_image *dst, size_t index, uint32_t x, uint32_t y, double c[4],
                         const weir_blit_options *options) {
    for (int i = 0; i < 4; i++)
        c[i] = fmin(fmax(c[i], 0), 255);
    if (dst->image.format == WEIR_IMAGE_GREY)
        c[0] = 0.299 * c[0] + 0.587 * c[1] + 0.114 * c[2];
    for (int i = 0; i < count_channels(&dst->image); i++) {
        const double scale = i < 3 && options->scale[0] != 0 ? options->scale[i] : 1;
        expect_sample(dst, index, i, x, y, c[i] * scale + (i < 3 ? options->offset[i] : 0), scale);
    }
}

/* The rectangles are weir's, which tests of their own hold to known values. */
void model_check(const model_image *dst, size_t index, const model_image *source,
                 const weir_blit_options *options) {
    weir_blit_mapping map = WEIR_OPTIONS_INIT(weir_blit_mapping);
    if (source)
        OK(weir_blit_get_mapping(&dst->image, &source->image, options, &map));
    const double size[2] = {map.to.width, map.to.height};
    const bool is_halved =
        source && is_yuv(&source->image) && source->image.format != WEIR_IMAGE_YUYV;
    for (uint32_t i = 0; i < dst->image.width * dst->image.height; i++) {
        const uint32_t x = i % dst->image.width, y = i / dst->image.width;
        const uint32_t u = x - map.to.x, v = y - map.to.y;
        const bool is_inside = u < map.to.width && v < map.to.height;
        double c[4] = {options->fill[0], options->fill[1], options->fill[2], 255};
        double chroma[4] = {c[0], c[1], c[2]};
        if (is_inside)
            color_at(source, map.from, size, (double[]){u + 0.5, v + 0.5}, options->filter, 1, c);
        if (!is_yuv(&dst->image)) {
            expect_color(dst, index, x, y, c, options);
            continue;
        }
        to_yuv(&dst->image, c);
        expect_sample(dst, index, 0, x, y, c[0], 1);
        if (x % 2 || y % 2)
            continue;
        if (is_inside)
            color_at(source, map.from, size,
                     (double[]){u + site_of(&dst->image, 0), v + site_of(&dst->image, 1)},
                     is_halved ? options->filter : WEIR_RESIZE_ANTIALIAS, 2, chroma);
        to_yuv(&dst->image, chroma);
        expect_sample(dst, index, 1, x / 2, y / 2, chroma[1], 1);
        expect_sample(dst, index, 2, x / 2, y / 2, chroma[2], 1);
    }
}

void model_check_padding(const model_image *dst, size_t count, const uint8_t *before) {
    uint8_t *rest = malloc(dst->size + 1);
    model_plane p;
    assert_non_null(rest);
    memcpy(rest, dst->bytes, dst->size);
    for (int plane = 0; model_get_plane(&dst->image, plane, &p); plane++) {
        for (size_t row = 0; row < count * p.num_rows; row++) {
            const size_t at = row / p.num_rows * dst->image.span.slice_pitch_bytes + p.offset +
                              row % p.num_rows * p.pitch;
            memcpy(rest + at, before + at, p.row_bytes);
        }
    }
    assert_memory_equal(rest, before, dst->size);
    free(rest);
}
