/* Kernel launches, which are described first so that a graph can keep them. */
#ifndef KERNVET_CUDART_LAUNCH_H
#define KERNVET_CUDART_LAUNCH_H

#include "cudart/work.h"

typedef struct {
    _Alignas(LaunchDescription) char bytes[sizeof(LaunchDescription) + MAX_PARAMETER_BYTES];
} LaunchBuffer;

/* The work points into the buffer, and its parameters are all zeros. */
cudaError_t launch_describe(const void *function, const cudaLaunchConfig_t *config,
                            LaunchBuffer *buffer, Work *work);
cudaError_t launch_set_arguments(Work *work, void **arguments);
cudaError_t launch_run(const Work *work, const Stream *stream);

#endif
