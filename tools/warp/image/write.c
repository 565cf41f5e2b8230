/* Encodes an image, with its profile and its place on the sphere. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "reader.h"

#define PIXELS_PER_MM (72 / 25.4) /* What a viewer assumes of a file that does not say. */

static const struct {
    const char *name, *extensions[2], *options;
    uint32_t max_side;
} formats[] = {
    [IMAGE_PNG] = {"PNG", {".png", ".png"}, "filter=all", VIPS_MAX_COORD},
    [IMAGE_JPEG] = {"JPEG", {".jpg", ".jpeg"}, "Q=92,subsample_mode=off", 65500},
    [IMAGE_WEBP] = {"WebP", {".webp", ".webp"}, "Q=92,smart_subsample", 16383},
    [IMAGE_TIFF] = {"TIFF", {".tif", ".tiff"}, "compression=deflate", VIPS_MAX_COORD},
};

image_format image_format_of(const char *path) {
    const char *dot = strrchr(path, '.');
    for (image_format format = IMAGE_PNG; dot && format < G_N_ELEMENTS(formats); format++)
        if (strcasecmp(dot, formats[format].extensions[0]) == 0 ||
            strcasecmp(dot, formats[format].extensions[1]) == 0)
            return format;
    return IMAGE_UNKNOWN;
}

static size_t count_bytes(const image *source) {
    return image_bytes(source->width, source->height) << source->is_deep;
}

static bool has_transparency(const image *source) {
    size_t size = count_bytes(source), step = source->is_deep ? 8 : 4;
    for (size_t end = step; end <= size; end += step)
        if ((source->pixels[end - 1] & source->pixels[end - step / 4]) != UINT8_MAX)
            return true;
    return false;
}

/* Borrows the pixels. */
static VipsImage *wrap(const image *source, bool has_alpha) {
    IMAGE_AUTO VipsImage *rgba = vips_image_new_from_memory(
        source->pixels, count_bytes(source), (int)source->width, (int)source->height, 4,
        source->is_deep ? VIPS_FORMAT_USHORT : VIPS_FORMAT_UCHAR);
    IMAGE_AUTO VipsImage *kept = NULL;
    VipsImage *out = NULL;
    if (!rgba || vips_extract_band(rgba, &kept, 0, "n", has_alpha ? 4 : 3, NULL) ||
        vips_copy(kept, &out, "interpretation",
                  source->is_deep ? VIPS_INTERPRETATION_RGB16 : VIPS_INTERPRETATION_sRGB, "xres",
                  PIXELS_PER_MM, "yres", PIXELS_PER_MM, NULL))
        return NULL;
    if (source->profile)
        vips_image_set_blob_copy(out, VIPS_META_ICC_NAME, source->profile, source->profile_size);
    if (source->sphere.width > 0) {
        g_autofree char *xmp = image_print_gpano(source);
        vips_image_set_blob_copy(out, VIPS_META_XMP_NAME, xmp, strlen(xmp));
    }
    return out;
}

bool image_encode(const image *source, image_format format, char **bytes, size_t *size,
                  image_error *error) {
    *bytes = NULL;
    if (MAX(source->width, source->height) > formats[format].max_side)
        return image_fail(error, "%ux%u: a %s's sides can be up to %u", source->width,
                          source->height, formats[format].name, formats[format].max_side);
    image_start();
    IMAGE_AUTO VipsImage *wrapped = wrap(source, format != IMAGE_JPEG && has_transparency(source));
    /* Unless told to strip all metadata, libvips adds an EXIF block of its own. */
    char suffix[64];
    (void)snprintf(suffix, sizeof suffix, "%s[%s%s]", formats[format].extensions[0],
                   formats[format].options,
                   source->profile || source->sphere.width > 0 ? "" : ",strip");
    /* GLib allocates with malloc(), so free() will do. */
    if (wrapped && vips_image_write_to_buffer(wrapped, suffix, (void **)bytes, size, NULL) == 0)
        return true;
    vips_error_clear();
    return image_fail(error, "libvips could not make a %s", formats[format].name);
}

bool image_write(FILE *file, const image *source, image_format format, image_error *error) {
    char *bytes;
    size_t size = 0;
    bool is_ok =
        image_encode(source, format, &bytes, &size, error) &&
        ((fwrite(bytes, 1, size, file) == size && fflush(file) == 0) || image_fail_errno(error));
    free(bytes);
    return is_ok;
}
