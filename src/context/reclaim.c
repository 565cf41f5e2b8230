#include "context/reclaim.h"

#include "base/driver_ban.h"
#include "memory/device_memory.h"
#include "memory/registration.h"
#include "queue/gate.h"
#include "queue/poll.h"

static bool dispose_dead(weir_context *context) {
    pthread_mutex_lock(&context->maintenance.lock);
    weir__list dead = weir__list_take(&context->maintenance.dead);
    pthread_mutex_unlock(&context->maintenance.lock);

    /*
     * A destructor of the program's may run here. Ban driver calls, or one that reclaims memory
     * would deadlock on `work_lock`.
     */
    const char *driver_ban = weir__driver_ban;
    const weir__call_name name = weir__this_call;
    weir__driver_ban = "a destructor";
    WEIR__EACH (handle, &dead, weir__handle, link) {
        handle->cls->dispose(handle);
        weir__this_call = name;
        weir__free(handle);
    }
    weir__driver_ban = driver_ban;
    return dead.first != NULL;
}

bool weir__reclaim_without_waiting(weir_context *context) {
    const bool has_disposed = dispose_dead(context);
    weir__memory_pool_trim(context, weir__cache_limit(context));
    return weir__cache_release_memory(context, false) || has_disposed;
}

/*
 * Destroying an array waits for all work on the GPU. So does cuCtxSynchronize, but that would
 * invalidate any capture that other code has open. With deferred mapping the array needs no memory,
 * of which there may be none.
 */
static bool await_device(weir_context *context) {
    const bool can_defer =
        weir__attribute(context, CU_DEVICE_ATTRIBUTE_DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED);
    const CUDA_ARRAY3D_DESCRIPTOR small = {.Width = 64,
                                           .Height = 64,
                                           .Format = CU_AD_FORMAT_UNSIGNED_INT8,
                                           .NumChannels = 4,
                                           .Flags = can_defer ? CUDA_ARRAY3D_DEFERRED_MAPPING : 0};
    CUarray array;
    return WEIR__CU_LOGGED(context, Array3DCreate, &array, &small) &&
           WEIR__CU_LOGGED(context, ArrayDestroy, array);
}

bool weir__end_quarantine(weir_context *context) {
    const weir__list taken = weir__cache_take_quarantine(context);
    const bool is_safe = !taken.first || await_device(context) || context->fault;
    const char *driver_ban = weir__driver_ban;
    const weir__call_name name = weir__this_call;
    weir__driver_ban = "a destructor";
    WEIR__EACH (cached, &taken, weir__cached, by_age)
        (is_safe ? cached->destroy : weir__cache_quarantine)(context, cached);
    weir__driver_ban = driver_ban;
    weir__this_call = name;
    return is_safe;
}

static void give_back(weir_context *context, bool may_wait) {
    pthread_mutex_lock(&context->maintenance.work_lock);
    weir__queues_poll(context, true);
    if (may_wait)
        weir__end_quarantine(context);
    while (may_wait && weir__unpin_one(context))
        continue;
    dispose_dead(context);
    weir__cache_release_memory(context, true);
    while (may_wait && weir__cache_destroy_one(context, WEIR__TO_NOTHING))
        continue;
    weir__memory_pool_trim(context, 0);
    pthread_mutex_unlock(&context->maintenance.work_lock);
}

void weir__trim(weir_context *context) {
    give_back(context, true);
}

bool weir__reclaim(weir_context *context, weir__shortage shortage, unsigned num_tries) {
    if (weir__driver_ban || num_tries > 1)
        return false;
    const bool may_wait = num_tries == 1;
    if (may_wait && ((!weir__cache_holds(context, shortage == WEIR__PINNED_MEMORY) &&
                      !weir__has_quarantine(context)) ||
                     weir__gates_need_this_thread(context)))
        return false;
    give_back(context, may_wait);
    return true;
}
