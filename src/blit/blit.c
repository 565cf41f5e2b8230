/* weir_blit(), and its mapping. */
#include <inttypes.h>
#include <math.h>

#include "base/options.h"
#include "blit/uploads.h"
#include "stream/stream.h"

static weir_status read_options(weir_blit_options *options, const weir_blit_options *given) {
    WEIR__TRY(WEIR__READ_OPTIONS(options, given));
    if ((uint32_t)options->fit > WEIR_FIT_CROP)
        return weir__invalid("fit is %d, which is not a weir_fit", options->fit);
    if ((uint32_t)options->filter > WEIR_RESIZE_ANTIALIAS)
        return weir__invalid("filter is %d, which is not a weir_resize_filter", options->filter);
    for (int i = 0; i < 3; i++) {
        if (!(options->fill[i] >= 0 && options->fill[i] <= 255))
            return weir__invalid("fill[%d] is %g, but must be from 0 to 255", i, options->fill[i]);
        if (!isfinite(options->scale[i]) || !isfinite(options->offset[i]))
            return weir__invalid("scale[%d] or offset[%d] is not finite", i, i);
    }
    return WEIR_OK;
}

static weir_status check_boxes(weir_context *context, const weir_blit_options *options) {
    const weir_buffer *boxes = options->boxes;
    if (!boxes && !options->num_boxes)
        return WEIR_OK;
    WEIR__TRY(weir__check_handle(context, boxes, WEIR__BUFFER, "boxes"));
    if (options->num_boxes == 0 || options->num_boxes > WEIR_MAX_BLIT_BOXES)
        return weir__invalid("num_boxes is %" PRIu64 ", but must be from 1 to %d",
                             options->num_boxes, WEIR_MAX_BLIT_BOXES);
    if (boxes->size < options->num_boxes * sizeof(weir_blit_box))
        return weir__invalid("boxes has %" PRIu64 " bytes, but num_boxes needs %" PRIu64,
                             boxes->size, options->num_boxes * sizeof(weir_blit_box));
    if (!boxes->handle.device_id || boxes->handle.device_id % sizeof(float))
        return weir__invalid("boxes must be at a multiple of 4 bytes, where kernels can read it");
    return WEIR_OK;
}

static void take_options(const weir_blit_options *options, size_t num_sources, weir__blit *out) {
    weir__blit_params *p = &out->kernel;
    const bool has_scale =
        options->scale[0] != 0 || options->scale[1] != 0 || options->scale[2] != 0;
    for (int i = 0; i < 3; i++) {
        p->fill[i] = options->fill[i];
        p->scale[i] = has_scale ? options->scale[i] : 1;
        p->offset[i] = options->offset[i];
    }
    p->fit = (uint8_t)options->fit;
    p->filter = (uint8_t)options->filter;
    p->num_sources = (uint8_t)num_sources;
    p->boxes = options->boxes ? options->boxes->handle.device_id : 0;
    out->num_images = (uint32_t)(options->boxes ? options->num_boxes : num_sources);
}

/* It leaves references to the spans' owners in `images`. */
static weir_status blit(weir_stream *stream, const weir_image *dst, const weir_image *sources,
                        size_t num_sources, const weir_blit_options *options,
                        weir__checked_image *images) {
    weir__blit params = {0};
    void *uses[1 + WEIR__BLIT_IMAGES * WEIR__IMAGE_USES] = {options->boxes};
    bool is_staged = false;
    take_options(options, num_sources, &params);
    for (uint32_t i = 0; i <= num_sources; i++) {
        WEIR__TRY(weir__blit_set_image(weir__context_of(stream), &params, i,
                                       i ? &sources[i - 1] : dst, &images[i]));
        memcpy((void *)&uses[weir__first_use_of(i)], (const void *)images[i].uses,
               sizeof images[i].uses);
        is_staged |= images[i].span.memory == WEIR__ORDINARY;
    }
    WEIR__TRY(weir__blit_check(&params));
    if (is_staged)
        return weir__enqueue_staged_blit(stream, &params, images, uses, options->label);
    const weir__op op = weir__blit_op(&params, uses, options->label);
    return weir__enqueue(stream, &op);
}

weir_status weir_blit(weir_stream *stream, const weir_image *dst, const weir_image *sources,
                      size_t num_sources, const weir_blit_options *given) {
    WEIR__BEGIN(stream, WEIR__STREAM);
    weir_blit_options options;
    WEIR__TRY(read_options(&options, given));
    if (num_sources == 0 || num_sources > WEIR_MAX_BLIT_SOURCES)
        return weir__invalid("num_sources is %zu, but must be from 1 to %d", num_sources,
                             WEIR_MAX_BLIT_SOURCES);
    if (!sources)
        return weir__invalid("sources is NULL");
    WEIR__TRY(check_boxes(weir__context_of(stream), &options));
    weir__checked_image images[WEIR__BLIT_IMAGES];
    memset(images, 0, (1 + num_sources) * sizeof *images);
    const weir_status status = blit(stream, dst, sources, num_sources, &options, images);
    for (size_t i = 0; i <= num_sources; i++)
        weir__user_data_finish(images[i].span.owner, status);
    return status;
}

/* `own` is the source's axis, and `other` the destination's that it lands on. */
static void map_axis(const weir__blit_axis *axis, bool is_reversed, int own, int other,
                     weir_blit_mapping *out) {
    const double rate = (is_reversed ? -1.0 : 1.0) * axis->from.count / axis->to.count;
    const double start =
        axis->from.first + (is_reversed ? axis->from.count : 0) - rate * axis->to.first;
    out->to_source[own][other] = (float)rate;
    out->to_source[own][2] = (float)start;
    out->to_dst[other][own] = (float)(1 / rate);
    out->to_dst[other][2] = (float)(-start / rate);
}

weir_status weir_blit_get_mapping(const weir_image *dst, const weir_image *source,
                                  const weir_blit_options *given, weir_blit_mapping *mapping) {
    weir_blit_options options;
    weir__blit_image to;
    weir__blit_image from;
    weir__name_call(__func__, NULL);
    WEIR__TRY(read_options(&options, given));
    WEIR__TRY(weir__check_image_shape(dst, "dst", true, &to));
    WEIR__TRY(weir__check_image_shape(source, "source", false, &from));
    if (!from.size[0])
        return weir__invalid("source.width is 0, so it has no mapping");
    weir__blit_axis axes[2] = {{{from.first[0], from.count[0]}}, {{from.first[1], from.count[1]}}};
    weir__blit_place(&to, options.fit, from.is_transposed, &axes[0], &axes[1]);
    const weir__blit_range across = axes[from.is_transposed].to;
    const weir__blit_range down = axes[!from.is_transposed].to;
    weir_blit_mapping result = {
        .from = {axes[0].from.first, axes[1].from.first, axes[0].from.count, axes[1].from.count},
        .to = {across.first, down.first, across.count, down.count}};
    for (int i = 0; i < 2; i++)
        map_axis(&axes[i], from.is_reversed[i], i, i ^ from.is_transposed, &result);
    return WEIR__WRITE_RESULT(mapping, &result);
}
