/* Formats, arrays, mipmaps, textures and surfaces. */
#include <math.h>

#include "row.h"

#define FORMAT(good) BAD_ENUM("format", good, WEIR_FORMAT_BC7_SRGB)
#define CHANNELS BAD("num_channels", 4, 3, 8, HUGE_32)
#define NAME(good)                                                                                 \
    NOT_NULL("name", BAD_POINTER_AS(WEIR_ERR_NOT_FOUND, "%n", good, "%n")), RESULT("out")

static void names(void) {
    NO_INPUT(weir_count_formats);
    ROW(weir_format_get_info, FORMAT(0), INFO("info", weir_format_info));
    GETTER(NULL, weir_format_name, FORMAT(0));
    GETTER(NULL, weir_address_mode_name, BAD_ENUM("mode", 0, WEIR_ADDRESS_BORDER));
    GETTER(NULL, weir_filter_name, BAD_ENUM("filter", 0, WEIR_FILTER_LINEAR));
    GETTER(NULL, weir_read_mode_name, BAD_ENUM("mode", 0, WEIR_READ_NORMALIZED));
    ROW(weir_format_from_name, NAME("uint8"));
    ROW(weir_address_mode_from_name, NAME("wrap"));
    ROW(weir_filter_from_name, NAME("point"));
    ROW(weir_read_mode_from_name, NAME("element"));
    ROW(weir_format_from_dlpack, BAD_AS(WEIR_ERR_NOT_FOUND, "code", 1, 257, HUGE_32),
        BAD_AS(WEIR_ERR_NOT_FOUND, "bits", 8, 0, 264, HUGE_32), RESULT("out"));
}

static const weir_array_options *shape(uint32_t depth, uint32_t num_layers, bool is_cubemap) {
    static weir_array_options options;
    options =
        *WEIR_ARRAY_OPTIONS(.width = BAD(is_cubemap ? "height" : "width", SIDE, HUGE_32),
                            .height = BAD("height", SIDE, HUGE_32),
                            .depth = BAD("depth", depth, HUGE_32), .format = FORMAT(0),
                            .num_channels = CHANNELS,
                            .num_levels = BAD("num_levels", 0, 33, HUGE_32),
                            .num_layers =
                                BAD("num_layers", num_layers, HUGE_32, UINT32_MAX / 6 + 1),
                            .is_cubemap = is_cubemap, .reserved = RESERVED, .reserved2 = RESERVED);
    return NOT_NULL("width", probe_options(&options, sizeof options));
}

static void arrays(void) {
    for (uint32_t i = 0; i < 4; i++) {
        const uint32_t depth = i == 1 ? SIDE : 0, num_layers = i >= 2 ? 2 : 0;
        ROW(weir_array_create, SELF(context), shape(depth, num_layers, i == 3), OUT);
        ROW(weir_mipmap_create, SELF(context), shape(depth, num_layers, i == 3), OUT);
    }
    ROW(weir_array_get_options, SELF(array), INFO("options", weir_array_options));
    ROW(weir_array_get_info, SELF(array), INFO("info", weir_texel_info));
    ROW(weir_mipmap_get_options, SELF(mipmap), INFO("options", weir_array_options));
    ROW(weir_mipmap_get_info, SELF(mipmap), INFO("info", weir_texel_info));
    GETTER(0, weir_mipmap_count_levels, SELF(mipmap));
    ROW(weir_mipmap_get_level, SELF(mipmap), BAD("level", 3, 4, HUGE_32), OUT);
}

static weir_span texels(const char *argument, bool is_host) {
    const weir_span span =
        is_host ? weir_span_host(host_bytes, BYTES) : weir_span_buffer(ours.buffer);
    return weir_span_pitched(probe_span(argument, span), BAD(argument, 0, 1, HUGE_64),
                             BAD(argument, 0, 1, HUGE_64));
}

static void array_work(void) {
    for (int is_host = 0; is_host < 2; is_host++) {
        ROW(weir_array_copy_from, SELF(stream), HANDLE_AS("array", layers), texels("src", is_host),
            REGION("region", 2));
        ROW(weir_array_copy_to, SELF(stream), HANDLE_AS("array", layers), texels("dst", is_host),
            REGION("region", 2));
    }
    ROW(weir_array_copy, SELF(stream), HANDLE_AS("dst", layers), REGION("dst_region", 1),
        HANDLE_AS("src", array), REGION("src_region", 1));
    ROW(weir_array_clear, SELF(stream), HANDLE(array), NOT_NULL("texel", "rgba"),
        BAD("texel_bytes", 4, 0, HUGE_64, (UINT64_C(1) << 32) + 4), REGION("region", 1));
    ROW(weir_mipmap_generate, SELF(stream), HANDLE(mipmap), OPTIONS(mipgen, .is_srgb = UINT32_MAX));
}

#define ADDRESS(good) BAD_ENUM("address", good, WEIR_ADDRESS_BORDER)
#define COLOR BAD_FLOAT("border_color", 0, NAN, INFINITY, -INFINITY, 1e30f, -1)
#define VIEW                                                                                       \
    .first_level = BAD("first_level", 0, 4, HUGE_32),                                              \
    .num_levels = BAD("num_levels", 0, 5, HUGE_32),                                                \
    .first_layer = BAD("first_layer", 0, 2, HUGE_32),                                              \
    .num_layers = BAD("num_layers", 0, 3, HUGE_32)

static void textures(void) {
    ROW(weir_texture_create, SELF(context),
        NEEDED("array", texture, .array = HANDLE_AS("array", layers), VIEW, .format = FORMAT(0),
               .num_channels = CHANNELS,
               .address = {ADDRESS(WEIR_ADDRESS_BORDER), ADDRESS(0), ADDRESS(0)},
               .filter = BAD_ENUM("filter", 0, WEIR_FILTER_LINEAR),
               .mip_filter = BAD_ENUM("mip_filter", 0, WEIR_FILTER_LINEAR),
               .read_mode = BAD_ENUM("read_mode", 0, WEIR_READ_NORMALIZED),
               .border_color = {COLOR, COLOR, COLOR, COLOR},
               .mip_bias = BAD_FLOAT("mip_bias", 0, NAN)),
        OUT);
    ROW(weir_texture_create, ours.context,
        WEIR_TEXTURE_OPTIONS(.mipmap = HANDLE(mipmap), VIEW, .filter = WEIR_FILTER_LINEAR,
                             .read_mode = WEIR_READ_NORMALIZED,
                             .mip_bias = BAD_FLOAT("mip_bias", 1, NAN, INFINITY, -1e30f),
                             .min_lod = BAD_FLOAT("min_lod", 1, NAN, INFINITY, -1),
                             .max_lod = BAD_FLOAT("max_lod", INFINITY, NAN, -INFINITY, 0.5f),
                             .max_anisotropy = BAD("max_anisotropy", 16, 17, HUGE_32)),
        OUT);
    GETTER(0, weir_texture_get_id, SELF(texture));
    ROW(weir_texture_get_options, SELF(texture), INFO("options", weir_texture_options));
    ROW(weir_texture_get_info, SELF(texture), INFO("info", weir_texel_info));
}

static void buffer_textures(void) {
    ROW(weir_texture_create, ours.context,
        WEIR_TEXTURE_OPTIONS(.buffer = HANDLE(buffer), VIEW, .format = FORMAT(0),
                             .num_channels = CHANNELS,
                             .offset_bytes = BAD("offset_bytes", 512, BYTES, HUGE_64),
                             .size = BAD("size", 512, BYTES, HUGE_64)),
        OUT);
    ROW(weir_texture_create, ours.context,
        WEIR_TEXTURE_OPTIONS(.buffer = ours.buffer, .num_channels = 4,
                             .pitch_bytes = BAD("pitch_bytes", 512, 1, HUGE_64),
                             .width = BAD("width", SIDE, 0, HUGE_32, (1 << 30) + 1),
                             .height = BAD("height", SIDE, 0, HUGE_32, (1 << 23) + 1)),
        OUT);
}

static void surfaces(void) {
    ROW(weir_surface_create, SELF(context),
        NEEDED("array", surface, .reserved = RESERVED, .array = HANDLE(array)), OUT);
    GETTER(0, weir_surface_get_id, SELF(surface));
    ROW(weir_surface_get_options, SELF(surface), INFO("options", weir_surface_options));
    ROW(weir_surface_get_info, SELF(surface), INFO("info", weir_texel_info));
}

void rows_texture(void) {
    names();
    arrays();
    array_work();
    textures();
    buffer_textures();
    surfaces();
}
