/* A lock for each real GPU. Any number of gates share it; timing has it alone. */
#ifndef KERNVET_JUDGE_TIMING_LOCK_H
#define KERNVET_JUDGE_TIMING_LOCK_H

#include "run/build/toolchain.h"

/* All zeros is a lock that is not held. */
typedef struct {
    bool held;
    int file;
} DeviceLock;

/* Gives up what `lock` held, then waits its turn. Does nothing for other kinds of device. */
bool device_lock(DeviceLock *lock, const Target *target, bool alone, Error *error);
void device_unlock(DeviceLock *lock);

#endif
