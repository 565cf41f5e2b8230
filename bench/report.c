#include "report.h"

#include <stdio.h>

static const struct {
    const char *name;
    double scale;
    bool is_rate;
} units[] = {
    [BENCH_NS] = {"ns", 1e9, false},
    [BENCH_US] = {"us", 1e6, false},
    [BENCH_MS] = {"ms", 1e3, false},
    [BENCH_GB_PER_S] = {"GB/s", 1e-9, true},
    [BENCH_FRAMES_PER_S] = {"frames/s", 1, true},
    [BENCH_CORE_SHARE] = {"% core", 100, false},
};

static double figure_of(const bench_row *row, bench_side side) {
    double seconds = row->result.costs[side].seconds;
    bench_unit unit = row->entry->unit;
    return units[unit].scale * (units[unit].is_rate ? row->result.amount / seconds : seconds);
}

/* How many times faster weir is than `side`. */
static double speedup_over(const bench_row *row, bench_side side) {
    return row->result.costs[side].seconds / row->result.costs[BENCH_WEIR].seconds;
}

static bool has_limit(const bench_row *row) {
    return row->result.costs[BENCH_LIMIT].seconds > 0;
}

void bench_print_heading(const weir_device_info *device) {
    printf("%s (%s). Figures are medians; CPU is the process's time for one operation.\n",
           device->device, device->name);
    if (bench.is_small)
        puts("On the CPU device the work is reduced, and the targets do not apply.");
    printf("\n%-14s %-8s %10s %10s %10s %10s %10s %7s\n", "name", "unit", "weir", "CPU", "baseline",
           "CPU", "speedup", "target");
    fflush(stdout);
}

static void print_number(double value) {
    printf(" %10.*f", value < 1 ? 3 : value < 100 ? 2 : 0, value);
}

static void print_side(const bench_row *row, bench_side side) {
    double cpu_seconds = row->result.costs[side].cpu_seconds;
    bench_unit unit = row->entry->unit == BENCH_NS ? BENCH_NS
                      : cpu_seconds < 1e-3         ? BENCH_US
                                                   : BENCH_MS;
    print_number(figure_of(row, side));
    printf(" %7.1f %s", cpu_seconds * units[unit].scale, units[unit].name);
}

void bench_print_row(const bench_row *row) {
    const bench_entry *entry = row->entry;
    if (row->result.skipped) {
        printf("%-14s skipped: %s\n", entry->name, row->result.skipped);
        return;
    }
    double speedup = speedup_over(row, BENCH_BASELINE);
    printf("%-14s %-8s", entry->name, units[entry->unit].name);
    print_side(row, BENCH_WEIR);
    print_side(row, BENCH_BASELINE);
    print_number(speedup);
    printf(" %7g", entry->target);
    if (!bench.is_small)
        printf("  %s", speedup >= entry->target ? "met" : "MISSED");
    if (has_limit(row))
        printf("  (%.0f%% of pinned: %.1f %s)", 100 * speedup_over(row, BENCH_LIMIT),
               figure_of(row, BENCH_LIMIT), units[entry->unit].name);
    if (row->result.note[0])
        printf("  (%s)", row->result.note);
    putchar('\n');
    fflush(stdout);
}

static void print_json_string(const char *text) {
    putchar('"');
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c < ' ' || *c == '"' || *c == '\\')
            printf("\\u%04x", *c);
        else
            putchar(*c);
    }
    putchar('"');
}

static void print_json_row(const bench_row *row) {
    const bench_cost *costs = row->result.costs;
    if (row->result.skipped) {
        printf("{\"name\": \"%s\", \"skipped\": \"%s\"}", row->entry->name, row->result.skipped);
        return;
    }
    printf("{\"name\": \"%s\", \"unit\": \"%s\", \"weir\": %g, \"baseline\": %g, \"speedup\": %g",
           row->entry->name, units[row->entry->unit].name, figure_of(row, BENCH_WEIR),
           figure_of(row, BENCH_BASELINE), speedup_over(row, BENCH_BASELINE));
    printf(", \"target\": %g, \"weir_cpu_us\": %g, \"baseline_cpu_us\": %g", row->entry->target,
           costs[BENCH_WEIR].cpu_seconds * 1e6, costs[BENCH_BASELINE].cpu_seconds * 1e6);
    if (has_limit(row))
        printf(", \"pinned\": %g", figure_of(row, BENCH_LIMIT));
    if (row->result.note[0]) {
        fputs(", \"note\": ", stdout);
        print_json_string(row->result.note);
    }
    putchar('}');
}

void bench_print_json(const weir_device_info *device, const bench_row *rows, size_t num_rows) {
    printf("{\"device\": \"%s\", \"results\": [", device->device);
    for (size_t i = 0; i < num_rows; i++) {
        fputs(i ? ",\n  " : "\n  ", stdout);
        print_json_row(&rows[i]);
    }
    fputs("\n], \"device_name\": ", stdout);
    print_json_string(device->name);
    puts("}");
}
