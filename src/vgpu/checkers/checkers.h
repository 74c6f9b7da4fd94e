/*
 * The checkers look for what a GPU would let pass in silence: races, missing waits, uninitialised
 * values, bytes that are never read or written. They change nothing that a program computes. Each
 * has a file of its own, owns its state, and learns of the program only through events. An Observer
 * is all of them together.
 *
 * There are two sources of events. Running kernels announce theirs through exec/events.h. The
 * device announces the host's calls through this header, which is all that it sees of the folder.
 */
#ifndef KERNVET_VGPU_CHECKERS_CHECKERS_H
#define KERNVET_VGPU_CHECKERS_CHECKERS_H

#include "vgpu/exec/events.h"
#include "vgpu/exec/timeline.h"
#include "vgpu/profile/profile.h"

/* A race between the host's calls goes to `fault`, unless that has a fault already. */
Observer *observer_create(Memory *memory, Timeline *timeline, Finding *fault);

/* After the memory has been destroyed. */
void observer_destroy(Observer *observer);

/* From now on, waived findings are passed over, and large allocations are followed less closely. */
void observer_serve_session(Observer *observer, Waivers *waivers);

/* Turns checkers on and off. */
void observer_configure(Observer *observer, const ControlRequest *settings);

/* Adds the findings so far to a report. The profile, if there is one, lasts until observer_forget.
 */
void observer_report(Observer *observer, DeviceReport *report);
Profiler *observer_profile(const Observer *observer);
void observer_forget(Observer *observer);

/* The region has become one of the judge's buffers, and its bytes have this taint. */
void observe_watch(Observer *observer, const Region *region, Taint taint);

/* Of a part of such a buffer: TOUCH_ flags for each byte, if observed, and all their taints. */
const uint8_t *observer_touches(Observer *observer, const Region *region, AddressRange part);
Taint observer_taint(Observer *observer, const Region *region, AddressRange part);

/* Runs a launch, under the checkers that are on. True if the host must keep off some memory. */
bool observe_launch(Observer *observer, Launch *launch);

/* Runs the second portion of such a launch, with no checkers. */
void observe_unchecked_rest(Observer *observer, Launch *launch);

/*
 * The timeline's current operation is about to access bytes that the region holds, as the TOUCH_
 * flag says. False if it races, or cannot be checked.
 */
bool observe_transfer(Observer *observer, const Region *region, AddressRange range, uint8_t touch,
                      Finding *fault);

/* A copy or memset is done. An address of 0 stands for the host's own memory, or for a pattern. */
void observe_copied(Observer *observer, uint64_t to, uint64_t from, uint64_t size);

/* A library has read an operand, computed an operator, or written a result. */
void observe_library_transfer(Observer *observer, AddressRange range, bool writes);
void observe_library_operator(Observer *observer);

/* Whether work that the stream does not wait for conflicts with giving up the whole region. */
bool observe_release(Observer *observer, uint64_t stream, const Region *region);

/* A reserved range that had `old` as its window has a new one. False without memory. */
bool observe_window(Observer *observer, const Region *region, AddressRange old);

void observe_new_stream(Observer *observer, bool blocking);

/* The host has waited for some work, or has freed memory. */
void observe_host_wait(Observer *observer);
void observe_free(Observer *observer);

/* The ranges that the host must not touch unseen, and its access to one of them. */
size_t observer_list_shared(const Observer *observer, AddressRange ranges[MAX_PINNED_USES]);
void observe_host_access(Observer *observer, uint64_t stream, uint64_t address, AccessKind kind);

void observe_tensor(Observer *observer, uint64_t stream, const Region *region, TensorEvent event);

/* The bytes of pinned and managed memory that have changed since this was last asked. */
uint64_t observer_mapped_changes(Observer *observer);

#endif
