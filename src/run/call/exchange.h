/*
 * The file through which a call's buffers go to a worker and come back, each between guard bands.
 * The judge reads and writes it, and never maps it: a worker could shrink it, or change it later.
 */
#ifndef KERNVET_RUN_CALL_EXCHANGE_H
#define KERNVET_RUN_CALL_EXCHANGE_H

#include "run/call/runner.h"

/* Lays out call->request, and writes its arguments. A virtual GPU's inputs are left to store.h. */
bool exchange_write(PendingCall *call, Finding *fault);

/* The arguments as they now stand in the file, with the addresses that the worker claims. */
bool exchange_read_table(const PendingCall *call, WireArgument *arguments, Finding *fault);

/* Reads the outputs, and checks the inputs and the guard bands. */
bool exchange_read(const PendingCall *call, Finding *fault);

#endif
