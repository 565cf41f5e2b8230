/* Results that a Hopper GPU gave, so that the CPU device is held to them where there is no GPU. */
#include <inttypes.h>
#include <weir/kernel/vector.h>

#include "support/support.h"
#include "trial_sweep.h"

#define CLAMP CU_TR_ADDRESS_MODE_CLAMP
#define BORDER CU_TR_ADDRESS_MODE_BORDER
#define LINEAR CU_TR_FILTER_MODE_LINEAR
#define NORMALIZED CU_TRSF_NORMALIZED_COORDINATES

static trial_device device;
static uint64_t digest;

static int set_up(void **state) {
    if (test_setup(state) != 0)
        return -1;
    trial_open(&device, t.cu);
    return 0;
}

static int tear_down(void **state) {
    trial_close(&device);
    return test_teardown(state);
}

#define TRIAL_CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

static trial plain(CUDA_ARRAY3D_DESCRIPTOR array, weir_cpu_shape shape, uint32_t block_bytes) {
    return (trial){.array = array,
                   .options = {{CLAMP, CLAMP, CLAMP}},
                   .shape = shape,
                   .block_bytes = block_bytes,
                   .block_size = 1};
}

static trial_texel fetch(const trial *what, const void *bytes, trial_probe probe) {
    trial_texel texel;
    CU_OK(trial_run(&device, what, bytes, &probe, 1, &texel));
    return texel;
}

static void expect(trial_texel got, const float want[4]) {
    for (int i = 0; i < 4; i++)
        assert_int_equal(got.u[i], weir_float_bits(want[i]));
}

#define EXPECT(got, ...) expect(got, (float[4]){__VA_ARGS__})

TEST(missing_channels_are_zero_except_the_alpha_of_a_block) {
    trial what = plain((CUDA_ARRAY3D_DESCRIPTOR){1, 1, 0, CU_AD_FORMAT_FLOAT, 1}, WEIR_CPU_2D, 4);
    EXPECT(fetch(&what, &(float){7}, (trial_probe){0}), 7, 0, 0, 0);
    what = plain((CUDA_ARRAY3D_DESCRIPTOR){4, 4, 0, CU_AD_FORMAT_BC4_UNORM, 1}, WEIR_CPU_2D, 8);
    what.block_size = 4;
    EXPECT(fetch(&what, (uint8_t[8]){255, 0, 2}, (trial_probe){0}), 56355.0f / 65535, 0, 0, 1);
}

TEST(bc1_green_is_not_interpolated_in_thirds) {
    trial what =
        plain((CUDA_ARRAY3D_DESCRIPTOR){4, 4, 0, CU_AD_FORMAT_BC1_UNORM, 4}, WEIR_CPU_2D, 8);
    what.block_size = 4;
    EXPECT(fetch(&what, (uint16_t[4]){0xffff, 0, 2}, (trial_probe){0}), 170.0f / 255, 175.0f / 255,
           170.0f / 255, 1);
}

TEST(srgb_leaves_the_last_of_two_or_four_channels_alone) {
    trial what =
        plain((CUDA_ARRAY3D_DESCRIPTOR){1, 1, 0, CU_AD_FORMAT_UNSIGNED_INT8, 4}, WEIR_CPU_2D, 4);
    what.options.flags = CU_TRSF_SRGB;
    EXPECT(fetch(&what, (uint8_t[]){1, 100, 200, 128}, (trial_probe){0}), 0x1.4p-12f, 0x1.04p-3f,
           0x1.28p-1f, 128.0f / 255);
    what.array.NumChannels = what.block_bytes = 2;
    EXPECT(fetch(&what, (uint8_t[]){100, 128}, (trial_probe){0}), 0x1.04p-3f, 128.0f / 255);
}

TEST(bilinear_weights_are_whole_256ths) {
    const float one_each[16] = {[0] = 256, [5] = 256, [10] = 256, [15] = 256};
    trial what = plain((CUDA_ARRAY3D_DESCRIPTOR){2, 2, 0, CU_AD_FORMAT_FLOAT, 4}, WEIR_CPU_2D, 16);
    what.options.filterMode = LINEAR;
    EXPECT(fetch(&what, one_each, (trial_probe){{0.5f + 53.0f / 256, 0.5f + 130.0f / 256}}), 100,
           26, 103, 27);
}

TEST(a_border_along_y_blends_into_a_1d_array) {
    trial what = plain((CUDA_ARRAY3D_DESCRIPTOR){2, 0, 0, CU_AD_FORMAT_FLOAT, 1}, WEIR_CPU_1D, 4);
    what.options = (CUDA_TEXTURE_DESC){{BORDER, BORDER, BORDER}, LINEAR};
    EXPECT(fetch(&what, (float[]){1, 1}, (trial_probe){{1}}), 0.5f);
}

TEST(bias_moves_a_given_level_and_a_gradient_but_not_a_plain_fetch) {
    const float levels[] = {0, 0, 0, 0, 1, 1, 2};
    trial what = plain((CUDA_ARRAY3D_DESCRIPTOR){4, 1, 0, CU_AD_FORMAT_FLOAT, 1}, WEIR_CPU_2D, 4);
    what.num_levels = 3;
    what.options = (CUDA_TEXTURE_DESC){.flags = NORMALIZED,
                                       .mipmapFilterMode = LINEAR,
                                       .mipmapLevelBias = 0.25f,
                                       .maxMipmapLevelClamp = 2};
    EXPECT(fetch(&what, levels, (trial_probe){0}), 0);
    what.mode = WEIR_CPU_FETCH_LOD;
    EXPECT(fetch(&what, levels, (trial_probe){.lod = 1}), 1.25f);
    what.mode = WEIR_CPU_FETCH_GRAD;
    EXPECT(fetch(&what, levels, (trial_probe){.ddx = {0.5f}}), 1.25f);
}

/* Eight texels along x and one along y: without anisotropy that is level 3, which holds -1. */
TEST(an_anisotropic_fetch_averages_a_fine_level_along_the_long_side) {
    const float levels[15] = {1, 2, 4, 8, 16, 32, 64, 128, [14] = -1};
    const trial_probe probe = {{0.5f, 0.5f}, .ddx = {1}, .ddy = {0, 1}};
    trial what = plain((CUDA_ARRAY3D_DESCRIPTOR){8, 1, 0, CU_AD_FORMAT_FLOAT, 1}, WEIR_CPU_2D, 4);
    what.num_levels = 4;
    what.mode = WEIR_CPU_FETCH_GRAD;
    what.options =
        (CUDA_TEXTURE_DESC){{CLAMP, CLAMP}, LINEAR, NORMALIZED, .maxMipmapLevelClamp = 3};
    EXPECT(fetch(&what, levels, probe), -1);
    what.options.maxAnisotropy = 8;
    assert_float_equal(fetch(&what, levels, probe).f[0], 255.0f / 8, 0.5f);
}

static void add_to_digest(const sweep_case *c) {
    trial_texel got[SWEEP_NUM_PROBES];
    CU_OK(trial_run(&device, &c->what, c->bytes, c->probes, SWEEP_NUM_PROBES, got));
    for (size_t i = 0; c->tolerance == 0 && i < SWEEP_NUM_PROBES; i++) {
        for (int channel = 0; channel < 4; channel++) {
            digest = (digest ^ got[i].u[channel]) * UINT64_C(0x9e3779b97f4a7c15);
            digest ^= digest >> 32;
        }
    }
}

/* When a sweep changes, run this on a GPU and copy the digests that it prints. */
TEST(exact_fetches_have_the_recorded_digests) {
    static const struct {
        const char *name;
        sweep_fn sweep;
        uint64_t digest;
    } recorded[] = {
        {"points", sweep_points, 0x8c98521d796aee5f},
        {"linear", sweep_linear, 0xb738a11cc0198c70},
        {"levels", sweep_levels, 0x6ae720aff7b88fc7},
        {"gathers", sweep_gathers, 0x14de8d98e680ed16},
        {"seams", sweep_seams, 0x04a8835344d41acb},
        {"views", sweep_views, 0x4b8f455bc7e5bb2b},
        {"blocks", sweep_blocks, 0x328e8f5e1adef8d9},
        {"long_axes", sweep_long_axes, 0x8bca3a47bdd178f4},
    };
    bool is_same = true;
    for (size_t i = 0; i < sizeof recorded / sizeof *recorded; i++) {
        digest = 0;
        recorded[i].sweep(add_to_digest);
        if (digest != recorded[i].digest)
            print_error("%s: the digest is 0x%016" PRIx64 "\n", recorded[i].name, digest);
        is_same &= digest == recorded[i].digest;
    }
    assert_true(is_same);
}

TEST_MAIN(TRIAL_CASE(missing_channels_are_zero_except_the_alpha_of_a_block),
          TRIAL_CASE(bc1_green_is_not_interpolated_in_thirds),
          TRIAL_CASE(srgb_leaves_the_last_of_two_or_four_channels_alone),
          TRIAL_CASE(bilinear_weights_are_whole_256ths),
          TRIAL_CASE(a_border_along_y_blends_into_a_1d_array),
          TRIAL_CASE(bias_moves_a_given_level_and_a_gradient_but_not_a_plain_fetch),
          TRIAL_CASE(an_anisotropic_fetch_averages_a_fine_level_along_the_long_side),
          TRIAL_CASE(exact_fetches_have_the_recorded_digests))
