/* Loads one candidate or reference, and calls it as the judge asks. */
#ifndef KERNVET_RUN_WORKER_SERVE_H
#define KERNVET_RUN_WORKER_SERVE_H

#include "run/worker/interpreter.h"

/* Ends the process when the judge hangs up. `python` is NULL unless this process is Python. */
_Noreturn void serve_judge(Interpreter *python);

#endif
