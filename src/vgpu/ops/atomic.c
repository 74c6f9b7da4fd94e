/*
 * Atomics and fences. No host atomics are needed: a block runs on one host thread, and so does a
 * whole launch that has atomics on global memory.
 */
#include "vgpu/ops/atomic.h"

#include "vgpu/ops/async.h"
#include "vgpu/ops/scalar.h"

#include <math.h>

enum { MAX_ELEMENTS = 8 };

typedef enum {
    ATOMIC_ADD,
    ATOMIC_MIN,
    ATOMIC_MAX,
    ATOMIC_AND,
    ATOMIC_OR,
    ATOMIC_XOR,
    ATOMIC_INCREMENT,
    ATOMIC_DECREMENT,
    ATOMIC_EXCHANGE,
    ATOMIC_COMPARE_AND_SWAP,
} AtomicKind;

static uint64_t update_float(const Instruction *instruction, uint64_t old, uint64_t operand)
{
    double a = float_value(old, instruction->type, instruction->flags);
    double b = float_value(operand, instruction->type, instruction->flags);
    if (instruction->mode != ATOMIC_ADD) {
        return float_result(instruction, instruction->mode == ATOMIC_MIN ? fmin(a, b) : fmax(a, b));
    }
    /* A double has over twice the digits of the narrower types, so their sums round as if once. */
    return float_result(instruction, a + b);
}

uint64_t atomic_update(const Instruction *instruction, uint64_t old, uint64_t operand,
                       uint64_t swap)
{
    PtxType type = instruction->type;
    if (instruction->flags & FLAG_PACKED) {
        return update_float(instruction, old, operand) |
               update_float(instruction, old >> 16, operand >> 16) << 16;
    }
    if (is_float(type) && instruction->mode <= ATOMIC_MAX) {
        return update_float(instruction, old, operand);
    }
    __int128 a = integer_value(old, type);
    __int128 b = integer_value(operand, type);
    switch (instruction->mode) {
    case ATOMIC_ADD: return old + operand;
    case ATOMIC_MIN: return a < b ? old : operand;
    case ATOMIC_MAX: return a > b ? old : operand;
    case ATOMIC_AND: return old & operand;
    case ATOMIC_OR: return old | operand;
    case ATOMIC_XOR: return old ^ operand;
    case ATOMIC_INCREMENT: return a >= b ? 0 : old + 1;
    case ATOMIC_DECREMENT: return a == 0 || a > b ? operand : old - 1;
    case ATOMIC_EXCHANGE: return operand;
    default: return a == b ? swap : old;
    }
}

/*
 * The list has the operands, then the targets for the old values if there are any. A
 * compare-and-swap has its new value in in[1], and any upper half in in[2]. Returns whether memory
 * has changed.
 */
static bool update_lane(Warp *warp, const Instruction *instruction, unsigned lane, char *bytes)
{
    size_t count = instruction->vector_length;
    unsigned bits = bits_of(instruction->source_type);
    uint64_t old[MAX_ELEMENTS];
    uint64_t new[MAX_ELEMENTS];
    bool differs = false;
    for (size_t i = 0; i < count; i++) {
        uint64_t operand = lane_read(warp, instruction->list[i], lane);
        old[i] = 0;
        memcpy(&old[i], bytes + i * bits / 8, bits / 8);
        new[i] = atomic_update(instruction, old[i], operand,
                               lane_read(warp, instruction->in[1 + i % 2], lane));
        differs |= low_bits(old[i] ^ operand, bits) != 0;
    }
    bool has_changed = false;
    for (size_t i = 0; i < count; i++) {
        if (!(differs && (instruction->flags & FLAG_SWAPS))) {
            memcpy(bytes + i * bits / 8, &new[i], bits / 8);
            has_changed |= low_bits(old[i] ^ new[i], bits) != 0;
        }
        if (instruction->list_count > count) {
            lane_write(warp, instruction->list[count + i], lane, old[i]);
        }
    }
    return has_changed;
}

static const Instruction *run_atomic(Warp *warp, const Instruction *instruction)
{
    uint32_t size = instruction->vector_length * bits_of(instruction->source_type) / 8;
    unsigned start = (unsigned)random_bits(&warp->block->schedule) % WARP_LANES;
    LaneMask rotated = warp->mask >> start | warp->mask << (-start % WARP_LANES);
    bool changed_all = true;
    LaneAccess access = {0};
    FOR_EACH_LANE (position, rotated) {
        unsigned lane = (position + start) % WARP_LANES;
        access = (LaneAccess){instruction->space,
                              lane_address(warp, instruction, lane),
                              size,
                              size,
                              ACCESS_UPDATE,
                              NULL};
        char *bytes = access_resolve(warp, instruction, lane, &access);
        if (!bytes) {
            return warp->end;
        }
        changed_all &= update_lane(warp, instruction, lane, bytes);
    }
    warp->counts.flops += (uint64_t)instruction->flops * lane_count(warp->mask);
    warp->block->progressed |= changed_all;
    if (!changed_all && instruction->opcode == OP_ATOM && !is_float(instruction->type)) {
        warp_poll(warp, access.space == SPACE_GLOBAL);
    }
    return instruction + 1;
}

void take_atomic_operation(Decoder *decoder)
{
    decoder->instruction->mode = TAKE_REQUIRED(decoder, "add", "min", "max", "and", "or", "xor",
                                               "inc", "dec", "exch", "cas");
}

/* Into instruction->type, source_type and vector_length. 128 bits are two elements of 64. */
static PtxType take_atomic_type(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    if (take(decoder, "b128")) {
        require(decoder, instruction->mode >= ATOMIC_EXCHANGE);
        instruction->vector_length = 2;
        return instruction->type = instruction->source_type = PTX_B64;
    }
    instruction->vector_length = (uint8_t)(1U << (1 + TAKE_CHOICE(decoder, "v2", "v4", "v8")));
    PtxType type = instruction->source_type = take_packable_type(decoder);
    require(decoder, bits_of(type) >= 16 && (is_float(type) || !ptx_types[type].half));
    return type;
}

static void decode_swap(Decoder *decoder, const PtxOperand *operand)
{
    Instruction *instruction = decoder->instruction;
    bool is_wide = operand->kind == OPERAND_VECTOR;
    require(decoder, instruction->vector_length == (is_wide ? operand->count : 1) &&
                         instruction->vector_length <= 2);
    for (size_t i = 0; i < instruction->vector_length && !decoder->refused; i++) {
        instruction->in[1 + i] = decode_source(decoder, is_wide ? &operand->items[i] : operand,
                                               instruction->source_type);
    }
    instruction->flags |= FLAG_SWAPS;
}

void decode_atomic(Decoder *decoder)
{
    if (take_async_message(decoder)) {
        decode_async_store(decoder);
        return;
    }
    Instruction *instruction = decoder->instruction;
    size_t first = instruction->opcode == OP_ATOM;
    instruction->flags |= FLAG_STRONG;
    take_memory_order(decoder);
    take_cache_hints(decoder);
    take(decoder, "noftz");
    take_atomic_operation(decoder);
    PtxType type = take_atomic_type(decoder);
    size_t count = instruction->vector_length;
    decode_main_address(decoder, operand_at(decoder, first), take_space(decoder));
    decode_list(decoder, operand_at(decoder, first + 1), type, count, false);
    if (first) {
        decode_list(decoder, operand_at(decoder, 0), type, count, true);
    }
    instruction->flags |= instruction->mode == ATOMIC_EXCHANGE ? FLAG_REPLACES : 0;
    if (instruction->mode == ATOMIC_COMPARE_AND_SWAP) {
        decode_swap(decoder, operand_at(decoder, first + 2));
    }
    instruction->flags |= type == PTX_F32 && instruction->space != SPACE_SHARED ? FLAG_FTZ : 0;
    if (is_float(type) && instruction->mode <= ATOMIC_MAX) {
        instruction->flops = (uint8_t)(count * bits_of(type) / bits_of(instruction->type));
    }
    instruction->run = run_atomic;
}

static const Instruction *run_fence(Warp *warp, const Instruction *instruction)
{
    if (warp->launch->observer) {
        observe_acquiring_fence(warp);
    }
    if (warp->launch->observer && (instruction->flags & FLAG_RELEASE)) {
        observe_fence(warp, instruction->flags & FLAG_BLOCK_SCOPE);
    }
    return instruction + 1;
}

static const Instruction *run_init_fence(Warp *warp, const Instruction *instruction)
{
    if (warp->launch->observer) {
        observe_init_fence(warp);
    }
    return instruction + 1;
}

static const Instruction *run_proxy_fence(Warp *warp, const Instruction *instruction)
{
    if (warp->launch->observer) {
        observe_proxy_fence(warp, instruction);
    }
    return instruction + 1;
}

static const Instruction *run_map_release(Warp *warp, const Instruction *instruction)
{
    if (warp->launch->observer) {
        observe_map_release(warp, instruction);
    }
    return instruction + 1;
}

/* Mostly all the lanes name one map. */
static const Instruction *run_map_acquire(Warp *warp, const Instruction *instruction)
{
    for (LaneMask left = warp->launch->observer ? warp->mask : 0, alike = 0; left; left &= ~alike) {
        uint64_t address = lane_address(warp, instruction, first_lane(left));
        alike = 0;
        FOR_EACH_LANE (lane, left) {
            alike |= (LaneMask)(lane_address(warp, instruction, lane) == address) << lane;
        }
        observe_map_acquire(warp, instruction, alike, address);
    }
    return instruction + 1;
}

/* An acquire has "[map], 128". */
static void decode_map_fence(Decoder *decoder)
{
    bool acquires = TAKE_REQUIRED(decoder, "release", "acquire") == 1;
    take_memory_order(decoder);
    if (acquires) {
        decode_main_address(decoder, operand_at(decoder, 0), SPACE_GENERIC);
    }
    decoder->instruction->run = acquires ? run_map_acquire : run_map_release;
}

/* The proxy of aliases is always in order here. */
static void decode_proxy_fence(Decoder *decoder)
{
    if (take(decoder, "tensormap::generic")) {
        decode_map_fence(decoder);
        return;
    }
    bool is_async = TAKE_CHOICE(decoder, "async", "async::generic") >= 0;
    decoder->instruction->space = take_space(decoder);
    decode_hint(decoder);
    if (is_async) {
        decoder->instruction->run = run_proxy_fence;
    }
}

void decode_fence(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    if (take(decoder, "proxy")) {
        decode_proxy_fence(decoder);
        return;
    }
    instruction->flags |= take(decoder, "acquire") ? 0 : FLAG_RELEASE;
    TAKE_CHOICE(decoder, "sc", "gl", "sync_restrict::shared::cta",
                "sync_restrict::shared::cluster");
    take_memory_order(decoder);
    instruction->run = take(decoder, "mbarrier_init") ? run_init_fence : run_fence;
}
