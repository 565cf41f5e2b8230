#include "options.h"

#include <err.h>
#include <getopt.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "image.h"

static const char usage[] =
    "Usage: example-viewserver [OPTION...] [IMAGE...]\n"
    "\n"
    "Serves views of equirectangular panoramas. Each IMAGE is named after its file,\n"
    "without the extension. With none, it makes one that is named 'demo'.\n"
    "\n"
    "  --port N            0 picks a free one (default: 8080)\n"
    "  --host ADDRESS      where to listen (default: 127.0.0.1)\n"
    "  --device DEVICE     cpu, cuda:N or auto (default: $WEIR_DEVICE, else auto)\n"
    "  --encoder NAME      nvjpeg, cpu, or auto for nvJPEG where it works (default: auto)\n"
    "  --workers N         views in progress at once (default: the cores, from 2 to 8)\n"
    "  --max-queue N       views, and uploads, that may wait; more get 503 (default: 32 a worker)\n"
    "  --max-body BYTES    of one upload; more gets 413 (default: 64M)\n"
    "  --max-unread BYTES  of replies that wait to be read; more gets 503 (default: 256M)\n"
    "  --max-pixels N      of one image; more gets 400 (default: 128M)\n"
    "  --max-store BYTES   of all images on the device; more gets 507 (default: half of it)\n"
    "  --max-stall SECONDS that a body may fall behind 4 kB a second; more gets 408 (default: 10)\n"
    "  --max-connections N above which a new one closes the longest idle one (default: 4096)\n"
    "  --grace SECONDS     how long a shutdown waits for slow clients (default: 5)\n"
    "  -h, --help          show this text\n"
    "\n"
    "K, M or G after a number multiplies it by a power of 1024.\n";

static uint64_t read_number(const char *name, const char *text, uint64_t low, uint64_t high) {
    static const char units[] = "KMG";
    size_t num_digits = strspn(text, "0123456789");
    const char *rest = text + num_digits;
    const char *unit = *rest ? strchr(units, *rest) : NULL;
    unsigned shift = unit ? 10 * (unsigned)(unit - units + 1) : 0;
    uint64_t value = strtoull(text, NULL, 10);
    if (num_digits == 0 || rest[unit != NULL] || value > high >> shift || value << shift < low)
        errx(2, "--%s is '%s', but must be a whole number from %" PRIu64 " to %" PRIu64, name, text,
             low, high);
    return value << shift;
}

static uint64_t count_default_workers(void) {
    cpu_set_t cores;
    int count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 8;
    return count < 2 ? 2 : count > 8 ? 8 : count;
}

options options_parse(int argc, char **argv) {
    options self = {.host = "127.0.0.1",
                    .encoder = "auto",
                    .port = 8080,
                    .num_workers = count_default_workers(),
                    .max_queue = UINT64_MAX,
                    .max_unread_bytes = 256 << 20,
                    .max_body_bytes = 64 << 20,
                    .max_pixels = 128 << 20,
                    .max_stall_seconds = 10,
                    .max_connections = 4096,
                    .grace_seconds = 5};
    const struct {
        const char *name;
        const char **text;
        uint64_t *number, low, high;
    } table[] = {
        {"host", &self.host},
        {"device", &self.device},
        {"encoder", &self.encoder},
        {"port", NULL, &self.port, 0, UINT16_MAX},
        {"workers", NULL, &self.num_workers, 1, MAX_WORKERS},
        {"max-queue", NULL, &self.max_queue, 0, UINT16_MAX},
        {"max-body", NULL, &self.max_body_bytes, 1, UINT64_C(1) << 32},
        {"max-unread", NULL, &self.max_unread_bytes, 1, UINT64_C(1) << 50},
        {"max-pixels", NULL, &self.max_pixels, 1, IMAGE_MAX_PIXELS},
        {"max-store", NULL, &self.max_store_bytes, 1, UINT64_C(1) << 50},
        {"max-stall", NULL, &self.max_stall_seconds, 1, 3600},
        {"max-connections", NULL, &self.max_connections, 1, UINT16_MAX},
        {"grace", NULL, &self.grace_seconds, 0, 3600},
    };
    enum { COUNT = sizeof table / sizeof *table };
    struct option known[COUNT + 2] = {[COUNT] = {"help", no_argument, NULL, 'h'}};
    for (int i = 0; i < COUNT; i++)
        known[i] = (struct option){table[i].name, required_argument, NULL, i};

    for (int i; (i = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        if (i == 'h')
            exit(fputs(usage, stdout) < 0);
        if (i >= COUNT)
            errx(2, "see --help");
        if (table[i].text)
            *table[i].text = optarg;
        else
            *table[i].number = read_number(table[i].name, optarg, table[i].low, table[i].high);
    }
    if (strcmp(self.encoder, "auto") != 0 && strcmp(self.encoder, "cpu") != 0 &&
        strcmp(self.encoder, "nvjpeg") != 0)
        errx(2, "--encoder is '%s', but must be nvjpeg, cpu or auto", self.encoder);
    if (self.max_queue == UINT64_MAX)
        self.max_queue = 32 * self.num_workers;
    self.paths = argv + optind;
    return self;
}
