/* Blits. tests/blit/rules.c has the rules between an image's fields. */
#include <math.h>

#include "row.h"

static weir_image image(const char *argument, weir_span span, uint32_t most_turns) {
    return (weir_image){
        .format = BAD_ENUM(argument, 0, WEIR_IMAGE_YUYV),
        .width = BAD(argument, 4, 0, HUGE_32),
        .height = BAD(argument, 4, 0, HUGE_32),
        .type = BAD_ENUM(argument, 0, WEIR_SAMPLE_F32),
        .span = span,
        .matrix = BAD_ENUM(argument, 0, WEIR_MATRIX_BT2020),
        .siting = BAD_ENUM(argument, 0, WEIR_CHROMA_TOP_LEFT),
        .region = {BAD(argument, 0, 4, HUGE_32), 0, 0, BAD(argument, 0, 5, HUGE_32)},
        .quarter_turns = BAD(argument, most_turns, most_turns + 1, HUGE_32),
        .reserved = {RESERVED}};
}

static weir_span memory(const char *argument, weir_span good) {
    return weir_span_pitched(probe_span(argument, good), BAD(argument, 0, 1, HUGE_64), 0);
}

#define SHAPE                                                                                      \
    .fit = BAD_ENUM("fit", 0, WEIR_FIT_CROP),                                                      \
    .filter = BAD_ENUM("filter", 0, WEIR_RESIZE_ANTIALIAS),                                        \
    .fill = {BAD_FLOAT("fill", 0, NAN, -1, 256)}, .scale = {BAD_FLOAT("scale", 1, NAN, INFINITY)}

void rows_blit(void) {
    const weir_span sources[] = {weir_span_buffer(ours.pinned), weir_span_host(host_bytes, BYTES)};
    for (size_t i = 0; i < 2; i++)
        ROW(weir_blit, SELF(stream),
            NOT_NULL("dst",
                     (weir_image[]){image("dst", memory("dst", weir_span_buffer(ours.buffer)), 0)}),
            NOT_NULL("sources",
                     (weir_image[]){image("sources[0]", memory("sources[0]", sources[i]), 3)}),
            BAD("num_sources", 1, 0, HUGE_64),
            OPTIONS(blit, SHAPE, .num_boxes = BAD("boxes", 0, 1)));
    ROW(weir_blit_get_mapping, NOT_NULL("dst", (weir_image[]){image("dst", (weir_span){0}, 0)}),
        NOT_NULL("source", (weir_image[]){image("source", (weir_span){0}, 3)}),
        OPTIONS(blit, SHAPE), INFO("mapping", weir_blit_mapping));
    const weir_binding bindings[] = {MADE(weir_bind_blit_src, ours.node, 0, NULL),
                                     MADE(weir_bind_blit_dst, ours.upload, NULL)};
    INVALID(weir_graph_launch_with(ours.stream, ours.exec, &bindings[0], 1),
            "weir_bind_blit_src does not fit");
    INVALID(weir_graph_launch_with(ours.stream, ours.exec, &bindings[1], 1),
            "weir_bind_blit_dst does not fit");
}
