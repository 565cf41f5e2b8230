/* Reads the chunks of a PNG that libvips ignores, and gives it only those that it needs. */
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "reader.h"

/* A chunk is its data's size, its type, the data, and a checksum of the last two. */
enum { SIGNATURE_BYTES = 8, TYPE_OFFSET = 4, DATA_OFFSET = 8, FRAME_BYTES = 12 };

static bool has_type(const uint8_t *chunk, const char *type) {
    return memcmp(chunk + TYPE_OFFSET, type, 4) == 0;
}

static bool is_intact(const uint8_t *chunk) {
    size_t size = image_number_at(chunk);
    return crc32_z(0, chunk + TYPE_OFFSET, 4 + size) == image_number_at(chunk + DATA_OFFSET + size);
}

/* NULL starts, and is returned at the end or at a chunk that is cut off. */
static const uint8_t *next_chunk(const image_reader *reader, const uint8_t *chunk) {
    size_t at = chunk ? (size_t)(chunk - reader->bytes) + FRAME_BYTES + image_number_at(chunk)
                      : SIGNATURE_BYTES;
    if (at + FRAME_BYTES > reader->size)
        return NULL;
    chunk = reader->bytes + at;
    return image_number_at(chunk) > reader->size - at - FRAME_BYTES || has_type(chunk, "IEND")
               ? NULL
               : chunk;
}

/* Returns the data of the first intact chunk of that type which has at least `size` bytes. */
static const uint8_t *find_data(const image_reader *reader, const char *type, uint32_t size) {
    for (const uint8_t *chunk = NULL; (chunk = next_chunk(reader, chunk));)
        if (has_type(chunk, type) && image_number_at(chunk) >= size && is_intact(chunk))
            return chunk + DATA_OFFSET;
    return NULL;
}

/* Goes by the standard's order of precedence. Says whether an embedded profile still counts. */
static bool declare_colours(image_reader *reader) {
    const uint8_t *codes = find_data(reader, "cICP", 4);
    if (codes && image_declare_codes(reader, codes[0], codes[1]))
        return false;
    if (find_data(reader, "iCCP", 0) || find_data(reader, "sRGB", 0))
        return true;
    const uint8_t *gamma = find_data(reader, "gAMA", 4), *chroma = find_data(reader, "cHRM", 32);
    double points[8];
    for (size_t i = 0; chroma && i < 8; i++)
        points[i] = image_number_at(chroma + 4 * i) / 1e5;
    image_declare_gamma(reader, gamma && image_number_at(gamma) ? 1e5 / image_number_at(gamma) : 0,
                        chroma ? points : NULL);
    return true;
}

static uint8_t *append(uint8_t *end, const uint8_t *data) {
    return data
               ? mempcpy(end, data - DATA_OFFSET, FRAME_BYTES + image_number_at(data - DATA_OFFSET))
               : end;
}

static const uint8_t *find_xmp(const image_reader *reader) {
    static const char keyword[] = "XML:com.adobe.xmp";
    for (const uint8_t *chunk = NULL; (chunk = next_chunk(reader, chunk));)
        if ((has_type(chunk, "iTXt") || has_type(chunk, "tEXt") || has_type(chunk, "zTXt")) &&
            image_number_at(chunk) > sizeof keyword &&
            memcmp(chunk + DATA_OFFSET, keyword, sizeof keyword) == 0 && is_intact(chunk))
            return chunk + DATA_OFFSET;
    return NULL;
}

/* The first chunk of that type whose checksum is wrong, or NULL. */
static const uint8_t *find_damaged(const image_reader *reader, const char *type) {
    for (const uint8_t *chunk = NULL; (chunk = next_chunk(reader, chunk));)
        if (has_type(chunk, type) && !is_intact(chunk))
            return chunk;
    return NULL;
}

static const char *find_flaw(const image_reader *reader, bool has_damaged_pixels) {
    if (reader->size >= SIGNATURE_BYTES && memcmp(reader->bytes + 4, "\r\n\32\n", 4) != 0)
        return "the file is damaged (its line ends were changed, as if it were text)";
    if (!memmem(reader->bytes, reader->size, "\0\0\0\0IEND", 8))
        return IMAGE_TRUNCATED;
    if (has_damaged_pixels || find_damaged(reader, "IHDR") || find_damaged(reader, "PLTE"))
        return "the file is damaged (a checksum of its pixels is wrong)";
    return NULL;
}

/* The copy has its metadata ahead of the pixels, where libvips looks, and always has an end. */
bool image_prepare_png(image_reader *reader, image_error *error) {
    const uint8_t *header = find_data(reader, "IHDR", 8), *frames = find_data(reader, "acTL", 4);
    const uint8_t *damaged = find_damaged(reader, "IDAT");
    reader->flaw = find_flaw(reader, damaged != NULL);
    if (!header)
        return true;
    if (!image_check_size(image_number_at(header), image_number_at(header + 4), IMAGE_MAX_PIXELS,
                          error))
        return false;
    /* The still image is one more, unless it is the animation's first frame. */
    if (frames)
        reader->contents.num_frames =
            image_number_at(frames) + (find_data(reader, "fcTL", 0) > find_data(reader, "IDAT", 0));

    uint8_t *copy = malloc(reader->size + FRAME_BYTES);
    if (!copy)
        return image_fail_memory(error);
    uint8_t *end = append(mempcpy(copy, reader->bytes, SIGNATURE_BYTES), header);
    if (declare_colours(reader))
        end = append(end, find_data(reader, "iCCP", 0));
    end = append(end, find_data(reader, "PLTE", 0));
    end = append(end, find_data(reader, "tRNS", 0));
    end = append(end, find_data(reader, "eXIf", 0));
    end = append(end, find_xmp(reader));
    for (const uint8_t *chunk = NULL; (chunk = next_chunk(reader, chunk)) && chunk != damaged;)
        if (has_type(chunk, "IDAT"))
            end = append(end, chunk + DATA_OFFSET);
    end = mempcpy(end, "\0\0\0\0IEND\xae\x42\x60\x82", FRAME_BYTES);
    free(reader->bytes);
    reader->bytes = copy;
    reader->size = (size_t)(end - copy);
    return true;
}
