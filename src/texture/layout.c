#include "texture/layout.h"

const char *const weir__extent_names[3] = {"width", "height", "depth"};

/* The attribute that bounds each axis, or zero where the shape has none. */
typedef CUdevice_attribute limits[3];

typedef struct shape {
    const char *name;
    limits array;
    limits mipmap;
    limits alternate; /* A second box that either may fit instead. */
    limits surface;
} shape;

#define MOST(name) CU_DEVICE_ATTRIBUTE_MAXIMUM_##name

static const shape shapes[] = {
    [WEIR_CPU_1D] = {.name = "1D",
                     .array = {MOST(TEXTURE1D_WIDTH)},
                     .mipmap = {MOST(TEXTURE1D_MIPMAPPED_WIDTH)},
                     .surface = {MOST(SURFACE1D_WIDTH)}},
    [WEIR_CPU_2D] = {.name = "2D",
                     .array = {MOST(TEXTURE2D_WIDTH), MOST(TEXTURE2D_HEIGHT)},
                     .mipmap = {MOST(TEXTURE2D_MIPMAPPED_WIDTH), MOST(TEXTURE2D_MIPMAPPED_HEIGHT)},
                     .surface = {MOST(SURFACE2D_WIDTH), MOST(SURFACE2D_HEIGHT)}},
    [WEIR_CPU_3D] =
        {.name = "3D",
         .array = {MOST(TEXTURE3D_WIDTH), MOST(TEXTURE3D_HEIGHT), MOST(TEXTURE3D_DEPTH)},
         .mipmap = {MOST(TEXTURE3D_WIDTH), MOST(TEXTURE3D_HEIGHT), MOST(TEXTURE3D_DEPTH)},
         .alternate = {MOST(TEXTURE3D_WIDTH_ALTERNATE), MOST(TEXTURE3D_HEIGHT_ALTERNATE),
                       MOST(TEXTURE3D_DEPTH_ALTERNATE)},
         .surface = {MOST(SURFACE3D_WIDTH), MOST(SURFACE3D_HEIGHT), MOST(SURFACE3D_DEPTH)}},
};

/* The first axis that is over its limit, or -1. */
static int find_excess(weir_context *context, const weir__layout *layout, const limits most) {
    for (int axis = 0; axis < 3; axis++)
        if (most[axis] && layout->extent[axis] > weir__attribute(context, most[axis]))
            return axis;
    return -1;
}

static weir_status check_limits(weir_context *context, const weir__layout *layout,
                                const limits most, const char *kind) {
    int axis = find_excess(context, layout, most);
    if (axis < 0)
        return WEIR_OK;
    return weir__invalid("%s is %u, but this device allows at most %u for a %s %s",
                         weir__extent_names[axis], layout->extent[axis],
                         weir__attribute(context, most[axis]), shapes[layout->shape].name, kind);
}

static weir_status read_size(weir_context *context, const weir_array_options *options,
                             weir__layout *layout) {
    if (!options->width)
        return weir__invalid("width is 0, but must be at least 1");
    if (options->depth && !options->height)
        return weir__invalid("height is 0, but depth is %u, and a 3D array needs both",
                             options->depth);
    layout->shape = options->depth ? WEIR_CPU_3D : options->height ? WEIR_CPU_2D : WEIR_CPU_1D;

    const shape *row = &shapes[layout->shape];
    if (!row->alternate[0] || find_excess(context, layout, row->alternate) >= 0)
        WEIR__TRY(layout->is_mipmap ? check_limits(context, layout, row->mipmap, "mipmap")
                                    : check_limits(context, layout, row->array, "array"));
    layout->is_writable = find_excess(context, layout, row->surface) < 0;
    if (options->is_surface_load_store)
        return check_limits(context, layout, row->surface, "array with is_surface_load_store");
    return WEIR_OK;
}

static weir_status read_levels(uint32_t asked, weir__layout *layout) {
    if (!layout->is_mipmap) {
        layout->num_levels = 1;
        return asked <= 1 ? WEIR_OK
                          : weir__invalid("num_levels is %u, but an array has one level (try "
                                          "weir_mipmap_create)",
                                          asked);
    }
    uint32_t longest =
        WEIR__MAX(layout->extent[0], WEIR__MAX(layout->extent[1], layout->extent[2]));
    uint32_t most = 32 - (uint32_t)__builtin_clz(longest);
    if (asked > most)
        return weir__invalid("num_levels is %u, but a longest side of %u allows at most %u", asked,
                             longest, most);
    layout->num_levels = asked ? asked : most;
    return WEIR_OK;
}

weir_status weir__read_layout(weir_context *context, const weir_array_options *options,
                              bool is_mipmap, weir__layout *layout) {
    *layout = (weir__layout){
        .extent = {options->width, options->height, options->depth},
        .is_mipmap = is_mipmap,
    };
    WEIR__TRY(read_size(context, options, layout));
    WEIR__TRY(weir__read_element(options->format, options->num_channels, &layout->element));
    return read_levels(options->num_levels, layout);
}

/* The device's limits keep these products far below 64 bits. */
uint64_t weir__level_texels(const weir__layout *layout, uint32_t level) {
    uint64_t texels = 1;
    for (int axis = 0; axis < 3; axis++)
        texels *= weir__level_extent(layout, level, axis);
    return texels;
}

uint64_t weir__layout_bytes(const weir__layout *layout) {
    uint64_t texels = 0;
    for (uint32_t level = 0; level < layout->num_levels; level++)
        texels += weir__level_texels(layout, level);
    return texels * layout->element.bytes;
}
