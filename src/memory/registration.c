#include "memory/registration.h"

typedef struct range {
    uintptr_t start, end;
} range;

typedef struct registration {
    weir_context *context; /* It holds this, as the driver unregisters when a context ends. */
    range bytes;
    weir__link link;

    unsigned num_pins;
    weir__list covers;  /* Claims of live pins that contain all of it. */
    weir__list waiting; /* Claims of dropped pins, whose owners cannot be told yet. Latest first. */
    bool is_stale;      /* Its pages may no longer be the ones at its addresses. */
    uint64_t due_since;
    weir__link due_link; /* In the context's `due_registrations`, while it has no pin. */
} registration;

/* It retains the owner, and holds the owner's context. */
typedef struct claim {
    registration *target;
    weir__user_data *owner;
    range bytes; /* All of its pin's. */
    bool has_destroy;
    bool is_cover;
    weir__link link;       /* In its pin, and then in `waiting`. */
    weir__link cover_link; /* In `covers`. */
} claim;

/* Held to add or remove a registration, and across the driver's calls for that. */
static pthread_mutex_t change_lock = PTHREAD_MUTEX_INITIALIZER;
/* Guards the table, and all that changes in a registration. Never held across a driver call. */
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static weir__list tables[2]; /* By address: the GPUs' driver's, and the CPU device's. */
static _Atomic uint64_t num_unregistered;

static bool contains(range outer, range inner) {
    return outer.start <= inner.start && inner.end <= outer.end;
}

/*
 * Whether the owner of `dropped` can be told although `cover` keeps the registration. Not if that
 * owner may free the cover's memory: if the cover is a part of it, or the same with no owner to
 * take over.
 */
static bool relieves(const claim *cover, const claim *dropped) {
    return !contains(dropped->bytes, cover->bytes) ||
           (cover->has_destroy && contains(cover->bytes, dropped->bytes));
}

static weir__list *table_of(const weir_context *context) {
    return &tables[context->info.is_cpu != 0];
}

/* With either lock. The first that ends after `address`, or NULL. */
static registration *find_from(const weir_context *context, uintptr_t address) {
    WEIR__EACH (each, table_of(context), registration, link)
        if (each->bytes.end > address)
            return each;
    return NULL;
}

bool weir__is_registered(const weir_context *context, uintptr_t start, size_t size) {
    pthread_mutex_lock(&table_lock);
    const registration *found = find_from(context, start);
    const bool is_registered = found && found->bytes.start < start + size;
    pthread_mutex_unlock(&table_lock);
    return is_registered;
}

uint64_t weir__count_unregistered(void) {
    return num_unregistered;
}

/* Without the table's lock, as this can start a context's teardown. */
static void free_claims(const weir__list *claims) {
    WEIR__EACH (each, claims, claim, link) {
        weir_context *context = each->owner->handle.context;
        weir_release(each->owner);
        weir__free(each);
        weir__context_drop_holder(context);
    }
}

/* With `change_lock`, for one that the driver does not have, and that is not due. */
static void forget(registration *self) {
    weir_context *context = self->context;
    pthread_mutex_lock(&table_lock);
    weir__list_remove(table_of(context), &self->link);
    num_unregistered++;
    pthread_mutex_unlock(&table_lock);
    context->pinned_bytes -= self->bytes.end - self->bytes.start;
    free_claims(&self->waiting);
    weir__free(self);
    weir__context_drop_holder(context);
}

/* With `change_lock`, for a due one. Its context may be another than the caller's. */
static void unregister(registration *self, bool is_in_scope) {
    weir__scope scope = {0};
    if (!is_in_scope)
        (void)weir__enter_unchecked(self->context, &scope);
    WEIR__CU_LOGGED(self->context, MemHostUnregister, (void *)self->bytes.start);
    if (scope.is_complete)
        weir__leave(&scope);
    /* Only now, so that the context counts as busy for as long as the call takes. */
    pthread_mutex_lock(&table_lock);
    weir__list_remove(&self->context->due_registrations, &self->due_link);
    pthread_mutex_unlock(&table_lock);
    forget(self);
}

weir__need weir__unpin_need(weir_context *context) {
    pthread_mutex_lock(&table_lock);
    const registration *oldest =
        WEIR__ITEM(context->due_registrations.first, registration, due_link);
    const uint64_t since = oldest ? oldest->due_since : 0;
    pthread_mutex_unlock(&table_lock);
    if (!since)
        return WEIR__NOT_NEEDED;
    return weir__now() - since > WEIR__PATIENCE_NS ? WEIR__NOW : WEIR__SOON;
}

bool weir__unpin_one(weir_context *context) {
    /* Another thread may hold `change_lock` for milliseconds, which a pause should not wait for. */
    if (!weir__unpin_need(context))
        return false;
    pthread_mutex_lock(&change_lock);
    pthread_mutex_lock(&table_lock);
    registration *oldest = WEIR__ITEM(context->due_registrations.first, registration, due_link);
    pthread_mutex_unlock(&table_lock);
    if (oldest)
        unregister(oldest, true);
    pthread_mutex_unlock(&change_lock);
    return oldest != NULL;
}

/* One call of weir__pin_take(), which holds `change_lock`. */
typedef struct request {
    weir_context *context;
    weir__pin *pin;
    weir__user_data *owner;
    range bytes;
    bool has_destroy;
    bool may_wait;
    bool is_reachable; /* All of it so far. */
    claim *spare;      /* Allocated ahead, so that nothing fails after the driver's call. */
} request;

/* With the table's lock. Returns the claims that no longer have to wait. */
static weir__list add_claim(request *r, registration *target) {
    claim *added = r->spare;
    r->spare = NULL;
    *added = (claim){target, weir_retain(r->owner), r->bytes, r->has_destroy,
                     contains(r->bytes, target->bytes)};
    r->context->num_holders++;
    weir__list_push(&r->pin->claims, &added->link);
    target->num_pins++;
    weir__list told = {0};
    if (!added->is_cover)
        return told;
    weir__list_push(&target->covers, &added->cover_link);
    WEIR__EACH (each, &target->waiting, claim, link) {
        if (!relieves(added, each))
            continue;
        weir__list_remove(&target->waiting, &each->link);
        weir__list_push(&told, &each->link);
    }
    return told;
}

/* Registers `gap`, which lies before `next`, or is last if that is NULL. */
static weir_status fill_gap(request *r, range gap, registration *next) {
    weir_context *context = r->context;
    registration *added = weir__alloc(sizeof *added);
    if (!added)
        return WEIR_ERR_OUT_OF_MEMORY;
    *added = (registration){context, gap};
    context->num_holders++;
    context->pinned_bytes += gap.end - gap.start;
    weir__list *table = table_of(context);
    pthread_mutex_lock(&table_lock);
    weir__list_insert(table, next ? next->link.prev : table->last, &added->link);
    pthread_mutex_unlock(&table_lock);

    const CUresult result =
        context->cu->MemHostRegister((void *)gap.start, gap.end - gap.start,
                                     CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
    if (result != CUDA_SUCCESS) {
        forget(added);
        r->is_reachable = false;
        return weir__driver_is_fault(result) ? weir__fail_result(context, result, "MemHostRegister")
                                             : WEIR_OK;
    }
    pthread_mutex_lock(&table_lock);
    add_claim(r, added);
    pthread_mutex_unlock(&table_lock);
    return WEIR_OK;
}

/* With the table's lock. Whether the program still waits to hear that it may free all of it. */
static bool is_owned(const registration *self) {
    WEIR__EACH (each, &self->waiting, claim, link)
        if (each->is_cover && each->owner->destroy)
            return true;
    return false;
}

/*
 * False if `target` has to go instead. A due one without an owner may be of memory that has been
 * freed and allocated again, and one that holds only a part of the range would leave it a seam.
 */
static bool share(request *r, registration *target) {
    weir__list told = {0};
    pthread_mutex_lock(&table_lock);
    const bool is_due = !target->num_pins;
    target->is_stale |= (is_due && !is_owned(target)) || target->context->fault;
    const bool is_shared =
        !is_due || !r->may_wait || (!target->is_stale && contains(target->bytes, r->bytes));
    if (is_shared && is_due)
        weir__list_remove(&target->context->due_registrations, &target->due_link);
    if (is_shared) {
        r->is_reachable &= !target->is_stale;
        told = add_claim(r, target);
    }
    pthread_mutex_unlock(&table_lock);
    free_claims(&told);
    return is_shared;
}

static weir_status claim_all(request *r) {
    for (uintptr_t at = r->bytes.start; at < r->bytes.end;) {
        if (!r->spare)
            r->spare = weir__alloc(sizeof *r->spare);
        if (!r->spare)
            return WEIR_ERR_OUT_OF_MEMORY;
        registration *next = find_from(r->context, at);
        const bool is_inside = next && next->bytes.start < r->bytes.end;
        /* This comes before the gap, which is larger if `next` goes. */
        if (is_inside && !share(r, next)) {
            unregister(next, next->context == r->context);
            continue;
        }
        const range gap = {at, is_inside ? next->bytes.start : r->bytes.end};
        if (gap.start < gap.end && !r->spare)
            r->spare = weir__alloc(sizeof *r->spare);
        if (gap.start < gap.end)
            WEIR__TRY(r->spare ? fill_gap(r, gap, next) : WEIR_ERR_OUT_OF_MEMORY);
        at = is_inside ? next->bytes.end : r->bytes.end;
    }
    return WEIR_OK;
}

/* Some devices see each registration at an address of its own, and then several are not one run. */
static weir_status find_address(const request *r) {
    CUpointer_attribute name = CU_POINTER_ATTRIBUTE_DEVICE_POINTER;
    CUdeviceptr first = 0;
    WEIR__EACH (each, &r->pin->claims, claim, link) {
        const uintptr_t host = WEIR__MAX(each->target->bytes.start, r->bytes.start);
        CUdeviceptr address = 0;
        WEIR__TRY(WEIR__CU(r->context, PointerGetAttributes, 1, &name, (void *[]){&address}, host));
        const CUdeviceptr implied = address - (host - r->bytes.start);
        if (!address || (first && first != implied))
            return WEIR_OK;
        first = implied;
    }
    r->pin->address = first;
    return WEIR_OK;
}

weir_status weir__pin_take(weir__pin *pin, weir__user_data *owner, void *host, size_t size,
                           bool has_destroy, bool may_wait) {
    const range bytes = {(uintptr_t)host, (uintptr_t)host + size};
    request r = {owner->handle.context, pin, owner, bytes, has_destroy, may_wait,
                 .is_reachable = true};
    pthread_mutex_lock(&change_lock);
    const weir_status status = claim_all(&r);
    pthread_mutex_unlock(&change_lock);
    weir__free(r.spare);
    return status == WEIR_OK && r.is_reachable ? find_address(&r) : status;
}

/* With the table's lock. */
static bool must_wait(const claim *dropped) {
    WEIR__EACH (cover, &dropped->target->covers, claim, cover_link)
        if (relieves(cover, dropped))
            return false;
    return dropped->owner->destroy != NULL;
}

void weir__pin_drop(weir__pin *pin) {
    weir__list told = {0};
    pthread_mutex_lock(&table_lock);
    WEIR__EACH (each, &pin->claims, claim, link) {
        registration *target = each->target;
        weir__list_remove(&pin->claims, &each->link);
        if (each->is_cover)
            weir__list_remove(&target->covers, &each->cover_link);
        if (must_wait(each))
            weir__list_insert(&target->waiting, NULL, &each->link);
        else
            weir__list_push(&told, &each->link);
        if (--target->num_pins)
            continue;
        target->due_since = weir__now();
        weir__list_push(&target->context->due_registrations, &target->due_link);
        /* Under the lock, as the registration may be all that keeps that context alive. */
        weir__maintenance_request(target->context);
    }
    pthread_mutex_unlock(&table_lock);
    free_claims(&told);
}

bool weir__pin_has_seam(const weir__pin *pin, const void *start, uint64_t size) {
    const range part = {(uintptr_t)start, (uintptr_t)start + size};
    WEIR__EACH (each, &pin->claims, claim, link)
        if (part.start < each->target->bytes.end && each->target->bytes.end < part.end)
            return true;
    return false;
}
