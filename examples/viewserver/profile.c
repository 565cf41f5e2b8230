#include "profile.h"

#include <stdlib.h>
#include <string.h>

/* A profile is cut into numbered APP2 segments: marker, length, tag, number, count and a piece. */
static const char tag[] = "ICC_PROFILE";
enum { HEAD_BYTES = 4 + sizeof tag + 2, MAX_PIECE_BYTES = 2 + UINT16_MAX - HEAD_BYTES };

/* JFIF's APP0 segment has to stay first, just after the two bytes that start the file. */
static size_t find_place(const uint8_t *jpeg) {
    return jpeg[3] == 0xE0 ? 4 + ((size_t)jpeg[4] << 8 | jpeg[5]) : 2;
}

char *profile_embed(const image *header, const uint8_t *jpeg, size_t size, size_t *out_size) {
    size_t left = header->profile_size, count = (left + MAX_PIECE_BYTES - 1) / MAX_PIECE_BYTES;
    if (count > UINT8_MAX) /* No JPEG can hold it. */
        left = count = 0;
    *out_size = size + left + count * HEAD_BYTES;
    char *copy = malloc(*out_size);
    if (!copy)
        return NULL;
    size_t place = find_place(jpeg);
    char *end = mempcpy(copy, jpeg, place);
    for (size_t i = 0; i < count; i++) {
        size_t piece = left < MAX_PIECE_BYTES ? left : MAX_PIECE_BYTES;
        size_t length = HEAD_BYTES - 2 + piece;
        end = mempcpy(end, (uint8_t[]){0xFF, 0xE2, (uint8_t)(length >> 8), (uint8_t)length}, 4);
        end = mempcpy(end, tag, sizeof tag);
        end = mempcpy(end, (uint8_t[]){(uint8_t)(i + 1), (uint8_t)count}, 2);
        end = mempcpy(end, header->profile + i * MAX_PIECE_BYTES, piece);
        left -= piece;
    }
    memcpy(end, jpeg + place, size - place);
    return copy;
}
