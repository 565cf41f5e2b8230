/* Arrays, their copies and the sampler, as weir relies on them on both devices. */
#include <string.h>

#include "raw.h"

#define NORMALIZED CU_TRSF_NORMALIZED_COORDINATES
#define LINEAR CU_TR_FILTER_MODE_LINEAR
#define MODES(mode)                                                                                \
    { CU_TR_ADDRESS_MODE_##mode, CU_TR_ADDRESS_MODE_##mode, CU_TR_ADDRESS_MODE_##mode }

static void copy_and_wait(CUDA_MEMCPY3D copy) {
    CU_OK(t.cu->Memcpy3DAsync(&copy, raw.a));
    CU_OK(t.cu->StreamSynchronize(raw.a));
}

static void upload(CUarray array, const void *bytes, size_t row_bytes, size_t rows, size_t slices) {
    copy_and_wait((CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_HOST,
                                  .srcHost = bytes,
                                  .srcPitch = row_bytes,
                                  .srcHeight = rows,
                                  .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                                  .dstArray = array,
                                  .WidthInBytes = row_bytes,
                                  .Height = rows,
                                  .Depth = slices});
}

static void download(CUarray array, void *bytes, size_t row_bytes, size_t rows, size_t slices) {
    copy_and_wait((CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_ARRAY,
                                  .srcArray = array,
                                  .dstMemoryType = CU_MEMORYTYPE_HOST,
                                  .dstHost = bytes,
                                  .dstPitch = row_bytes,
                                  .dstHeight = rows,
                                  .WidthInBytes = row_bytes,
                                  .Height = rows,
                                  .Depth = slices});
}

static CUDA_RESOURCE_DESC resource_of(CUresourcetype type) {
    CUDA_RESOURCE_DESC resource;
    memset(&resource, 0, sizeof resource);
    resource.resType = type;
    return resource;
}

/* A new array that holds `bytes`. */
static CUDA_RESOURCE_DESC filled(CUDA_ARRAY3D_DESCRIPTOR shape, const void *bytes, size_t size) {
    const size_t rows = shape.Height ? shape.Height : 1;
    const size_t slices = shape.Depth ? shape.Depth : 1;
    CUDA_RESOURCE_DESC resource = resource_of(CU_RESOURCE_TYPE_ARRAY);
    resource.res.array.hArray = raw_array(shape);
    upload(resource.res.array.hArray, bytes, size / rows / slices, rows, slices);
    return resource;
}

static CUDA_RESOURCE_DESC float_row(const float values[4]) {
    return filled((CUDA_ARRAY3D_DESCRIPTOR){4, 0, 0, CU_AD_FORMAT_FLOAT, 1}, values, 16);
}

/* The four channels at (x, y, z) and level w. They last until the next call. */
static const float *sample(CUtexObject texture, uint32_t num_axes, const float at[4]) {
    memcpy(raw.words, at, 4 * sizeof *at);
    CU_OK(raw_launch(raw.a, "sample", (void *[]){&texture, &num_axes, &raw.words}));
    CU_OK(t.cu->StreamSynchronize(raw.a));
    return (const float *)(void *)raw.words;
}

#define SAMPLE(texture, num_axes, ...) sample(texture, num_axes, (float[4]){__VA_ARGS__})
#define NEAR(got, want) assert_float_equal(got, want, 1e-4)

TEST(a_region_copy_changes_only_its_region) {
    uint16_t want[3][4][5];
    uint16_t got[3][4][5];
    uint16_t(*patch)[3][8] = (void *)raw.words;
    test_fill_random(want, sizeof want, 1);
    test_fill_random(patch, 2 * sizeof *patch, 2);
    const CUDA_ARRAY3D_DESCRIPTOR shape = {5, 4, 3, CU_AD_FORMAT_UNSIGNED_INT16, 1};
    CUarray first = filled(shape, want, sizeof want).res.array.hArray;
    CUarray second = raw_array(shape);
    copy_and_wait((CUDA_MEMCPY3D){.srcXInBytes = 2,
                                  .srcY = 1,
                                  .srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                                  .srcDevice = ADDRESS(patch),
                                  .srcPitch = 16,
                                  .srcHeight = 3,
                                  .dstXInBytes = 4,
                                  .dstY = 2,
                                  .dstZ = 1,
                                  .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                                  .dstArray = first,
                                  .WidthInBytes = 6,
                                  .Height = 2,
                                  .Depth = 2});
    copy_and_wait((CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_ARRAY,
                                  .srcArray = first,
                                  .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                                  .dstArray = second,
                                  .WidthInBytes = 10,
                                  .Height = 4,
                                  .Depth = 3});
    for (int z = 0; z < 2; z++)
        for (int y = 0; y < 2; y++)
            memcpy(&want[z + 1][y + 2][2], &patch[z][y + 1][1], 6);
    download(second, got, 10, 4, 3);
    assert_memory_equal(got, want, sizeof want);
}

TEST(three_channels_and_sizes_past_the_limit_are_refused) {
    CUarray array;
    int most;
    CU_OK(t.cu->DeviceGetAttribute(&most, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_HEIGHT, 0));
    CUDA_ARRAY3D_DESCRIPTOR shape = {1, (size_t)most, 0, CU_AD_FORMAT_UNSIGNED_INT8, 3};
    CU_FAILS(INVALID_VALUE, t.cu->Array3DCreate(&array, &shape));
    shape.NumChannels = 1;
    raw_array(shape);
    shape.Height++;
    CU_FAILS(INVALID_VALUE, t.cu->Array3DCreate(&array, &shape));
}

TEST(a_mipmap_silently_ends_at_one_texel) {
    CUmipmappedArray mipmap =
        raw_mipmap((CUDA_ARRAY3D_DESCRIPTOR){13, 3, 0, CU_AD_FORMAT_FLOAT, 1}, 30);
    CUarray level;
    CU_OK(t.cu->MipmappedArrayGetLevel(&level, mipmap, 3));
    CU_FAILS(INVALID_VALUE, t.cu->MipmappedArrayGetLevel(&level, mipmap, 4));
}

TEST(each_address_mode_finds_its_texel) {
    static const struct {
        CUaddress_mode mode;
        float before; /* Two texels to the left of the first, */
        float after;  /* and the one after the last. */
    } cases[] = {{CU_TR_ADDRESS_MODE_WRAP, 3, 1},
                 {CU_TR_ADDRESS_MODE_CLAMP, 1, 4},
                 {CU_TR_ADDRESS_MODE_MIRROR, 2, 4},
                 {CU_TR_ADDRESS_MODE_BORDER, 9, 9}};
    const CUDA_RESOURCE_DESC row = float_row((float[]){1, 2, 3, 4});
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const CUaddress_mode mode = cases[i].mode;
        CUtexObject texture = raw_texture(
            row, (CUDA_TEXTURE_DESC){{mode, mode, mode}, .flags = NORMALIZED, .borderColor = {9}});
        NEAR(SAMPLE(texture, 1, -1.5f / 4)[0], cases[i].before);
        NEAR(SAMPLE(texture, 1, 2.5f / 4)[0], 3);
        NEAR(SAMPLE(texture, 1, 4.5f / 4)[0], cases[i].after);
    }
}

TEST(wrapping_clamps_without_normalized_coordinates) {
    CUtexObject texture =
        raw_texture(float_row((float[]){1, 2, 3, 4}), (CUDA_TEXTURE_DESC){MODES(WRAP)});
    NEAR(SAMPLE(texture, 1, 5.5f)[0], 4);
}

TEST(linear_weights_round_to_a_256th_with_halves_up) {
    CUtexObject texture =
        raw_texture(float_row((float[]){0, 256, 0, 0}), (CUDA_TEXTURE_DESC){MODES(CLAMP), LINEAR});
    NEAR(SAMPLE(texture, 1, 0.5f + 10.25f / 256)[0], 10);
    NEAR(SAMPLE(texture, 1, 0.5f + 10.5f / 256)[0], 11);
    NEAR(SAMPLE(texture, 1, 0.5f + 255.75f / 256)[0], 256);
}

TEST(a_volume_is_filtered_along_all_three_axes) {
    const float corners[8] = {0, 1, 10, 11, 100, 101, 110, 111};
    const CUDA_ARRAY3D_DESCRIPTOR shape = {2, 2, 2, CU_AD_FORMAT_FLOAT, 1};
    CUtexObject texture = raw_texture(filled(shape, corners, sizeof corners),
                                      (CUDA_TEXTURE_DESC){MODES(CLAMP), LINEAR});
    NEAR(SAMPLE(texture, 3, 0.75f, 1.0f, 1.25f)[0], 0.25f + 5 + 75);
}

TEST(rgba8_is_filtered_like_the_same_colours_as_floats) {
    uint8_t bytes[4 * 4 * 4];
    float floats[4 * 4 * 4];
    uint64_t seed = 3;
    test_fill_random(bytes, sizeof bytes, seed);
    for (size_t i = 0; i < sizeof bytes; i++)
        floats[i] = (float)bytes[i] / 255;
    const CUDA_RESOURCE_DESC narrow = filled(
        (CUDA_ARRAY3D_DESCRIPTOR){4, 4, 0, CU_AD_FORMAT_UNSIGNED_INT8, 4}, bytes, sizeof bytes);
    const CUDA_RESOURCE_DESC wide =
        filled((CUDA_ARRAY3D_DESCRIPTOR){4, 4, 0, CU_AD_FORMAT_FLOAT, 4}, floats, sizeof floats);
    for (unsigned variant = 0; variant < 8; variant++) {
        const CUaddress_mode mode = variant % 4;
        const CUDA_TEXTURE_DESC options = {
            {mode, mode, mode}, variant / 4, NORMALIZED, .borderColor = {1, 0, 1, 0}};
        CUtexObject textures[] = {raw_texture(narrow, options), raw_texture(wide, options)};
        for (int i = 0; i < 32; i++) {
            /* Sixteenths of a texel, so that the product of two weights is exact. */
            const float x = (float)(test_random(&seed) % 128) / 64 - 0.5f;
            const float y = (float)(test_random(&seed) % 128) / 64 - 0.5f;
            float want[4];
            memcpy(want, SAMPLE(textures[1], 2, x, y), sizeof want);
            const float *got = SAMPLE(textures[0], 2, x, y);
            for (int channel = 0; channel < 4; channel++)
                NEAR(got[channel], want[channel]);
        }
    }
}

TEST(small_integers_are_normalized_unless_read_as_integers) {
    const int8_t values[4] = {-128, -127, -5, 127};
    const CUDA_RESOURCE_DESC row = filled(
        (CUDA_ARRAY3D_DESCRIPTOR){4, 0, 0, CU_AD_FORMAT_SIGNED_INT8, 1}, values, sizeof values);
    CUtexObject texture = raw_texture(row, (CUDA_TEXTURE_DESC){MODES(CLAMP)});
    NEAR(SAMPLE(texture, 1, 0.5f)[0], -1);
    NEAR(SAMPLE(texture, 1, 1.5f)[0], -1);
    NEAR(SAMPLE(texture, 1, 3.5f)[0], 1);
    texture = raw_texture(row, (CUDA_TEXTURE_DESC){MODES(CLAMP), .flags = CU_TRSF_READ_AS_INTEGER});
    CU_OK(raw_launch(raw.a, "sample_integer", (void *[]){&texture, &(float){2.5f}, &raw.words}));
    CU_OK(t.cu->StreamSynchronize(raw.a));
    assert_int_equal(raw.words[0], (uint32_t)-5);
}

TEST(halves_are_read_as_floats) {
    const uint16_t halves[2] = {0x3e00, 0xc400};
    const CUDA_RESOURCE_DESC texel =
        filled((CUDA_ARRAY3D_DESCRIPTOR){1, 0, 0, CU_AD_FORMAT_HALF, 2}, halves, sizeof halves);
    const float *got = SAMPLE(raw_texture(texel, (CUDA_TEXTURE_DESC){MODES(CLAMP)}), 1, 0.5f);
    NEAR(got[0], 1.5f);
    NEAR(got[1], -4);
}

TEST(the_level_is_clamped_and_then_filtered) {
    CUDA_RESOURCE_DESC resource = resource_of(CU_RESOURCE_TYPE_MIPMAPPED_ARRAY);
    resource.res.mipmap.hMipmappedArray =
        raw_mipmap((CUDA_ARRAY3D_DESCRIPTOR){4, 1, 0, CU_AD_FORMAT_FLOAT, 1}, 3);
    for (unsigned i = 0; i < 3; i++) {
        const float value = 10.0f * (float)i;
        CUarray level;
        CU_OK(t.cu->MipmappedArrayGetLevel(&level, resource.res.mipmap.hMipmappedArray, i));
        upload(level, (float[]){value, value, value, value}, 16U >> i, 1, 1);
    }
    CUDA_TEXTURE_DESC options = {MODES(CLAMP),
                                 .flags = NORMALIZED | CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION,
                                 .maxMipmapLevelClamp = 2};
    NEAR(SAMPLE(raw_texture(resource, options), 2, 0.5f, 0.5f, 0, 0.75f)[0], 10);
    options.mipmapFilterMode = LINEAR;
    NEAR(SAMPLE(raw_texture(resource, options), 2, 0.5f, 0.5f, 0, 1.25f)[0], 12.5f);
    NEAR(SAMPLE(raw_texture(resource, options), 2, 0.5f, 0.5f, 0, 9)[0], 20);
    options.minMipmapLevelClamp = 0.5f;
    options.maxMipmapLevelClamp = 1;
    NEAR(SAMPLE(raw_texture(resource, options), 2, 0.5f, 0.5f, 0, 0)[0], 5);
    NEAR(SAMPLE(raw_texture(resource, options), 2, 0.5f, 0.5f, 0, 2)[0], 10);
}

TEST(linear_and_pitched_textures_read_aligned_memory) {
    const float values[16] = {[3] = 3, [10] = 10};
    const CUDA_TEXTURE_DESC options = {MODES(CLAMP)};
    CUdeviceptr memory = raw_device_memory(1024);
    CUtexObject refused;
    CU_OK(t.cu->MemcpyAsync(memory, ADDRESS(values), sizeof values, raw.a));

    CUDA_RESOURCE_DESC resource = resource_of(CU_RESOURCE_TYPE_LINEAR);
    resource.res.linear = (__typeof__(resource.res.linear)){memory, CU_AD_FORMAT_FLOAT, 1, 64};
    NEAR(SAMPLE(raw_texture(resource, options), 0, 3)[0], 3);
    resource.res.linear.devPtr += 4;
    CU_FAILS(INVALID_VALUE, t.cu->TexObjectCreate(&refused, &resource, &options, NULL));

    resource = resource_of(CU_RESOURCE_TYPE_PITCH2D);
    resource.res.pitch2D =
        (__typeof__(resource.res.pitch2D)){memory, CU_AD_FORMAT_FLOAT, 1, 3, 2, 32};
    NEAR(SAMPLE(raw_texture(resource, options), 2, 2.5f, 1.5f)[0], 10);
    resource.res.pitch2D.pitchInBytes = 20;
    CU_FAILS(INVALID_VALUE, t.cu->TexObjectCreate(&refused, &resource, &options, NULL));
}

TEST(a_surface_write_lands_in_its_texel_or_nowhere) {
    uint32_t texels[2][2] = {0};
    const CUDA_ARRAY3D_DESCRIPTOR shape = {
        2, 2, 0, CU_AD_FORMAT_UNSIGNED_INT8, 4, CUDA_ARRAY3D_SURFACE_LDST};
    CUarray array = filled(shape, texels, sizeof texels).res.array.hArray;
    CUsurfObject surface = raw_surface(array);
    int32_t places[][2] = {{1, 1}, {2, 0}, {-1, 1}, {0, 2}, {0, -1}};
    for (uint32_t i = 0; i < 5; i++)
        CU_OK(raw_launch(raw.a, "store_u32",
                         (void *[]){&surface, &places[i][0], &places[i][1], &(uint32_t){i + 1}}));
    download(array, texels, sizeof texels[0], 2, 1);
    assert_memory_equal(texels, ((uint32_t[]){0, 0, 0, 1}), sizeof texels);
}

TEST(a_surface_access_wider_than_a_texel_addresses_bytes) {
    uint8_t texels[8] = {0};
    const CUDA_ARRAY3D_DESCRIPTOR shape = {
        8, 1, 0, CU_AD_FORMAT_UNSIGNED_INT8, 1, CUDA_ARRAY3D_SURFACE_LDST};
    CUarray array = filled(shape, texels, sizeof texels).res.array.hArray;
    CUsurfObject surface = raw_surface(array);
    CU_OK(raw_launch(raw.a, "store_u32",
                     (void *[]){&surface, &(int32_t){1}, &(int32_t){0}, &(uint32_t){0x04030201}}));
    download(array, texels, sizeof texels, 1, 1);
    assert_memory_equal(texels, ((uint8_t[]){0, 0, 0, 0, 1, 2, 3, 4}), sizeof texels);
}

TEST(shapes_that_the_hardware_lacks_are_refused) {
    const CUDA_ARRAY3D_DESCRIPTOR invalid[] = {
        {4, 5, 6, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_CUBEMAP},
        {4, 4, 12, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_CUBEMAP},
        {4, 4, 8, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_CUBEMAP | CUDA_ARRAY3D_LAYERED},
        {4, 4, 4, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_TEXTURE_GATHER},
        {4, 0, 0, CU_AD_FORMAT_BC1_UNORM, 4}};
    const CUDA_ARRAY3D_DESCRIPTOR writable_blocks = {
        4, 4, 0, CU_AD_FORMAT_BC1_UNORM, 4, CUDA_ARRAY3D_SURFACE_LDST};
    CUarray array;
    for (size_t i = 0; i < sizeof invalid / sizeof *invalid; i++)
        CU_FAILS(INVALID_VALUE, t.cu->Array3DCreate(&array, &invalid[i]));
    CU_FAILS(NOT_SUPPORTED, t.cu->Array3DCreate(&array, &writable_blocks));
}

TEST(a_compressed_level_keeps_its_layers_and_is_copied_in_rows_of_blocks) {
    uint8_t want[5][2][3 * 8];
    uint8_t got[5][2][3 * 8];
    CUarray level;
    test_fill_random(want, sizeof want, 4);
    CUmipmappedArray mipmap = raw_mipmap(
        (CUDA_ARRAY3D_DESCRIPTOR){22, 13, 5, CU_AD_FORMAT_BC1_UNORM, 4, CUDA_ARRAY3D_LAYERED}, 2);
    CU_OK(t.cu->MipmappedArrayGetLevel(&level, mipmap, 1));
    upload(level, want, sizeof want[0][0], 2, 5);
    download(level, got, sizeof got[0][0], 2, 5);
    assert_memory_equal(got, want, sizeof want);
}

TEST(a_surface_finds_its_layer_and_face) {
    static const struct {
        size_t height;
        size_t depth;
        unsigned flags;
        size_t written; /* Column 1 of row 1, if any, of face 2, if any, of layer 1, if any. */
    } cases[] = {{0, 3, CUDA_ARRAY3D_LAYERED, 3},
                 {2, 3, CUDA_ARRAY3D_LAYERED, 7},
                 {2, 6, CUDA_ARRAY3D_CUBEMAP, 11},
                 {2, 12, CUDA_ARRAY3D_CUBEMAP | CUDA_ARRAY3D_LAYERED, 35}};
    for (uint32_t i = 0; i < 4; i++) {
        uint32_t want[48] = {0};
        uint32_t got[48] = {0};
        const size_t rows = cases[i].height ? cases[i].height : 1;
        const CUDA_ARRAY3D_DESCRIPTOR shape = {2,
                                               cases[i].height,
                                               cases[i].depth,
                                               CU_AD_FORMAT_UNSIGNED_INT32,
                                               1,
                                               cases[i].flags | CUDA_ARRAY3D_SURFACE_LDST};
        want[cases[i].written] = 40;
        CUarray array = filled(shape, want, 8 * rows * shape.Depth).res.array.hArray;
        CUsurfObject surface = raw_surface(array);
        CU_OK(raw_launch(raw.a, "increment_layer", (void *[]){&surface, &i}));
        download(array, got, 8, rows, shape.Depth);
        want[cases[i].written]++;
        assert_memory_equal(got, want, sizeof want);
    }
}

TEST_MAIN(RAW_CASE(shapes_that_the_hardware_lacks_are_refused),
          RAW_CASE(a_compressed_level_keeps_its_layers_and_is_copied_in_rows_of_blocks),
          RAW_CASE(a_surface_finds_its_layer_and_face),
          RAW_CASE(a_region_copy_changes_only_its_region),
          RAW_CASE(three_channels_and_sizes_past_the_limit_are_refused),
          RAW_CASE(a_mipmap_silently_ends_at_one_texel),
          RAW_CASE(each_address_mode_finds_its_texel),
          RAW_CASE(wrapping_clamps_without_normalized_coordinates),
          RAW_CASE(linear_weights_round_to_a_256th_with_halves_up),
          RAW_CASE(a_volume_is_filtered_along_all_three_axes),
          RAW_CASE(rgba8_is_filtered_like_the_same_colours_as_floats),
          RAW_CASE(small_integers_are_normalized_unless_read_as_integers),
          RAW_CASE(halves_are_read_as_floats), RAW_CASE(the_level_is_clamped_and_then_filtered),
          RAW_CASE(linear_and_pitched_textures_read_aligned_memory),
          RAW_CASE(a_surface_write_lands_in_its_texel_or_nowhere),
          RAW_CASE(a_surface_access_wider_than_a_texel_addresses_bytes))
