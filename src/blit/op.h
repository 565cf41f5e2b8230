/* A blit as an operation: one kernel node, whose images can be bound. */
#ifndef WEIR_BLIT_OP_H
#define WEIR_BLIT_OP_H

#include "blit/image.h"
#include "queue/op.h"

/* An address range. It is empty for arrays, and for no image. */
typedef struct weir__byte_range {
    uint64_t start;
    uint64_t size;
} weir__byte_range;

/* Wherever a blit counts its images, the destination is 0, and the sources follow. */
enum { WEIR__BLIT_IMAGES = 1 + WEIR_MAX_BLIT_SOURCES };

typedef struct weir__blit {
    weir__blit_params kernel;
    uint32_t num_images;     /* In the destination. */
    bool has_staged_sources; /* Only the rows that this destination needs are there. */
    weir__byte_range ranges[WEIR__BLIT_IMAGES];
} weir__blit;

/* The operation uses its boxes, and then what each image does. */
static inline size_t weir__first_use_of(uint32_t index) {
    return 1 + (size_t)index * WEIR__IMAGE_USES;
}

void weir__name_image(uint32_t index, char name[WEIR__IMAGE_NAME_BYTES]);

/* Checks image `index`, as weir__check_image() does, and puts it in `blit`. */
weir_status weir__blit_set_image(weir_context *context, weir__blit *blit, uint32_t index,
                                 const weir_image *given, weir__checked_image *checked);

/* The rules between the images and options. */
weir_status weir__blit_check(const weir__blit *blit);

weir__op weir__blit_op(const weir__blit *blit, void *const *uses, const char *label);

#endif
