/* The peaks of one core. */
#ifndef KERNVET_RUN_WORKER_CPU_PEAKS_H
#define KERNVET_RUN_WORKER_CPU_PEAKS_H

#include "run/worker/backend.h"

bool cpu_measure(void *state, uint64_t bytes, Peaks *peaks, Error *error);

#endif
