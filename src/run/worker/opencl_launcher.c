/* A candidate's kernels on an OpenCL device: their parameters, arguments and launches. */
#include "base/arena.h"
#include "base/text.h"
#include "run/worker/launcher.h"
#include "run/worker/opencl.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NAMES_BYTES = 1 << 16 };

typedef struct {
    void *handle;
    unsigned parameter_count;
    bool *is_local;
    size_t *bytes;            /* of a scalar */
    size_t required_group[3]; /* zeros unless the source has reqd_work_group_size */
    uint64_t own_local_bytes;
} Kernel;

typedef struct {
    Opencl *opencl;
    const WireProgram *program;
    const Signature *signature;
    Arena arena;
    Kernel kernels[WIRE_MAX_LAUNCHES];
    void **views; /* of each buffer, between its guard bands */
} Kernels;

/* An integer may be declared wider than the problem's. A typedef is taken on trust. */
static bool scalar_fits(const char *type, const SignatureEntry *argument, size_t *bytes)
{
    bool is_float = type_is_float(argument->type);
    size_t size = type_info(argument->type)->size;
    static const struct {
        const char *name;
        size_t bytes;
        bool is_float;
    } known[] = {{"char", 1, false}, {"short", 2, false}, {"int", 4, false},  {"long", 8, false},
                 {"half", 2, true},  {"float", 4, true},  {"double", 8, true}};
    type += text_starts_with(type, "unsigned ") ? strlen("unsigned ") : *type == 'u';
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (text_equal(type, known[i].name)) {
            *bytes = known[i].bytes;
            return known[i].is_float == is_float && (is_float ? *bytes == size : *bytes >= size);
        }
    }
    return true;
}

/* 0 if the driver does not say. */
static unsigned address_space(const OpenclApi *api, const Kernel *kernel, unsigned parameter)
{
    unsigned space = 0;
    return api->clGetKernelArgInfo(kernel->handle, parameter, CL_KERNEL_ARG_ADDRESS_QUALIFIER,
                                   sizeof space, &space, NULL) == 0
               ? space
               : 0;
}

/* Where the driver does not say which they are, __local pointers are taken to come last. */
static bool count_parameters(Kernels *kernels, size_t launch, Kernel *kernel, const char *name,
                             Error *error)
{
    const OpenclApi *api = &kernels->opencl->api;
    unsigned arguments = (unsigned)kernels->signature->count;
    unsigned declared = kernels->program->kernels[launch].local_pointers;
    unsigned locals = 0;
    api->clGetKernelInfo(kernel->handle, CL_KERNEL_NUM_ARGS, sizeof kernel->parameter_count,
                         &kernel->parameter_count, NULL);
    kernel->is_local = ARENA_NEW(&kernels->arena, bool, kernel->parameter_count);
    kernel->bytes = ARENA_NEW(&kernels->arena, size_t, kernel->parameter_count);
    for (unsigned i = 0; i < kernel->parameter_count; i++) {
        unsigned space = address_space(api, kernel, i);
        kernel->is_local[i] = space ? space == CL_KERNEL_ARG_ADDRESS_LOCAL : i >= arguments;
        locals += kernel->is_local[i];
    }
    if (kernel->parameter_count - locals != arguments) {
        return error_set(error, ERROR_CANDIDATE, "%s takes %u arguments%s, but the problem has %u",
                         name, kernel->parameter_count - locals,
                         locals ? " beside its __local ones" : "", arguments);
    }
    return locals == declared ||
           error_set(error, ERROR_CANDIDATE,
                     "%s takes %u __local pointers, but 'local_bytes = [...]' in its launch gives "
                     "%u sizes",
                     name, locals, declared);
}

static bool check_parameters(const Kernels *kernels, Kernel *kernel, const char *name, Error *error)
{
    const OpenclApi *api = &kernels->opencl->api;
    const SignatureEntry *argument = kernels->signature->parameters;
    for (unsigned i = 0; i < kernel->parameter_count; i++) {
        if (kernel->is_local[i]) {
            continue;
        }
        char type[256] = "";
        unsigned space = address_space(api, kernel, i);
        api->clGetKernelArgInfo(kernel->handle, i, CL_KERNEL_ARG_TYPE_NAME, sizeof type - 1, type,
                                NULL);
        kernel->bytes[i] = type_info(argument->type)->size;
        bool is_scalar = space == CL_KERNEL_ARG_ADDRESS_PRIVATE;
        if (space && (is_scalar != (argument->role == ROLE_SCALAR) ||
                      (is_scalar && !scalar_fits(type, argument, &kernel->bytes[i])))) {
            return error_set(error, ERROR_CANDIDATE,
                             "argument %u of %s is '%s', but the problem has '%s'", i + 1, name,
                             type, argument->text);
        }
        argument++;
    }
    return true;
}

static bool load_kernel(Kernels *kernels, size_t launch, const char *name, Error *error)
{
    const OpenclApi *api = &kernels->opencl->api;
    Kernel *kernel = &kernels->kernels[launch];
    int status = 0;
    kernel->handle = api->clCreateKernel(kernels->opencl->program, name, &status);
    if (!opencl_succeeded(status, ERROR_TOOLCHAIN, "cannot load the kernel", error)) {
        return false;
    }
    api->clGetKernelWorkGroupInfo(kernel->handle, api->device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
                                  sizeof kernel->required_group, kernel->required_group, NULL);
    api->clGetKernelWorkGroupInfo(kernel->handle, api->device, CL_KERNEL_LOCAL_MEM_SIZE,
                                  sizeof kernel->own_local_bytes, &kernel->own_local_bytes, NULL);
    return count_parameters(kernels, launch, kernel, name, error) &&
           check_parameters(kernels, kernel, name, error);
}

static void *load(void *device, const WorkerSetup *setup, Error *error)
{
    Opencl *opencl = device;
    if (!opencl_load_program(opencl, setup->library, error) ||
        (setup->probe && !opencl_probe(opencl, error))) {
        return NULL;
    }
    Kernels *kernels = allocate_zeroed(sizeof *kernels);
    *kernels =
        (Kernels){.opencl = opencl, .program = &setup->program, .signature = &setup->signature};
    kernels->views = ARENA_NEW(&kernels->arena, void *, setup->signature.count);
    char *names = allocate_zeroed(MAX_NAMES_BYTES);
    opencl->api.clGetProgramInfo(opencl->program, CL_PROGRAM_KERNEL_NAMES, MAX_NAMES_BYTES - 1,
                                 names, NULL);
    for (size_t i = 0; kernels && i < setup->program.launch_count; i++) {
        const char *name = launcher_choose(setup, i, names, error);
        if (!name || !load_kernel(kernels, i, name, error)) {
            arena_free(&kernels->arena);
            free(kernels);
            kernels = NULL;
        }
    }
    free(names);
    return kernels;
}

static bool make_views(Kernels *kernels, const WorkerRequest *prepared, Error *error)
{
    const OpenclApi *api = &kernels->opencl->api;
    int status = 0;
    for (size_t i = 0; status == 0 && i < prepared->argument_count; i++) {
        const WireArgument *argument = &prepared->arguments[i];
        if (kernels->views[i]) {
            api->clReleaseMemObject(kernels->views[i]);
        }
        if (argument->is_buffer) {
            const OpenclMemory *memory = opencl_memory_at(kernels->opencl, argument->scalar);
            const size_t region[] = {argument->scalar - (uintptr_t)memory->start, argument->bytes};
            kernels->views[i] = api->clCreateSubBuffer(
                memory->buffer, CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION, region, &status);
        }
    }
    return opencl_succeeded(status, ERROR_RESOURCES, "cannot make a sub-buffer", error);
}

static bool set_arguments(const Kernels *kernels, size_t launch, const WorkerRequest *prepared,
                          Error *error)
{
    const OpenclApi *api = &kernels->opencl->api;
    const Kernel *kernel = &kernels->kernels[launch];
    const uint64_t *local_bytes = prepared->launches[launch].local_bytes;
    uint64_t needed = kernel->own_local_bytes;
    int status = 0;
    for (unsigned i = 0, next = 0; status == 0 && i < kernel->parameter_count; i++) {
        if (kernel->is_local[i]) {
            needed += *local_bytes;
            status = api->clSetKernelArg(kernel->handle, i, *local_bytes++, NULL);
        } else if (kernels->signature->parameters[next].role != ROLE_SCALAR) {
            status = api->clSetKernelArg(kernel->handle, i, sizeof(void *),
                                         (const void *)&kernels->views[next++]);
        } else {
            status = api->clSetKernelArg(kernel->handle, i, kernel->bytes[i],
                                         &prepared->arguments[next++].scalar);
        }
    }
    /* Not every driver checks this. */
    uint64_t most = opencl_device_number(api, CL_DEVICE_LOCAL_MEM_SIZE);
    return opencl_succeeded(status, ERROR_CANDIDATE, "cannot pass the arguments", error) &&
           (needed <= most || error_set(error, ERROR_CANDIDATE,
                                        "a launch fails: it needs %" PRIu64
                                        " bytes of local memory, and the device has %" PRIu64,
                                        needed, most));
}

static bool bind(void *state, const WorkerRequest *prepared, Error *error)
{
    Kernels *kernels = state;
    bool bound = make_views(kernels, prepared, error);
    for (size_t i = 0; bound && i < kernels->program->launch_count; i++) {
        bound = set_arguments(kernels, i, prepared, error);
    }
    return bound;
}

static bool launch_all(void *state, const WorkerRequest *prepared, Error *error)
{
    _Static_assert(sizeof(size_t) == sizeof(uint64_t), "the sizes are passed as they came");
    const Kernels *kernels = state;
    bool launched = true;
    for (size_t i = 0; launched && i < kernels->program->launch_count; i++) {
        const WireLaunch *sizes = &prepared->launches[i];
        const Kernel *kernel = &kernels->kernels[i];
        const size_t *required = kernel->required_group[0] ? kernel->required_group : NULL;
        const size_t *local = sizes->local[0] ? sizes->local : required;
        launched = opencl_enqueue(kernels->opencl, kernel->handle, sizes->dimensions, sizes->global,
                                  local, error);
    }
    return launched;
}

const Launcher opencl_launcher = {load, bind, launch_all};
