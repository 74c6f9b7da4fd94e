/*
 * A virtual GPU gets a call's buffers from the judge, and gives the outputs back, through a file
 * that only those two have. The worker allocates the buffers and never relays them, so the
 * candidate, which shares its process, can alter neither what goes in nor what is judged.
 */
#ifndef KERNVET_RUN_CALL_STORE_H
#define KERNVET_RUN_CALL_STORE_H

#include "run/call/runner.h"

/* Writes the inputs, for a call that has been laid out. */
bool store_write(PendingCall *call, Finding *fault);

/*
 * Tells the device where the worker has put the buffers, and what they hold. `request` is
 * CONTROL_LOAD or CONTROL_BEGIN.
 */
bool store_announce(PendingCall *call, ControlRequest *request, Finding *fault);

/* Puts the device's report on each buffer, and its record of accesses, in the outcome. */
bool store_collect_evidence(PendingCall *call);

/* The outputs of a sampled call. */
bool store_read_pieces(PendingCall *call);

#endif
