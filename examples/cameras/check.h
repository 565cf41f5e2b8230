/* For failures that are no camera's fault, such as a lost device. They end the service. */
#ifndef CAMERAS_CHECK_H
#define CAMERAS_CHECK_H

#include <stdio.h>
#include <stdlib.h>
#include <weir/uv.h>
#include <weir/weir.h>

static inline void check(weir_status status) {
    if (status != WEIR_OK) {
        fprintf(stderr, "cameras: %s\n", weir_last_error());
        exit(EXIT_FAILURE);
    }
}

static inline void check_uv(int error, const char *what) {
    if (error) {
        fprintf(stderr, "cameras: %s: %s\n", what, uv_strerror(error));
        exit(EXIT_FAILURE);
    }
}

#endif
