/* JPEG, through libjpeg-turbo. It fails by longjmp, so a function that sets a jump owns nothing. */
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "codec.h"

#include <jerror.h>
#include <jpeglib.h>

enum {
    QUALITY = 92,
    MAX_SCANS = 500, /* Each costs a pass over the image, and real files have about ten. */
    MAX_PADDING = 8  /* Some encoders leave a few bytes after a scan. More means lost blocks. */
};

typedef struct codec {
    union {
        struct jpeg_decompress_struct in;
        struct jpeg_compress_struct out;
    };
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf jump;
    FILE *file;
    image_error *error;
} codec;

static void on_error(j_common_ptr jpeg) {
    codec *self = jpeg->client_data;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    if (jpeg->err->msg_code == JWRN_JPEG_EOF || ferror(self->file))
        image_fail_io(self->error, self->file);
    else if (jpeg->err->msg_code == JERR_OUT_OF_MEMORY)
        image_fail_memory(self->error);
    else
        image_fail(self->error, "%s%s", jpeg->is_decompressor ? "bad JPEG: " : "", message);
    longjmp(self->jump, 1);
}

/* libjpeg only warns when it makes up pixels, so a warning is an error unless known to be safe. */
static void on_message(j_common_ptr jpeg, int level) {
    codec *self = jpeg->client_data;
    int code = jpeg->err->msg_code;
    bool is_padding = code == JWRN_EXTRANEOUS_DATA &&
                      (self->in.input_scan_number == 0 || jpeg->err->msg_parm.i[0] <= MAX_PADDING);
    if (level < 0 && !is_padding && code != JWRN_JFIF_MAJOR && code != JWRN_ADOBE_XFORM &&
        code != JWRN_NOT_SEQUENTIAL && code != JWRN_BOGUS_ICC)
        on_error(jpeg);
}

static void on_progress(j_common_ptr jpeg) {
    codec *self = jpeg->client_data;
    if (self->in.input_scan_number > MAX_SCANS) {
        image_fail(self->error, "bad JPEG: more than %d scans", MAX_SCANS);
        longjmp(self->jump, 1);
    }
}

static struct jpeg_error_mgr *catch_errors(codec *self, FILE *file, image_error *error) {
    self->file = file;
    self->error = error;
    jpeg_std_error(&self->errors);
    self->errors.error_exit = on_error;
    self->errors.emit_message = on_message;
    return &self->errors;
}

static bool keep_metadata(image_reader *reader, j_decompress_ptr jpeg) {
    JOCTET *profile = NULL;
    unsigned size = 0;
    bool is_ok =
        !jpeg_read_icc_profile(jpeg, &profile, &size) || image_keep_profile(reader, profile, size);
    free(profile);
    for (jpeg_saved_marker_ptr at = jpeg->marker_list; at && is_ok; at = at->next)
        if (at->marker == JPEG_APP0 + 1 && at->data_length > 6 && !memcmp(at->data, "Exif\0", 6))
            return image_keep_orientation(reader, at->data + 6, at->data_length - 6);
    return is_ok;
}

static bool read_header(image_reader *reader) {
    codec *self = reader->state;
    self->in.err = catch_errors(self, reader->file, reader->error);
    self->in.client_data = self;
    if (setjmp(self->jump))
        return false;
    jpeg_create_decompress(&self->in);
    self->progress.progress_monitor = on_progress;
    self->in.progress = &self->progress;
    jpeg_stdio_src(&self->in, self->file);
    jpeg_save_markers(&self->in, JPEG_APP0 + 1, 0xffff);
    jpeg_save_markers(&self->in, JPEG_APP0 + 2, 0xffff);
    jpeg_read_header(&self->in, TRUE);
    reader->stored.is_opaque = true;
    reader->stored.width = self->in.image_width;
    reader->stored.height = self->in.image_height;
    return keep_metadata(reader, &self->in);
}

static uint8_t multiply(unsigned a, unsigned b) {
    return (uint8_t)((a * b + 127) / 255);
}

/* Adobe's files store how much light an ink leaves, and others how much it takes. */
static void convert_inks(uint8_t *row, size_t width, bool is_adobe) {
    unsigned flip = is_adobe ? 0 : 255;
    for (uint8_t *pixel = row; pixel < row + 4 * width; pixel += 4) {
        for (int c = 0; c < 3; c++)
            pixel[c] = multiply(pixel[c] ^ flip, pixel[3] ^ flip);
        pixel[3] = 255;
    }
}

static void read_rows(j_decompress_ptr jpeg, uint8_t *pixels) {
    bool has_inks = jpeg->out_color_space == JCS_CMYK;
    if (!has_inks)
        jpeg->out_color_space = JCS_EXT_RGBA;
    jpeg_start_decompress(jpeg);
    while (jpeg->output_scanline < jpeg->output_height) {
        JSAMPROW row = pixels + image_bytes(jpeg->output_width, jpeg->output_scanline);
        jpeg_read_scanlines(jpeg, &row, 1);
        if (has_inks)
            convert_inks(row, jpeg->output_width, jpeg->saw_Adobe_marker);
    }
    jpeg_finish_decompress(jpeg);
}

static bool read_pixels(image_reader *reader, uint8_t *pixels) {
    codec *self = reader->state;
    self->error = reader->error;
    if (setjmp(self->jump))
        return false;
    read_rows(&self->in, pixels);
    return true;
}

static void close_reader(image_reader *reader) {
    jpeg_destroy_decompress(&((codec *)reader->state)->in);
}

const image_decoder image_jpeg_decoder = {0xff, sizeof(codec), read_header, read_pixels,
                                          close_reader};

static bool is_opaque(const uint8_t *pixels, size_t count) {
    uint8_t alpha = UINT8_MAX;
    for (size_t x = 0; x < count; x++)
        alpha &= pixels[4 * x + 3];
    return alpha == UINT8_MAX;
}

static void write_rows(j_compress_ptr jpeg, FILE *file, const image *source) {
    jpeg_create_compress(jpeg);
    jpeg_stdio_dest(jpeg, file);
    jpeg->image_width = source->width;
    jpeg->image_height = source->height;
    jpeg->input_components = 4;
    jpeg->in_color_space = JCS_EXT_RGBX;
    jpeg_set_defaults(jpeg);
    jpeg_set_quality(jpeg, QUALITY, TRUE);
    jpeg->comp_info[0].h_samp_factor = jpeg->comp_info[0].v_samp_factor = 1;
    jpeg_start_compress(jpeg, TRUE);
    if (source->profile)
        jpeg_write_icc_profile(jpeg, source->profile, (unsigned)source->profile_size);

    JSAMPARRAY dimmed =
        jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE, 4 * source->width, 1);
    for (uint32_t y = 0; y < source->height; y++) {
        JSAMPROW row = source->pixels + image_bytes(source->width, y);
        const bool needs_dimming = !is_opaque(row, source->width);
        for (size_t i = 0; needs_dimming && i < image_bytes(source->width, 1); i++)
            dimmed[0][i] = multiply(row[i], row[i | 3]);
        jpeg_write_scanlines(jpeg, needs_dimming ? dimmed : &row, 1);
    }
    jpeg_finish_compress(jpeg);
}

static bool try_write(codec *self, const image *source) {
    if (setjmp(self->jump))
        return false;
    write_rows(&self->out, self->file, source);
    return true;
}

bool image_write_jpeg(FILE *file, const image *source, image_error *error) {
    codec self = {.out = {.client_data = &self}};
    self.out.err = catch_errors(&self, file, error);
    bool is_ok = try_write(&self, source);
    jpeg_destroy_compress(&self.out);
    return is_ok;
}
