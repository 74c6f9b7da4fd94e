/*
 * The worker inside a Python process. Python loads it as a library and is called back at each step,
 * so that buffers, clocks and the protocol are the same for every language.
 */
#ifndef KERNVET_RUN_WORKER_INTERPRETER_H
#define KERNVET_RUN_WORKER_INTERPRETER_H

#include "contract/finding.h"
#include "run/worker/backend.h"
#include "run/worker/launcher.h"

typedef struct Interpreter Interpreter;

/*
 * `step` is load, stage (or its like for an Inspection), run or deliver. On failure it writes the
 * kind of error, a space and the message to `complaint`.
 */
typedef void PythonStep(Interpreter *interpreter, uint32_t slot, const char *step,
                        const char *request, char *complaint, size_t size);

struct Interpreter {
    PythonStep *step;
    uint32_t slot; /* of the call that the steps are for */
    const Backend *backend;
    void *device;
    void *stream;        /* to make the current one during a call; NULL for the default */
    FindingKind finding; /* of the last step, if Python named one */
    Variants variants;
    GradientReport gradients;
};

extern const Launcher python_launcher; /* whose state is an Interpreter */

bool interpreter_load(Interpreter *interpreter, const Backend *backend, void *device,
                      const WorkerSetup *setup, Error *error);

/* After the clock has stopped: copies what the code returned to the output buffers. */
bool interpreter_deliver(Interpreter *interpreter, Error *error);

/* What python/kernvet/worker calls. */
__attribute__((visibility("default"))) void kernvet_be_born(const char *const **arguments,
                                                            const char *const **settings);
__attribute__((visibility("default"))) void kernvet_serve(PythonStep *step);
__attribute__((visibility("default"))) bool kernvet_copy(Interpreter *interpreter, void *to,
                                                         const void *from, size_t size);
__attribute__((visibility("default"))) void kernvet_note_variants(Interpreter *interpreter,
                                                                  uint32_t offered, uint32_t known,
                                                                  uint32_t ran, const char *chosen);
__attribute__((visibility("default"))) void kernvet_note_gradients(Interpreter *interpreter,
                                                                   uint32_t kind,
                                                                   const ArgumentSet *linked,
                                                                   const ArgumentSet *parameters);

#endif
