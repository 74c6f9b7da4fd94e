/*
 * OpenCL kernels on the virtual GPU, from clang's PTX. The real device has already accepted their
 * parameters and sizes, so whatever fails here is a limit of ours and never the candidate's fault.
 */
#include "base/file.h"
#include "base/words.h"
#include "run/worker/launcher.h"
#include "run/worker/ptx_adapter.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    MAX_PTX_BYTES = 1 << 26,
    USUAL_GROUP = 256,
    MOST_THREADS = 1024,
    MOST_THREADS_IN_Z = 64,
    MOST_BLOCKS_IN_Y_OR_Z = 65535,
    MOST_SHARED_BYTES = 48 * 1024,
    ATTRIBUTE_SHARED_BYTES = 1,
};

typedef struct {
    void *handle;
    size_t parameter_count; /* the program's arguments, and its __local pointers */
    bool *is_local;
    uint64_t required_group[3];
    int own_shared_bytes;
    /* For the next call. */
    unsigned grid[3];
    unsigned block[3];
    uint64_t shared_bytes;
    uint64_t *values;
    void **addresses; /* of the values */
} Kernel;

typedef struct {
    int (*launch)(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                  void *, void **, void **);
    Arena arena;
    const WireProgram *program;
    Kernel kernels[WIRE_MAX_LAUNCHES];
} Kernels;

static const char *list_kernels(Arena *arena, const PtxModule *ptx)
{
    Words names = {0};
    for (size_t i = 0; i < ptx->function_count; i++) {
        if (ptx->functions[i]->is_kernel) {
            words_add(arena, &names, ptx->functions[i]->name);
        }
    }
    return words_join(arena, names, ";");
}

static void describe_kernel(Arena *arena, Kernel *kernel, const PtxFunction *function)
{
    size_t count = kernel->parameter_count = function->parameters.count;
    kernel->is_local = ARENA_NEW(arena, bool, count);
    kernel->values = ARENA_NEW(arena, uint64_t, count);
    kernel->addresses = ARENA_NEW(arena, void *, count);
    for (size_t i = 0; i < count; i++) {
        kernel->is_local[i] = function->parameters.items[i]->points_to == SPACE_SHARED;
        kernel->addresses[i] = &kernel->values[i];
    }
    memcpy(kernel->required_group, function->required_block, sizeof kernel->required_group);
}

static bool find_kernel(Kernel *kernel, void *module, const char *name)
{
    int (*find)(void **, void *, const char *) = dlsym(RTLD_DEFAULT, "cuModuleGetFunction");
    int (*get_attribute)(int *, int, void *) = dlsym(RTLD_DEFAULT, "cuFuncGetAttribute");
    return find(&kernel->handle, module, name) == 0 &&
           get_attribute(&kernel->own_shared_bytes, ATTRIBUTE_SHARED_BYTES, kernel->handle) == 0;
}

static bool load_kernels(Kernels *kernels, const WorkerSetup *setup, const char *text,
                         const PtxModule *ptx, Error *error)
{
    int (*load_module)(void **, const void *) = dlsym(RTLD_DEFAULT, "cuModuleLoadData");
    void *module = NULL;
    if (load_module(&module, text) != 0) {
        return error_set(error, ERROR_UNSUPPORTED, "the virtual GPU cannot load its PTX");
    }
    const char *names = list_kernels(&kernels->arena, ptx);
    for (size_t i = 0; i < setup->program.launch_count; i++) {
        const char *name = launcher_choose(setup, i, names, error);
        if (!name) {
            return false;
        }
        const PtxFunction *function = ptx_find_kernel(ptx, name);
        if (!find_kernel(&kernels->kernels[i], module, name) || !function) {
            return error_set(error, ERROR_UNSUPPORTED, "the virtual GPU cannot load %s", name);
        }
        describe_kernel(&kernels->arena, &kernels->kernels[i], function);
    }
    return true;
}

static void *load(void *device, const WorkerSetup *setup, Error *error)
{
    (void)device;
    Kernels *kernels = allocate_zeroed(sizeof *kernels);
    kernels->program = &setup->program;
    kernels->launch = dlsym(RTLD_DEFAULT, "cuLaunchKernel");
    Arena scratch = {0};
    PtxModule ptx = {0};
    char *text = file_read(&scratch, setup->library, MAX_PTX_BYTES, NULL, error);
    bool loaded =
        text && load_kernels(kernels, setup, ptx_adapt(&scratch, text, &ptx), &ptx, error);
    ptx_free(&ptx);
    arena_free(&scratch);
    if (!loaded) {
        error->kind = ERROR_UNSUPPORTED;
        arena_free(&kernels->arena);
        free(kernels);
        return NULL;
    }
    return kernels;
}

static uint64_t largest_divisor(uint64_t number, uint64_t most)
{
    while (number % most != 0) {
        most--;
    }
    return most;
}

/* With no local size, it chooses as a runtime would: the largest usual one that divides. */
static bool choose_grid(Kernel *kernel, const WireLaunch *sizes, Error *error)
{
    const uint64_t *local = sizes->local[0] ? sizes->local : kernel->required_group;
    uint64_t threads = 1;
    for (size_t i = 0; i < 3; i++) {
        uint64_t global = i < sizes->dimensions ? sizes->global[i] : 1;
        uint64_t most_threads = i == 2 ? MOST_THREADS_IN_Z : MOST_THREADS;
        uint64_t block = local[0]
                             ? MAX(local[i], 1)
                             : largest_divisor(global, MIN(USUAL_GROUP / threads, most_threads));
        threads *= block;
        if (block > most_threads || threads > MOST_THREADS ||
            global / block > (i == 0 ? INT32_MAX : MOST_BLOCKS_IN_Y_OR_Z)) {
            return error_set(error, ERROR_UNSUPPORTED,
                             "its work-groups are larger, or more, than the virtual GPU allows");
        }
        kernel->block[i] = (unsigned)block;
        kernel->grid[i] = (unsigned)(global / block);
    }
    return true;
}

static bool set_arguments(Kernel *kernel, const WorkerRequest *prepared, size_t launch,
                          Error *error)
{
    const uint64_t *local_bytes = prepared->launches[launch].local_bytes;
    size_t arguments = 0;
    size_t locals = 0;
    kernel->shared_bytes = 0;
    for (size_t i = 0; i < kernel->parameter_count; i++) {
        if (!kernel->is_local[i] && arguments < prepared->argument_count) {
            kernel->values[i] = prepared->arguments[arguments++].scalar;
        } else if (kernel->is_local[i] && locals < WIRE_MAX_LOCAL_POINTERS) {
            kernel->values[i] = roundup(kernel->shared_bytes, LOCAL_ALIGNMENT);
            kernel->shared_bytes = kernel->values[i] + local_bytes[locals++];
        }
    }
    if (arguments != prepared->argument_count || arguments + locals != kernel->parameter_count) {
        return error_set(error, ERROR_UNSUPPORTED, "as PTX, its kernel has other parameters");
    }
    return roundup((uint64_t)kernel->own_shared_bytes, LOCAL_ALIGNMENT) + kernel->shared_bytes <=
               MOST_SHARED_BYTES ||
           error_set(error, ERROR_UNSUPPORTED,
                     "it uses more local memory than the virtual GPU's %d KiB",
                     MOST_SHARED_BYTES / 1024);
}

static bool bind(void *state, const WorkerRequest *prepared, Error *error)
{
    Kernels *kernels = state;
    bool bound = true;
    for (size_t i = 0; bound && i < kernels->program->launch_count; i++) {
        bound = choose_grid(&kernels->kernels[i], &prepared->launches[i], error) &&
                set_arguments(&kernels->kernels[i], prepared, i, error);
    }
    return bound;
}

static bool launch_all(void *state, const WorkerRequest *prepared, Error *error)
{
    (void)prepared;
    Kernels *kernels = state;
    int status = 0;
    for (size_t i = 0; status == 0 && i < kernels->program->launch_count; i++) {
        Kernel *kernel = &kernels->kernels[i];
        status = kernels->launch(kernel->handle, kernel->grid[0], kernel->grid[1], kernel->grid[2],
                                 kernel->block[0], kernel->block[1], kernel->block[2],
                                 (unsigned)kernel->shared_bytes, NULL, kernel->addresses, NULL);
    }
    return status == 0 || error_set(error, ERROR_UNSUPPORTED,
                                    "the virtual GPU cannot launch it (CUDA error %d)", status);
}

const Launcher ptx_launcher = {load, bind, launch_all};
