/* The driver's modules, kernels and launches. A CUfunction is a handle that the registry knows. */
#include "base/arena.h"
#include "base/file.h"
#include "cudart/driver.h"
#include "cudart/launch.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    return cuModuleLoadDataEx(module, image, 0, NULL, NULL);
}

CUresult cuModuleLoadFatBinary(CUmodule *module, const void *image)
{
    return cuModuleLoadData(module, image);
}

/* What ptxas has to say goes to the judge, so the logs are empty. */
static void clear_logs(unsigned count, const CUjit_option *options, void **values)
{
    for (unsigned i = 0; i < count; i++) {
        if ((options[i] == CU_JIT_INFO_LOG_BUFFER || options[i] == CU_JIT_ERROR_LOG_BUFFER) &&
            values[i]) {
            *(char *)values[i] = '\0';
        }
    }
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                            CUjit_option *options, void **values)
{
    unsigned most_registers = 0;
    for (unsigned i = 0; i < count; i++) {
        if (options[i] == CU_JIT_MAX_REGISTERS) {
            most_registers = (unsigned)(uintptr_t)values[i];
        }
    }
    clear_logs(count, options, values);
    return image ? AS_DRIVER(registry_load(image, most_registers, module))
                 : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuModuleLoad(CUmodule *module, const char *path)
{
    Arena arena = {0};
    Error error;
    const char *image = file_read(&arena, path, VGPU_STAGING_BYTES, NULL, &error);
    CUresult result = image ? cuModuleLoadData(module, image) : CUDA_ERROR_FILE_NOT_FOUND;
    arena_free(&arena);
    return result;
}

/* As on a GPU, this waits for the module's kernels. The device keeps every module. */
CUresult cuModuleUnload(CUmodule module)
{
    return module ? cuCtxSynchronize() : CUDA_ERROR_INVALID_HANDLE;
}

/* Linking one piece of PTX gives that PTX, which cuModuleLoadData takes as it would machine code.
 */
struct CUlinkState_st {
    Arena arena;
    char *ptx;
};

CUresult cuLinkCreate(unsigned count, CUjit_option *options, void **values, CUlinkState *state)
{
    clear_logs(count, options, values);
    *state = allocate_zeroed(sizeof **state);
    return CUDA_SUCCESS;
}

CUresult cuLinkAddData(CUlinkState state, CUjitInputType type, void *data, size_t size,
                       const char *name, unsigned count, CUjit_option *options, void **values)
{
    if (type != CU_JIT_INPUT_PTX || state->ptx) {
        return AS_DRIVER(context_unsupported("linking anything but one piece of PTX"));
    }
    state->ptx = arena_copy_text(&state->arena, data, size);
    return CUDA_SUCCESS;
}

CUresult cuLinkComplete(CUlinkState state, void **image, size_t *size)
{
    *image = state->ptx;
    if (size) {
        *size = state->ptx ? strlen(state->ptx) + 1 : 0;
    }
    return state->ptx ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuLinkDestroy(CUlinkState state)
{
    arena_free(&state->arena);
    free(state);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    Kernel *kernel = NULL;
    if (!module) {
        return CUDA_ERROR_INVALID_HANDLE;
    }
    *function = (CUfunction)registry_handle(module, name);
    return AS_DRIVER(registry_kernel(*function, &kernel));
}

CUresult cuModuleGetGlobal(CUdeviceptr *address, size_t *size, CUmodule module, const char *name)
{
    uint64_t found[2] = {0};
    CUresult result =
        module ? AS_DRIVER(registry_variable(registry_handle(module, name), &found[0], &found[1]))
               : CUDA_ERROR_INVALID_HANDLE;
    if (address) {
        *address = found[0];
    }
    if (size) {
        *size = found[1];
    }
    return result;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
{
    /* Programs try a later driver's attributes, and do without them if that fails. */
    if (attribute > CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    return AS_DRIVER(cudaFuncSetAttribute(function, (enum cudaFuncAttribute)attribute, value));
}

CUresult cuFuncSetCacheConfig(CUfunction function, CUfunc_cache preference)
{
    return AS_DRIVER(cudaFuncSetCacheConfig(function, (enum cudaFuncCache)preference));
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    struct cudaFuncAttributes all = {0};
    CUresult result = AS_DRIVER(cudaFuncGetAttributes(&all, function));
    const int values[] = {
        [CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = all.maxThreadsPerBlock,
        [CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES] = (int)all.sharedSizeBytes,
        [CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES] = (int)all.localSizeBytes,
        [CU_FUNC_ATTRIBUTE_NUM_REGS] = all.numRegs,
        [CU_FUNC_ATTRIBUTE_PTX_VERSION] = all.ptxVersion,
        [CU_FUNC_ATTRIBUTE_BINARY_VERSION] = all.binaryVersion,
        [CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = all.maxDynamicSharedSizeBytes,
    };
    if (attribute >= COUNT_OF(values)) {
        return AS_DRIVER(context_unsupported("cuFuncGetAttribute of cluster and cache settings"));
    }
    *value = values[attribute];
    return result;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads,
                                                     size_t shared)
{
    return AS_DRIVER(
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared));
}

CUresult cuOccupancyMaxPotentialBlockSize(int *grid, int *block, CUfunction function,
                                          CUoccupancyB2DSize shared_for, size_t shared, int limit)
{
    CUresult result = CUDA_SUCCESS;
    int most = 0;
    *grid = *block = 0;
    for (int threads = limit > 0 ? MIN(limit, MAX_BLOCK_THREADS) : MAX_BLOCK_THREADS;
         threads > 0 && !result; threads = (threads - 1) / WARP_LANES * WARP_LANES) {
        int blocks = 0;
        result = cuOccupancyMaxActiveBlocksPerMultiprocessor(
            &blocks, function, threads, shared_for ? shared_for(threads) : shared);
        if (blocks * threads > most) {
            most = blocks * threads;
            *grid = blocks * context_count_multiprocessors(true);
            *block = threads;
        }
    }
    return result;
}

/* `extra` is a list of keys and values that gives all parameters as one buffer. */
static cudaError_t set_packed_arguments(Work *work, void **extra)
{
    const void *packed = NULL;
    size_t size = 0;
    for (; (uintptr_t)extra[0] != CU_LAUNCH_PARAM_END_AS_INT; extra += 2) {
        packed = (uintptr_t)extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT ? extra[1] : packed;
        size =
            (uintptr_t)extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT ? *(size_t *)extra[1] : size;
    }
    if (packed) {
        memcpy(work->launch.description->parameters, packed,
               MIN(size, work->launch.kernel->description->parameter_bytes));
    }
    return context_require(packed, cudaErrorInvalidValue);
}

static cudaError_t launch(const cudaLaunchConfig_t *config, CUfunction function, void **arguments,
                          void **extra)
{
    LaunchBuffer buffer;
    Work work;
    cudaError_t error = context_require(!arguments || !extra, cudaErrorInvalidValue);
    error = error ? error : launch_describe(function, config, &buffer, &work);
    if (error) {
        return error;
    }
    error = extra ? set_packed_arguments(&work, extra) : launch_set_arguments(&work, arguments);
    return error ? error : work_submit(&work, config->stream);
}

cudaLaunchConfig_t driver_convert_config(const CUlaunchConfig *config)
{
    _Static_assert(sizeof(CUlaunchAttribute) == sizeof(cudaLaunchAttribute), "they are one layout");
    return (cudaLaunchConfig_t){{config->gridDimX, config->gridDimY, config->gridDimZ},
                                {config->blockDimX, config->blockDimY, config->blockDimZ},
                                config->sharedMemBytes,
                                config->hStream,
                                (cudaLaunchAttribute *)config->attrs,
                                config->numAttrs};
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments,
                          void **extra)
{
    cudaLaunchConfig_t converted = driver_convert_config(config);
    return AS_DRIVER(launch(&converted, function, arguments, extra));
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                        CUstream stream, void **arguments, void **extra)
{
    CUlaunchConfig config = {grid_x,  grid_y, grid_z, block_x, block_y,
                             block_z, shared, stream, NULL,    0};
    return cuLaunchKernelEx(&config, function, arguments, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned shared, CUstream stream,
                                   void **arguments)
{
    return AS_DRIVER(cudaLaunchCooperativeKernel(function, (dim3){grid_x, grid_y, grid_z},
                                                 (dim3){block_x, block_y, block_z}, arguments,
                                                 shared, stream));
}
