/* What compilers and workers must read beyond their profiles, wherever it is installed. */
#ifndef KERNVET_RUN_BUILD_RIGHTS_H
#define KERNVET_RUN_BUILD_RIGHTS_H

#include "problem/recipe.h"
#include "run/build/toolchain.h"
#include "run/sandbox/sandbox.h"

/* Hides the problem's files, and the cache, which has the reference's binary. It comes first. */
void rights_hide(Sandbox *sandbox, const Recipe *recipe, const char *cache);

/* The toolchain, and the source with all that its recipe names. */
void rights_to_compile(Sandbox *sandbox, Language language, const char *source,
                       const Recipe *recipe);

/* The recipe's libraries, and a GPU's unless it forbids them. It comes before rights_to_run. */
void rights_to_load(Sandbox *sandbox, const Recipe *recipe, DeviceKind kind);

/* kernvet's components, and the libraries that came with the compiler. */
void rights_to_run(Sandbox *sandbox, Language language);

/* Lets it run a language's compiler, and what that runs in turn. */
void rights_to_toolchain(Sandbox *sandbox, Language language);

#endif
