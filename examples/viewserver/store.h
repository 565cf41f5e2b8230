/* The panoramas, by name. Only the loop's thread touches them. */
#ifndef VIEWSERVER_STORE_H
#define VIEWSERVER_STORE_H

#include <weir/weir.h>

#include "image.h"
#include "parse.h"

enum { MAX_LEVELS = 32 };

/* One version of an image. Its pixels never change, and a view that holds it keeps them. */
typedef struct panorama {
    struct panorama *next;
    unsigned num_references;
    uint64_t version; /* Higher for each entry that the store takes. */
    image header;     /* The size and the colour profile. The pixels are in `mipmap`. */
    weir_mipmap *mipmap;
    weir_texture *textures[MAX_LEVELS]; /* Of each level that a view has needed. */
    image_name name;
    char reduced_from[24]; /* "WxH" of a file that was too large for the device, or empty. */
} panorama;

typedef struct store {
    panorama *first; /* In order of name. */
    uint64_t count, bytes, max_bytes, first_version, last_version;
} store;

void store_init(store *self, uint64_t max_bytes);

panorama *panorama_retain(panorama *self);
/* NULL is fine. */
void panorama_release(panorama *self);

/* Borrowed, or NULL. */
panorama *store_find(store *self, const char *name);

/* Checks that `entry` fits, in place of any other of its name. */
bool store_check_room(store *self, const panorama *entry, problem *why);

/* Retains `entry` and gives it its version. Says whether it replaced another. */
bool store_put(store *self, panorama *entry);

/* Says whether there was such an image. */
bool store_remove(store *self, const char *name);

void store_clear(store *self);

/* Writes the list as JSON. */
void store_print(const store *self, FILE *out);

#endif
