/* The registry of live handles. */
#include <search.h>
#include <stdlib.h>

#include "driver/cpu/capture.h"

static void *registry; /* A search tree of every object, by address. */
static weir__list device_objects;

static int compare_addresses(const void *a, const void *b) {
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static weir__list *objects_of(CUcontext context) {
    return context ? &context->objects : &device_objects;
}

void *weir__cpu_create(const cpu_type *type, size_t size, CUcontext context) {
    cpu_object *object = calloc(1, size);
    if (!object || !tsearch(object, &registry, compare_addresses)) {
        free(object);
        return NULL;
    }
    object->type = type;
    object->context = context;
    weir__list_push(objects_of(context), &object->link);
    return object;
}

void *weir__cpu_find(const cpu_type *type, const void *handle) {
    cpu_object *const *found = tfind(handle, &registry, compare_addresses);
    return found && (*found)->type == type ? *found : NULL;
}

void weir__cpu_destroy(void *object) {
    cpu_object *header = object;
    tdelete(header, &registry, compare_addresses);
    weir__list_remove(objects_of(header->context), &header->link);
    header->type->destroy(object);
}

void weir__cpu_destroy_all(CUcontext context) {
    /* Newest first: an object is made after its parts, and destroys them itself. */
    const weir__list *objects = objects_of(context);
    while (objects->last)
        weir__cpu_destroy(WEIR__ITEM(objects->last, cpu_object, link));
}

CUresult weir__cpu_destroy_handle(const cpu_type *type, const void *handle) {
    CUcontext current = NULL;
    if (type->needs_context)
        CPU_TRY(weir__cpu_current(&current));
    cpu_object *object = weir__cpu_find(type, handle);
    if (!object)
        return CUDA_ERROR_INVALID_HANDLE;
    if (type->is_unsafe && weir__cpu_error(object->context) == CUDA_SUCCESS)
        CPU_TRY(weir__cpu_check_unsafe());
    if (type->is_draining) {
        weir__cpu_drain();
        if (!weir__cpu_find(type, handle))
            return CUDA_ERROR_INVALID_HANDLE;
    }
    CUresult error = weir__cpu_error(object->context);
    weir__cpu_destroy(object);
    return error;
}
