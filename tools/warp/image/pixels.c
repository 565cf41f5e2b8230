/*
 * From a loaded file to upright RGBA. Each step adds to a libvips pipeline, which runs only when
 * the last one pulls rows through it, so the whole image is never held twice.
 */
#include <stdlib.h>
#include <string.h>

#include "reader.h"

enum { STRIP_ROWS = 16 };

/* Replaces `*at` with the result of a libvips operation on it. False if that fails. */
#define APPLY(at, operation, ...)                                                                  \
    __extension__({                                                                                \
        VipsImage *result_ = NULL;                                                                 \
        bool is_ok_ = operation(*(at), &result_, __VA_ARGS__) == 0;                                \
        if (is_ok_) {                                                                              \
            g_object_unref(*(at));                                                                 \
            *(at) = result_;                                                                       \
        }                                                                                          \
        is_ok_;                                                                                    \
    })

/* Returns the embedded profile, if it is for a colour space such as "RGB ". */
static const void *find_profile(VipsImage *from, const char *space, size_t *size) {
    enum { SPACE_OFFSET = 16, HEADER_BYTES = 128 };
    const void *profile;
    bool is_there = vips_image_get_typeof(from, VIPS_META_ICC_NAME) &&
                    vips_image_get_blob(from, VIPS_META_ICC_NAME, &profile, size) == 0 &&
                    *size >= HEADER_BYTES &&
                    memcmp((const char *)profile + SPACE_OFFSET, space, 4) == 0;
    return is_there ? profile : NULL;
}

static bool keep_profile(const image_reader *reader, VipsImage *loaded, image *out) {
    size_t size = reader->profile_size;
    const void *profile = reader->profile ? reader->profile : find_profile(loaded, "RGB ", &size);
    if (!profile)
        return true;
    out->profile = malloc(size);
    out->profile_size = size;
    return out->profile && memcpy(out->profile, profile, size);
}

/* Has its arguments in the order that APPLY() needs. */
static int join_bands(VipsImage *first, VipsImage **out, VipsImage *second) {
    return vips_bandjoin2(first, second, out, NULL);
}

/* Without a profile, each ink takes its share of the light, as in a browser. */
static bool mix_inks(VipsImage **at) {
    IMAGE_AUTO VipsImage *black = NULL;
    IMAGE_AUTO VipsImage *colours = NULL;
    IMAGE_AUTO VipsImage *product = NULL;
    IMAGE_AUTO VipsImage *alpha = NULL;
    VipsBandFormat format = (*at)->BandFmt;
    double most = format == VIPS_FORMAT_USHORT ? UINT16_MAX : UINT8_MAX;
    if (((*at)->Bands > 4 && vips_extract_band(*at, &alpha, 4, NULL)) ||
        !APPLY(at, vips_invert, NULL) || vips_extract_band(*at, &black, 3, NULL) ||
        vips_extract_band(*at, &colours, 0, "n", 3, NULL) ||
        vips_multiply(colours, black, &product, NULL))
        return false;
    g_set_object(at, product);
    return APPLY(at, vips_linear1, 1 / most, 0.5, NULL) && APPLY(at, vips_cast, format, NULL) &&
           (!alpha || APPLY(at, join_bands, alpha));
}

/*
 * A file's floats run from 0 to 1. libvips takes grey ones to run to 255, and gives RGB the curve
 * of sRGB even where a profile describes the samples as they are.
 */
static bool scale_floats(VipsImage **at) {
    size_t size;
    bool is_grey = (*at)->Bands < 3;
    if (!vips_band_format_isfloat((*at)->BandFmt) ||
        (!is_grey && !find_profile(*at, "RGB ", &size)))
        return true;
    return APPLY(at, vips_linear1, UINT16_MAX, 0.5, NULL) &&
           APPLY(at, vips_cast, VIPS_FORMAT_USHORT, NULL) &&
           APPLY(at, vips_copy, "interpretation",
                 is_grey ? VIPS_INTERPRETATION_GREY16 : VIPS_INTERPRETATION_RGB16, NULL);
}

/* Leaves grey or RGB, with or without alpha, in 8 or 16 bits. RGB keeps its own colour space. */
static bool convert_colours(const image_reader *reader, VipsImage **at) {
    size_t size;
    VipsInterpretation space = (*at)->Type;
    bool is_cmyk = space == VIPS_INTERPRETATION_CMYK;
    bool is_wide = (*at)->BandFmt == VIPS_FORMAT_USHORT;
    if ((!is_wide && (*at)->BandFmt != VIPS_FORMAT_UCHAR) || (*at)->Coding != VIPS_CODING_NONE)
        return APPLY(at, vips_colourspace, VIPS_INTERPRETATION_RGB16, NULL) &&
               APPLY(at, vips_cast, VIPS_FORMAT_USHORT, NULL);
    if (!reader->profile && find_profile(*at, is_cmyk ? "CMYK" : "GRAY", &size) &&
        (is_cmyk || (*at)->Bands < 3) &&
        APPLY(at, vips_icc_transform, "srgb", "embedded", TRUE, "intent", VIPS_INTENT_PERCEPTUAL,
              "black_point_compensation", TRUE, "depth", is_wide ? 16 : 8, NULL))
        return true;
    return !is_cmyk || mix_inks(at);
}

/* As on the device: a triangle filter, with colour weighted by alpha. */
static bool resize(VipsImage **at, uint32_t width, uint32_t height, bool has_alpha) {
    if ((uint32_t)(*at)->Xsize == width && (uint32_t)(*at)->Ysize == height)
        return true;
    VipsBandFormat format = (*at)->BandFmt;
    double most = format == VIPS_FORMAT_USHORT ? UINT16_MAX : UINT8_MAX;
    double across = (double)width / (*at)->Xsize, down = (double)height / (*at)->Ysize;
    /* The filter reads a row again after the loader has moved on. */
    return APPLY(at, vips_linecache, "tile_height", STRIP_ROWS, "access", VIPS_ACCESS_SEQUENTIAL,
                 NULL) &&
           (!has_alpha || APPLY(at, vips_premultiply, "max_alpha", most, NULL)) &&
           APPLY(at, vips_resize, across, "vscale", down, "kernel", VIPS_KERNEL_LINEAR, NULL) &&
           (!has_alpha || (APPLY(at, vips_unpremultiply, "max_alpha", most, NULL) &&
                           APPLY(at, vips_round, VIPS_OPERATION_ROUND_RINT, NULL))) &&
           APPLY(at, vips_cast, format, NULL) && (uint32_t)(*at)->Xsize == width &&
           (uint32_t)(*at)->Ysize == height;
}

/* Where the stored pixel (x, y) belongs: `first + x * across + y * down`, in pixels. */
typedef struct placement {
    ptrdiff_t first, across, down;
} placement;

static placement place(int orientation, const image *out) {
    ptrdiff_t row = out->width, right = row - 1, bottom = row * (out->height - 1);
    const placement all[] = {[1] = {0, 1, row},
                             [2] = {right, -1, row},
                             [3] = {bottom + right, -1, -row},
                             [4] = {bottom, 1, -row},
                             [5] = {0, row, 1},
                             [6] = {right, row, -1},
                             [7] = {bottom + right, -row, -1},
                             [8] = {bottom, -row, 1}};
    return all[orientation];
}

/* Nearly every photo takes this way. */
static void copy_rgb8(const uint8_t *from, int count, uint8_t *to, ptrdiff_t step) {
    for (ptrdiff_t x = 0; x < count; x++) {
        memcpy(to + 4 * x * step, from + 3 * x, 3);
        to[4 * x * step + 3] = UINT8_MAX;
    }
}

static void copy_row(const VipsImage *layout, const void *row, image *out, ptrdiff_t first,
                     ptrdiff_t step) {
    ptrdiff_t bands = layout->Bands, colours = bands < 3 ? 1 : 3;
    bool is_wide = layout->BandFmt == VIPS_FORMAT_USHORT;
    if (bands == 3 && !is_wide && !out->is_deep) {
        copy_rgb8(row, layout->Xsize, out->pixels + 4 * first, step);
        return;
    }
    bool has_alpha = !out->is_opaque && bands > colours;
    for (ptrdiff_t x = 0; x < layout->Xsize; x++)
        for (ptrdiff_t c = 0; c < 4; c++) {
            ptrdiff_t from = x * bands + (c < 3 ? MIN(c, colours - 1) : colours);
            ptrdiff_t to = 4 * (first + x * step) + c;
            unsigned value = c == 3 && !has_alpha ? UINT16_MAX
                             : is_wide            ? ((const uint16_t *)row)[from]
                                                  : ((const uint8_t *)row)[from] * 257U;
            if (out->is_deep)
                ((uint16_t *)out->pixels)[to] = (uint16_t)value;
            else
                out->pixels[to] = (uint8_t)((value + 128) / 257);
        }
}

static bool copy_rows(VipsImage *from, placement to, image *out) {
    IMAGE_AUTO VipsRegion *region = vips_region_new(from);
    for (int top = 0; top < from->Ysize; top += STRIP_ROWS) {
        VipsRect strip = {0, top, from->Xsize, MIN(STRIP_ROWS, from->Ysize - top)};
        if (!region || vips_region_prepare(region, &strip))
            return false;
        for (int y = top; y < top + strip.height; y++)
            copy_row(from, VIPS_REGION_ADDR(region, 0, y), out, to.first + y * to.down, to.across);
    }
    return true;
}

bool image_get_pixels(const image_reader *reader, VipsImage *loaded, image *out) {
    IMAGE_AUTO VipsImage *at = g_object_ref(loaded);
    bool is_sideways = reader->orientation >= 5;
    return scale_floats(&at) && convert_colours(reader, &at) &&
           resize(&at, is_sideways ? out->height : out->width,
                  is_sideways ? out->width : out->height, !out->is_opaque) &&
           copy_rows(at, place(reader->orientation, out), out) && keep_profile(reader, loaded, out);
}
