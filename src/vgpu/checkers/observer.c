/* Hands an access to each checker. Events that only create order go straight to order.c. */
#include "vgpu/checkers/coverage.h"
#include "vgpu/checkers/races.h"

bool observe_access(const Touch *touch, unsigned lane, uint64_t offset)
{
    Region *region = touch->region;
    if (region) {
        coverage_mark(region, offset, touch->size,
                      (touch->kind != ACCESS_WRITE ? TOUCH_DEVICE_READ : 0) |
                          (touch->kind != ACCESS_READ ? TOUCH_DEVICE_WRITE : 0));
        if (region->read_only) {
            return true;
        }
    }
    uint32_t flags = touch->instruction->flags;
    if (!(flags & FLAG_STRONG)) {
        return races_check(touch, lane, offset);
    }
    Warp *warp = touch->warp;
    const char *location = (region ? region->bytes : warp->block->shared) + offset;
    if (touch->kind != ACCESS_WRITE) {
        order_acquire(warp, location);
    }
    if (!races_check(touch, lane, offset)) {
        return false;
    }
    if (flags & FLAG_RELEASE) {
        observe_fence(warp, flags & FLAG_BLOCK_SCOPE);
    }
    if (touch->kind != ACCESS_READ) {
        order_release(warp, location, touch->kind == ACCESS_UPDATE);
    }
    return true;
}

bool observe_reads(const Touch *touch, const uint32_t offsets[WARP_LANES])
{
    Region *region = touch->region;
    if (region && region->touches) {
        coverage_mark_reads(region, offsets, touch->warp->mask, touch->size);
    }
    return (region && region->read_only) || races_check_reads(touch, offsets);
}
