/* The peaks of one core. */
#ifndef KERNVET_WORKER_CPU_PEAKS_H
#define KERNVET_WORKER_CPU_PEAKS_H

#include "worker/backend.h"

bool cpu_measure(void *state, uint64_t bytes, Peaks *peaks, Error *error);

#endif
