/* Everything that goes to stderr. Any thread may call these. */
#ifndef WARP_REPORT_H
#define WARP_REPORT_H

#include <stdbool.h>
#include <stddef.h>

/* Prints "weir-warp: " and one line, with "?" for control characters. Returns false. */
__attribute__((format(printf, 1, 2))) bool report(const char *format, ...);

/* Reports `name` and errno. Returns false. */
bool report_errno(const char *name);

/* On a terminal, shows a count that the next line replaces. A zero `total` is unknown. */
void report_progress(size_t done, size_t total);
void report_clear_progress(void);

#endif
