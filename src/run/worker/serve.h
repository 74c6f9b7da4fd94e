/*
 * A worker is the process in which a candidate or a reference runs. It opens a device through a
 * back end (backend.h), confines itself, loads the code, and then obeys the judge: allocate these
 * buffers, call, time, hand back. It is given no expected value and no seed, since the candidate
 * shares its memory. For Python the same code is a library inside the interpreter (interpreter.h).
 */
#ifndef KERNVET_RUN_WORKER_SERVE_H
#define KERNVET_RUN_WORKER_SERVE_H

#include "run/worker/interpreter.h"

/* Ends the process when the judge hangs up. `python` is NULL unless this process is Python. */
_Noreturn void serve_judge(Interpreter *python);

#endif
