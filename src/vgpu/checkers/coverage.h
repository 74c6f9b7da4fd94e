/* Which bytes of a watched buffer were read and written, and whether by the device or the host. */
#ifndef KERNVET_VGPU_CHECKERS_COVERAGE_H
#define KERNVET_VGPU_CHECKERS_COVERAGE_H

#include "vgpu/exec/events.h"

/* The TOUCH_ flags of a kernel's access. */
static inline uint8_t coverage_of(AccessKind kind)
{
    return (kind == ACCESS_WRITE ? 0 : TOUCH_DEVICE_READ) |
           (kind == ACCESS_READ ? 0 : TOUCH_DEVICE_WRITE);
}

/* The flags that a touch, of TOUCH_ flags, leaves in place. */
static inline uint8_t coverage_kept(uint8_t touch)
{
    uint8_t writers = TOUCH_DEVICE_WRITE | TOUCH_HOST_WRITE;
    return touch & writers ? (uint8_t)~writers : UINT8_MAX;
}

/* For one lane. `touches` is a Record's, and must have bytes. */
static inline void coverage_mark(Pages *touches, uint64_t offset, uint64_t size, uint8_t touch)
{
    uint8_t kept = coverage_kept(touch);
    uint8_t *marks = (uint8_t *)touches->bytes;
    pages_reach(touches, offset, size);
    for (uint64_t i = offset; i < offset + size; i++) {
        marks[i] = (marks[i] & kept) | touch;
    }
}

/* Of bytes that have just been marked: they hold nothing that anyone wrote. */
static inline void coverage_unmark_writes(Pages *touches, uint64_t offset, uint64_t size)
{
    uint8_t *marks = (uint8_t *)touches->bytes;
    for (uint64_t i = offset; i < offset + size; i++) {
        marks[i] &= coverage_kept(TOUCH_DEVICE_WRITE);
    }
}

static inline void coverage_mark_reads(Pages *touches, uint64_t base,
                                       const uint32_t offsets[WARP_LANES], LaneMask lanes,
                                       uint32_t size)
{
    const uint32_t word_read = TOUCH_DEVICE_READ * 0x01010101U;
    const char *marks = touches->bytes + base;
    bool can_peek = size == sizeof word_read && pages_are_all_made(touches);
    FOR_EACH_LANE (lane, lanes) {
        uint32_t word = 0;
        if (can_peek) {
            memcpy(&word, marks + offsets[lane], sizeof word);
        }
        if ((word & word_read) != word_read) {
            coverage_mark(touches, base + offsets[lane], size, TOUCH_DEVICE_READ);
        }
    }
}

#endif
