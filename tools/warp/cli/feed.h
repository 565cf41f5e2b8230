/* Where the pipeline's images come from and go to: image files, or a stream of raw frames. */
#ifndef WARP_FEED_H
#define WARP_FEED_H

#include "image.h"
#include "options.h"

/* One image on its way. One thread at a time touches it. */
typedef struct job {
    size_t index;
    const char *name;
    image image;
    warp_request request;
    warp_plan plan;
    bool is_past_end; /* open() found no such image, which is not a failure. */
    FILE *file;       /* The feed's own, as is the reader. */
    image_reader *reader;
} job;

/* A step that fails reports why. open(), read() and write() run on worker threads and may block. */
typedef struct feed feed;
struct feed {
    /* Zero is a stream: its jobs are read one by one, written in order, and end at a failure. */
    size_t count;
    bool (*open)(feed *self, job *j); /* Sets the name, the request and the image's header. */
    bool (*read)(feed *self, job *j); /* Fills the pixels, which the pipeline provides. */
    bool (*write)(feed *self, job *j, const image *result);
    void (*cancel)(feed *self); /* Of a stream: makes open() and read() fail at once, silently. */
    bool (*finish)(feed *self, bool is_ok); /* Frees the feed. True if all is done. */
};

/* These report a failure and return NULL. */
feed *feed_of_files(const options *options);
feed *feed_of_frames(const options *options);

#endif
