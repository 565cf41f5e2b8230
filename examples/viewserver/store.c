#include "store.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Few enough that the loop can search and print them all. */
enum { MAX_IMAGES = 1000 };

/* Versions start at the time in microseconds, so that none means another image after a restart. */
void store_init(store *self, uint64_t max_bytes) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t start = (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
    *self = (store){.max_bytes = max_bytes, .first_version = start + 1, .last_version = start};
}

panorama *panorama_retain(panorama *self) {
    self->num_references++;
    return self;
}

void panorama_release(panorama *self) {
    if (!self || --self->num_references)
        return;
    for (size_t i = 0; i < MAX_LEVELS; i++)
        weir_release(self->textures[i]);
    weir_release(self->mipmap);
    image_free(&self->header);
    free(self);
}

/* The lower levels add a third. */
static uint64_t count_bytes(const panorama *entry) {
    return image_bytes(entry->header.width, entry->header.height) / 3 * 4 +
           entry->header.profile_size;
}

/* Returns where that name is, or belongs. */
static panorama **find_place(store *self, const char *name) {
    panorama **place = &self->first;
    while (*place && strcmp((*place)->name.text, name) < 0)
        place = &(*place)->next;
    return place;
}

panorama *store_find(store *self, const char *name) {
    panorama *found = *find_place(self, name);
    return found && strcmp(found->name.text, name) == 0 ? found : NULL;
}

bool store_check_room(store *self, const panorama *entry, problem *why) {
    const panorama *old = store_find(self, entry->name.text);
    uint64_t room = self->max_bytes - self->bytes + (old ? count_bytes(old) : 0);
    if (!old && self->count == MAX_IMAGES)
        return refuse(why, 507, "the server holds its limit of %d images: delete one", MAX_IMAGES);
    if (count_bytes(entry) > room)
        return refuse(why, 507,
                      "the image needs %" PRIu64 " bytes on the device, and %" PRIu64
                      " bytes are left",
                      count_bytes(entry), room);
    return true;
}

bool store_put(store *self, panorama *entry) {
    bool is_replacement = store_remove(self, entry->name.text);
    panorama **place = find_place(self, entry->name.text);
    entry->version = ++self->last_version;
    entry->next = *place;
    *place = panorama_retain(entry);
    self->count++;
    self->bytes += count_bytes(entry);
    return is_replacement;
}

static void remove_at(store *self, panorama **place) {
    panorama *entry = *place;
    *place = entry->next;
    self->count--;
    self->bytes -= count_bytes(entry);
    panorama_release(entry);
}

bool store_remove(store *self, const char *name) {
    panorama **place = find_place(self, name);
    bool is_there = *place && strcmp((*place)->name.text, name) == 0;
    if (is_there)
        remove_at(self, place);
    return is_there;
}

void store_clear(store *self) {
    while (self->first)
        remove_at(self, &self->first);
}

/* A name is UTF-8 without control characters, so JSON needs only these two escaped. */
static void print_name(const char *name, FILE *out) {
    for (; *name; name++) {
        if (*name == '"' || *name == '\\')
            putc_unlocked('\\', out);
        putc_unlocked(*name, out);
    }
}

void store_print(const store *self, FILE *out) {
    fputc('[', out);
    for (const panorama *entry = self->first; entry; entry = entry->next) {
        fputs("\n  {\"name\": \"", out);
        print_name(entry->name.text, out);
        fprintf(out, "\", \"width\": %u, \"height\": %u, \"version\": %" PRIu64,
                entry->header.width, entry->header.height, entry->version);
        if (*entry->reduced_from)
            fprintf(out, ", \"reduced_from\": \"%s\"", entry->reduced_from);
        fputs(entry->next ? "}," : "}\n", out);
    }
    fputs("]\n", out);
}
