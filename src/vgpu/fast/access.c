/*
 * Loads and stores whose lanes all fall, aligned, inside one allocation or shared variable.
 * Anything else, a fault included, goes to the lane-by-lane handler.
 */
#include "vgpu/fast/target.h"

/*
 * Each offset must be aligned, and leave room for the access between `start` and `extent` later.
 * Extents are below 2^31, so an offset outside makes one of the two differences negative.
 */
INLINE bool settle(const Warp *warp, Target *target, uint32_t start, uint32_t extent, uint32_t size)
{
    Lanes32 *offsets = &target->offsets;
    if (warp->mask != ALL_LANES) {
        Lanes32 repeated;
        uint32_t first = offsets->u32[first_lane(warp->mask)];
        EVERY_LANE (i) {
            repeated.u32[i] = first;
        }
        blend32(offsets, &repeated, ~warp->mask);
    }
    uint32_t last = (start + extent - size) & ~(size - 1); /* `start` is aligned too */
    Lanes32 stray;
    EVERY_LANE (i) {
        stray.u32[i] = (offsets->u32[i] - start) | (last - offsets->u32[i]);
    }
    return extent >= size &&
           !any_bits(&stray, sizeof stray, (1U << 31 | (size - 1)) * 0x100000001ULL);
}

INLINE bool locate_shared(const Warp *warp, const Instruction *instruction, uint32_t size,
                          Target *target)
{
    const Lanes32 *base = lanes32(warp, instruction->in[0]);
    uint32_t shift = (uint32_t)instruction->displacement - warp->block->tag;
    EVERY_LANE (i) {
        target->offsets.u32[i] = base->u32[i] + shift;
    }
    uint32_t first = base->u32[first_lane(warp->mask)] + shift;
    const SharedVariable *variable = shared_variable(warp->block, first);
    target->bytes = warp->block->shared;
    target->region = NULL;
    target->base = 0;
    return variable && settle(warp, target, variable->address, variable->size, size);
}

static __attribute__((noinline, cold)) bool make_pages(const Target *target, uint32_t size)
{
    return reach_lanes(target, size);
}

/* 64-bit addresses: global, generic, or shared as some compilers write them. */
INLINE bool locate_wide(const Warp *warp, const Instruction *instruction, uint32_t size,
                        Target *target)
{
    const Lanes64 *base = lanes64(warp, instruction->in[0]);
    uint64_t first = base->u64[first_lane(warp->mask)] + (uint64_t)instruction->displacement;
    uint64_t origin = instruction->space == SPACE_SHARED ? 0 : SHARED_WINDOW;
    uint32_t start = 0;
    uint32_t extent = 0;
    Region *region =
        instruction->space == SPACE_SHARED ? NULL : memory_region(warp->launch->memory, first);
    target->base = 0;
    target->is_contiguous = false; /* until it is known */
    if (region && __builtin_expect(region->size <= INT32_MAX, true)) {
        origin = region->address;
        extent = (uint32_t)region->size;
        target->bytes = region->bytes;
    } else if (region) {
        target->base = base_near(region, first);
        origin = region->address + target->base;
        extent = (uint32_t)MIN(region->size - target->base, INT32_MAX);
        target->bytes = region->bytes + target->base;
    } else {
        origin += warp->block->tag;
        const SharedVariable *variable = shared_variable(warp->block, first - origin);
        if (!variable || instruction->space == SPACE_GLOBAL) {
            return false;
        }
        start = variable->address;
        extent = variable->size;
        target->bytes = warp->block->shared;
    }
    target->region = region;
    uint64_t shift = (uint64_t)instruction->displacement - origin;
    EVERY_LANE (i) {
        uint64_t offset = base->u64[i] + shift;
        target->offsets.u32[i] = (uint32_t)offset | ((uint32_t)(offset >> 32) ? UINT32_MAX : 0);
    }
    return origin % size == 0 && settle(warp, target, start, extent, size) &&
           (!region || pages_are_all_made(&region->pages) || make_pages(target, size));
}

/* The commonest global access, which needs no test of each lane's bounds. */
INLINE bool locate_contiguous(Warp *warp, const Instruction *instruction, uint32_t size,
                              Target *target)
{
    const Lanes64 *base = lanes64(warp, instruction->in[0]);
    uint64_t first = base->u64[0];
    if (warp->mask != ALL_LANES ||
        base->u64[WARP_LANES - 1] != first + (uint64_t)(WARP_LANES - 1) * size) {
        return false;
    }
    Lanes64 differences;
    EVERY_LANE (i) {
        differences.u64[i] = base->u64[i] ^ (first + (uint64_t)i * size);
    }
    first += (uint64_t)instruction->displacement;
    Region *region = any_bits(&differences, sizeof differences, UINT64_MAX) || first % size ||
                             instruction->space == SPACE_SHARED
                         ? NULL
                         : memory_region(warp->launch->memory, first);
    if (!region_holds(region, first, (uint64_t)size * WARP_LANES) ||
        !region_reach(region, first - region->address, (uint64_t)size * WARP_LANES)) {
        return false;
    }
    target->region = region;
    target->base = first - region->address;
    target->bytes = region->bytes + target->base;
    prefetch_run(target->bytes, (size_t)size * WARP_LANES,
                 take_step(warp, instruction, target->bytes));
    EVERY_LANE (i) {
        target->offsets.u32[i] = (uint32_t)i * size;
    }
    return true;
}

INLINE bool is_contiguous(const Warp *warp, const Lanes32 *offsets, uint32_t size)
{
    uint32_t first = offsets->u32[0];
    if (warp->mask != ALL_LANES ||
        offsets->u32[WARP_LANES - 1] != first + (WARP_LANES - 1) * size) {
        return false;
    }
    Lanes32 differences;
    EVERY_LANE (i) {
        differences.u32[i] = offsets->u32[i] ^ (first + (uint32_t)i * size);
    }
    return !any_bits(&differences, sizeof differences, UINT64_MAX);
}

INLINE bool locate(Warp *warp, const Instruction *instruction, uint32_t size, Target *target)
{
    bool is_narrow = instruction->in[0].width == WIDTH_32;
    if (!is_narrow && locate_contiguous(warp, instruction, size, target)) {
        target->is_contiguous = true;
        return true;
    }
    bool found = is_narrow ? locate_shared(warp, instruction, size, target)
                           : locate_wide(warp, instruction, size, target);
    target->is_contiguous = found && is_contiguous(warp, &target->offsets, size);
    if (found && target->region) {
        prefetch_lanes(target->bytes, target->offsets.s32, size,
                       take_step(warp, instruction, target->bytes + target->offsets.u32[0]));
    }
    return found;
}

INLINE bool announce_writes(Warp *warp, const Instruction *instruction, const Target *target,
                            uint32_t size)
{
    Touch touch = touch_of(warp, instruction, target, size, ACCESS_WRITE);
    return observe_plain_writes(&touch, target->offsets.u32);
}

INLINE void load_element(Warp *warp, Slot slot, const char *bytes, const Lanes32 *offsets,
                         size_t element)
{
    if (element == sizeof(uint64_t)) {
        Lanes64 values;
        EVERY_LANE (i) {
            memcpy(&values.u64[i], bytes + offsets->u32[i], sizeof(uint64_t));
        }
        commit64(warp, slot, &values);
        return;
    }
    if (element == sizeof(uint32_t) && warp->mask == ALL_LANES) {
        gather32(lanes32(warp, slot), bytes, offsets);
        return;
    }
    Lanes32 values;
    if (element == sizeof(uint32_t)) {
        gather32(&values, bytes, offsets);
    } else {
        EVERY_LANE (i) {
            const char *at = bytes + offsets->u32[i];
            values.u32[i] = element == 1 ? *(const uint8_t *)at : *(const uint16_t *)at;
        }
    }
    commit32(warp, slot, &values);
}

enum { MOST_ELEMENTS = 4 };

INLINE void find_registers(const Warp *warp, const Instruction *instruction, size_t count,
                           Lanes32 *registers[MOST_ELEMENTS])
{
    for (size_t j = 0; j < count; j++) {
        registers[j] = lanes32(warp, count == 1 ? instruction->out : instruction->list[j]);
    }
}

/* The compiler finds the shuffles, for one loop that takes all the elements. */
INLINE void load_run(Warp *warp, const Instruction *instruction, const char *run, size_t element,
                     size_t count)
{
    Lanes32 *registers[MOST_ELEMENTS];
    find_registers(warp, instruction, count, registers);
    if (count == 1 && element >= sizeof(uint32_t)) {
        copy_vectors(registers[0], run, element * WARP_LANES);
        return;
    }
    EVERY_LANE (i) {
        for (size_t j = 0; j < count; j++) {
            size_t at = (size_t)i * count + j;
            switch (element) {
            case 1: registers[j]->u32[i] = ((const uint8_t *)run)[at]; break;
            case 2: registers[j]->u32[i] = ((const uint16_t *)run)[at]; break;
            case 4: registers[j]->u32[i] = ((const uint32_t *)run)[at]; break;
            default: ((Lanes64 *)registers[j])->u64[i] = ((const uint64_t *)run)[at]; break;
            }
        }
    }
}

INLINE void store_run(const Warp *warp, const Instruction *instruction, char *run, size_t element,
                      size_t count)
{
    Lanes32 *registers[MOST_ELEMENTS];
    find_registers(warp, instruction, count, registers);
    if (count == 1 && element >= sizeof(uint32_t)) {
        copy_vectors(run, registers[0], element * WARP_LANES);
        return;
    }
    EVERY_LANE (i) {
        for (size_t j = 0; j < count; j++) {
            size_t at = (size_t)i * count + j;
            switch (element) {
            case 1: ((uint8_t *)run)[at] = (uint8_t)registers[j]->u32[i]; break;
            case 2: ((uint16_t *)run)[at] = (uint16_t)registers[j]->u32[i]; break;
            case 4: ((uint32_t *)run)[at] = registers[j]->u32[i]; break;
            default: ((uint64_t *)run)[at] = ((Lanes64 *)registers[j])->u64[i]; break;
            }
        }
    }
}

INLINE const Instruction *load(Warp *warp, const Instruction *instruction, size_t element,
                               size_t count)
{
    uint32_t size = (uint32_t)(element * count);
    Target target;
    if (!locate(warp, instruction, size, &target)) {
        return run_load(warp, instruction);
    }
    if (warp->launch->observer && !announce_reads(warp, instruction, &target, size)) {
        return warp->end;
    }
    if (target.region) {
        warp->counts.bytes_read += (uint64_t)size * lane_count(warp->mask);
        tell_sampler(warp, &target, size, ACCESS_READ);
    }
    if (target.is_contiguous) {
        load_run(warp, instruction, target.bytes + target.offsets.u32[0], element, count);
        return instruction + 1;
    }
    for (size_t i = 0; i < count; i++) {
        load_element(warp, count == 1 ? instruction->out : instruction->list[i],
                     target.bytes + i * element, &target.offsets, element);
    }
    return instruction + 1;
}

INLINE const Instruction *store(Warp *warp, const Instruction *instruction, size_t element,
                                size_t count)
{
    uint32_t size = (uint32_t)(element * count);
    size_t stride = MAX(element, sizeof(uint32_t));
    Target target;
    if (!locate(warp, instruction, size, &target) ||
        (target.region && (target.region->read_only || target.region->kind == REGION_CONSTANT)) ||
        (warp->launch->observer && !announce_writes(warp, instruction, &target, size))) {
        return run_store(warp, instruction);
    }
    if (target.region) {
        warp->counts.bytes_written += (uint64_t)size * lane_count(warp->mask);
        note_store(target.region, instruction);
        tell_sampler(warp, &target, size, ACCESS_WRITE);
    }
    if (target.is_contiguous) {
        store_run(warp, instruction, target.bytes + target.offsets.u32[0], element, count);
        return instruction + 1;
    }
    for (size_t i = 0; i < count; i++) {
        const char *values = slot_address(warp, instruction->list[i]);
        FOR_EACH_LANE (lane, warp->mask) {
            memcpy(target.bytes + target.offsets.u32[lane] + i * element, values + lane * stride,
                   element);
        }
    }
    return instruction + 1;
}

/* element bytes, elements */
#define SHAPES(X) X(1, 1) X(2, 1) X(2, 2) X(2, 4) X(4, 2) X(4, 4) X(8, 1) X(8, 2)

#define AS_HANDLERS(element, count)                                                                \
    static const Instruction *load_##count##_of_##element(Warp *warp,                              \
                                                          const Instruction *instruction)          \
    {                                                                                              \
        return load(warp, instruction, element, count);                                            \
    }                                                                                              \
    static const Instruction *store_##count##_of_##element(Warp *warp,                             \
                                                           const Instruction *instruction)         \
    {                                                                                              \
        return store(warp, instruction, element, count);                                           \
    }
SHAPES(AS_HANDLERS)

const Instruction *VARIANT(load_word)(Warp *warp, const Instruction *instruction)
{
    return load(warp, instruction, sizeof(uint32_t), 1);
}

const Instruction *VARIANT(store_word)(Warp *warp, const Instruction *instruction)
{
    return store(warp, instruction, sizeof(uint32_t), 1);
}

/* A parameter at a fixed place is the same for every lane. */
INLINE const Instruction *load_parameter(Warp *warp, const Instruction *instruction, size_t size)
{
    uint64_t offset = (uint64_t)instruction->displacement - PARAMETER_WINDOW;
    if (!range_holds(warp->launch->program->parameter_bytes, offset, size)) {
        return run_load(warp, instruction);
    }
    uint64_t value = 0;
    memcpy(&value, warp->launch->parameters + offset, size);
    Lanes64 values;
    Lanes64 *target = warp->mask == ALL_LANES ? lanes64(warp, instruction->out) : &values;
    value |= size == sizeof(uint32_t) ? value << 32 : 0;
    for (size_t i = 0; i < size * WARP_LANES / sizeof(Vector); i++) {
        ((Vector *)target)[i] = (Vector){0} + value;
    }
    if (target == &values && size == sizeof(uint32_t)) {
        commit32(warp, instruction->out, (const Lanes32 *)&values);
    } else if (target == &values) {
        commit64(warp, instruction->out, &values);
    }
    return instruction + 1;
}

static const Instruction *load_parameter32(Warp *warp, const Instruction *instruction)
{
    return load_parameter(warp, instruction, sizeof(uint32_t));
}

static const Instruction *load_parameter64(Warp *warp, const Instruction *instruction)
{
    return load_parameter(warp, instruction, sizeof(uint64_t));
}

Handler VARIANT(select_access)(const Instruction *instruction)
{
#define AS_ROW(element, count)                                                                     \
    {element, count, load_##count##_of_##element, store_##count##_of_##element},
    static const struct {
        unsigned element;
        unsigned count;
        Handler load;
        Handler store;
    } shapes[] = {SHAPES(AS_ROW)};
    unsigned element = ptx_types[instruction->type].bits / 8;
    bool loads = instruction->opcode == OP_LD;
    if (instruction->space == SPACE_PARAM) {
        bool plain = loads && instruction->list_count == 1;
        if (plain && element == 4) {
            return load_parameter32;
        }
        return plain && element == 8 ? load_parameter64 : NULL;
    }
    bool extends_sign = loads && element < 4 && ptx_types[instruction->type].class == CLASS_SIGNED;
    bool narrow_address =
        instruction->in[0].width == WIDTH_32 && instruction->space != SPACE_SHARED;
    if (instruction->space == SPACE_LOCAL || (instruction->flags & FLAG_STRONG) || extends_sign ||
        narrow_address) {
        return NULL;
    }
    if (element == sizeof(uint32_t) && instruction->list_count == 1) {
        return VARIANT(select_consecutive)(instruction);
    }
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        if (shapes[i].element == element && shapes[i].count == instruction->list_count) {
            return loads ? shapes[i].load : shapes[i].store;
        }
    }
    return NULL;
}
