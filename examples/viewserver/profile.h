/* Puts a colour profile into a finished JPEG, which nvJPEG does not do. */
#ifndef VIEWSERVER_PROFILE_H
#define VIEWSERVER_PROFILE_H

#include "image.h"

/* Returns a copy of `jpeg` from malloc, with any profile that `header` has, or NULL. */
char *profile_embed(const image *header, const uint8_t *jpeg, size_t size, size_t *out_size);

#endif
