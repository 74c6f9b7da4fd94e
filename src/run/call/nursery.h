/*
 * A Python that has imported PyTorch, and from which workers are forked: see run/sandbox/birth.h.
 * Whenever it cannot serve, a worker starts in the usual way.
 */
#ifndef KERNVET_RUN_CALL_NURSERY_H
#define KERNVET_RUN_CALL_NURSERY_H

#include "base/process.h"
#include "run/build/python.h"

/* Starts as all zeros. */
typedef struct {
    Arena arena;
    const char *program; /* of its Python; NULL until one was tried */
    int channel;         /* -1 if that failed */
    Process process;     /* unless it is our parent's */
    bool was_sought;     /* by nursery_open */
} Nursery;

/* The channel for workers of this Python, or -1. The first Python that suits gets the nursery. */
int nursery_channel(Nursery *nursery, const Python *python);

/* Starts it for children to inherit, unless that has been tried. No Python need be there. */
void nursery_open(Nursery *nursery);

/* After a failure, so that no later worker waits for it. */
void nursery_give_up(Nursery *nursery);

/* Adds a running nursery to the options of a kernvet child.
 * Returns the setting for its environment, or NULL. */
const char *nursery_bequeath(const Nursery *nursery, Arena *arena, ProcessOptions *options);

/* The nursery that our parent passed, or else a new one. */
Nursery nursery_inherit(void);
void nursery_close(Nursery *nursery);

#endif
