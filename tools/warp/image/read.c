/* Chooses a file's loader, and runs it: once for the header, and again for the pixels. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "reader.h"

enum { SIGNATURE_BYTES = 12, FIRST_CAPACITY = 1 << 16 };

/* Twice what the most pixels take at 16 bits, so that only an endless stream gets here. */
#define MAX_FILE_BYTES (16 * IMAGE_MAX_PIXELS)

/* A RIFF chunk is its type, the size of its data, and the data, padded to an even size. */
static size_t riff_size(const uint8_t *chunk) {
    return GUINT32_SWAP_LE_BE(image_number_at(chunk + 4));
}

/* The whole file is a chunk, and has the others after its signature. */
static bool prepare_webp(image_reader *reader, image_error *error) {
    (void)error;
    if (riff_size(reader->bytes) > reader->size - 8)
        reader->flaw = IMAGE_TRUNCATED;
    for (size_t at = SIGNATURE_BYTES; at + 8 <= reader->size;
         at += 8 + (riff_size(reader->bytes + at) + 1) / 2 * 2)
        reader->contents.is_lossless_webp |= memcmp(reader->bytes + at, "VP8L", 4) == 0;
    return true;
}

/* libvips has many more loaders, some of them unfit for a stranger's file. It never chooses. */
static const image_loader *find_loader(const uint8_t *start) {
    static const image_loader jpeg = {"JPEG", "jpegload_buffer", image_prepare_jpeg},
                              png = {"PNG", "pngload_buffer", image_prepare_png},
                              webp = {"WebP", "webpload_buffer", prepare_webp},
                              heif = {"HEIC or AVIF", "heifload_buffer", image_prepare_heif},
                              tiff = {"TIFF", "tiffload_buffer"};
    static const struct {
        const image_loader *loader;
        size_t offset, size;
        const char *bytes;
    } signatures[] = {{&jpeg, 0, 2, "\xff\xd8"}, {&png, 0, 4, "\x89PNG"},  {&webp, 8, 4, "WEBP"},
                      {&heif, 4, 6, "ftyphe"},   {&heif, 4, 7, "ftypavi"}, {&heif, 4, 7, "ftypmif"},
                      {&heif, 4, 7, "ftypmsf"},  {&tiff, 0, 4, "II*\0"},   {&tiff, 0, 4, "MM\0*"},
                      {&tiff, 0, 4, "II+\0"},    {&tiff, 0, 4, "MM\0+"}};
    for (size_t i = 0; i < G_N_ELEMENTS(signatures); i++)
        if (memcmp(start + signatures[i].offset, signatures[i].bytes, signatures[i].size) == 0)
            return signatures[i].loader;
    return NULL;
}

static bool read_signature(image_reader *reader, FILE *file, image_error *error) {
    reader->bytes = calloc(1, SIGNATURE_BYTES);
    if (!reader->bytes)
        return image_fail_memory(error);
    reader->size = fread(reader->bytes, 1, SIGNATURE_BYTES, file);
    if (ferror(file))
        return image_fail_errno(error);
    reader->loader = find_loader(reader->bytes);
    if (!reader->loader)
        return image_fail(error, reader->size ? "not a JPEG, PNG, WebP, HEIC, AVIF or TIFF file"
                                              : "the file is empty");
    return vips_type_find("VipsOperation", reader->loader->operation) ||
           image_fail(error, "this system's libvips cannot read %s", reader->loader->name);
}

static bool read_rest(image_reader *reader, FILE *file, image_error *error) {
    for (size_t capacity = FIRST_CAPACITY; capacity <= MAX_FILE_BYTES; capacity *= 2) {
        uint8_t *bytes = realloc(reader->bytes, capacity + IMAGE_SPARE_BYTES);
        if (!bytes)
            return image_fail_memory(error);
        reader->bytes = bytes;
        reader->size += fread(bytes + reader->size, 1, capacity - reader->size, file);
        if (reader->size < capacity)
            return !ferror(file) || image_fail_errno(error);
    }
    return image_fail(error, "the file is above the limit of 4 GiB");
}

/* libvips keeps one message for all threads, so its own words could be about another file. */
static bool fail_to_load(const image_reader *reader, image_error *error) {
    vips_error_clear();
    if (reader->is_jpeg && !image_check_jpeg(reader, reader->width > 0, error))
        return false;
    if (reader->flaw)
        return image_fail(error, "%s", reader->flaw);
    return image_fail(error, "the file is truncated or damaged, or an unsupported kind of %s",
                      reader->loader->name);
}

/* Decodes no pixels yet. Only a JPEG can `shrink`. */
static VipsImage *load(const image_reader *reader, int shrink) {
    VipsImage *loaded = NULL;
    VipsBlob *blob = vips_blob_new(NULL, reader->bytes, reader->size);
    int failure =
        vips_call(reader->loader->operation, blob, &loaded, "access", VIPS_ACCESS_SEQUENTIAL,
                  "fail_on", VIPS_FAIL_ON_TRUNCATED, shrink > 1 ? "shrink" : NULL, shrink, NULL);
    vips_area_unref(VIPS_AREA(blob));
    return failure ? NULL : loaded;
}

static void set_upright_size(const image_reader *reader, uint32_t shrink, image *out) {
    bool is_sideways = reader->orientation >= 5;
    out->width = (is_sideways ? reader->height : reader->width) / shrink;
    out->height = (is_sideways ? reader->width : reader->height) / shrink;
}

static bool read_header(image_reader *reader, image *out, image_error *error) {
    IMAGE_AUTO VipsImage *loaded = load(reader, 1);
    if (!loaded)
        return fail_to_load(reader, error);
    reader->width = (uint32_t)loaded->Xsize;
    reader->height = (uint32_t)loaded->Ysize;
    reader->orientation = vips_image_get_orientation(loaded);
    reader->contents.sample_bits = 8 * (uint32_t)VIPS_IMAGE_SIZEOF_ELEMENT(loaded);
    reader->contents.num_frames =
        MAX(reader->contents.num_frames, (uint32_t)vips_image_get_n_pages(loaded));
    if (loaded->Bands > (loaded->Type == VIPS_INTERPRETATION_CMYK ? 5 : 4))
        reader->contents.extra = "extra channels";

    set_upright_size(reader, 1, out);
    out->is_opaque = !vips_image_hasalpha(loaded);
    const void *xmp;
    size_t size;
    if (vips_image_get_typeof(loaded, VIPS_META_XMP_NAME) &&
        vips_image_get_blob(loaded, VIPS_META_XMP_NAME, &xmp, &size) == 0)
        out->sphere = image_parse_gpano(xmp, size);
    return image_check_size(reader->width, reader->height, IMAGE_MAX_PIXELS, error);
}

static bool prepare(image_reader *reader, image_error *error) {
    const image_loader *loader = reader->loader;
    return loader && (!loader->prepare || loader->prepare(reader, error));
}

image_reader *image_open(FILE *file, image *out, image_error *error) {
    *out = (image){0};
    image_start();
    image_reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        image_fail_memory(error);
    else if (read_signature(reader, file, error) && read_rest(reader, file, error) &&
             prepare(reader, error) && read_header(reader, out, error))
        return reader;
    image_close(reader);
    return NULL;
}

image_contents image_get_contents(const image_reader *reader) {
    return reader->contents;
}

/*
 * A JPEG decodes at a half, a quarter or an eighth of its size. That is a box filter, which
 * aliases, so the caller's filter is left some of the work. Rows and columns that do not fill a box
 * are lost, so they must be a small part of the caller's pixel.
 */
void image_choose_quick_size(const image_reader *reader, double factor, image *header) {
    static const struct { uint32_t shrink, min_factor; } steps[] = {{2, 4}, {4, 16}, {8, 32}};
    for (size_t i = 0; reader->is_jpeg && i < G_N_ELEMENTS(steps); i++) {
        uint32_t lost = MAX(reader->width % steps[i].shrink, reader->height % steps[i].shrink);
        if (factor >= steps[i].min_factor && factor >= 8 * lost)
            set_upright_size(reader, steps[i].shrink, header);
    }
}

void image_fit_within(image *header, uint32_t max_width, uint32_t max_height) {
    double scale = fmin((double)max_width / header->width, (double)max_height / header->height);
    if (scale < 1) {
        header->width = (uint32_t)fmax(round(header->width * scale), 1);
        header->height = (uint32_t)fmax(round(header->height * scale), 1);
    }
}

static int find_shrink(const image_reader *reader, const image *wanted) {
    for (int shrink = 8; reader->is_jpeg && shrink > 1; shrink /= 2) {
        image quick;
        set_upright_size(reader, (uint32_t)shrink, &quick);
        if (quick.width == wanted->width && quick.height == wanted->height)
            return shrink;
    }
    return 1;
}

bool image_read(image_reader *reader, image *out, image_error *error) {
    image_take_warning();
    VipsImage *loaded = load(reader, find_shrink(reader, out));
    bool is_ok = loaded && image_get_pixels(reader, loaded, out);
    /* Whether libjpeg skips stray bytes or makes up pixels, libvips only warns, as it closes. */
    g_clear_object(&loaded);
    if (is_ok && reader->is_jpeg && (image_take_warning() || reader->lacks_end_marker))
        return image_check_jpeg(reader, true, error);
    return is_ok || fail_to_load(reader, error);
}

void image_close(image_reader *reader) {
    if (!reader)
        return;
    free(reader->bytes);
    free(reader->profile);
    free(reader);
}

bool image_decode(const void *bytes, size_t size, uint64_t max_pixels, image *out,
                  image_error *error) {
    *out = (image){0};
    if (size == 0)
        return image_fail(error, "the file is empty");
    FILE *file = fmemopen((void *)bytes, size, "rb");
    if (!file)
        return image_fail_memory(error);
    image_reader *reader = image_open(file, out, error);
    bool is_ok = reader && image_check_size(out->width, out->height, max_pixels, error);
    if (is_ok) {
        out->pixels = malloc(image_bytes(out->width, out->height));
        is_ok = out->pixels ? image_read(reader, out, error) : image_fail_memory(error);
    }
    image_close(reader);
    (void)fclose(file);
    if (!is_ok)
        image_free(out);
    return is_ok;
}
