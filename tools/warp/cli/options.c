#include "options.h"

#include <ctype.h>
#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "image.h"
#include "report.h"

/* With this many rows, a launch still fits in a grid. */
#define MAX_SIDE 262144

const char options_help[] =
    "Usage: weir-warp INPUT... -o OUTPUT [OPTION...]\n"
    "Resize or rotate images, or cut views from panoramas.\n"
    "An INPUT is a JPEG, PNG, WebP, HEIC, AVIF or TIFF file.\n"
    "\n"
    "  -o, --output OUTPUT        a .png, .jpg, .webp or .tif file, or a folder\n"
    "      --size SIZE            WxH, or in the input's shape: Wx, xH or a percentage\n"
    "      --rotate DEG           turn clockwise; 90 and 270 swap the default size\n"
    "      --view YAW,PITCH,HFOV  look into an equirectangular panorama; in degrees,\n"
    "                             to the right, up, and across the picture\n"
    "      --background COLOUR    behind transparency in a JPEG (default: white) or YUV\n"
    "                             (default: black): white, black or RRGGBB\n"
    "      --raw WxH              INPUT and OUTPUT hold raw frames, and INPUT's are this\n"
    "                             size; - is stdin or stdout\n"
    "      --pix-fmt FORMAT       of the frames: rgba (default), nv12 or yuv420p\n"
    "      --to-pix-fmt FORMAT    of OUTPUT's frames, if they differ\n"
    "      --colorspace MATRIX    of YUV: bt601, bt709 or bt2020 (default: by the size)\n"
    "      --color-range RANGE    of YUV: tv (default) or pc\n"
    "      --device DEVICE        auto, cpu or cuda:N (default: $WEIR_DEVICE, else auto)\n"
    "      --chart                take no input, and write a test chart\n"
    "  -h, --help                 show this help\n"
    "      --version              show the version\n"
    "\n"
    "An image may have up to 268435456 pixels (268 megapixels).\n"
    "Exit status: 0 if all is done, 1 if anything failed, 2 for a bad command line.\n";

/* Each of these reads a number and the character that must follow it, and moves past both. */
static bool take_side(const char **text, char after, uint32_t *out) {
    char *end;
    unsigned long value = strtoul(*text, &end, 10);
    if (!isdigit((unsigned char)**text) || tolower((unsigned char)*end) != after || value < 1 ||
        value > MAX_SIDE)
        return false;
    *text = end + 1;
    *out = (uint32_t)value;
    return true;
}

static bool take_number(const char **text, char after, double *out) {
    char *end;
    *out = strtod(*text, &end);
    if (end == *text || *end != after || !isfinite(*out))
        return false;
    *text = end + 1;
    return true;
}

static bool parse_size(const char *flag, const char *text, uint32_t *width, uint32_t *height) {
    const char *at = text;
    if (!take_side(&at, 'x', width) || !take_side(&at, '\0', height))
        return report("%s '%s': expected WxH, each from 1 to %d", flag, text, MAX_SIDE);
    if ((uint64_t)*width * *height > IMAGE_MAX_PIXELS)
        return report("%s '%s': above the limit of %llu pixels", flag, text,
                      (unsigned long long)IMAGE_MAX_PIXELS);
    return true;
}

static bool parse_output_size(const char *text, warp_request *request) {
    const char *at = text;
    size_t length = strlen(text);
    request->width = request->height = 0;
    request->scale = 0;
    bool is_ok;
    if (length && text[length - 1] == '%') {
        is_ok = take_number(&at, '%', &request->scale) && !*at && request->scale > 0;
        request->scale /= 100;
    } else if (length && tolower((unsigned char)text[length - 1]) == 'x') {
        is_ok = take_side(&at, 'x', &request->width) && !*at;
    } else if (tolower((unsigned char)*at++) == 'x') {
        is_ok = take_side(&at, '\0', &request->height);
    } else {
        return parse_size("--size", text, &request->width, &request->height);
    }
    return is_ok || report("--size '%s': expected Wx or xH from 1 to %d, or a percentage above 0",
                           text, MAX_SIDE);
}

bool options_check_size(const char *name, uint32_t width, uint32_t height,
                        const warp_request *request) {
    bool is_resized = request->width || request->height || request->scale;
    return !is_resized ||
           (width <= MAX_SIDE && height <= MAX_SIDE &&
            (uint64_t)width * height <= IMAGE_MAX_PIXELS) ||
           report("%s: an output of %ux%u is above the limit of %llu pixels, or %d a side", name,
                  width, height, (unsigned long long)IMAGE_MAX_PIXELS, MAX_SIDE);
}

static bool parse_background(const char *text, options *out) {
    const char *digits = strcmp(text, "white") == 0   ? "ffffff"
                         : strcmp(text, "black") == 0 ? "000000"
                                                      : text + (*text == '#');
    if (strlen(digits) != 6 || strspn(digits, "0123456789abcdefABCDEF") != 6)
        return report("--background '%s': expected white, black or RRGGBB", text);
    unsigned long colour = strtoul(digits, NULL, 16);
    for (int c = 0; c < 3; c++)
        out->request.background[c] = (uint8_t)(colour >> (16 - 8 * c));
    out->has_background = true;
    return true;
}

static bool parse_rotate(const char *text, warp_request *request) {
    const char *at = text;
    return take_number(&at, '\0', &request->rotate) ||
           report("--rotate '%s': expected a number of degrees", text);
}

static bool parse_view(const char *text, warp_request *request) {
    const char *at = text;
    request->is_view = true;
    if (!take_number(&at, ',', &request->yaw) || !take_number(&at, ',', &request->pitch) ||
        !take_number(&at, '\0', &request->fov))
        return report("--view '%s': expected YAW,PITCH,HFOV in degrees", text);
    return (request->fov > 0 && request->fov < 180) ||
           report("--view '%s': HFOV must be above 0 and below 180", text);
}

/* A word that a flag takes. A list of them ends with a NULL name. */
typedef struct choice {
    const char *name;
    int value;
} choice;

/* ffmpeg's names, and the short ones of its scale filter. */
static const choice formats[] = {
    {"rgba", WARP_RGBA}, {"nv12", WARP_NV12}, {"yuv420p", WARP_YUV420P}, {0}};
static const choice matrices[] = {{"bt601", WEIR_MATRIX_BT601},
                                  {"bt470bg", WEIR_MATRIX_BT601},
                                  {"smpte170m", WEIR_MATRIX_BT601},
                                  {"bt709", WEIR_MATRIX_BT709},
                                  {"bt2020", WEIR_MATRIX_BT2020},
                                  {"bt2020nc", WEIR_MATRIX_BT2020},
                                  {0}};
static const choice ranges[] = {
    {"tv", false}, {"limited", false}, {"pc", true}, {"full", true}, {0}};

static const choice *choose(const char *flag, const choice *among, const char *expected) {
    for (; among->name; among++)
        if (strcmp(among->name, optarg) == 0)
            return among;
    report("%s '%s': expected %s", flag, optarg, expected);
    return NULL;
}

static bool parse_format(const char *flag, warp_format *out) {
    const choice *chosen = choose(flag, formats, "rgba, nv12 or yuv420p");
    if (chosen)
        *out = (warp_format)chosen->value;
    return chosen;
}

static bool parse_matrix(options *out) {
    const choice *chosen = choose("--colorspace", matrices, "bt601, bt709 or bt2020");
    if (chosen)
        out->request.matrix = (weir_color_matrix)chosen->value;
    out->has_color_flag = true;
    return chosen;
}

static bool parse_range(options *out) {
    const choice *chosen = choose("--color-range", ranges, "tv or pc");
    out->request.is_full_range = chosen && chosen->value;
    out->has_color_flag = true;
    return chosen;
}

/* Above any character, so that getopt's `optopt` tells a long flag from a short one. */
enum {
    SIZE = 256,
    ROTATE,
    VIEW,
    BACKGROUND,
    RAW,
    PIX_FMT,
    TO_PIX_FMT,
    COLORSPACE,
    COLOR_RANGE,
    DEVICE,
    CHART,
    HELP,
    VERSION
};

/* `word` is the last argument that getopt has finished with. */
static bool parse_flag(int flag, const char *word, options *out) {
    switch (flag) {
    case SIZE: return parse_output_size(optarg, &out->request);
    case BACKGROUND: return parse_background(optarg, out);
    case RAW: return parse_size("--raw", optarg, &out->raw_width, &out->raw_height);
    case PIX_FMT: return parse_format("--pix-fmt", &out->request.source_format);
    case TO_PIX_FMT:
        out->has_result_format = true;
        return parse_format("--to-pix-fmt", &out->request.result_format);
    case COLORSPACE: return parse_matrix(out);
    case COLOR_RANGE: return parse_range(out);
    case ROTATE: return parse_rotate(optarg, &out->request);
    case VIEW: return parse_view(optarg, &out->request);
    case 'o': out->output = optarg; return true;
    case DEVICE: out->device = optarg; return true;
    case CHART: out->is_chart = true; return true;
    case 'h':
    case HELP: out->is_help = true; return true;
    case VERSION: out->is_version = true; return true;
    case ':': return report("%s: needs a value", word);
    default:
        if (optopt >= SIZE)
            return report("%s: takes no value", word);
        return optopt ? report("-%c: unknown option (see --help)", optopt)
                      : report("%s: unknown option (see --help)", word);
    }
}

static bool check_yuv_size(const weir_image *frame) {
    return frame->format == WEIR_IMAGE_RGBA ||
           (frame->width <= WEIR_MAX_IMAGE_SIDE && frame->height <= WEIR_MAX_IMAGE_SIDE) ||
           report("%ux%u: a YUV frame's sides can be up to %d", frame->width, frame->height,
                  WEIR_MAX_IMAGE_SIDE);
}

static bool check_formats(const options *o) {
    if (o->request.source_format == WARP_RGBA && o->request.result_format == WARP_RGBA)
        return !o->has_color_flag ||
               report("--colorspace and --color-range: need nv12 or yuv420p frames");
    if (!o->raw_width)
        return report("--pix-fmt and --to-pix-fmt: need --raw WxH");
    warp_plan plan = warp_make_plan(&o->request, o->raw_width, o->raw_height);
    return check_yuv_size(&plan.source) && check_yuv_size(&plan.result);
}

static bool check_combination(const options *o) {
    if (o->is_chart && (o->num_inputs || o->raw_width || o->request.is_view || o->request.rotate))
        return report("--chart: takes no input, --raw, --rotate or --view");
    if (!o->is_chart && o->num_inputs == 0)
        return report("no input (see --help)");
    if (!o->output || !*o->output)
        return report("no output: name one with -o");
    if (o->raw_width && o->num_inputs > 1)
        return report("--raw: takes one input, not %zu", o->num_inputs);
    if (o->raw_width && image_format_of(o->output) != IMAGE_UNKNOWN)
        return report("%s: --raw writes raw frames, not an image file", o->output);
    bool has_dash = strcmp(o->output, "-") == 0;
    for (size_t i = 0; i < o->num_inputs; i++)
        has_dash |= strcmp(o->inputs[i], "-") == 0;
    return !has_dash || o->raw_width || report("-: stdin and stdout need --raw WxH");
}

bool options_parse(int argc, char **argv, options *out) {
    static const struct option flags[] = {{"output", required_argument, NULL, 'o'},
                                          {"size", required_argument, NULL, SIZE},
                                          {"rotate", required_argument, NULL, ROTATE},
                                          {"view", required_argument, NULL, VIEW},
                                          {"background", required_argument, NULL, BACKGROUND},
                                          {"raw", required_argument, NULL, RAW},
                                          {"device", required_argument, NULL, DEVICE},
                                          {"chart", no_argument, NULL, CHART},
                                          {"help", no_argument, NULL, HELP},
                                          {"version", no_argument, NULL, VERSION},
                                          {"pix-fmt", required_argument, NULL, PIX_FMT},
                                          {"to-pix-fmt", required_argument, NULL, TO_PIX_FMT},
                                          {"colorspace", required_argument, NULL, COLORSPACE},
                                          {"color-range", required_argument, NULL, COLOR_RANGE},
                                          {0}};
    *out = (options){0};
    for (int flag; (flag = getopt_long(argc, argv, ":o:h", flags, NULL)) != -1;)
        if (!parse_flag(flag, argv[optind - 1], out))
            return false;
    out->inputs = argv + optind;
    out->num_inputs = (size_t)(argc - optind);
    if (!out->has_result_format)
        out->request.result_format = out->request.source_format;
    if (!out->has_background && !out->raw_width)
        memset(out->request.background, UINT8_MAX, sizeof out->request.background);
    return out->is_help || out->is_version || (check_combination(out) && check_formats(out));
}
