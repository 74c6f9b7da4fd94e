#include "vgpu/checkers/flow.h"

#include "base/text.h"
#include "vgpu/checkers/order.h"
#include "vgpu/checkers/screen.h"
#include "vgpu/exec/cluster.h"
#include "vgpu/ir/modes.h"
#include "vgpu/ops/scalar.h"

#include <stdlib.h>

/* A slot has 64 bytes or more, so the lanes' taints fit at its offset in a second frame. */
typedef Taint Taints __attribute__((vector_size(WARP_LANES * sizeof(Taint)), aligned(16)));

/* Compilers keep this in one AVX2 register, but a whole Taints only in memory. */
typedef Taint HalfTaints __attribute__((vector_size(sizeof(Taints) / 2), aligned(16)));

#if defined(__x86_64__) && !defined(__clang__)
#define WIDELY __attribute__((flatten, target_clones("avx2", "default")))
#else
#define WIDELY
#endif

typedef struct {
    Taints control;         /* the inputs that the thread's branches have depended on */
    Taints stack;           /* the inputs in its local memory, all taken together */
    Taints address;         /* of the access being made */
    LaneMask unset_results; /* of the instruction that is running */
    char *frame;
    Taint
        *locals; /* for each lane and byte of the kernel's own frame, whether it is uninitialised */
} WarpFlow;

struct BlockFlow {
    Taint *shared;
    Taint carried; /* by instructions that move whole tiles, taken together likewise */
    WarpFlow warps[MAX_BLOCK_WARPS];
};

static WarpFlow *flow_of(const Warp *warp)
{
    return &warp->block->flow->warps[warp->index];
}

/* Tiles pass between the blocks of a cluster, so the first block's stands for them all. */
static Taint *carried_by(const Warp *warp)
{
    return &warp->block->cluster->blocks[0]->flow->carried;
}

static Taints *taints(const Warp *warp, Slot slot)
{
    return (Taints *)(flow_of(warp)->frame + slot.offset);
}

void flow_fill(const Ledger *ledger, const Region *region, uint64_t offset, uint64_t size,
               Taint taint)
{
    if (ledger_follows(ledger, region)) {
        taints_set(ledger, region, (AddressRange){offset, size}, taint);
    } else {
        ledger_forget_taints(&ledger_record(ledger, region)->taints);
    }
}

/* Calls fill in parameters unannounced, so only true local variables start uninitialised. */
static Taint *fresh_locals(const Program *program, Taint *locals)
{
    size_t bytes = kernel_frame_bytes(program);
    if (!locals && bytes > 0) {
        locals = allocate_zeroed(WARP_LANES * bytes * sizeof(Taint));
    }
    const PtxVariableList *variables = &program->kernel->variables;
    for (size_t i = 0; i < variables->count; i++) {
        const PtxVariable *variable = variables->items[i];
        for (size_t lane = 0; variable->space == SPACE_LOCAL && lane < WARP_LANES; lane++) {
            taints_fill(locals + lane * bytes + program->addresses[variable->index], variable->size,
                        TAINT_UNSET);
        }
    }
    return locals;
}

void flow_block_start(Block *block)
{
    size_t frame_bytes = block->launch->program->frame_bytes;
    if (!block->flow) {
        block->flow = allocate_zeroed(sizeof *block->flow);
        block->flow->shared = allocate_zeroed(block->shared_bytes * sizeof(Taint));
    }
    const Program *program = block->launch->program;
    for (size_t i = 0; i < program->shared_count; i++) {
        const SharedVariable *variable =
            &block->granules[program->shared[i].address / SHARED_GRANULE];
        taints_fill(block->flow->shared + variable->address, variable->size, TAINT_FRESH);
    }
    block->flow->carried = 0;
    for (uint32_t i = 0; i < block->warp_count; i++) {
        WarpFlow *flow = &block->flow->warps[i];
        *flow = (WarpFlow){.frame = flow->frame ? memset(flow->frame, 0, frame_bytes)
                                                : allocate_zeroed(frame_bytes),
                           .locals = fresh_locals(program, flow->locals)};
    }
}

void flow_block_destroy(Block *block)
{
    for (uint32_t i = 0; block->flow && i < block->warp_count; i++) {
        free(block->flow->warps[i].frame);
        free(block->flow->warps[i].locals);
    }
    if (block->flow) {
        free(block->flow->shared);
        free(block->flow);
    }
}

/* All ones in the chosen lanes of one half of the warp. */
#define HALF_MASK(lanes, half)                                                                     \
    ((HalfTaints)(((HalfTaints){1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192,     \
                                16384, 32768} &                                                    \
                   (Taint)((lanes) >> 16 * (half))) != 0))

static void blend(Taints *into, const Taints *value, LaneMask lanes)
{
    for (int half = 0; half < 2; half++) {
        HalfTaints *target = (HalfTaints *)into + half;
        *target ^= (*target ^ ((const HalfTaints *)value)[half]) & HALF_MASK(lanes, half);
    }
}

static void set_slot(const Warp *warp, Slot slot, const Taints *value, LaneMask lanes)
{
    if (slot.width) {
        blend(taints(warp, slot), value, lanes);
    }
}

/* If either half of a value is uninitialised, all of what is computed from it is. */
static void smear(Taints *value)
{
    *value |= (*value & TAINT_UNSET_LOW) << 1 | (*value & TAINT_UNSET_HIGH) >> 1;
}

static Taint union_of(const Taints *value, LaneMask lanes)
{
    const HalfTaints *halves = (const HalfTaints *)value;
    typedef uint64_t Words __attribute__((vector_size(sizeof(HalfTaints))));
    Words words = (Words)((halves[0] & HALF_MASK(lanes, 0)) | (halves[1] & HALF_MASK(lanes, 1)));
    uint64_t all = words[0] | words[1] | words[2] | words[3];
    all |= all >> 32;
    return (Taint)(all | all >> 16);
}

void flow_report_unset(const Warp *warp, const Instruction *instruction, const char *what)
{
    Error *finding = &warp->launch->observer->flow.uninitialised;
    if (finding->kind == ERROR_NONE &&
        !waivers_excuse(warp->launch->waivers, FINDING_UNINITIALISED, instruction)) {
        error_format(finding, ERROR_CANDIDATE,
                     "%s depends on memory that was never written\nin kernel %s", what,
                     warp->launch->program->name);
        error_locate_instruction(finding, instruction);
    }
}

/* Takes the mark off an uninitialised value that goes where it cannot be followed. */
static Taint lose_unset(const Warp *warp, Taint taint)
{
    if (taint & TAINT_UNSET) {
        unchecked_add(&warp->launch->observer->unchecked, UNCHECKED_INITIALISATION);
    }
    return taint & ~TAINT_UNSET;
}

static Taint narrowness(const Instruction *instruction)
{
    switch (instruction->opcode == OP_CVT || instruction->flops ? instruction->type : PTX_NONE) {
    case PTX_F16:
    case PTX_TF32: return TAINT_ELEVEN_BITS;
    case PTX_BF16:
    case PTX_E2M1:
    case PTX_E2M3:
    case PTX_E3M2:
    case PTX_E4M3:
    case PTX_E5M2: return TAINT_EIGHT_BITS;
    default: return 0;
    }
}

static NarrowedTo narrowed_to(PtxType type)
{
    switch (type) {
    case PTX_F16: return NARROWED_TO_F16;
    case PTX_TF32: return NARROWED_TO_TF32;
    case PTX_BF16: return NARROWED_TO_BF16;
    default: return NARROWED_TO_FP8;
    }
}

static void note_narrowing(const Warp *warp, const Instruction *instruction, Taint narrow,
                           Taint operands, PtxType type)
{
    FlowFindings *findings = &warp->launch->observer->flow;
    size_t which = narrow == TAINT_EIGHT_BITS;
    if (findings->narrowed_to[which] == NARROWED_NOT && (operands & TAINT_INPUTS)) {
        findings->narrowed_to[which] = narrowed_to(type);
        error_format(&findings->narrowings[which], ERROR_CANDIDATE, "%s", ptx_types[type].spelling);
        error_locate_instruction(&findings->narrowings[which], instruction);
    }
}

/* The commonest case: the whole warp, one result, and no narrow type. */
static void follow_plain_arithmetic(const Warp *warp, const Instruction *instruction)
{
    char *frame = flow_of(warp)->frame;
    HalfTaints low = {0};
    HalfTaints high = {0};
    for (int i = 0; i < MAX_SOURCES && instruction->in[i].width; i++) {
        const HalfTaints *source = (const HalfTaints *)(frame + instruction->in[i].offset);
        low |= source[0];
        high |= source[1];
    }
    Taint smears = instruction->effects & EFFECT_COPIES ? 0 : TAINT_UNSET;
    HalfTaints *target = (HalfTaints *)(frame + instruction->out.offset);
    target[0] = low | ((HalfTaints)((low & smears) != 0) & TAINT_UNSET);
    target[1] = high | ((HalfTaints)((high & smears) != 0) & TAINT_UNSET);
}

static void follow_arithmetic(Warp *warp, const Instruction *instruction, LaneMask lanes)
{
    if (lanes == ALL_LANES && !instruction->second_out.width &&
        !(instruction->flags & FLAG_PACKED) && !narrowness(instruction)) {
        follow_plain_arithmetic(warp, instruction);
        return;
    }
    Taints result = {0};
    for (int i = 0; i < MAX_SOURCES && instruction->in[i].width; i++) {
        result |= *taints(warp, instruction->in[i]);
    }
    for (unsigned i = 0; i < instruction->list_count; i++) {
        result |= *taints(warp, instruction->list[i]);
    }
    Taint narrow = narrowness(instruction);
    if (narrow) {
        note_narrowing(warp, instruction, narrow, union_of(&result, lanes), instruction->type);
        result |= (Taints)((result & TAINT_INPUTS) != 0) & narrow;
    }
    if (!(instruction->effects & EFFECT_COPIES) && !(instruction->flags & FLAG_PACKED)) {
        smear(&result);
    }
    set_slot(warp, instruction->out, &result, lanes);
    set_slot(warp, instruction->second_out, &result, lanes);
}

/* What is not chosen may be uninitialised. */
static void follow_selection(Warp *warp, const Instruction *instruction, LaneMask lanes)
{
    Taints result = *taints(warp, instruction->in[1]);
    blend(&result, taints(warp, instruction->in[0]), predicate_read(warp, instruction->in[2]));
    result |=
        *taints(warp, instruction->in[2]) |
        ((*taints(warp, instruction->in[0]) | *taints(warp, instruction->in[1])) & TAINT_INPUTS);
    set_slot(warp, instruction->out, &result, lanes);
}

static void follow_parts(Warp *warp, const Instruction *instruction, LaneMask lanes)
{
    Taints whole =
        instruction->mode == MOVE_UNPACK ? *taints(warp, instruction->in[0]) : (Taints){0};
    for (unsigned i = 0; i < instruction->list_count; i++) {
        Taint other_half = 0;
        if (instruction->list_count > 1) {
            other_half = 2 * i < instruction->list_count ? TAINT_UNSET_HIGH : TAINT_UNSET_LOW;
        }
        Taints part = instruction->mode == MOVE_UNPACK ? whole & (Taint)~other_half
                                                       : *taints(warp, instruction->list[i]);
        smear(&part);
        if (instruction->mode == MOVE_UNPACK) {
            set_slot(warp, instruction->list[i], &part, lanes);
        } else {
            whole |= part & (Taint)~other_half;
        }
    }
    set_slot(warp, instruction->out, &whole, lanes);
}

static void follow_shuffle(Warp *warp, const Instruction *instruction, LaneMask lanes)
{
    const Taints *values = taints(warp, instruction->in[0]);
    Taints result = *taints(warp, instruction->in[1]);
    Taint waiting =
        lanes == warp->live ? (Taint)~TAINT_UNSET : 0; /* a source may not have arrived yet */
    FOR_EACH_LANE (lane, lanes) {
        bool in_range = false;
        int source = shuffle_source(instruction->mode, (int)lane,
                                    (uint32_t)lane_read(warp, instruction->in[1], lane),
                                    (uint32_t)lane_read(warp, instruction->in[2], lane), &in_range);
        result[lane] |=
            (*values)[source] & (lanes >> source & 1 ? UINT16_MAX : waiting | TAINT_INPUTS);
    }
    set_slot(warp, instruction->out, &result, lanes);
    set_slot(warp, instruction->second_out, &(Taints){0}, lanes);
}

/* What memory adds comes through flow_access; local memory and parameters are settled here. */
static void follow_address(Warp *warp, const Instruction *instruction, LaneMask lanes)
{
    WarpFlow *flow = flow_of(warp);
    const Taints *address = taints(warp, instruction->in[0]);
    if (union_of(address, lanes) & TAINT_UNSET) {
        flow_report_unset(warp, instruction, "an address");
    }
    bool may_be_local = instruction->space == SPACE_LOCAL || instruction->space == SPACE_GENERIC;
    Taints loaded;
    for (int half = 0; half < 2; half++) {
        HalfTaints inputs = ((HalfTaints *)&flow->address)[half] =
            ((const HalfTaints *)address)[half] & TAINT_INPUTS;
        ((HalfTaints *)&loaded)[half] =
            may_be_local ? inputs | ((HalfTaints *)&flow->stack)[half] : inputs;
    }
    for (unsigned i = 0; i < instruction->list_count; i++) {
        if (instruction_only_loads(instruction)) {
            set_slot(warp, instruction->list[i], &loaded, lanes);
        } else if (instruction_only_stores(instruction) && may_be_local) {
            flow->stack |= *taints(warp, instruction->list[i]) & TAINT_INPUTS;
        }
    }
}

static void follow_predicate(Warp *warp, const Instruction *instruction, Slot predicate,
                             LaneMask lanes)
{
    const Taints *value = taints(warp, predicate);
    Taint all = union_of(value, lanes);
    if ((all & TAINT_UNSET) && instruction->opcode == OP_BRA) {
        flow_report_unset(warp, instruction, "a branch");
    }
    if (all & TAINT_INPUTS) {
        flow_of(warp)->control |= *value & TAINT_INPUTS;
    }
}

/* Every lane's result may depend on any lane's operands. Tiles may have rows that nobody wants. */
static void follow_collective(Warp *warp, const Instruction *instruction, LaneMask lanes)
{
    Taint all = instruction->in[0].width ? union_of(taints(warp, instruction->in[0]), lanes) : 0;
    for (unsigned i = instruction->list_targets; i < instruction->list_count; i++) {
        all |= union_of(taints(warp, instruction->list[i]), lanes);
    }
    bool has_tf32 = instruction->type == PTX_TF32 || instruction->source_type == PTX_TF32;
    if (has_tf32) {
        note_narrowing(warp, instruction, TAINT_ELEVEN_BITS, all | *carried_by(warp), PTX_TF32);
        all |= TAINT_ELEVEN_BITS;
    }
    *carried_by(warp) |= lose_unset(warp, all);
}

void flow_carry_as_tf32(const Warp *warp, const Instruction *instruction)
{
    Taint *carried = carried_by(warp);
    note_narrowing(warp, instruction, TAINT_ELEVEN_BITS, *carried, PTX_TF32);
    *carried |= *carried & TAINT_INPUTS ? TAINT_ELEVEN_BITS : 0;
}

static bool is_plain_access(const Instruction *instruction)
{
    return instruction->effects & EFFECT_OWN_ADDRESS;
}

static bool is_lanewise(const Instruction *instruction)
{
    return instruction->effects & EFFECT_LANEWISE;
}

WIDELY void flow_before(Warp *warp, const Instruction *instruction, LaneMask lanes)
{
    if (instruction->guard.width) {
        follow_predicate(warp, instruction, instruction->guard, warp->mask);
    }
    if (instruction->opcode == OP_SELP) {
        follow_selection(warp, instruction, lanes);
    } else if (is_lanewise(instruction)) {
        follow_arithmetic(warp, instruction, lanes);
    } else if (is_plain_access(instruction)) {
        follow_address(warp, instruction, lanes);
    } else if (instruction->effects & EFFECT_COPIES) {
        follow_parts(warp, instruction, lanes);
    } else if (instruction->opcode == OP_SHFL) {
        follow_shuffle(warp, instruction, lanes);
    } else if (instruction->opcode != OP_BRA) {
        follow_collective(warp, instruction, lanes);
    }
}

void flow_unset_results(Warp *warp, LaneMask lanes)
{
    if (warp->launch->observer->screener) {
        screen_fail_at(warp);
    } else {
        flow_of(warp)->unset_results |= lanes;
    }
}

void flow_after(Warp *warp, const Instruction *instruction, LaneMask lanes)
{
    if (is_lanewise(instruction) || is_plain_access(instruction) ||
        (instruction->effects & EFFECT_COPIES) || instruction->opcode == OP_SHFL) {
        return;
    }
    Taints carried = (Taints){0} + *carried_by(warp);
    FOR_EACH_LANE (lane, flow_of(warp)->unset_results) {
        carried[lane] |= TAINT_UNSET;
    }
    flow_of(warp)->unset_results = 0;
    set_slot(warp, instruction->out, &carried, lanes);
    set_slot(warp, instruction->second_out, &carried, lanes);
    for (unsigned i = 0; i < instruction->list_targets && i < instruction->list_count; i++) {
        set_slot(warp, instruction->list[i], &carried, lanes);
    }
}

/* Memory marks each uninitialised byte with both halves; a register, the half that it is in. */
static inline Taint load_taint(const Taint *bytes, size_t size)
{
    Taint taint = size % 2 ? bytes[size - 1] : 0;
    for (size_t i = 0; i < size / 2; i++) {
        taint |= (bytes[i] & ~TAINT_UNSET_HIGH) | (bytes[size / 2 + i] & ~TAINT_UNSET_LOW);
    }
    return taint & ~TAINT_UNWRITTEN;
}

static void store_taint(Taint *bytes, size_t size, Taint taint)
{
    for (size_t i = 0; i < size; i++) {
        Taint half = 2 * i < size ? TAINT_UNSET_LOW : TAINT_UNSET_HIGH;
        bytes[i] = (taint & ~TAINT_UNSET) | (taint & half ? TAINT_UNSET : 0);
    }
}

/* load_taint for a word in every lane, on each word's four taints at once. */
static void load_word_taints(Taint *restrict loaded, const Taint *memory, const uint32_t *offsets)
{
    uint32_t folded[WARP_LANES];
    for (int lane = 0; lane < WARP_LANES; lane++) {
        uint32_t halves[2];
        memcpy(halves, memory + offsets[lane], sizeof halves);
        folded[lane] = (halves[0] & ~(TAINT_UNSET_HIGH * 0x10001U)) |
                       (halves[1] & ~(TAINT_UNSET_LOW * 0x10001U));
    }
    for (int lane = 0; lane < WARP_LANES; lane++) {
        loaded[lane] |= (Taint)(folded[lane] | folded[lane] >> 16) & ~TAINT_UNWRITTEN;
    }
}

static void follow_load(const Touch *touch, const Taint *memory, LaneMask lanes,
                        const uint32_t *offsets)
{
    const Instruction *instruction = touch->instruction;
    size_t size = bits_of(instruction->type) / 8;
    for (size_t i = 0; i < instruction->list_count; i++, memory += size) {
        Taint *loaded = (Taint *)taints(touch->warp, instruction->list[i]);
        if (lanes == ALL_LANES && size == sizeof(uint32_t)) {
            load_word_taints(loaded, memory, offsets);
            continue;
        }
        FOR_EACH_LANE (lane, lanes) {
            loaded[lane] |= size == sizeof(uint32_t)
                                ? load_taint(memory + offsets[lane], sizeof(uint32_t))
                                : load_taint(memory + offsets[lane], size);
        }
    }
}

/* A store of initialised words, which is nearly every store. False if it is another kind. */
static bool follow_plain_store(const Touch *touch, Taint *memory, LaneMask lanes,
                               const uint32_t *offsets)
{
    const Instruction *instruction = touch->instruction;
    const WarpFlow *flow = flow_of(touch->warp);
    if (!instruction_only_stores(instruction) ||
        touch->size != sizeof(uint32_t) * instruction->list_count) {
        return false;
    }
    for (size_t i = 0; i < instruction->list_count; i++, memory += sizeof(uint32_t)) {
        Taints stored = *taints(touch->warp, instruction->list[i]) | flow->address | flow->control;
        if (union_of(&stored, lanes) & TAINT_UNSET) {
            return false;
        }
        FOR_EACH_LANE (lane, lanes) {
            uint64_t four = stored[lane] * 0x0001000100010001ULL;
            memcpy(memory + offsets[lane], &four, sizeof four);
        }
    }
    return true;
}

static void check_stored(const Touch *touch, Taint taint)
{
    if (!(taint & TAINT_UNSET) || !touch->region) {
        return;
    }
    if (touch->region->watched) {
        flow_report_unset(touch->warp, touch->instruction, "a value stored in an output");
    } else {
        observe_oddity(touch->warp, touch->instruction,
                       "a value stored in global memory depends on memory that was never written");
    }
}

/* An asynchronous reduction's result depends on what was there, be that uninitialised. */
static void follow_carried_update(const Touch *touch, Taint *bytes, Taint added)
{
    Taint all = 0;
    for (size_t i = 0; i < touch->size; i++) {
        bytes[i] = (bytes[i] & ~TAINT_UNWRITTEN) | added;
        all |= bytes[i];
    }
    check_stored(touch, all);
}

static void follow_write(const Touch *touch, Taint *bytes, unsigned lane)
{
    const Instruction *instruction = touch->instruction;
    const WarpFlow *flow = flow_of(touch->warp);
    bool updates = touch->kind == ACCESS_UPDATE;
    size_t count = updates ? instruction->vector_length : instruction->list_count;
    size_t size = touch->size / count;
    for (size_t i = 0; i < count; i++, bytes += size) {
        Taint old = updates ? load_taint(bytes, size) : 0;
        Taint taint = (*taints(touch->warp, instruction->list[i]))[lane] | flow->address[lane] |
                      flow->control[lane];
        taint |= instruction->flags & FLAG_REPLACES ? old & TAINT_INPUTS : old;
        check_stored(touch, taint);
        store_taint(bytes, size, taint);
        if (updates && (instruction->effects & EFFECT_RESULT)) {
            (*taints(touch->warp, instruction->list[count + i]))[lane] = old | flow->address[lane];
        }
    }
}

static Taint *taints_at_base(const Touch *touch, LaneMask lanes, const uint32_t *offsets)
{
    if (!touch->region) {
        return touch->owner->flow->shared + touch->base;
    }
    Pages *pages = taints_spell_out(&touch->warp->launch->observer->ledger, touch->region);
    FOR_EACH_LANE (lane, pages_are_all_made(pages) ? 0 : lanes) {
        pages_make(pages, (touch->base + offsets[lane]) * sizeof(Taint),
                   touch->size * sizeof(Taint));
    }
    return (Taint *)pages->bytes + touch->base;
}

/* Most loads of global memory are of an input. False if its bytes differ in their taints. */
static bool follow_uniform_load(const Touch *touch, LaneMask lanes)
{
    const RegionTaints *memory = taints_of(&touch->warp->launch->observer->ledger, touch->region);
    if (!taints_are_uniform(memory, touch->region)) {
        return false;
    }
    Taint taint = memory->taint & ~TAINT_UNWRITTEN;
    for (size_t i = 0; i < touch->instruction->list_count; i++) {
        HalfTaints *loaded = (HalfTaints *)taints(touch->warp, touch->instruction->list[i]);
        for (int half = 0; half < 2; half++) {
            loaded[half] |= HALF_MASK(lanes, half) & taint;
        }
    }
    return true;
}

WIDELY void flow_access(const Touch *touch, LaneMask lanes, const uint32_t *offsets)
{
    Warp *warp = touch->warp;
    if (touch->region && instruction_only_loads(touch->instruction) &&
        follow_uniform_load(touch, lanes)) {
        return;
    }
    Taint *memory = taints_at_base(touch, lanes, offsets);
    if (instruction_only_loads(touch->instruction)) {
        follow_load(touch, memory, lanes, offsets);
        return;
    }
    if (follow_plain_store(touch, memory, lanes, offsets)) {
        return;
    }
    Taint *carried = carried_by(warp);
    FOR_EACH_LANE (lane, lanes) {
        Taint *bytes = memory + offsets[lane];
        if (is_plain_access(touch->instruction)) {
            follow_write(touch, bytes, lane);
        } else if (touch->kind == ACCESS_READ) {
            *carried |=
                lose_unset(warp, touch->size == 16 ? load_taint(bytes, 16) /* a tile's chunk */
                                                   : load_taint(bytes, touch->size));
        } else if (touch->kind == ACCESS_UPDATE) {
            follow_carried_update(touch, bytes, *carried | flow_of(warp)->control[lane]);
        } else {
            taints_fill(bytes, touch->size, *carried | flow_of(warp)->control[lane]);
        }
    }
}

void flow_unset_bytes(const Touch *touch)
{
    taints_fill(taints_at_base(touch, 1, &(uint32_t){0}), touch->size, TAINT_FRESH);
}

/* Arguments of calls are not followed, nor the arrays of functions that were not inlined. */
static bool leaves_kernel_frame(const Touch *touch, uint64_t address)
{
    const PtxInstruction *source = touch->instruction->source;
    const PtxOperand *place = &source->operands[touch->kind == ACCESS_READ];
    bool is_argument = place->count == 1 && place->items->kind == OPERAND_VARIABLE &&
                       place->items->variable->space == SPACE_PARAM;
    if (!is_argument && address + touch->size > kernel_frame_bytes(touch->warp->launch->program)) {
        lose_unset(touch->warp, TAINT_UNSET);
        return true;
    }
    return is_argument;
}

static bool is_load_or_store(const Instruction *instruction)
{
    return instruction_only_loads(instruction) || instruction_only_stores(instruction);
}

bool flow_follows_local(const Touch *touch)
{
    return is_load_or_store(touch->instruction) && !leaves_kernel_frame(touch, touch->base);
}

void flow_local_access(const Touch *touch, unsigned lane)
{
    uint64_t address = touch->base;
    const Instruction *instruction = touch->instruction;
    const Warp *warp = touch->warp;
    if (!is_load_or_store(instruction)) {
        return;
    }
    bool followed = !leaves_kernel_frame(touch, address);
    size_t size = touch->size / instruction->list_count;
    size_t first = (size_t)lane * kernel_frame_bytes(warp->launch->program) + address;
    for (size_t i = 0; i < instruction->list_count; i++) {
        Taint *value = (Taint *)taints(warp, instruction->list[i]) + lane;
        if (!followed) {
            lose_unset(warp, *value);
        } else if (instruction_only_loads(instruction)) {
            *value |= load_taint(flow_of(warp)->locals + first + i * size, size);
        } else {
            store_taint(flow_of(warp)->locals + first + i * size, size, *value & TAINT_UNSET);
        }
    }
}

static void check_leaving(Observer *observer, const Region *from, AddressRange range)
{
    Error *finding = &observer->flow.uninitialised;
    const RegionTaints *all = taints_of(&observer->ledger, from);
    if (!all->each.bytes && (all->taint & TAINT_FRESH) != TAINT_UNSET) {
        return;
    }
    const Taint *taints = taints_of_bytes(&observer->ledger, from, range);
    for (uint64_t i = 0; i < range.size && finding->kind == ERROR_NONE; i++) {
        if ((taints[i] & TAINT_FRESH) == TAINT_UNSET &&
            !waivers_excuse(observer->waivers, FINDING_UNINITIALISED, from->last_store)) {
            error_format(finding, ERROR_CANDIDATE,
                         "a result at byte %llu of %s depends on memory that was never written",
                         (unsigned long long)range.address + i, from->name);
            if (from->last_store) {
                error_locate_instruction(finding, from->last_store);
            }
        }
    }
}

/* Copying memory that nothing wrote is harmless; results computed from it are not. */
void flow_transfer(Observer *observer, uint64_t to_address, uint64_t from_address, uint64_t size)
{
    const Ledger *ledger = &observer->ledger;
    const Region *to = memory_region(ledger->memory, to_address);
    const Region *from = memory_region(ledger->memory, from_address);
    bool is_followed = from && ledger_follows(ledger, from) && (!to || ledger_follows(ledger, to));
    AddressRange source = {is_followed ? from_address - from->address : 0, size};
    if (is_followed && (!to || to->watched || to->kind == REGION_PINNED)) {
        check_leaving(observer, from, source);
    }
    if (to && is_followed && to->kind != REGION_PINNED) {
        taints_copy(ledger, to, to_address - to->address, from, source);
    } else if (to) {
        flow_fill(ledger, to, to_address - to->address, size, 0);
    }
}
