/* What a worker does to itself once its device is open, before it loads a candidate. */
#ifndef KERNVET_RUN_WORKER_CONFINE_H
#define KERNVET_RUN_WORKER_CONFINE_H

#include "base/error.h"

/*
 * Gives up starting processes and programs, in every thread. The sandbox had to leave that open,
 * to start the worker itself and for a driver's helpers.
 */
bool confine_process(Error *error);

#endif
