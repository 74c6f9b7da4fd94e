/* Which bytes of a watched buffer were read and written, and whether by the device or the host. */
#ifndef KERNVET_VGPU_CHECKERS_COVERAGE_H
#define KERNVET_VGPU_CHECKERS_COVERAGE_H

#include "vgpu/exec/warp.h"

/* `touch` is TOUCH_ flags. */
static inline void coverage_mark(Region *region, uint64_t offset, uint64_t size, uint8_t touch)
{
    uint8_t writers = TOUCH_DEVICE_WRITE | TOUCH_HOST_WRITE;
    uint8_t kept = touch & writers ? (uint8_t)~writers : UINT8_MAX;
    uint8_t *marks = region->touches;
    for (uint64_t i = offset; marks && i < offset + size; i++) {
        marks[i] = (marks[i] & kept) | touch;
    }
}

static inline void coverage_mark_reads(Region *region, const uint32_t offsets[WARP_LANES],
                                       LaneMask lanes, uint32_t size)
{
    const uint32_t word_read = TOUCH_DEVICE_READ * 0x01010101U;
    uint8_t *marks = region->touches;
    FOR_EACH_LANE (lane, lanes) {
        uint32_t word = 0;
        if (size == sizeof word) {
            memcpy(&word, marks + offsets[lane], sizeof word);
        }
        if ((word & word_read) != word_read) {
            coverage_mark(region, offsets[lane], size, TOUCH_DEVICE_READ);
        }
    }
}

#endif
