/* A virtual GPU's process, from the side of whoever starts it. */
#ifndef KERNVET_RUN_CALL_VIRTUAL_H
#define KERNVET_RUN_CALL_VIRTUAL_H

#include "base/channel.h"
#include "base/process.h"
#include "contract/device.h"

/* All zeros is one that was never started. */
typedef struct {
    Process process;
    Process assembler; /* see contract/assembler.h */
    int control;
    int store;
    BufferReport *reports; /* that came with the last report */
    size_t report_count;
    LaunchCounts *launches; /* likewise, as many as it says */
    /* For the program that will use it. */
    int runtime_channel;
    int shared_file;
} VirtualGpu;

/* In the foreground it is outside the sandbox too, and kernels print to our output. */
typedef enum { VIRTUAL_CONFINED, VIRTUAL_FOREGROUND, VIRTUAL_UNCONFINED } VirtualMode;

/* `settings` is the CONTROL_CONFIGURE request. */
bool virtual_start(VirtualGpu *gpu, const ControlRequest *settings, VirtualMode mode, Error *error);
void virtual_stop(VirtualGpu *gpu);

/* Waits for ptxas to finish the modules loaded so far. False if the device has found a fault. */
bool virtual_assemble(VirtualGpu *gpu, Finding *fault);

/* It waits for ptxas first, so that no call's time limit has to cover that. */
void virtual_begin(VirtualGpu *gpu, const ControlRequest *settings, const WatchedBuffer *buffers);

void virtual_waive(VirtualGpu *gpu, const Waiver *waiver);

/* For CONTROL_LOAD. */
void virtual_load(VirtualGpu *gpu, const ControlRequest *settings, const WatchedBuffer *buffers);

/* Asks for the report. A device that is still busy at the deadline times out. `lines` has room
 * for MAX_LINES, and may be NULL unless it was asked to count them. */
ChannelStatus virtual_end(VirtualGpu *gpu, DeviceReport *report, LineCounts *lines,
                          double deadline);

/* Says how the process was lost. That is never the program's fault. */
void virtual_explain_loss(VirtualGpu *gpu, Error *error);

#endif
