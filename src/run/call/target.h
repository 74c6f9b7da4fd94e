/* Choosing a device, and making sure that it works before a candidate can be blamed. */
#ifndef KERNVET_RUN_CALL_TARGET_H
#define KERNVET_RUN_CALL_TARGET_H

#include "contract/worker.h"
#include "run/build/toolchain.h"

/* Settles DEVICE_AUTO for a language, and fills in what the device says of itself. */
bool target_resolve(Target *target, Language language, Error *error);

/* Has a worker without a candidate measure a real device, for a working set of `bytes`. */
bool target_measure(const Target *target, uint64_t bytes, Peaks *peaks, Error *error);

/* How many real NVIDIA GPUs answer. `architecture` is theirs, or 0 if they differ. */
int target_count_gpus(int *architecture);

#endif
