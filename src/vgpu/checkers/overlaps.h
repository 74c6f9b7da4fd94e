/*
 * A screened block may well touch the bytes that it writes more than once: a kernel works in place,
 * or sums into its output, or passes values on through global memory. That is harmless if between
 * two barriers of the whole block each such byte is either one thread's, or only read.
 */
#ifndef KERNVET_VGPU_CHECKERS_OVERLAPS_H
#define KERNVET_VGPU_CHECKERS_OVERLAPS_H

#include "vgpu/checkers/trail.h"

/*
 * Judges the contested steps of a trail, and adds to their footprints the bytes that they read and
 * that the block does not write. The block was the launch's first to write `claimed` bytes, so if
 * it writes any more, it shares those with another.
 */
bool overlaps_are_harmless(const Step *steps, size_t count, uint64_t claimed);

#endif
