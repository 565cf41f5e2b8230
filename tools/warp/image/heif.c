/* Reads the boxes of a HEIC or AVIF file that libvips ignores. */
#include <string.h>

#include "reader.h"

/* A box is its whole size, its type, and its data. A size of 1 stands for 64 bits after the type.
 */
enum { TYPE_OFFSET = 4, DATA_OFFSET = 8 };
enum { MAX_SIDE = 16384 }; /* libvips sets this limit. */

/* Returns the `size` bytes that follow the first `name` in a box, or NULL. */
static const uint8_t *find_after(const uint8_t *box, const char *name, size_t size) {
    size_t box_size = image_number_at(box), name_size = strlen(name);
    const uint8_t *found = memmem(box, box_size, name, name_size);
    return found && (size_t)(found - box) + name_size + size <= box_size ? found + name_size : NULL;
}

static void read_properties(image_reader *reader, const uint8_t *meta) {
    const uint8_t *codes = find_after(meta, "colrnclx", 4);
    if (codes && !find_after(meta, "colrprof", 0))
        image_declare_codes(reader, codes[1], codes[3]);
    /* Tiles have sizes too, and any of them may come first. */
    const uint8_t *end = meta + image_number_at(meta);
    for (const uint8_t *at = meta;
         (at = memmem(at, (size_t)(end - at), "ispe", 4)) && end - at >= 16; at += 4)
        if (MAX(image_number_at(at + 8), image_number_at(at + 12)) > MAX_SIDE)
            reader->flaw = "a HEIC or AVIF file's sides can be up to 16384";
}

/* libvips reads the still image that comes with an animation. */
static void count_frames(image_reader *reader, const uint8_t *movie) {
    const uint8_t *sizes = find_after(movie, "stsz", 12);
    if (sizes)
        reader->contents.num_frames = image_number_at(sizes + 8);
}

bool image_prepare_heif(image_reader *reader, image_error *error) {
    (void)error;
    for (size_t at = 0, size; at + DATA_OFFSET <= reader->size; at += size) {
        const uint8_t *box = reader->bytes + at;
        size = image_number_at(box);
        if (size == 1 && at + DATA_OFFSET + 8 <= reader->size)
            size = image_number_at(box + DATA_OFFSET + 4);
        if (size > reader->size - at)
            reader->flaw = IMAGE_TRUNCATED;
        if (size < DATA_OFFSET || size > reader->size - at)
            break;
        if (memcmp(box + TYPE_OFFSET, "meta", 4) == 0 && !reader->profile)
            read_properties(reader, box);
        else if (memcmp(box + TYPE_OFFSET, "moov", 4) == 0)
            count_frames(reader, box);
    }
    return true;
}
