#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "codec.h"

bool image_fail(image_error *error, const char *format, ...) {
    va_list args;
    va_start(args, format);
    (void)vsnprintf(error->text, sizeof error->text, format, args);
    va_end(args);
    error->is_out_of_memory = false;
    return false;
}

bool image_fail_memory(image_error *error) {
    image_fail(error, "out of memory");
    error->is_out_of_memory = true;
    return false;
}

bool image_fail_io(image_error *error, FILE *file) {
    char text[128];
    return image_fail(error, "%s",
                      feof(file) ? "the file is truncated" : strerror_r(errno, text, sizeof text));
}

bool image_keep_profile(image_reader *reader, const uint8_t *profile, size_t size) {
    enum { SPACE_OFFSET = 16, HEADER_BYTES = 128 };
    if (size < HEADER_BYTES || memcmp(profile + SPACE_OFFSET, "RGB ", 4) != 0)
        return true;
    reader->stored.profile = malloc(size);
    if (!reader->stored.profile)
        return image_fail_memory(reader->error);
    memcpy(reader->stored.profile, profile, size);
    reader->stored.profile_size = size;
    return true;
}

image_format image_format_of(const char *path) {
    static const struct {
        const char *extension;
        image_format format;
    } known[] = {{".png", IMAGE_PNG}, {".jpg", IMAGE_JPEG}, {".jpeg", IMAGE_JPEG}};
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && i < sizeof known / sizeof *known; i++)
        if (strcasecmp(dot, known[i].extension) == 0)
            return known[i].format;
    return IMAGE_UNKNOWN;
}

/* One byte is all that a pipe can take back. The decoder checks the rest of its signature. */
static const image_decoder *find_decoder(FILE *file, image_error *error) {
    static const image_decoder *const decoders[] = {&image_png_decoder, &image_jpeg_decoder, NULL};
    int first = getc(file);
    for (size_t i = 0; decoders[i]; i++)
        if (first == decoders[i]->first_byte && ungetc(first, file) != EOF)
            return decoders[i];
    if (ferror(file))
        image_fail_io(error, file);
    else
        image_fail(error, first == EOF ? "the file is empty" : "not a PNG or JPEG file");
    return NULL;
}

static bool check_size(const image *header, uint64_t max_pixels, image_error *error) {
    return (uint64_t)header->width * header->height <= max_pixels ||
           image_fail(error, "%ux%u is above the limit of %llu pixels", header->width,
                      header->height, (unsigned long long)max_pixels);
}

image_reader *image_open(FILE *file, image *out, image_error *error) {
    *out = (image){0};
    const image_decoder *decoder = find_decoder(file, error);
    if (!decoder)
        return NULL;
    image_reader *reader = malloc(sizeof *reader);
    void *state = calloc(1, decoder->state_size);
    if (!reader || !state) {
        free(reader);
        free(state);
        image_fail_memory(error);
        return NULL;
    }
    *reader = (image_reader){decoder, state, file, error, .orientation = 1};
    if (!decoder->read_header(reader) || !check_size(&reader->stored, IMAGE_MAX_PIXELS, error)) {
        image_close(reader);
        return NULL;
    }
    image_set_upright_size(reader, out);
    out->is_opaque = reader->stored.is_opaque;
    return reader;
}

bool image_read(image_reader *reader, image *out, image_error *error) {
    reader->error = error;
    if (!reader->decoder->read_pixels(reader, out->pixels) ||
        !image_set_upright_pixels(reader, out))
        return false;
    out->profile = reader->stored.profile;
    out->profile_size = reader->stored.profile_size;
    reader->stored.profile = NULL;
    return true;
}

void image_close(image_reader *reader) {
    if (!reader)
        return;
    reader->decoder->close(reader);
    free(reader->stored.profile);
    free(reader->state);
    free(reader);
}

bool image_write(FILE *file, const image *source, image_format format, image_error *error) {
    return (format == IMAGE_JPEG ? image_write_jpeg : image_write_png)(file, source, error) &&
           (fflush(file) == 0 || image_fail_io(error, file));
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
    bool is_ok = reader && check_size(out, max_pixels, error);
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

bool image_encode(const image *source, image_format format, char **bytes, size_t *size,
                  image_error *error) {
    *bytes = NULL;
    FILE *file = open_memstream(bytes, size);
    if (!file)
        return image_fail_memory(error);
    bool is_ok = image_write(file, source, format, error);
    if (fclose(file) != 0 || !*bytes)
        is_ok = image_fail_memory(error);
    if (!is_ok) {
        free(*bytes);
        *bytes = NULL;
    }
    return is_ok;
}

void image_free(image *source) {
    free(source->pixels);
    free(source->profile);
    *source = (image){0};
}
