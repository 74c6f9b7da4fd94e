/* A project's file of findings that it knows of, each with a reason: see docs/reference/tests.md.
 */
#ifndef KERNVET_TOOLS_SESSION_WAIVERS_H
#define KERNVET_TOOLS_SESSION_WAIVERS_H

#include "base/arena.h"
#include "contract/waiver.h"

#define WAIVERS_NAME "kernvet-waivers.yaml"

typedef struct {
    Waiver waiver;
    const char *reason;
    bool is_used;
} ListedWaiver;

typedef struct {
    ListedWaiver *items;
    size_t count;
} WaiverList;

/* With no `path`, the nearest file of that name in or above this folder, within its repository. */
bool waivers_read(Arena *arena, const char *path, WaiverList *list, Error *error);

/* The one that covers a finding, or NULL. */
ListedWaiver *waivers_find(const WaiverList *list, const Finding *finding);

#endif
