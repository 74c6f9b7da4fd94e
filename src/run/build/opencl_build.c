#include "run/build/opencl_build.h"

#include "base/file.h"
#include "base/text.h"
#include "run/build/cache.h"
#include "run/worker/opencl_kernels.h"

#include <string.h>

static void add(Build *build, const char *argument)
{
    *ARENA_PUSH(&build->arena, build->arguments, build->argument_count) = argument;
}

static const char *type_name(const TypeInfo *type)
{
    if (type == type_info(TYPE_F16)) {
        return "half";
    }
    if (type == type_info(TYPE_BF16)) {
        return "ushort";
    }
    return type == type_info(TYPE_BOOL) ? "uchar" : type->in_c;
}

/* Without the `nvcl` system, PTX would not say which parameters point to __local memory. */
static void add_ptx_flags(Build *build)
{
    static const char *const flags[] = {"-x",
                                        "cl",
                                        "-cl-std=CL1.2",
                                        "--target=nvptx64-nvidia-nvcl",
                                        "-march=sm_80",
                                        "-O2",
                                        "-S",
                                        "-w",
                                        "-Qunused-arguments",
                                        "-fno-crash-diagnostics",
                                        "-gline-directives-only",
                                        "-fno-dwarf-directory-asm",
                                        "-fdebug-compilation-dir=/",
                                        "-Xclang",
                                        "-cl-ext=+cl_khr_fp16",
                                        "-Dget_global_offset(dimension)=((size_t)0)",
                                        "-Xclang",
                                        "-mlink-builtin-bitcode",
                                        "-Xclang"};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        add(build, flags[i]);
    }
    add(build, opencl_library_path(&build->arena));
    /* libclc leaves these to instructions that clang cannot make. Their accuracy is free. */
    static const char *const natives[] = {"exp",   "exp2", "exp10", "log", "log2",
                                          "log10", "sin",  "cos",   "tan", "powr"};
    for (size_t i = 0; i < COUNT_OF(natives); i++) {
        add(build, arena_format(&build->arena, "-Dnative_%s=%s", natives[i], natives[i]));
    }
}

void opencl_add_flags(Build *build, const Recipe *recipe, const Target *target)
{
    Arena *arena = &build->arena;
    if (build->language == LANGUAGE_OPENCL_PTX) {
        add_ptx_flags(build);
    } else {
        add(build, arena_format(arena, OPENCL_COMPILE_FLAG "%d", target->index));
        build->compiler.version = arena_format(arena, "%s", target->driver);
        build->compiler.identity =
            arena_format(arena, KERNVET_VERSION "\n%s\n%s", target->driver, target->name);
    }
    if (recipe->dtype) {
        add(build, arena_format(arena, "-DDTYPE=%s", type_name(recipe->dtype)));
    }
}

bool opencl_build_own(Build *build, const Target *target, Error *error)
{
    static const Recipe none = {0};
    const char *folder = cache_folder(&build->arena, error);
    const char *path = folder ? path_join(&build->arena, folder, "own-kernels.cl") : NULL;
    if (!path) {
        return false;
    }
    /* To write it anew would keep a build that is running elsewhere out of the cache. */
    const char *present = file_read(&build->arena, path, sizeof opencl_kernels, NULL, &(Error){0});
    if (((present && text_equal(present, opencl_kernels)) ||
         file_write(path, opencl_kernels, strlen(opencl_kernels), error)) &&
        build_start(build, path, &none, target, error) && build_finish(build, error)) {
        return true;
    }
    error->kind = error->kind == ERROR_RESOURCES ? ERROR_RESOURCES : ERROR_TOOLCHAIN;
    error_locate(error, "", 0, 0);
    error_prefix(error, "a probe kernel: ");
    return false;
}
