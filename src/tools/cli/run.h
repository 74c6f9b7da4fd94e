/* What `kernvet run` shares between a CUDA program (run.c) and a Python one (run_python.c). */
#ifndef KERNVET_TOOLS_CLI_RUN_H
#define KERNVET_TOOLS_CLI_RUN_H

#include "base/process.h"
#include "contract/device.h"
#include "tools/cli/cli.h"

typedef struct {
    const char *script;
    const char *module;
    const char *waivers;
    bool attaches;
    uint64_t launch_budget;
    uint64_t checked_budget;
} PythonProgram;

/* `device` is the CONTROL_CONFIGURE request, and `arguments` may be NULL. Returns the exit code. */
int run_python(Arena *arena, const PythonProgram *program, const ControlRequest *device,
               char **arguments);

/* The code that a shell would give for it. */
int run_exit_code(const Process *program);

#endif
