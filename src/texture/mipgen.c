/* Mip generation: splits a chain into as few launches as keep the device busy. */
#include "base/options.h"
#include "core/foreign_backing.h"
#include "mip_params.h"
#include "stream/stream.h"
#include "texture/array.h"

enum {
    /* From a level this small, one block finishes the chain sooner than another launch starts. */
    TAIL_TEXELS = 512,
    /* A level this large fills the device with large tiles, which overlap less. */
    LARGE_TEXELS = 1 << 18,
    /* A level this large is worth a launch of its own, where an odd extent makes tiles overlap. */
    DIRECT_TEXELS = 1 << 16,
};
_Static_assert(TAIL_TEXELS <= (int)WEIR__MIP_TILE_TEXELS, "the tail must fit in one tile");
_Static_assert(TAIL_TEXELS < 1 << WEIR__MIP_MAX_STEPS, "the tail must fit in one launch");

typedef struct job {
    const weir__storage *storage; /* The operation retains its mipmap. */
    weir__mip_format format;
} job;

typedef struct pass {
    const char *kernel;
    weir_dim3 grid;
    uint32_t num_threads;
    weir__mip_params params;
} pass;

/* Each layer or face is an image of its own. */
static uint32_t image_extent(const weir__layout *layout, uint32_t level, int axis) {
    return axis == 2 && layout->num_layers ? 1 : weir__level_extent(layout, level, axis);
}

static uint32_t count_images(const weir__layout *layout) {
    return WEIR__MAX(layout->num_layers, 1U);
}

static uint64_t image_texels(const weir__layout *layout, uint32_t level) {
    return weir__level_texels(layout, level) / count_images(layout);
}

static bool is_rgba8(const weir__mip_format *format) {
    return format->channel_bits == 8 && format->num_channels == 4 && !format->is_signed;
}

/* The most that a block needs of the first level that it builds, as the kernel works it out. */
static uint64_t count_needed(const weir__layout *layout, uint32_t level,
                             const weir__mip_params *params) {
    const uint32_t steps_left = params->num_steps - 1;
    uint64_t texels = 1;
    for (int axis = 0; axis < 3; axis++) {
        const uint32_t extent = image_extent(layout, level + 1, axis);
        const uint32_t overlap = extent & ((1U << steps_left) - 1);
        texels *= WEIR__MIN((params->tile[axis] << steps_left) + overlap, extent);
    }
    return texels;
}

/* Doubles the tile's sides in turn, while that is of use and a block stays within `budget`. */
static void grow_tile(const weir__layout *layout, uint32_t level, uint64_t budget,
                      weir__mip_params *params) {
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (int axis = 0; axis < 3; axis++) {
            if (params->tile[axis] >= image_extent(layout, level + params->num_steps, axis))
                continue;
            params->tile[axis] *= 2;
            if (count_needed(layout, level, params) <= budget)
                has_grown = true;
            else
                params->tile[axis] /= 2;
        }
    }
}

/*
 * The bits of the largest sum in a launch. Along each axis, the weights add up to the extent if
 * that is odd, and to 2 if it is even.
 */
static uint32_t count_sum_bits(const weir__mip_params *params) {
    uint64_t most = 1;
    for (uint32_t step = 0; step < params->num_steps; step++) {
        uint64_t total = 1;
        for (int axis = 0; axis < 3; axis++) {
            const uint32_t extent = WEIR__MAX(params->extent[axis] >> step, 1U);
            total *= extent % 2 ? extent : 2;
        }
        most = WEIR__MAX(most, total);
    }
    const weir__mip_format *format = &params->format;
    return 64 - (uint32_t)__builtin_clzll(most) +
           (format->is_srgb ? WEIR__MIP_LIGHT_BITS : format->channel_bits) +
           (format->is_alpha_weighted ? format->channel_bits : 0);
}

/* The kernels for one format. Only `tiles` is always there. */
typedef struct common_kernel {
    const char *tiles, *even, *direct;
    uint32_t channel_bits, num_channels, sum_bits, is_srgb;
} common_kernel;

#define WIDE_ROW(name, ...)                                                                        \
    {"mip_tiles_" #name, "mip_even_" #name, "mip_direct_" #name, __VA_ARGS__},
#define NARROW_ROW(name, ...) {"mip_tiles_" #name, NULL, NULL, __VA_ARGS__},
static const common_kernel common_kernels[] = {WEIR__MIP_WIDE(WIDE_ROW)
                                                   WEIR__MIP_NARROW(NARROW_ROW)};

/* `sum_bits` is zero for floats. */
static bool can_use(const common_kernel *kernel, const weir__mip_format *format,
                    uint32_t sum_bits) {
    return format->shape == WEIR_CPU_2D && !format->is_signed && !format->is_alpha_weighted &&
           format->channel_bits == kernel->channel_bits &&
           format->num_channels == kernel->num_channels && format->is_srgb == kernel->is_srgb &&
           (sum_bits ? sum_bits <= kernel->sum_bits : !kernel->sum_bits);
}

/* Zero for floats. */
static uint32_t sum_bits_of(const weir__layout *layout, const weir__mip_params *params) {
    return layout->element.format->number == WEIR__FLOAT ? 0 : count_sum_bits(params);
}

/* The kernels of the launch's format, if it has any whose sums cannot overflow. */
static const common_kernel *find_common(const weir__layout *layout,
                                        const weir__mip_params *params) {
    const uint32_t bits = sum_bits_of(layout, params);
    for (size_t i = 0; i < WEIR__COUNT(common_kernels); i++)
        if (can_use(&common_kernels[i], &params->format, bits))
            return &common_kernels[i];
    return NULL;
}

/* Plans a launch of an even kernel, if one applies. */
static bool plan_even(const weir__layout *layout, uint32_t level, pass *next) {
    weir__mip_params *params = &next->params;
    const uint32_t *extent = params->extent;
    const uint32_t even_steps =
        (uint32_t)__builtin_ctz(extent[0] | extent[1] | WEIR__MIP_EVEN_SIDE);
    params->num_steps = WEIR__MIN(even_steps, layout->num_levels - 1 - level);
    if (layout->shape == WEIR_CPU_3D || params->num_steps < 2)
        return false;
    const common_kernel *common = find_common(layout, params);
    next->kernel = common ? common->even : is_rgba8(&params->format) ? "mip_even_rgba8" : NULL;
    next->num_threads = WEIR__MIP_EVEN_THREADS;
    next->grid =
        (weir_dim3){(uint32_t)weir__div_up(extent[0], WEIR__MIP_EVEN_SIDE),
                    (uint32_t)weir__div_up(extent[1], WEIR__MIP_EVEN_SIDE), count_images(layout)};
    return next->kernel != NULL;
}

/* Plans a launch of a direct kernel, if one applies. */
static bool plan_direct(const weir__layout *layout, uint32_t level, pass *next) {
    weir__mip_params *params = &next->params;
    const uint32_t width = params->extent[0] / 2, height = params->extent[1] / 2;
    params->num_steps = 1;
    const common_kernel *common = find_common(layout, params);
    if (!common || !common->direct || (uint64_t)width * height < DIRECT_TEXELS ||
        image_texels(layout, level) > UINT32_MAX)
        return false;
    const uint32_t bytes = common->channel_bits * common->num_channels / 32 * 4;
    const uint32_t across = WEIR__MIP_DIRECT_ACROSS * WEIR__MIP_PATCH_WIDTH(bytes);
    const uint32_t down = WEIR__MIP_DIRECT_DOWN * WEIR__MIP_PATCH_HEIGHT(bytes);
    next->kernel = common->direct;
    next->num_threads = WEIR__MIP_DIRECT_ACROSS * WEIR__MIP_DIRECT_DOWN;
    next->grid =
        (weir_dim3){(uint32_t)weir__div_up(width, across), (uint32_t)weir__div_up(height, down), 1};
    return true;
}

/* The most specialized kernel whose sums cannot overflow. */
static const char *pick_tiles_kernel(const weir__layout *layout, const weir__mip_params *params) {
    const common_kernel *common = find_common(layout, params);
    if (common)
        return common->tiles;
    const uint32_t bits = sum_bits_of(layout, params);
    if (bits == 0)
        return "mip_tiles_float";
    if (bits > 64)
        return "mip_tiles_sum128";
    return is_rgba8(&params->format) ? "mip_tiles_rgba8" : "mip_tiles_sum64";
}

static void plan_tiles(const weir__layout *layout, uint32_t level, bool is_tail, pass *next) {
    weir__mip_params *params = &next->params;
    const uint32_t steps_left = layout->num_levels - 1 - level;
    const bool is_large = weir__level_texels(layout, level + 1) >= LARGE_TEXELS;
    const bool is_deep = layout->shape == WEIR_CPU_3D;
    /*
     * With odd extents, tiles overlap and are ragged, so a smaller block leaves fewer lanes idle.
     */
    const bool is_large_odd = is_large && !is_deep && (params->extent[0] & params->extent[1]) % 2;
    /* With more steps than these, overlap would be too much of a block's work. */
    const uint32_t most_steps = is_deep || is_large_odd ? 2 : 3;

    params->num_steps = is_tail ? steps_left : WEIR__MIN(steps_left, most_steps);
    grow_tile(layout, level, is_tail || is_large ? WEIR__MIP_TILE_TEXELS : WEIR__MIP_THREADS,
              params);
    uint32_t grid[3];
    for (int axis = 0; axis < 3; axis++)
        grid[axis] = (uint32_t)weir__div_up(image_extent(layout, level + params->num_steps, axis),
                                            params->tile[axis]);
    next->grid = (weir_dim3){grid[0], grid[1], grid[2] * count_images(layout)};
    next->num_threads = is_large_odd ? WEIR__MIP_THREADS / 2 : WEIR__MIP_THREADS;
    next->kernel = pick_tiles_kernel(layout, params);
}

/* Plans the launch that reads `level`, which is not the last. */
static pass plan(const job *work, uint32_t level) {
    const weir__layout *layout = &work->storage->layout;
    pass next = {.params = {.tile = {1, 1, 1}, .format = work->format}};
    for (int axis = 0; axis < 3; axis++)
        next.params.extent[axis] = image_extent(layout, level, axis);

    const bool is_tail = image_texels(layout, level + 1) <= TAIL_TEXELS;
    if (is_tail || !(plan_even(layout, level, &next) || plan_direct(layout, level, &next)))
        plan_tiles(layout, level, is_tail, &next);
    for (uint32_t step = 0; step <= next.params.num_steps; step++)
        next.params.surfaces[step] = atomic_load(&work->storage->levels[level + step].surface);
    return next;
}

static weir_status emit(const weir__op *op, weir__emit_target *target) {
    const job *work = op->params;
    for (uint32_t level = 0; level + 1 < work->storage->layout.num_levels;) {
        pass next = plan(work, level);
        WEIR__TRY(weir__launch_builtin(target, next.kernel, next.grid,
                                       (weir_dim3){next.num_threads, 1, 1},
                                       (void *[]){&next.params}));
        level += next.params.num_steps;
    }
    return WEIR_OK;
}

static uint32_t count_launches(const job *work) {
    uint32_t count = 0;
    for (uint32_t level = 0; level + 1 < work->storage->layout.num_levels; count++)
        level += plan(work, level).params.num_steps;
    return count;
}

static const weir__op_class mipgen_class = {.kind = WEIR_NODE_MIPGEN, .emit = emit};

static weir_status read_format(const weir__layout *layout, const weir_mipgen_options *given,
                               weir__mip_format *format) {
    weir_mipgen_options options;
    WEIR__TRY(WEIR__READ_OPTIONS(&options, given));
    const weir__element *element = &layout->element;
    const weir__format *kind = element->format;
    if (!(kind->usage & WEIR_USAGE_MIPGEN))
        return weir__fail(WEIR_ERR_UNSUPPORTED,
                          "format %s is block-compressed, so no kernel can write "
                          "its levels (compress each level first, and copy it in)",
                          kind->name);
    if (options.is_srgb && !(kind->usage & WEIR_USAGE_SRGB))
        return weir__invalid("is_srgb needs format uint8 or unorm8, but the mipmap has %s",
                             kind->name);
    if (options.is_alpha_weighted && element->num_channels != 4)
        return weir__invalid("is_alpha_weighted needs 4 channels, but the mipmap has %u",
                             element->num_channels);
    if (!layout->is_writable)
        return weir__fail(WEIR_ERR_UNSUPPORTED,
                          "the mipmap is %s, so no kernel can write its levels",
                          weir__why_unwritable(layout));
    *format = (weir__mip_format){
        .shape = layout->shape,
        .channel_bits = element->id == WEIR_FORMAT_UNORM_10_10_10_2 ? WEIR__MIP_PACKED_BITS
                                                                    : kind->channel_bytes * 8,
        .num_channels = element->num_channels,
        .is_signed = kind->number == WEIR__SIGNED,
        .is_snorm = kind->number == WEIR__SIGNED && kind->is_normalized,
        .is_srgb = options.is_srgb != 0,
        .is_alpha_weighted = options.is_alpha_weighted != 0,
    };
    return WEIR_OK;
}

weir_status weir_mipmap_generate(weir_stream *stream, weir_mipmap *mipmap,
                                 const weir_mipgen_options *options) {
    WEIR__BEGIN(stream, WEIR__STREAM);
    weir_context *context = weir__context_of(stream);
    WEIR__TRY(weir__check_handle(context, mipmap, WEIR__MIPMAP, "mipmap"));
    const char *label = *mipmap->handle.label ? mipmap->handle.label : NULL;
    if (label)
        weir__name_label(label);
    job work = {.storage = mipmap->storage};
    WEIR__TRY(read_format(&mipmap->storage->layout, options, &work.format));
    WEIR__TRY(weir__check_not_revoked(mipmap));
    WEIR__TRY(weir__storage_make_surfaces(context, mipmap->storage));

    const weir__op op = {
        .cls = &mipgen_class,
        .label = label,
        .uses = (void *[]){mipmap},
        .num_uses = 1,
        .params = &work,
        .params_size = sizeof work,
        .num_entries = count_launches(&work),
    };
    return weir__enqueue(stream, &op);
}
