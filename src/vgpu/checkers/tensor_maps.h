/*
 * Copies read their tensor maps through a cache that stores do not reach. So a map in global memory
 * needs the two halves of fence.proxy.tensormap::generic: a release after it is written, and then
 * an acquire in each block that uses it. tensormap.cp_fenceproxy includes its release, and the end
 * of a launch or of a host's copy counts as one. Parameters and constants need neither.
 *
 * To leave one out for a map that the same launch wrote is a fault. Much working code has no
 * acquire for an older map, so that is only a doubt.
 */
#ifndef KERNVET_VGPU_CHECKERS_TENSOR_MAPS_H
#define KERNVET_VGPU_CHECKERS_TENSOR_MAPS_H

#include "vgpu/checkers/map.h"
#include "vgpu/exec/events.h"

typedef struct MapFence MapFence;

/* Starts each launch as all zeros, and lives in its arena. */
typedef struct {
    Map records; /* by a map's address */
    const MapFence *releases;
    uint32_t ordinary_fence; /* the time of the last */
} TensorMaps;

/* For a map that a copy has just read from global memory. False after faulting the block. */
bool tensor_maps_check(const Touch *touch, unsigned lane);

#endif
