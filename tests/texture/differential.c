/* Gives a GPU and the CPU device the same fetches. Where they differ, the GPU is right. */
#include <math.h>
#include <stdio.h>

#include "support/support.h"
#include "trial_sweep.h"

static trial_device gpu;
static trial_device cpu;

static struct {
    size_t num_fetches;
    size_t num_unequal;
    size_t num_failed_cases;
    float worst; /* As a share of the tolerance. */
} tally;

static void report(const sweep_case *c, size_t probe, int channel, float want, float got) {
    const CUDA_TEXTURE_DESC *options = &c->what.options;
    if (tally.num_failed_cases++ >= 20)
        return;
    print_error("%s x%u, shape %d, mode %d, flags %#x, address %d, filters %d %d, view %d: "
                "probe %zu channel %d is %.9g on the GPU, and %.9g on the CPU\n",
                c->format, c->what.array.NumChannels, c->what.shape, c->what.mode, options->flags,
                options->addressMode[0], options->filterMode, options->mipmapFilterMode,
                c->what.view.format, probe, channel, want, got);
}

static void compare(const sweep_case *c) {
    trial_texel want[SWEEP_NUM_PROBES];
    trial_texel got[SWEEP_NUM_PROBES];
    CU_OK(trial_run(&gpu, &c->what, c->bytes, c->probes, SWEEP_NUM_PROBES, want));
    CU_OK(trial_run(&cpu, &c->what, c->bytes, c->probes, SWEEP_NUM_PROBES, got));
    bool has_failed = false;
    for (size_t i = 0; i < SWEEP_NUM_PROBES; i++) {
        bool is_equal = true;
        for (int channel = 0; channel < 4; channel++) {
            if (want[i].u[channel] == got[i].u[channel])
                continue;
            const float share = fabsf(want[i].f[channel] - got[i].f[channel]) / c->tolerance;
            if (!(share <= 1) && !has_failed)
                report(c, i, channel, want[i].f[channel], got[i].f[channel]);
            has_failed |= !(share <= 1);
            tally.worst = fmaxf(tally.worst, share);
            is_equal = false;
        }
        tally.num_fetches++;
        tally.num_unequal += !is_equal;
    }
}

static void agree(sweep_fn sweep) {
    tally = (__typeof__(tally)){0};
    sweep(compare);
    print_message("%zu of %zu fetches differ, by at most %.2f of the tolerance\n",
                  tally.num_unequal, tally.num_fetches, tally.worst);
    assert_true(tally.num_fetches > 0);
    assert_int_equal(tally.num_failed_cases, 0);
}

TEST(point_fetches_agree) {
    agree(sweep_points);
}

TEST(linear_fetches_agree) {
    agree(sweep_linear);
}

TEST(levels_with_bias_and_clamps_agree) {
    agree(sweep_levels);
}

TEST(gathers_agree) {
    agree(sweep_gathers);
}

TEST(seamless_cubemaps_agree) {
    agree(sweep_seams);
}

TEST(views_agree) {
    agree(sweep_views);
}

TEST(compressed_blocks_agree) {
    agree(sweep_blocks);
}

TEST(long_axes_agree) {
    agree(sweep_long_axes);
}

TEST(gradient_fetches_agree) {
    agree(sweep_gradients);
}

TEST(anisotropic_fetches_agree) {
    agree(sweep_anisotropy);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(point_fetches_agree),
        cmocka_unit_test(linear_fetches_agree),
        cmocka_unit_test(levels_with_bias_and_clamps_agree),
        cmocka_unit_test(gathers_agree),
        cmocka_unit_test(seamless_cubemaps_agree),
        cmocka_unit_test(views_agree),
        cmocka_unit_test(compressed_blocks_agree),
        cmocka_unit_test(long_axes_agree),
        cmocka_unit_test(gradient_fetches_agree),
        cmocka_unit_test(anisotropic_fetches_agree),
    };
    const char *why = "";
    const weir__driver *cuda = weir__driver_cuda(&why);
    if (!cuda) {
        printf("skipped: %s\n", why);
        return 77;
    }
    trial_open(&gpu, cuda);
    trial_open(&cpu, weir__driver_cpu());
    const int num_failed = cmocka_run_group_tests(tests, NULL, NULL);
    trial_close(&cpu);
    trial_close(&gpu);
    return num_failed != 0;
}
