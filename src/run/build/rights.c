#include "run/build/rights.h"

#include "base/file.h"
#include "base/symbols.h"
#include "base/text.h"
#include "run/build/headers.h"
#include "run/sandbox/includes.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* Only these parts of an installation: its root may be a home folder. */
static const char *const parts[] = {"lib", "lib64", "targets", "bin", "libexec", "include", "nvvm"};
enum { LIBRARY_PARTS = 3 };

void rights_hide(Sandbox *sandbox, const Recipe *recipe, const char *cache)
{
    for (size_t i = 0; i < recipe->hidden.count; i++) {
        sandbox_hide(sandbox, recipe->hidden.items[i]);
    }
    sandbox_hide(sandbox, cache);
}

static void allow_root(Sandbox *sandbox, const char *root, bool whole)
{
    for (size_t i = 0; i < (whole ? COUNT_OF(parts) : LIBRARY_PARTS); i++) {
        sandbox_allow(sandbox, path_join(sandbox->arena, root, parts[i]));
    }
    sandbox_allow_matches(sandbox, root, "*-linux-gnu*"); /* a system root, as conda's gcc has */
}

/* A link's own place counts as well as its target's: wrappers look beside themselves. */
static void allow_installation(Sandbox *sandbox, const char *program, bool whole)
{
    char real[PATH_MAX];
    if (!program || !realpath(program, real)) {
        return;
    }
    if (whole && path_is_file(real)) {
        sandbox_allow(sandbox, real);
    }
    const char *const names[] = {real, program};
    for (size_t i = 0; i < (text_equal(real, program) ? 1 : 2); i++) {
        const char *folder =
            path_is_folder(names[i]) ? names[i] : path_folder(sandbox->arena, names[i]);
        if (text_equal(path_name(folder), "bin")) {
            allow_root(sandbox, path_folder(sandbox->arena, folder), whole);
        }
    }
}

/* Each one on PATH, since a wrapper such as ccache passes the work to the next. */
static void allow_tools(Sandbox *sandbox, const char *compiler)
{
    const char *const tools[] = {path_name(compiler), "gcc", "g++", "as", "ld"};
    const char *path = getenv("PATH");
    char *rest = arena_format(sandbox->arena, "%s", path ? path : "");
    for (const char *folder = NULL; (folder = strsep(&rest, ":"));) {
        for (size_t i = 0; *folder && i < COUNT_OF(tools); i++) {
            allow_installation(sandbox, path_join(sandbox->arena, folder, tools[i]), true);
        }
    }
}

/* As in -I/x, -isystem /x and -ccbin=/x/bin/g++. */
static void allow_flags(Sandbox *sandbox, const char *flags)
{
    char *rest = flags ? arena_format(sandbox->arena, "%s", flags) : NULL;
    for (const char *word = NULL; (word = strsep(&rest, " =,"));) {
        word += text_starts_with(word, "-I") || text_starts_with(word, "-L") ? 2 : 0;
        if (strchr(word, '/')) {
            sandbox_allow(sandbox, word);
            allow_installation(sandbox, word, true);
        }
    }
}

static void allow_libraries(Sandbox *sandbox, const Recipe *recipe)
{
    for (size_t i = 0; i < recipe->libs.count; i++) {
        if (*recipe->libs.items[i] == '/') {
            sandbox_allow(sandbox, recipe->libs.items[i]);
        }
    }
}

void rights_to_toolchain(Sandbox *sandbox, Language language)
{
    const char *compiler = compiler_path(sandbox->arena, language);
    allow_installation(sandbox, compiler, true);
    allow_tools(sandbox, compiler ? compiler : "cc");
    static const char *const roots[] = {"CUDA_HOME", "CONDA_PREFIX"};
    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        const char *root = getenv(roots[i]);
        if (root && *root) {
            allow_root(sandbox, root, true);
        }
    }
    if (language == LANGUAGE_CUDA) {
        allow_flags(sandbox, getenv("NVCC_PREPEND_FLAGS"));
        allow_flags(sandbox, getenv("NVCC_APPEND_FLAGS"));
        allow_flags(sandbox, getenv("NVCC_CCBIN"));
        Words cutlass = headers_of_cutlass(sandbox->arena, (Words){0});
        for (size_t i = 0; i < cutlass.count; i++) {
            sandbox_allow(sandbox, cutlass.items[i]);
        }
    }
    if (language == LANGUAGE_OPENCL_PTX) {
        sandbox_allow(sandbox, opencl_library_path(sandbox->arena));
    }
}

void rights_to_compile(Sandbox *sandbox, Language language, const char *source,
                       const Recipe *recipe)
{
    rights_to_toolchain(sandbox, language);
    bool problems_own = false;
    for (size_t i = 0; !recipe->is_candidates && i < recipe->hidden.count; i++) {
        problems_own |= path_same_file(source, recipe->hidden.items[i]);
    }
    Words named = includes_find(sandbox, source, problems_own, recipe);
    for (size_t i = 0; i < named.count; i++) {
        sandbox_allow_own(sandbox, named.items[i]);
    }
    for (size_t i = 0; i < recipe->include.count; i++) {
        sandbox_allow(sandbox, recipe->include.items[i]);
    }
    for (size_t i = 0; i < recipe->flags.count; i++) {
        allow_flags(sandbox, recipe->flags.items[i]);
    }
    allow_libraries(sandbox, recipe);
}

/* Those beside the runtime, wherever that lies. */
static void visit_vendor_libraries(Sandbox *sandbox, void (*visit)(Sandbox *, const char *))
{
    const char *runtime = cuda_runtime_path(sandbox->arena, DEVICE_CUDA);
    const char *folder = path_folder(sandbox->arena, runtime);
    DIR *listing = strchr(runtime, '/') ? opendir(folder) : NULL;
    for (const struct dirent *entry = NULL; listing && (entry = readdir(listing));) {
        if (text_starts_with(entry->d_name, "lib") &&
            is_vendor_name(entry->d_name + strlen("lib"))) {
            visit(sandbox, path_join(sandbox->arena, folder, entry->d_name));
        }
    }
    if (listing) {
        closedir(listing);
    }
}

void rights_to_load(Sandbox *sandbox, const Recipe *recipe, DeviceKind kind)
{
    if (recipe->forbid_library || kind == DEVICE_CUDA) {
        visit_vendor_libraries(sandbox, recipe->forbid_library ? sandbox_hide : sandbox_allow);
    }
    allow_libraries(sandbox, recipe);
}

void rights_to_run(Sandbox *sandbox, Language language)
{
    sandbox_allow(sandbox, component_path(sandbox->arena, "."));
    allow_installation(sandbox, compiler_path(sandbox->arena, language), false);
    const char *conda = getenv("CONDA_PREFIX");
    if (conda && *conda) {
        allow_root(sandbox, conda, false);
    }
}
