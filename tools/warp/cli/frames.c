/* The feed of raw RGBA frames. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "feed.h"
#include "output.h"
#include "report.h"

typedef struct frames {
    feed feed;
    const char *name;
    const options *options;
    int input, cancelled;
    uint8_t first_byte; /* Of the frame that is open but not yet read. */
    output output;
} frames;

/* Returns how many bytes came before the input ended, or -1 after an error or a cancel. */
static ssize_t read_fully(frames *self, uint8_t *bytes, size_t size) {
    size_t done = 0;
    while (done < size) {
        struct pollfd fds[] = {{self->input, POLLIN, 0}, {self->cancelled, POLLIN, 0}};
        bool is_ready = poll(fds, 2, -1) > 0;
        if (fds[1].revents)
            return -1;
        ssize_t count = is_ready ? read(self->input, bytes + done, size - done) : -1;
        if (count == 0)
            break;
        if (count > 0) {
            done += (size_t)count;
        } else if (errno != EINTR && errno != EAGAIN) {
            report_errno(self->name);
            return -1;
        }
    }
    return (ssize_t)done;
}

static bool open_frame(feed *base, job *j) {
    frames *self = (frames *)base;
    j->name = self->name;
    j->request = self->options->request;
    j->image = (image){.width = self->options->raw_width, .height = self->options->raw_height};
    ssize_t count = read_fully(self, &self->first_byte, 1);
    j->is_past_end = count == 0;
    return count == 1;
}

static bool read_frame(feed *base, job *j) {
    frames *self = (frames *)base;
    size_t size = j->plan.source_bytes;
    j->image.pixels[0] = self->first_byte;
    ssize_t count = read_fully(self, j->image.pixels + 1, size - 1);
    return count >= 0 && ((size_t)count + 1 == size ||
                          report("%s: frame %zu is truncated: it has %zd of %zu bytes", self->name,
                                 j->index + 1, count + 1, size));
}

static bool write_frame(feed *base, job *j, const image *result) {
    frames *self = (frames *)base;
    output *out = &self->output;
    int fd = fileno(out->file);
    size_t size = j->plan.result_bytes;
    for (size_t done = 0; done < size;) {
        ssize_t count = write(fd, result->pixels + done, size - done);
        if (count >= 0)
            done += (size_t)count;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1);
        else if (errno != EINTR)
            return report_errno(out->name);
    }
    return true;
}

static void cancel(feed *base) {
    eventfd_write(((frames *)base)->cancelled, 1);
}

static bool finish(feed *base, bool is_ok) {
    frames *self = (frames *)base;
    is_ok = self->output.file && output_close(&self->output, is_ok);
    if (self->input >= 0)
        close(self->input);
    if (self->cancelled >= 0)
        close(self->cancelled);
    free(self);
    return is_ok;
}

static bool open_ends(frames *self, const char *input, const char *path) {
    bool is_stdin = strcmp(input, "-") == 0;
    self->name = is_stdin ? "stdin" : input;
    self->input = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                           : open(input, O_RDONLY | O_CLOEXEC);
    if (self->input < 0)
        return report_errno(self->name);
    if (!output_open(&self->output, path))
        return false;
    /* A pipe's default 64 KiB costs hundreds of wake-ups for each frame. Files refuse this. */
    fcntl(self->input, F_SETPIPE_SZ, 1 << 20);
    fcntl(fileno(self->output.file), F_SETPIPE_SZ, 1 << 20);
    self->cancelled = eventfd(0, EFD_CLOEXEC);
    return self->cancelled >= 0 || report_errno("eventfd");
}

feed *feed_of_frames(const options *o) {
    frames *self = malloc(sizeof *self);
    if (!self) {
        report("out of memory");
        return NULL;
    }
    *self = (frames){.feed = {0, open_frame, read_frame, write_frame, cancel, finish},
                     .options = o,
                     .cancelled = -1};
    if (open_ends(self, o->inputs[0], o->output))
        return &self->feed;
    finish(&self->feed, false);
    return NULL;
}
