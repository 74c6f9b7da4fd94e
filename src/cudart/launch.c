#include "cudart/launch.h"

#include "cudart/guard.h"

#include <string.h>

/* Arguments of a launch may themselves launch, so configurations nest. */
enum { MAX_NESTED_LAUNCHES = 16 };

static _Thread_local cudaLaunchConfig_t pushed[MAX_NESTED_LAUNCHES];
static _Thread_local unsigned pushed_count;

/* Priorities and cache policies are advice. */
static cudaError_t apply_attribute(const cudaLaunchAttribute *attribute,
                                   LaunchDescription *description)
{
    switch (attribute->id) {
    case cudaLaunchAttributeCooperative:
        description->cooperative = attribute->val.cooperative != 0;
        return cudaSuccess;
    case cudaLaunchAttributeClusterDimension:
        memcpy(description->cluster, &attribute->val.clusterDim, sizeof description->cluster);
        return cudaSuccess;
    case cudaLaunchAttributeProgrammaticStreamSerialization:
        description->programmatic = attribute->val.programmaticStreamSerializationAllowed != 0;
        return cudaSuccess;
    case cudaLaunchAttributeAccessPolicyWindow:
        return stream_check_window(&attribute->val.accessPolicyWindow);
    case cudaLaunchAttributeProgrammaticEvent:
    case cudaLaunchAttributeLaunchCompletionEvent:
    case cudaLaunchAttributeDeviceUpdatableKernelNode:
        return context_unsupported("launch attributes that record events or update graphs");
    default: return cudaSuccess;
    }
}

cudaError_t launch_describe(const void *function, const cudaLaunchConfig_t *config,
                            LaunchBuffer *buffer, Work *work)
{
    Kernel *kernel = NULL;
    cudaError_t error = registry_kernel(function, &kernel);
    if (error) {
        return error;
    }
    LaunchDescription *description = (LaunchDescription *)buffer->bytes;
    size_t size = sizeof *description + kernel->description->parameter_bytes;
    memset(description, 0, size);
    memcpy(description->grid, &config->gridDim, sizeof description->grid);
    memcpy(description->block, &config->blockDim, sizeof description->block);
    memcpy(description->cluster, kernel->cluster, sizeof description->cluster);
    description->dynamic_shared_bytes = config->dynamicSmemBytes;
    for (unsigned i = 0; i < config->numAttrs && !error; i++) {
        error = apply_attribute(&config->attrs[i], description);
    }
    *work = (Work){WORK_LAUNCH, .launch = {kernel, description, size}};
    return error;
}

cudaError_t launch_set_arguments(Work *work, void **arguments)
{
    const KernelDescription *kernel = work->launch.kernel->description;
    for (uint32_t i = 0; arguments && i < kernel->parameter_count; i++) {
        ParameterPlace place = kernel->parameters[i];
        memcpy(work->launch.description->parameters + place.offset, arguments[i], place.size);
    }
    return context_require(arguments || kernel->parameter_count == 0, cudaErrorInvalidValue);
}

cudaError_t launch_run(const Work *work, const Stream *stream)
{
    context_lock();
    memcpy(context_staging(), work->launch.description, work->launch.size);
    uint64_t results[3] = {0};
    const Kernel *kernel = work->launch.kernel;
    cudaError_t error =
        CALL(CALL_LAUNCH, stream->number, results, kernel->number, kernel->is_librarys);
    if (results[0]) {
        guard_renew();
    }
    context_unlock();
    return error;
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *function,
                                void **arguments)
{
    LaunchBuffer buffer;
    Work work;
    cudaError_t error = launch_describe(function, config, &buffer, &work);
    error = error ? error : launch_set_arguments(&work, arguments);
    return error ? error : work_submit(&work, config->stream);
}

cudaError_t cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **arguments,
                             size_t shared, cudaStream_t stream)
{
    return cudaLaunchKernelExC(&(cudaLaunchConfig_t){grid, block, shared, stream, NULL, 0},
                               function, arguments);
}

cudaError_t cudaLaunchCooperativeKernel(const void *function, dim3 grid, dim3 block,
                                        void **arguments, size_t shared, cudaStream_t stream)
{
    cudaLaunchAttribute cooperative = {.id = cudaLaunchAttributeCooperative, .val.cooperative = 1};
    return cudaLaunchKernelExC(&(cudaLaunchConfig_t){grid, block, shared, stream, &cooperative, 1},
                               function, arguments);
}

// NOLINTBEGIN(bugprone-reserved-identifier): what <<<...>>> compiles to

EXPORTED unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared,
                                              cudaStream_t stream)
{
    pushed[pushed_count++ % MAX_NESTED_LAUNCHES] =
        (cudaLaunchConfig_t){grid, block, shared, stream, NULL, 0};
    return 0;
}

EXPORTED cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared,
                                                void *stream)
{
    const cudaLaunchConfig_t *config = &pushed[--pushed_count % MAX_NESTED_LAUNCHES];
    *grid = config->gridDim;
    *block = config->blockDim;
    *shared = config->dynamicSmemBytes;
    *(cudaStream_t *)stream = config->stream;
    return cudaSuccess;
}

/* A kernel's handle is its host function. */
EXPORTED cudaError_t __cudaGetKernel(const void **kernel, const void *function)
{
    *kernel = function;
    return cudaSuccess;
}

EXPORTED cudaError_t __cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                                        size_t shared, cudaStream_t stream)
{
    return cudaLaunchKernel(kernel, grid, block, arguments, shared, stream);
}

// NOLINTEND(bugprone-reserved-identifier)
