/* What a device can do at best, and the least time that follows for a problem. */
#ifndef KERNVET_JUDGE_TIMING_PEAKS_H
#define KERNVET_JUDGE_TIMING_PEAKS_H

#include "run/call/worker.h"

/*
 * Measures them in a worker that loads no candidate. For a CPU they are one core's, with a working
 * set of `bytes`; 0 stands for more than its caches hold. Not for a virtual GPU.
 */
bool peaks_measure(const Target *target, uint64_t bytes, Peaks *peaks, Error *error);

/* No code does that much on this device in less time, whatever units and caches it uses. */
double peaks_least_seconds(const Peaks *peaks, double bytes, double flops);

#endif
