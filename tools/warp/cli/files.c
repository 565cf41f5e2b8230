/* The feed of image files. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "feed.h"
#include "output.h"
#include "report.h"

typedef struct files {
    feed feed;
    const options *options;
    char **inputs;
    char *outputs[];
} files;

static bool is_same_file(FILE *file, const char *path) {
    struct stat a, b;
    return fstat(fileno(file), &a) == 0 && stat(path, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

/* Other frames are worth a word, but what replaces its own input must lose nothing of the kind. */
static bool check_losses(const job *j, const char *path) {
    image_contents held = image_get_contents(j->reader);
    uint32_t bits = j->image.is_deep ? 16 : 8;
    if (!is_same_file(j->file, path)) {
        if (held.num_frames > 1)
            report("%s: using only the first of %u frames or pages", j->name, held.num_frames);
        return true;
    }
    if (held.num_frames > 1)
        return report("%s: not replaced, as only one of its %u frames or pages would be kept",
                      j->name, held.num_frames);
    if (held.extra)
        return report("%s: not replaced, as its %s would be lost", j->name, held.extra);
    if (held.is_lossless_webp && image_format_of(path) == IMAGE_WEBP)
        return report("%s: not replaced, as it is lossless and the output would not be", j->name);
    if (j->request.is_flat && !j->image.is_opaque)
        return report("%s: not replaced, as its alpha channel would be lost", j->name);
    return held.sample_bits <= bits ||
           report("%s: not replaced, as only %u of its %u bits a sample would be kept", j->name,
                  bits, held.sample_bits);
}

static void make_request(job *j, const options *o, image_format format) {
    image *source = &j->image;
    const image_sphere *at = &source->sphere;
    source->is_deep = image_get_contents(j->reader).sample_bits > 8 && image_format_is_deep(format);
    j->request = o->request;
    j->request.is_opaque = source->is_opaque;
    j->request.is_flat = format == IMAGE_JPEG;
    j->request.part = (warp_part){at->left, at->top, at->width, at->height};
    if (source->is_deep)
        j->request.source_format = j->request.result_format = WARP_RGBA64;
    /* Only a resized panorama is still one. */
    if (o->request.is_view || fmod(o->request.rotate, 360) != 0)
        source->sphere = (image_sphere){0};
}

static bool open_file(feed *base, job *j) {
    files *self = (files *)base;
    image_error error;
    j->name = self->inputs[j->index];
    j->file = fopen(j->name, "rbe");
    if (!j->file)
        return report_errno(j->name);
    j->reader = image_open(j->file, &j->image, &error);
    if (!j->reader)
        return report("%s: %s", j->name, error.text);
    make_request(j, self->options, output_choose_format(self->outputs[j->index]));
    return check_losses(j, self->outputs[j->index]);
}

static bool read_file(feed *base, job *j) {
    (void)base;
    image_error error;
    return image_read(j->reader, &j->image, &error) || report("%s: %s", j->name, error.text);
}

static bool write_file(feed *base, job *j, const image *result) {
    return output_image(((files *)base)->outputs[j->index], result);
}

static bool finish(feed *base, bool is_ok) {
    for (size_t i = 0; i < base->count; i++)
        free(((files *)base)->outputs[i]);
    free(base);
    return is_ok;
}

static bool is_folder(const char *path) {
    struct stat file;
    return stat(path, &file) == 0 && S_ISDIR(file.st_mode);
}

static bool ends_in_slash(const char *path) {
    return path[strlen(path) - 1] == '/';
}

/* An input keeps its name, with ".png" added if that does not give a format. */
static char *name_in_folder(const char *folder, const char *input) {
    const char *slash = strrchr(input, '/');
    const char *name = slash ? slash + 1 : input;
    char *path;
    return asprintf(&path, "%s%s%s%s", folder, ends_in_slash(folder) ? "" : "/", name,
                    image_format_of(name) == IMAGE_UNKNOWN ? ".png" : "") < 0
               ? NULL
               : path;
}

static int compare_outputs(const void *a, const void *b, void *outputs) {
    return strcmp(((char **)outputs)[*(const size_t *)a], ((char **)outputs)[*(const size_t *)b]);
}

static bool check_names_differ(files *self) {
    size_t count = self->feed.count;
    if (count < 2)
        return true;
    size_t *order = malloc(count * sizeof *order);
    if (!order)
        return report("out of memory");
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_outputs, self->outputs);
    bool is_ok = true;
    for (size_t i = 1; i < count && is_ok; i++)
        if (compare_outputs(&order[i - 1], &order[i], self->outputs) == 0)
            is_ok = report("%s and %s would both be written to %s", self->inputs[order[i - 1]],
                           self->inputs[order[i]], self->outputs[order[i]]);
    free(order);
    return is_ok;
}

static bool make_folder(const char *path) {
    if (mkdir(path, 0777) == 0 || is_folder(path))
        return true;
    return errno == EEXIST ? report("%s: not a folder, which several inputs need", path)
                           : report_errno(path);
}

static bool name_outputs(files *self, const char *path) {
    bool is_in_folder = self->feed.count > 1 || ends_in_slash(path) || is_folder(path);
    for (size_t i = 0; i < self->feed.count; i++) {
        self->outputs[i] = is_in_folder ? name_in_folder(path, self->inputs[i]) : strdup(path);
        if (!self->outputs[i])
            return report("out of memory");
    }
    return is_in_folder ? check_names_differ(self) && make_folder(path)
                        : output_check_image_path(path);
}

feed *feed_of_files(const options *o) {
    files *self = calloc(1, sizeof *self + o->num_inputs * sizeof *self->outputs);
    if (!self) {
        report("out of memory");
        return NULL;
    }
    self->feed = (feed){o->num_inputs, open_file, read_file, write_file, NULL, finish};
    self->options = o;
    self->inputs = o->inputs;
    if (name_outputs(self, o->output))
        return &self->feed;
    finish(&self->feed, false);
    return NULL;
}
