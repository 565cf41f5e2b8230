/* If-Match and If-None-Match. An image's entity tag is its version, in quotes. */
#ifndef VIEWSERVER_CONDITIONS_H
#define VIEWSERVER_CONDITIONS_H

#include "store.h"

/* The headers' values, borrowed from the request. NULL where one is missing. */
typedef struct conditions {
    const char *if_match, *if_none_match;
} conditions;

/* `current` is what has the name now, or NULL. Fails with 412, or 400 for a malformed header. */
bool conditions_check(const conditions *self, const panorama *current, problem *why);

enum { TAG_BYTES = 24 };
void conditions_print_tag(uint64_t version, char out[TAG_BYTES]);

#endif
