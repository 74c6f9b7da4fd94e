/* The judge's side of launching kernels that come without host code. */
#ifndef KERNVET_RUN_CALL_LAUNCHES_H
#define KERNVET_RUN_CALL_LAUNCHES_H

#include "run/call/runner.h"

/* Which kernels run, and what they must take. */
WireProgram launches_describe(const Runner *runner);

/* Completes a request that exchange_write has made. Does nothing for a runner without launches. */
bool launches_write(PendingCall *call, Finding *fault);

#endif
