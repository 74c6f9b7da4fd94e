/*
 * The stand-in also answers to the driver's names. Each call is made through the runtime's, whose
 * streams, events and pointers the driver shares.
 */
#ifndef KERNVET_CUDART_DRIVER_H
#define KERNVET_CUDART_DRIVER_H

#include "cudart/context.h"

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

/* Yields the result of a runtime call as the driver's, and leaves the runtime's last error alone.
 */
#define AS_DRIVER(call) (driver_enter(), driver_leave(call))
void driver_enter(void);
CUresult driver_leave(cudaError_t error);

/* The same, with the context locked meanwhile. */
#define AS_LOCKED_DRIVER(call) (context_lock(), driver_unlock(AS_DRIVER(call)))
static inline CUresult driver_unlock(CUresult result)
{
    context_unlock();
    return result;
}

/* The runtime's form of a launch, which shares the driver's attributes. */
cudaLaunchConfig_t driver_convert_config(const CUlaunchConfig *config);

#endif
