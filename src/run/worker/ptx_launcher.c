/*
 * OpenCL kernels on the virtual GPU, from clang's PTX. The real device has already accepted their
 * parameters and sizes, so whatever fails here is a limit of ours and never the candidate's fault.
 */
#include "base/file.h"
#include "base/text.h"
#include "run/worker/launcher.h"

#include <dlfcn.h>
#include <stdio.h>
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
    LOCAL_ALIGNMENT = 128, /* of the widest vector */
    ATTRIBUTE_SHARED_BYTES = 1,
};

enum { MAX_PARAMETERS = 40 };

typedef struct {
    void *handle;
    unsigned parameter_count;
    bool is_local[MAX_PARAMETERS];
    uint64_t required_group[3];
    int own_shared_bytes;
    /* For the next call. */
    unsigned grid[3];
    unsigned block[3];
    uint64_t shared_bytes;
    uint64_t values[MAX_PARAMETERS];
} Kernel;

typedef struct {
    int (*launch)(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                  void *, void **, void **);
    const WireProgram *program;
    Kernel kernels[WIRE_MAX_LAUNCHES];
} Kernels;

static bool line_has(const char *line, const char *word)
{
    return memmem(line, strcspn(line, "\n"), word, strlen(word)) != NULL;
}

/* A parameter's declaration is the first place that has its name. */
static bool is_local_parameter(const char *ptx, const char *name)
{
    const char *at = strstr(ptx, name);
    while (at && at > ptx && at[-1] != '\n') {
        at--;
    }
    return at && line_has(at, ".ptr .shared");
}

/*
 * CUDA passes no pointers to shared or constant memory. A __local pointer arrives as an offset
 * into dynamic shared memory, and where a __constant one is taken, all constants become global.
 */
static void adapt_line(FILE *stream, const char *ptx, const char *line, bool has_constants)
{
    static const char constant[] = ".const";
    const char *rest = line;
    for (const char *at = NULL;
         has_constants && !line_has(line, ".file") && (at = strstr(rest, constant));
         rest = at + strlen(constant)) {
        fprintf(stream, "%.*s.global", (int)(at - rest), rest);
    }
    fprintf(stream, "%s\n", rest);
    char target[64];
    char name[256];
    if (text_starts_with(line, ".address_size")) {
        fprintf(stream, ".extern .shared .align %d .b8 local_bytes[];\n", LOCAL_ALIGNMENT);
    } else if (sscanf(line, " ld.param.%*[bu]64 %63[^,], [%255[^]]", target, name) == 2 &&
               is_local_parameter(ptx, name)) {
        fprintf(stream,
                "{ .reg .b64 %%base; mov.u64 %%base, local_bytes; add.u64 %s, %s, %%base; }\n",
                target, target);
    }
}

/* Such copies remain of functions that were inlined, and would be reported as never run. */
static bool begins_uncalled_function(Arena *arena, const char *ptx, const char *line)
{
    const char *header = strstr(line, ".func ");
    if (!header || *line != '.') {
        return false;
    }
    header += strlen(".func ");
    header += strspn(header, " ");
    header += *header == '(' ? strcspn(header, ")") : 0; /* what it returns */
    header += strspn(header, ") ");
    return !strstr(ptx, arena_format(arena, "\t%.*s,", (int)strcspn(header, "("), header));
}

/* Nothing refers to these, and clang puts some in the middle of a call. */
static bool is_debug_label(const char *line)
{
    return text_starts_with(line, "Ltmp") || text_starts_with(line, "$L__tmp");
}

static bool load_module(Arena *arena, const char *ptx, void **module, Error *error)
{
    int (*load)(void **, const void *) = dlsym(RTLD_DEFAULT, "cuModuleLoadData");
    char *adapted = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&adapted, &size);
    bool has_constants = strstr(ptx, ".ptr .const") != NULL;
    bool dropping = false;
    for (char *rest = arena_format(arena, "%s", ptx); stream && rest;) {
        const char *line = strsep(&rest, "\n");
        if (dropping || begins_uncalled_function(arena, ptx, line)) {
            dropping = !text_equal(line, "}") && !text_equal(line, ";");
        } else if (!is_debug_label(line)) {
            adapt_line(stream, ptx, line, has_constants);
        }
    }
    bool loaded = stream && fclose(stream) == 0 && load(module, adapted) == 0;
    free(adapted);
    return loaded || error_set(error, ERROR_UNSUPPORTED, "the virtual GPU cannot load its PTX");
}

static const char *list_kernels(Arena *arena, const char *ptx)
{
    static const char marker[] = ".entry ";
    const char *names = "";
    for (const char *at = ptx; (at = strstr(at, marker));) {
        at += strlen(marker);
        names =
            arena_format(arena, "%s%s%.*s", names, *names ? ";" : "", (int)strcspn(at, "("), at);
    }
    return names;
}

/* The header has a line for each parameter, and then the directives. */
static void read_header(Kernel *kernel, const char *header)
{
    for (const char *line = header; (line = strchr(line, '\n')) && *++line != '{';) {
        if (line_has(line, ".param") && kernel->parameter_count < MAX_PARAMETERS) {
            kernel->is_local[kernel->parameter_count++] = line_has(line, ".ptr .shared");
        } else if (text_starts_with(line, ".reqntid")) {
            char *at = (char *)line + strlen(".reqntid");
            for (size_t i = 0; i < 3; i++) {
                kernel->required_group[i] = strtoull(at + (*at == ','), &at, 10);
            }
        }
    }
}

static bool load_kernel(Kernel *kernel, void *module, const char *name, const char *header,
                        Error *error)
{
    int (*find)(void **, void *, const char *) = dlsym(RTLD_DEFAULT, "cuModuleGetFunction");
    int (*get_attribute)(int *, int, void *) = dlsym(RTLD_DEFAULT, "cuFuncGetAttribute");
    if (!header || find(&kernel->handle, module, name) != 0 ||
        get_attribute(&kernel->own_shared_bytes, ATTRIBUTE_SHARED_BYTES, kernel->handle) != 0) {
        return error_set(error, ERROR_UNSUPPORTED, "the virtual GPU cannot load %s", name);
    }
    read_header(kernel, header);
    return true;
}

static void *load(void *device, const WorkerSetup *setup, Error *error)
{
    (void)device;
    Kernels *kernels = allocate_zeroed(sizeof *kernels);
    kernels->program = &setup->program;
    kernels->launch = dlsym(RTLD_DEFAULT, "cuLaunchKernel");
    Arena arena = {0};
    void *module = NULL;
    const char *ptx = file_read(&arena, setup->library, MAX_PTX_BYTES, NULL, error);
    bool loaded = ptx && load_module(&arena, ptx, &module, error);
    for (size_t i = 0; loaded && i < setup->program.launch_count; i++) {
        const char *name = launcher_choose(setup, i, list_kernels(&arena, ptx), error);
        loaded = name && load_kernel(&kernels->kernels[i], module, name,
                                     strstr(ptx, arena_format(&arena, ".entry %s(", name)), error);
    }
    arena_free(&arena);
    if (!loaded) {
        error->kind = ERROR_UNSUPPORTED;
        free(kernels);
    }
    return loaded ? kernels : NULL;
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
        if (!kernel->is_local[i]) {
            kernel->values[i] = prepared->arguments[arguments++ % prepared->argument_count].scalar;
        } else {
            kernel->values[i] = roundup(kernel->shared_bytes, LOCAL_ALIGNMENT);
            kernel->shared_bytes =
                kernel->values[i] + local_bytes[locals++ % WIRE_MAX_LOCAL_POINTERS];
        }
    }
    if (arguments != prepared->argument_count) {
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
        void *values[MAX_PARAMETERS];
        for (size_t j = 0; j < MAX_PARAMETERS; j++) {
            values[j] = &kernel->values[j];
        }
        status = kernels->launch(kernel->handle, kernel->grid[0], kernel->grid[1], kernel->grid[2],
                                 kernel->block[0], kernel->block[1], kernel->block[2],
                                 (unsigned)kernel->shared_bytes, NULL, values, NULL);
    }
    return status == 0 || error_set(error, ERROR_UNSUPPORTED,
                                    "the virtual GPU cannot launch it (CUDA error %d)", status);
}

const Launcher ptx_launcher = {load, bind, launch_all};
