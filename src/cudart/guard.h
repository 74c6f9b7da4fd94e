/*
 * Shows a host that touches pinned or managed memory without waiting for the work that uses it.
 * Those pages are shut, in the host's mapping only, until it has waited. A fault on one is passed
 * on to the device, which judges it; the page is opened, and the program goes on.
 */
#ifndef KERNVET_CUDART_GUARD_H
#define KERNVET_CUDART_GUARD_H

#include "cudart/context.h"

void guard_add(AddressRange range);

/* Shuts just what the device now lists. It uses the staging area. */
void guard_renew(void);

/* After a wait or a free, which can only end uses. */
void guard_release(void);

#endif
