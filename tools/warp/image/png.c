/* PNG, through libpng. It fails by longjmp, so a function that sets a jump owns nothing. */
#include <png.h>

#include "codec.h"

typedef struct codec {
    png_structp png;
    png_infop info;
    FILE *file;
    image_error *error;
} codec;

static void on_error(png_structp png, const char *message) {
    codec *self = png_get_error_ptr(png);
    if (feof(self->file) || ferror(self->file))
        image_fail_io(self->error, self->file);
    else
        image_fail(self->error, "bad PNG: %s", message);
    png_longjmp(png, 1);
}

/* libpng warns only of things that leave the pixels whole. */
static void on_warning(png_structp png, const char *message) {
    (void)png;
    (void)message;
}

static void configure(codec *self) {
    png_init_io(self->png, self->file);
    png_set_user_limits(self->png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    /* A profile is carried as it is. One that libpng finds malformed is left out. */
    png_set_option(self->png, PNG_SKIP_sRGB_CHECK_PROFILE, PNG_OPTION_ON);
    png_set_benign_errors(self->png, true);
}

static bool keep_orientation(image_reader *reader) {
    codec *self = reader->state;
    png_bytep tiff;
    png_uint_32 size;
    return !png_get_eXIf_1(self->png, self->info, &size, &tiff) ||
           image_keep_orientation(reader, tiff, size);
}

static bool keep_profile(image_reader *reader) {
    codec *self = reader->state;
    png_charp name;
    int compression;
    png_bytep profile;
    png_uint_32 size;
    return !png_get_iCCP(self->png, self->info, &name, &compression, &profile, &size) ||
           image_keep_profile(reader, profile, size);
}

static bool read_header(image_reader *reader) {
    codec *self = reader->state;
    *self = (codec){.file = reader->file, .error = reader->error};
    self->png = png_create_read_struct(PNG_LIBPNG_VER_STRING, self, on_error, on_warning);
    self->info = png_create_info_struct(self->png);
    if (!self->info)
        return image_fail_memory(self->error);
    if (setjmp(png_jmpbuf(self->png)))
        return false;
    configure(self);
    /* By default a damaged tRNS or eXIf chunk is skipped, which would change the picture. */
    png_set_crc_action(self->png, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
    /* Compressed text is of no use here, and a small file can hold gigabytes of it. */
    png_set_keep_unknown_chunks(self->png, PNG_HANDLE_CHUNK_NEVER, (png_const_bytep) "zTXt\0iTXt",
                                2);
    png_read_info(self->png, self->info);
    reader->stored.width = png_get_image_width(self->png, self->info);
    reader->stored.height = png_get_image_height(self->png, self->info);
    reader->stored.is_opaque =
        !(png_get_color_type(self->png, self->info) & PNG_COLOR_MASK_ALPHA) &&
        !png_get_valid(self->png, self->info, PNG_INFO_tRNS);
    return keep_profile(reader) && keep_orientation(reader);
}

static void read_rows(codec *self, const image *stored, uint8_t *pixels) {
    png_set_expand(self->png);
    png_set_scale_16(self->png);
    png_set_gray_to_rgb(self->png);
    png_set_add_alpha(self->png, 0xffff, PNG_FILLER_AFTER);
    int num_passes = png_set_interlace_handling(self->png);
    png_read_update_info(self->png, self->info);
    for (int pass = 0; pass < num_passes; pass++)
        for (uint32_t y = 0; y < stored->height; y++)
            png_read_row(self->png, pixels + image_bytes(stored->width, y), NULL);
    png_read_end(self->png, self->info);
}

static bool read_pixels(image_reader *reader, uint8_t *pixels) {
    codec *self = reader->state;
    self->error = reader->error;
    if (setjmp(png_jmpbuf(self->png)))
        return false;
    read_rows(self, &reader->stored, pixels);
    return keep_orientation(reader);
}

static void close_reader(image_reader *reader) {
    codec *self = reader->state;
    png_destroy_read_struct(&self->png, &self->info, NULL);
}

const image_decoder image_png_decoder = {0x89, sizeof(codec), read_header, read_pixels,
                                         close_reader};

static bool is_opaque(const image *source) {
    size_t size = image_bytes(source->width, source->height);
    for (size_t i = 3; i < size; i += 4)
        if (source->pixels[i] != 255)
            return false;
    return true;
}

static void write_rows(codec *self, const image *source) {
    bool has_alpha = !is_opaque(source);
    configure(self);
    png_set_IHDR(self->png, self->info, source->width, source->height, 8,
                 has_alpha ? PNG_COLOR_TYPE_RGBA : PNG_COLOR_TYPE_RGB, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    if (source->profile)
        png_set_iCCP(self->png, self->info, "ICC profile", PNG_COMPRESSION_TYPE_DEFAULT,
                     source->profile, (png_uint_32)source->profile_size);
    png_write_info(self->png, self->info);
    if (!has_alpha)
        png_set_filler(self->png, 0, PNG_FILLER_AFTER);
    for (uint32_t y = 0; y < source->height; y++)
        png_write_row(self->png, source->pixels + image_bytes(source->width, y));
    png_write_end(self->png, NULL);
}

static bool try_write(codec *self, const image *source) {
    if (setjmp(png_jmpbuf(self->png)))
        return false;
    write_rows(self, source);
    return true;
}

bool image_write_png(FILE *file, const image *source, image_error *error) {
    codec self = {.file = file, .error = error};
    self.png = png_create_write_struct(PNG_LIBPNG_VER_STRING, &self, on_error, on_warning);
    self.info = png_create_info_struct(self.png);
    bool is_ok = self.info ? try_write(&self, source) : image_fail_memory(error);
    png_destroy_write_struct(&self.png, &self.info);
    return is_ok;
}
