/* Instructions at which lanes wait for each other. */
#ifndef KERNVET_VGPU_OPS_SYNC_H
#define KERNVET_VGPU_OPS_SYNC_H

#include "vgpu/exec/warp.h"
#include "vgpu/ops/decode.h"

/* Ends the lanes. Whoever was waiting only for them goes on. */
void warp_exit_lanes(Warp *warp, LaneMask lanes);

/* Completes every collective whose lanes have all arrived. */
void collectives_release(Warp *warp);

/* bar.warp.sync */
void decode_warp_barrier(Decoder *decoder);

/* Runs shfl, vote, match, redux or bar.warp.sync, waiting for the other lanes if need be. */
const Instruction *run_collective(Warp *warp, const Instruction *instruction);

#endif
