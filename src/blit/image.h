/*
 * Checks a program's weir_image, and finds its planes. Any thread that may call the driver. A
 * checked image borrows its buffer or arrays, but holds a reference to its span's `owner`.
 */
#ifndef WEIR_BLIT_IMAGE_H
#define WEIR_BLIT_IMAGE_H

#include "blit_params.h"
#include "ops/span.h"

/* The handles that an image needs: its arrays, or else its buffer and its owner. */
enum { WEIR__IMAGE_USES = 3, WEIR__IMAGE_NAME_BYTES = 24 };

typedef struct weir__checked_image {
    weir__blit_image image; /* In ordinary memory, its planes are host addresses. */
    weir__checked_span span;
    uint32_t num_planes;
    uint32_t row_bytes[3];
    uint64_t image_pitch; /* Of a destination. */
    void *uses[WEIR__IMAGE_USES];
} weir__checked_image;

/* Its format, size, region and turns, but not its memory. `name` is that of its argument. */
weir_status weir__check_image_shape(const weir_image *given, const char *name, bool is_dst,
                                    weir__blit_image *out);

/*
 * All of it. `num_images` is a destination's, and zero for a source. Pass `out->span.owner` to
 * weir__user_data_finish(), also after a failure.
 */
weir_status weir__check_image(weir_context *context, const weir_image *given, const char *name,
                              uint64_t num_images, weir__checked_image *out);

/* Whether the plane has half as many rows as the image. */
static inline bool weir__is_plane_halved(uint32_t format, uint32_t plane) {
    return plane && weir__blit_is_yuv(format);
}

static inline uint32_t weir__sample_bytes(uint32_t type) {
    return type == WEIR_SAMPLE_U8 ? 1 : type == WEIR_SAMPLE_F32 ? 4 : 2;
}

#endif
