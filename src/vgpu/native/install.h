/* Puts a segment's code and arrays in pages that are never both writable and executable. */
#ifndef KERNVET_VGPU_NATIVE_INSTALL_H
#define KERNVET_VGPU_NATIVE_INSTALL_H

#include "vgpu/native/segment.h"

/*
 * The assembly starts with `compute`, and has `find_addresses` at `second` if there are loads.
 * `position` is the segment's in its program. NULL if the system refuses.
 */
Segment *segment_install(const Segment *draft, const Graph *graph, Assembly *assembly,
                         size_t second, size_t position);

#endif
