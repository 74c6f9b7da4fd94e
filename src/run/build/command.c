#include "run/build/command.h"

#include "base/file.h"
#include "base/symbols.h"
#include "contract/gpu_model.h"
#include "run/build/headers.h"
#include "run/build/nvcc_words.h"
#include "run/sandbox/includes.h"

void command_add(Build *build, const char *const *arguments)
{
    for (; *arguments; arguments++) {
        *ARENA_PUSH(&build->arena, build->arguments, build->argument_count) = *arguments;
    }
}

/* The runtime is left unlinked, so that the worker decides which one answers. */
void command_add_cuda_flags(Build *build, const Target *target)
{
    int number = target->architecture;
    const char *suffix = gpu_target_suffix(number);
    const char *code = target->kind == DEVICE_VIRTUAL ? "compute" : "sm";
    ADD(build, "-O3", "-lineinfo", "-gencode",
        arena_format(&build->arena, "arch=compute_%d%s,code=%s_%d%s", number, suffix, code, number,
                     suffix),
        "--expt-relaxed-constexpr", "--extended-lambda", "--no-compress", "-cudart", "none");
}

static bool uses_openmp(Build *build, const char *text)
{
    enum { MAX_HEADER_BYTES = 1 << 22 };
    bool found = strstr(text, "pragma omp") != NULL;
    Words files =
        includes_find(&(Sandbox){.arena = &build->arena}, build->real_source, false, build->recipe);
    for (size_t i = 0; !found && i < files.count; i++) {
        const char *header =
            file_read(&build->arena, files.items[i], MAX_HEADER_BYTES, NULL, &(Error){0});
        found = header && strstr(header, "pragma omp");
    }
    return found;
}

void command_add_c_flags(Build *build, const char *text)
{
    ADD(build, "-O3", "-march=native", "-Werror=implicit-function-declaration", "-pthread",
        "-shared", "-fPIC");
    if (uses_openmp(build, text)) {
        ADD(build, "-fopenmp");
    }
}

static void add_for_host(Build *build, const char *flag)
{
    if (build->language == LANGUAGE_CUDA) {
        ADD(build, "-Xcompiler");
    }
    ADD(build, flag);
}

static void add_valued(Build *build, const char *flag, const char *value)
{
    ADD(build, arena_format(&build->arena, "%s%s", flag, value));
}

/* One `build` may serve a CUDA candidate and a C reference. */
static bool is_for_nvcc(const char *flag)
{
    static const char *const starts[] = {"use_fast_math", "expt-", "extended-lambda", "fmad",
                                         "ftz",           "prec-", "maxrregcount",    "std=c++"};
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        found |= text_starts_with(flag + strspn(flag, "-"), starts[i]);
    }
    return found;
}

void command_add_recipe(Build *build)
{
    const Recipe *recipe = build->recipe;
    if (recipe->dtype) {
        add_valued(build, "-DDTYPE=",
                   build->language == LANGUAGE_C ? recipe->dtype->in_c : recipe->dtype->in_cuda);
    }
    for (size_t i = 0; i < recipe->define.count; i++) {
        add_valued(build, "-D", recipe->define.items[i]);
    }
    for (size_t i = 0; i < recipe->include.count; i++) {
        add_valued(build, "-I", recipe->include.items[i]);
    }
    Words cutlass = headers_of_cutlass(&build->arena, (Words){0});
    for (size_t i = 0; build->language == LANGUAGE_CUDA && i < cutlass.count; i++) {
        add_valued(build, "-I", cutlass.items[i]);
    }
    /* What the call does not reach, such as a main, is dropped with all that it would need. */
    if (recipe->call.text) {
        add_for_host(build, "-fvisibility=hidden");
        add_for_host(build, "-ffunction-sections");
        add_for_host(build, "-fdata-sections");
        ADD(build, "-Xlinker", "--gc-sections");
    }
    for (size_t i = 0; i < recipe->flags.count; i++) {
        const char *flag = recipe->flags.items[i];
        bool is_for_opencl = text_starts_with(flag, "-cl-");
        if (build->language >= LANGUAGE_OPENCL
                ? is_for_opencl
                : !is_for_opencl && (build->language == LANGUAGE_CUDA || !is_for_nvcc(flag))) {
            ADD(build, flag);
        }
    }
}

/* As an input, nvcc would judge it by its suffix. */
static void add_for_linker(Build *build, const char *word)
{
    ADD(build, build->language == LANGUAGE_CUDA ? NVCC_LINKER_WORD : "-Xlinker", word);
}

void command_add_shared_library(Build *build, const char *path)
{
    add_for_linker(build, "--no-as-needed");
    add_for_linker(build, path);
    add_for_linker(build,
                   arena_format(&build->arena, "-rpath=%s", path_folder(&build->arena, path)));
}

static void add_library(Build *build, const char *library)
{
    if (*library != '/') {
        /* The worker chooses who answers for NVIDIA's. */
        if (!is_vendor_name(library) && !text_equal(library, "cuda") &&
            !text_starts_with(library, "cudart")) {
            ADD(build, arena_format(&build->arena, "-l%s", library));
        }
    } else if (text_ends_with(library, ".a") || text_ends_with(library, ".o")) {
        ADD(build, library);
    } else if (!text_starts_with(path_name(library), "lib") ||
               !is_vendor_name(path_name(library) + strlen("lib"))) {
        command_add_shared_library(build, library);
    }
}

void command_add_linked(Build *build)
{
    for (size_t i = 0; i < build->part_count; i++) {
        add_for_linker(build, build->parts[i].binary);
    }
    for (size_t i = 0; build->recipe && i < build->recipe->libs.count; i++) {
        add_library(build, build->recipe->libs.items[i]);
    }
    ADD(build, "-lm");
}
