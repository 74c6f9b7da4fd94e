/*
 * The host and the device share pinned and managed memory. Work is done here as it is submitted,
 * but on a GPU it may happen at any time until the host has waited for it. This is the list of what
 * such work uses.
 *
 * A copy's source is compared with what it held, which shows any change by the host. A read leaves
 * no trace, so for the other uses the runtime shuts the pages and tells of the host's accesses.
 */
#ifndef KERNVET_VGPU_CHECKERS_PINNED_H
#define KERNVET_VGPU_CHECKERS_PINNED_H

#include "contract/device.h"
#include "vgpu/exec/timeline.h"

typedef struct {
    AddressRange range;
    Operation operation;
    char *source; /* if a copy reads the range, what it held; else NULL */
} PinnedUse;

/* Starts as all zeros, but for what it points to. */
typedef struct {
    const Memory *memory;
    const Timeline *timeline;
    PinnedUse *uses;
    size_t count;
    bool is_incomplete; /* the host may have done something that was not followed */
} Pinned;

#define ALL_ADDRESSES ((AddressRange){0, UINT64_MAX})

/* The timeline's current operation uses the range. */
void pinned_add(Pinned *pinned, AddressRange range, bool is_source);

/* False if the host has changed a source that lies in the range. */
bool pinned_check(Pinned *pinned, AddressRange range, Error *error);

/* The device has written there, which is not the host's doing. */
void pinned_refresh(Pinned *pinned, AddressRange range);

/* Drops what the host has waited for, and what lies in freed memory. */
void pinned_retire(Pinned *pinned);
void pinned_forget(Pinned *pinned);

/* Fills in the ranges that the host must not touch unseen, and returns their number. */
size_t pinned_list(const Pinned *pinned, AddressRange ranges[MAX_PINNED_USES]);

/* Whether a kernel that is at work there may be talking to the host, which then need not wait. */
bool pinned_is_signalled(const Pinned *pinned, uint64_t address);

/* The host's further accesses to that page will go unseen. */
void pinned_open_page(Pinned *pinned, uint64_t address);

#endif
