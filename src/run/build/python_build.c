#include "run/build/python_build.h"

#include "base/file.h"
#include "base/text.h"
#include "run/build/cache.h"
#include "run/build/headers.h"
#include "run/build/rights.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_SOURCE_BYTES = 1 << 26,
    IMPORT_SECONDS = 90,
    EXTENSION_SECONDS = 600, /* a build with all of PyTorch's headers takes minutes */
    TRITON_SECONDS = 45,     /* it compiles again for new sizes */
};

static const char *absolute(Arena *arena, const char *path)
{
    char folder[PATH_MAX];
    return realpath(path_folder(arena, path), folder) ? path_join(arena, folder, path_name(path))
                                                      : path;
}

static PythonNeed need_of(const PythonCode *code, DeviceKind kind)
{
    switch (kind) {
    case DEVICE_VIRTUAL: return PYTHON_FOR_VIRTUAL;
    case DEVICE_CUDA: return PYTHON_CUDA_BUILD;
    default: return code->wants_arrays ? PYTHON_NUMPY : PYTHON_TORCH;
    }
}

/* It is our own code, and no candidate may write to it. */
const char *python_prepare_device(Arena *arena, const Python *python, Error *error)
{
    const char *cache = cache_folder(arena, error);
    const char *nvcc = compiler_path(arena, LANGUAGE_CUDA);
    const char *words[] = {cache, cuda_runtime_path(arena, DEVICE_VIRTUAL), nvcc};
    return cache ? python_ask(arena, python, "kernvet.device_cache", &(Words){words, nvcc ? 3 : 2},
                              error)
                 : NULL;
}

static bool prepare_device(Build *build, PythonCode *code, Error *error)
{
    code->canaries = ARENA_NEW(&build->arena, Canaries, 1);
    if (build->target.kind != DEVICE_VIRTUAL) {
        return true;
    }
    code->prepared = python_prepare_device(&build->arena, &code->interpreter, error);
    return code->prepared != NULL;
}

/* Code for a GPU may compile in any module that it imports, so its text cannot tell. */
static void read_habits(PythonCode *code, const char *text, DeviceKind kind)
{
    bool compiles = kind != DEVICE_CPU;
    code->wants_arrays = !compiles && !code->adapter && strstr(text, "numpy") &&
                         !strstr(text, "torch") && !strstr(text, "triton");
    code->must_start_anew = code->wants_arrays || strstr(text, "TRITON_");
    code->first_seconds = compiles ? EXTENSION_SECONDS : IMPORT_SECONDS;
    code->later_seconds = compiles ? TRITON_SECONDS : 0;
}

bool python_build(Build *build, const char *source, const Recipe *recipe, const Target *target,
                  Error *error)
{
    Arena *arena = &build->arena;
    size_t size = 0;
    const char *text = file_read(arena, source, MAX_SOURCE_BYTES, &size, error);
    build->cache = text ? cache_folder(arena, error) : NULL;
    if (!build->cache) {
        return false;
    }
    build->store = build->cache;
    build->language = LANGUAGE_PYTHON;
    build->source = arena_format(arena, "%s", source);
    build->real_source = absolute(arena, build->source);
    build->source_hash = hash_bytes(text, size);
    Recipe *own = memcpy(ARENA_NEW(arena, Recipe, 1), recipe, sizeof *recipe);
    /* An extension's types are compiled in, so it cannot be widened. */
    own->use = own->use == USE_ORACLE && !path_is_python(source) ? USE_REFERENCE : own->use;
    build->recipe = own;
    build->target = *target;
    build->flags = "";
    build->sandbox = (Sandbox){.arena = arena, .profile = &profile_python_worker};
    PythonCode *code = ARENA_NEW(arena, PythonCode, 1);
    const char *adapter = recipe->use == USE_KERNEL ? recipe->signature->adapter : NULL;
    code->adapter = adapter ? absolute(arena, adapter) : NULL;
    code->build = build;
    read_habits(code, text, target->kind);
    if (!python_find(arena, need_of(code, target->kind), &code->interpreter, error) ||
        (target->kind != DEVICE_CPU && !prepare_device(build, code, error)) ||
        !sandbox_make_scratch(&build->sandbox, build->cache, error)) {
        return false;
    }
    code->work = absolute(arena, build->sandbox.scratch);
    const char *version = python_describe(arena, &code->interpreter);
    build->compiler = (Compiler){code->interpreter.program, version, version};
    build->python = code;
    build->binary = build->real_source;
    return true;
}

static const char *list_axes(Arena *arena, const Problem *problem)
{
    const char *names = "";
    for (size_t i = 0; i < problem->axis_names.count; i++) {
        names = arena_format(arena, "%s %s", names, problem->axis_names.names[i]);
    }
    return names;
}

static void add(Arena *arena, Words *words, const char *name, const char *value)
{
    if (value) {
        words_add(arena, words, arena_format(arena, "%s%s", name, value));
    }
}

static const char *list_flags(Arena *arena, const Recipe *recipe)
{
    Words flags = {0};
    words_add_all(arena, &flags, recipe->flags);
    for (size_t i = 0; i < recipe->define.count; i++) {
        add(arena, &flags, "-D", recipe->define.items[i]);
    }
    return words_for_shell(arena, flags);
}

/* Idle threads spin, which costs more than small shapes gain from them. */
const char *const *python_settings(Arena *arena, const Python *python, const char *const *given)
{
    Words settings = {0};
    for (; *given; given++) {
        add(arena, &settings, "", *given);
    }
    add(arena, &settings, "PYTHONPATH=", python->search_path);
    add(arena, &settings, "PYTHONUTF8=", "1");
    add(arena, &settings, "PYTHONHASHSEED=", "0");
    add(arena, &settings, "OMP_NUM_THREADS=", getenv("OMP_NUM_THREADS") ? NULL : "1");
    /* LLVM's OpenMP aborts on the processors that gVisor describes. */
    add(arena, &settings, "KMP_TOPOLOGY_METHOD=", getenv("KMP_TOPOLOGY_METHOD") ? NULL : "flat");
    add(arena, &settings, "CCACHE_DISABLE=", "1");
    add(arena, &settings, "USER=", "kernvet"); /* PyTorch asks, and cannot read /etc/passwd */
    return words_finish(arena, &settings);
}

void python_command(Arena *arena, const PythonCode *code, const Problem *problem,
                    ProcessOptions *options)
{
    static const char *const uses[] = {"kernel", "reference", "oracle"};
    const Build *build = code->build;
    const Target *target = &build->target;
    options->environment = headers_settings(arena, build->recipe->include,
                                            code->interpreter.folders, options->environment);
    Words words = {0};
    add(arena, &words, "", code->interpreter.program);
    add(arena, &words, "", "-sBm");
    add(arena, &words, "", "kernvet.worker");
    add(arena, &words, "library=", component_path(arena, "libkernvet-python.so"));
    add(arena, &words, "source=", build->real_source);
    add(arena, &words, "axes=", list_axes(arena, problem));
    add(arena, &words, "use=", uses[build->recipe->use]);
    add(arena, &words, "call=", build->recipe->call.text);
    add(arena, &words, "overwrites=", problem->allows_overwriting ? "true" : NULL);
    add(arena, &words, "flags=", list_flags(arena, build->recipe));
    add(arena, &words, "adapter=", code->adapter);
    add(arena, &words, "arrays=", code->wants_arrays ? "numpy" : "torch");
    add(arena, &words, "device=", device_kind_name(target->kind));
    add(arena, &words, "index=", arena_format(arena, "%d", target->index));
    add(arena, &words, "architecture=", arena_format(arena, "%d", target->architecture));
    add(arena, &words, "work=", code->work);
    add(arena, &words, "prepared=", code->prepared);
    add(arena, &words, "runtime=", cuda_runtime_path(arena, target->kind));
    add(arena, &words, "nvcc=", compiler_path(arena, LANGUAGE_CUDA));
    options->arguments = words_finish(arena, &words);
    options->environment = python_settings(arena, &code->interpreter, options->environment);
}

void python_grant(Sandbox *sandbox, const PythonCode *code)
{
    Arena *arena = sandbox->arena;
    const Build *build = code->build;
    for (size_t i = 0; i < code->interpreter.folders.count; i++) {
        sandbox_allow(sandbox, code->interpreter.folders.items[i]);
    }
    sandbox_allow_writing(sandbox, code->work);
    if (build->target.kind != DEVICE_CPU) {
        rights_to_toolchain(sandbox, LANGUAGE_CUDA);
    }
    if (code->prepared) {
        sandbox_allow_own(sandbox, code->prepared);
    }
    if (code->adapter) {
        const char *folder = path_folder(arena, code->adapter);
        sandbox_allow_own(sandbox,
                          text_equal(path_name(folder), "public") ? folder : code->adapter);
    }
    for (size_t i = 0; i < build->recipe->include.count; i++) {
        sandbox_allow(sandbox, build->recipe->include.items[i]);
    }
    if (build->recipe->use == USE_KERNEL) {
        neighbours_grant(sandbox, build->real_source, build->target.kind != DEVICE_CPU);
    } else {
        sandbox_allow_own(sandbox, path_folder(arena, build->real_source));
    }
}
