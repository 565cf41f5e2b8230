#ifndef CAMERAS_MODEL_H
#define CAMERAS_MODEL_H

/* In pixels. `right` and `bottom` lie just past the box, so `right` is 0 only if there is none. */
typedef struct box {
    int left, top, right, bottom;
} box;

#endif
