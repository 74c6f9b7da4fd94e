#include "vgpu/checkers/flow.h"

#include "base/text.h"
#include "vgpu/checkers/order.h"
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
    Taints control; /* the inputs that the thread's branches have depended on */
    Taints stack;   /* the inputs in its local memory, all taken together */
    Taints address; /* of the access being made */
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

static Taints *taints(const Warp *warp, Slot slot)
{
    return (Taints *)(flow_of(warp)->frame + slot.offset);
}

Taint *flow_of_region(const Memory *memory, Region *region)
{
    if (!region->taints || region->traced_in != memory->stretch) {
        free(region->taints);
        region->taints = allocate_zeroed(region->size * sizeof(Taint));
        region->traced_in = memory->stretch;
        /* What happened to older memory was not followed, so it counts as initialised. */
        bool fresh = region->kind == REGION_DEVICE && region->born_in == memory->stretch;
        taints_fill(region->taints, fresh ? region->size : 0, TAINT_FRESH);
    }
    return region->taints;
}

static uint32_t kernel_frame_bytes(const Program *program)
{
    return program->routines[program->kernel->index]->frame_bytes;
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

static void report_unset(const Warp *warp, const Instruction *instruction, const char *what)
{
    Error *finding = &warp->launch->observer->flow.uninitialised;
    if (finding->kind == ERROR_NONE) {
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
    case PTX_E4M3:
    case PTX_E5M2: return TAINT_EIGHT_BITS;
    default: return 0;
    }
}

static void note_narrowing(const Warp *warp, const Instruction *instruction, Taint narrow,
                           Taint operands, const char *type)
{
    Error *finding = &warp->launch->observer->flow.narrowings[narrow == TAINT_EIGHT_BITS];
    if (finding->kind == ERROR_NONE && (operands & TAINT_INPUTS)) {
        error_format(finding, ERROR_CANDIDATE, "%s", type);
        error_locate_instruction(finding, instruction);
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
    Taint smears = instruction->opcode == OP_MOV ? 0 : TAINT_UNSET;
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
    Taint narrow = narrowness(instruction);
    if (narrow) {
        note_narrowing(warp, instruction, narrow, union_of(&result, lanes),
                       ptx_types[instruction->type].spelling);
        result |= (Taints)((result & TAINT_INPUTS) != 0) & narrow;
    }
    if (instruction->opcode != OP_MOV && !(instruction->flags & FLAG_PACKED)) {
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
        Taint other_half = instruction->list_count == 1      ? 0
                           : 2 * i < instruction->list_count ? TAINT_UNSET_HIGH
                                                             : TAINT_UNSET_LOW;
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
        report_unset(warp, instruction, "an address");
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
        if (instruction->opcode == OP_LD) {
            set_slot(warp, instruction->list[i], &loaded, lanes);
        } else if (instruction->opcode == OP_ST && may_be_local) {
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
        report_unset(warp, instruction, "a branch");
    }
    if (all & TAINT_INPUTS) {
        flow_of(warp)->control |= *value & TAINT_INPUTS;
    }
}

/* Every lane's result may depend on any lane's operands. Tiles may have rows that nobody wants. */
static void follow_collective(Warp *warp, const Instruction *instruction, LaneMask lanes)
{
    Taint all = instruction->in[0].width ? union_of(taints(warp, instruction->in[0]), lanes) : 0;
    for (unsigned i = instruction->second_mode; i < instruction->list_count; i++) {
        all |= union_of(taints(warp, instruction->list[i]), lanes);
    }
    if (instruction->list_count > 0 && strstr(instruction->source->spelling, "tf32")) {
        note_narrowing(warp, instruction, TAINT_ELEVEN_BITS, all, "tf32");
        all |= TAINT_ELEVEN_BITS;
    }
    warp->block->flow->carried |= lose_unset(warp, all);
}

static bool is_plain_access(const Instruction *instruction)
{
    Opcode opcode = instruction->opcode;
    return opcode == OP_LD || opcode == OP_ST || opcode == OP_ATOM || opcode == OP_RED;
}

static bool is_lanewise(const Instruction *instruction)
{
    return instruction->compute || instruction->opcode == OP_SETP;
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
    } else if (instruction->opcode == OP_MOV) {
        follow_parts(warp, instruction, lanes);
    } else if (instruction->opcode == OP_SHFL) {
        follow_shuffle(warp, instruction, lanes);
    } else if (instruction->opcode != OP_BRA) {
        follow_collective(warp, instruction, lanes);
    }
}

void flow_after(Warp *warp, const Instruction *instruction, LaneMask lanes)
{
    if (is_lanewise(instruction) || is_plain_access(instruction) || instruction->opcode == OP_MOV ||
        instruction->opcode == OP_SHFL) {
        return;
    }
    Taints carried = (Taints){0} + warp->block->flow->carried;
    set_slot(warp, instruction->out, &carried, lanes);
    set_slot(warp, instruction->second_out, &carried, lanes);
    for (unsigned i = 0; i < instruction->second_mode && i < instruction->list_count; i++) {
        set_slot(warp, instruction->list[i], &carried, lanes);
    }
}

/* Memory marks each uninitialised byte with both halves; a register, the half that it is in. */
static inline Taint load_taint(const Taint *bytes, size_t size)
{
    Taint taint = size == 1 ? bytes[0] : 0;
    for (size_t i = 0; i < size / 2; i++) {
        taint |= (bytes[i] & ~TAINT_UNSET_HIGH) | (bytes[size / 2 + i] & ~TAINT_UNSET_LOW);
    }
    return taint & ~TAINT_UNWRITTEN;
}

static void store_taint(Taint *bytes, size_t size, Taint taint)
{
    for (size_t i = 0; i < size; i++) {
        bytes[i] = (taint & ~TAINT_UNSET) |
                   (taint & (2 * i < size ? TAINT_UNSET_LOW : TAINT_UNSET_HIGH) ? TAINT_UNSET : 0);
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
    if (instruction->opcode != OP_ST || touch->size != sizeof(uint32_t) * instruction->list_count) {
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

static void follow_write(const Touch *touch, Taint *bytes, unsigned lane)
{
    const Instruction *instruction = touch->instruction;
    const WarpFlow *flow = flow_of(touch->warp);
    bool updates = touch->kind == ACCESS_UPDATE;
    size_t count = updates ? instruction->second_mode : instruction->list_count;
    size_t size = touch->size / count;
    for (size_t i = 0; i < count; i++, bytes += size) {
        Taint old = updates ? load_taint(bytes, size) : 0;
        Taint taint = (*taints(touch->warp, instruction->list[i]))[lane] | flow->address[lane] |
                      flow->control[lane];
        taint |= instruction->flags & FLAG_REPLACES ? old & TAINT_INPUTS : old;
        if ((taint & TAINT_UNSET) && touch->region && touch->region->watched) {
            report_unset(touch->warp, instruction, "a value stored in an output");
        } else if ((taint & TAINT_UNSET) && touch->region) {
            observe_oddity(
                touch->warp, instruction,
                "a value stored in global memory depends on memory that was never written");
        }
        store_taint(bytes, size, taint);
        if (instruction->opcode == OP_ATOM) {
            (*taints(touch->warp, instruction->list[count + i]))[lane] = old | flow->address[lane];
        }
    }
}

WIDELY void flow_access(const Touch *touch, LaneMask lanes, const uint32_t *offsets)
{
    Warp *warp = touch->warp;
    Taint *memory = touch->region ? flow_of_region(warp->launch->memory, touch->region)
                                  : touch->owner->flow->shared;
    if (touch->instruction->opcode == OP_LD) {
        follow_load(touch, memory, lanes, offsets);
        return;
    }
    if (follow_plain_store(touch, memory, lanes, offsets)) {
        return;
    }
    Taint *carried = &warp->block->flow->carried;
    FOR_EACH_LANE (lane, lanes) {
        Taint *bytes = memory + offsets[lane];
        if (is_plain_access(touch->instruction)) {
            follow_write(touch, bytes, lane);
        } else if (touch->kind == ACCESS_READ) {
            *carried |= lose_unset(warp, load_taint(bytes, touch->size));
        } else {
            taints_fill(bytes, touch->size, *carried | flow_of(warp)->control[lane]);
        }
    }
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

void flow_local_access(const Touch *touch, unsigned lane, uint64_t address)
{
    const Instruction *instruction = touch->instruction;
    const Warp *warp = touch->warp;
    if (instruction->opcode != OP_LD && instruction->opcode != OP_ST) {
        return;
    }
    bool followed = !leaves_kernel_frame(touch, address);
    size_t size = touch->size / instruction->list_count;
    size_t first = (size_t)lane * kernel_frame_bytes(warp->launch->program) + address;
    for (size_t i = 0; i < instruction->list_count; i++) {
        Taint *value = (Taint *)taints(warp, instruction->list[i]) + lane;
        if (!followed) {
            lose_unset(warp, *value);
        } else if (instruction->opcode == OP_LD) {
            *value |= load_taint(flow_of(warp)->locals + first + i * size, size);
        } else {
            store_taint(flow_of(warp)->locals + first + i * size, size, *value & TAINT_UNSET);
        }
    }
}

/* Copying memory that nothing wrote is harmless; results computed from it are not. */
void flow_transfer(Observer *observer, const Memory *memory, Region *to, uint64_t to_address,
                   Region *from, uint64_t from_address, uint64_t size)
{
    const Taint *source =
        from ? flow_of_region(memory, from) + (from_address - from->address) : NULL;
    Taint *target = to ? flow_of_region(memory, to) + (to_address - to->address) : NULL;
    bool leaves = !to || to->watched || to->kind == REGION_PINNED;
    for (uint64_t i = 0;
         source && leaves && i < size && observer->flow.uninitialised.kind == ERROR_NONE; i++) {
        if ((source[i] & TAINT_FRESH) == TAINT_UNSET) {
            error_format(&observer->flow.uninitialised, ERROR_CANDIDATE,
                         "a result at byte %llu of %s depends on memory that was never written",
                         (unsigned long long)(from_address - from->address) + i, from->name);
            if (from->last_store) {
                error_locate_instruction(&observer->flow.uninitialised, from->last_store);
            }
        }
    }
    if (target && source && to->kind != REGION_PINNED) {
        memmove(target, source, size * sizeof *target);
    } else if (target) {
        taints_fill(target, size, 0);
    }
}
