/*
 * The program's own memory, pinned in place.
 *
 * The driver refuses to register a byte twice, for any context, so one table for the process holds
 * weir's *registrations*. A *pin* is one buffer's claim on a range. It shares the registrations
 * that it overlaps, and registers the gaps between them. These are exact to the byte: rounded to
 * pages they would take in parts of other allocations, which the driver could then no longer copy.
 *
 * Unregistering waits for the device. So a registration that has lost its last pin is only *due*,
 * until the context that made it has a quiet moment (context/quiet.h). Freeing registered memory
 * would leave the device with its old pages, so a pin's owner is told only once each of its
 * registrations has gone, or lies wholly inside a live pin that is not a part of its own.
 */
#ifndef WEIR_MEMORY_REGISTRATION_H
#define WEIR_MEMORY_REGISTRATION_H

#include "core/scope.h"
#include "core/user_data.h"

/* Constant from weir__pin_take() until weir__pin_drop(). Zero is a pin that holds nothing. */
typedef struct weir__pin {
    weir__list claims;   /* One for each registration. */
    CUdeviceptr address; /* Of its first byte, or 0 if the device cannot reach all of it. */
} weir__pin;

/*
 * Inside a scope. Memory that the driver refuses is no failure: it leaves `address` at 0. A due
 * registration that is in the way is unregistered at once, if `may_wait`. `has_destroy` says
 * whether `owner` is going to get one. Drop the pin even after a failure.
 */
weir_status weir__pin_take(weir__pin *pin, weir__user_data *owner, void *host, size_t size,
                           bool has_destroy, bool may_wait);

/* Never reaches the driver, so a handle's `finalize` may call it. */
void weir__pin_drop(weir__pin *pin);

/* Whether a part of the pin lies in two registrations, which no copy or fill of the driver's may.
 */
bool weir__pin_has_seam(const weir__pin *pin, const void *start, uint64_t size);

/* Whether any of these bytes is in a registration. It is listed for as long as the driver has it.
 */
bool weir__is_registered(const weir_context *context, uintptr_t start, size_t size);

/* How many have gone so far. If that changes, an earlier answer of the driver's may be outdated. */
uint64_t weir__count_unregistered(void);

weir__need weir__unpin_need(weir_context *context);

/* Unregisters the context's oldest due registration, and so waits. False if there was none. */
bool weir__unpin_one(weir_context *context);

#endif
