/* PTX's state spaces. A generic address names one of them by lying in its window. */
#ifndef KERNVET_VGPU_MEMORY_SPACES_H
#define KERNVET_VGPU_MEMORY_SPACES_H

#include "contract/gpu_model.h"
#include "ptx/module.h"

typedef struct {
    const char *name; /* as in "shared memory" */
    uint64_t window;  /* its first generic address; 0 if it has no window */
    uint64_t origin;  /* what a generic address has more than one of the space itself */
    bool is_common;   /* several threads can write the same byte, and so race */
    bool read_only;
} SpaceInfo;

static const SpaceInfo spaces[] = {
    [SPACE_GENERIC] = {.name = "generic"},
    [SPACE_GLOBAL] = {.name = "global", .is_common = true},
    [SPACE_CONST] = {.name = "constant", .read_only = true},
    [SPACE_SHARED] = {"shared", SHARED_WINDOW, SHARED_WINDOW, .is_common = true},
    [SPACE_LOCAL] = {"local", LOCAL_WINDOW, LOCAL_WINDOW, .is_common = false},
    [SPACE_PARAM] = {"parameter", PARAMETER_WINDOW, 0, .read_only = true},
};

/* Whatever is in no window counts as global, and is then found in an allocation or not. */
static inline PtxSpace space_of_generic(uint64_t address)
{
    for (size_t space = 0; address < DEVICE_ADDRESS_START && space < COUNT_OF(spaces); space++) {
        if (spaces[space].window && address - spaces[space].window < WINDOW_BYTES) {
            return (PtxSpace)space;
        }
    }
    return SPACE_GLOBAL;
}

#endif
