/* Tells a JPEG that is only untidy from one whose pixels are cut off, which libvips cannot. */
#include <setjmp.h>
#include <string.h>

#include "reader.h"

/* jerror.h numbers its messages by the version that jpeglib.h defines, so it comes second. */
#include <jpeglib.h>

#include <jerror.h>

enum { MAX_SCANS = 500 }; /* Each costs a pass over the image, and real files have about ten. */
enum { FIRST_SEGMENT = 0xc0, START_OF_IMAGE = 0xd8, START_OF_SCAN = 0xda };

/* Skips a scan's data, its restart markers and any stray bytes. Returns `size` at the end. */
static size_t find_marker(const uint8_t *bytes, size_t at, size_t size) {
    for (const uint8_t *mark; at + 1 < size && (mark = memchr(bytes + at, 0xff, size - at - 1));) {
        at = (size_t)(mark - bytes) + 1;
        if (bytes[at] != 0 && bytes[at] != 0xff && (bytes[at] & ~7) != JPEG_RST0)
            return at - 1;
    }
    return size;
}

static uint32_t index_number_at(const uint8_t *index, size_t at) {
    uint32_t number = image_number_at(index + at);
    return index[0] == 'I' ? GUINT32_SWAP_LE_BE(number) : number;
}

/* Counts the images, other than previews, in an index of the Multi-Picture Format: a small TIFF. */
static uint32_t count_pictures(const uint8_t *index, size_t size) {
    enum { ENTRY_BYTES = 16, PREVIEW = 1 };
    const uint8_t *tag = memmem(index, size, index[0] == 'I' ? "\2\xb0\7\0" : "\xb0\2\0\7", 4);
    if (!tag || (size_t)(tag - index) + 12 > size)
        return 0;
    size_t at = index_number_at(index, (size_t)(tag - index) + 8);
    size_t end = MIN(size, at + index_number_at(index, (size_t)(tag - index) + 4));
    uint32_t count = 0;
    for (; at + ENTRY_BYTES <= end; at += ENTRY_BYTES)
        count += (index_number_at(index, at) >> 16 & 0xff) != PREVIEW;
    return count;
}

/* Phones and stereo cameras put more after the first image. */
static void note_trailer(image_reader *reader, size_t start, uint32_t num_pictures) {
    static const struct {
        const char *sign, *name;
    } extras[] = {{"ftypmp4", "video"},
                  {"ftypiso", "video"},
                  {"ftypqt", "video"},
                  {"/hdr-gain-map/", "HDR gain map"},
                  {"HDRGainMap", "HDR gain map"},
                  {"iso:ts:21496", "HDR gain map"}};
    for (size_t i = 0; i < G_N_ELEMENTS(extras) && !reader->contents.extra; i++)
        if (memmem(reader->bytes + start, reader->size - start, extras[i].sign,
                   strlen(extras[i].sign)))
            reader->contents.extra = extras[i].name;
    /* A gain map is listed as a picture, and an editor can leave an index with nothing behind it.
     */
    if (!reader->contents.extra &&
        memmem(reader->bytes + start, reader->size - start, "\xff\xd8\xff", 3))
        reader->contents.num_frames = num_pictures;
}

/* Ends the file with an end marker, where its segments end. What follows is some trailer. */
bool image_prepare_jpeg(image_reader *reader, image_error *error) {
    uint8_t *bytes = reader->bytes;
    size_t size = reader->size, at = 2;
    int num_scans = 0;
    uint32_t num_pictures = 0;
    while ((at = find_marker(bytes, at, size)) + 4 <= size) {
        int code = bytes[at + 1];
        size_t next = at + 2 + (size_t)(bytes[at + 2] << 8 | bytes[at + 3]);
        if (code < FIRST_SEGMENT || code == START_OF_IMAGE || code == JPEG_EOI || next > size)
            break;
        if (code == START_OF_SCAN && ++num_scans > MAX_SCANS)
            return image_fail(error, "the JPEG is above the limit of %d scans", MAX_SCANS);
        if (code == JPEG_APP0 + 2 && next > at + 8 && memcmp(bytes + at + 4, "MPF", 4) == 0)
            num_pictures = count_pictures(bytes + at + 8, next - at - 8);
        at = next;
    }
    note_trailer(reader, at, num_pictures);
    reader->is_jpeg = true;
    reader->lacks_end_marker = at == size || bytes[at + 1] != JPEG_EOI;
    bytes[at] = 0xff;
    bytes[at + 1] = JPEG_EOI;
    reader->size = at + 2;
    return true;
}

static void on_error(j_common_ptr jpeg) {
    longjmp(*(jmp_buf *)jpeg->client_data, 1);
}

/* These are the warnings after which libjpeg makes up pixels. */
static void on_message(j_common_ptr jpeg, int level) {
    int code = jpeg->err->msg_code;
    if (level < 0 && (code == JWRN_HIT_MARKER || code == JWRN_MUST_RESYNC ||
                      code == JWRN_HUFF_BAD_CODE || code == JWRN_BOGUS_PROGRESSION))
        on_error(jpeg);
}

/* A file that is cut between two scans gets no warning. */
static bool has_every_scan(j_decompress_ptr jpeg) {
    for (int c = 0; c < jpeg->num_components; c++) {
        if (!jpeg->comp_info[c].quant_table)
            return false;
        for (int k = 0; jpeg->progressive_mode && k < DCTSIZE2; k++)
            if (jpeg->coef_bits[c][k] != 0)
                return false;
    }
    return true;
}

static bool decode(j_decompress_ptr jpeg, const image_reader *reader, bool wants_pixels) {
    if (setjmp(*(jmp_buf *)jpeg->client_data))
        return false;
    jpeg_create_decompress(jpeg);
    jpeg_mem_src(jpeg, reader->bytes, reader->size);
    jpeg_read_header(jpeg, TRUE);
    if (!wants_pixels)
        return true;
    jpeg->scale_denom = 8; /* The pixels are not kept. */
    jpeg_start_decompress(jpeg);
    JSAMPARRAY row = jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE,
                                             jpeg->output_width * MAX_COMPONENTS, 1);
    while (jpeg->output_scanline < jpeg->output_height)
        jpeg_read_scanlines(jpeg, row, 1);
    /* Arithmetic coding may leave out its last bytes, so only the marker shows that it is whole. */
    return !reader->lacks_end_marker || (!jpeg->arith_code && has_every_scan(jpeg));
}

static bool explain(j_common_ptr jpeg, const image_reader *reader, image_error *error) {
    int code = jpeg->err->msg_code;
    if (code == JERR_OUT_OF_MEMORY)
        return image_fail_memory(error);
    bool is_unsupported =
        code == JERR_BAD_PRECISION || code == JERR_SOF_UNSUPPORTED || code == JERR_IMAGE_TOO_BIG;
    if (reader->lacks_end_marker && !is_unsupported)
        return image_fail(error, IMAGE_TRUNCATED);
    char text[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, text);
    return image_fail(error, "%s (%s)",
                      is_unsupported ? "this kind of JPEG cannot be read" : "the file is damaged",
                      text);
}

bool image_check_jpeg(const image_reader *reader, bool wants_pixels, image_error *error) {
    jmp_buf jump;
    struct jpeg_error_mgr errors;
    struct jpeg_decompress_struct jpeg = {.err = jpeg_std_error(&errors), .client_data = &jump};
    errors.error_exit = on_error;
    errors.emit_message = on_message;
    bool is_whole =
        decode(&jpeg, reader, wants_pixels) || explain((j_common_ptr)&jpeg, reader, error);
    jpeg_destroy_decompress(&jpeg);
    return is_whole;
}
