/*
 * Shows a host that uses the target of an asynchronous copy without waiting for it. The pages that
 * the copy fills are shut, in the host's mapping only, until the host next waits for anything. A
 * fault on one is passed on to the device, which judges it, and the program goes on.
 */
#ifndef KERNVET_CUDART_GUARD_H
#define KERNVET_CUDART_GUARD_H

#include <stddef.h>

/* Does nothing unless the bytes are pinned memory. */
void guard_pending_copy(const void *target, size_t size);
void guard_lift(void);

#endif
