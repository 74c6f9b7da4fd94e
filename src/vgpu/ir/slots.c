/*
 * The layout of a warp's frame. PTX never reuses a register, so a frame with a slot for each would
 * not fit the processor's first cache. Most live only inside one basic block, and those share.
 */
#include "vgpu/ir/slots.h"

enum { CACHE_LINE = 64 };

SlotWidth width_of(PtxType type)
{
    if (type == PTX_PRED) {
        return WIDTH_PREDICATE;
    }
    return ptx_types[type].bits == 64 ? WIDTH_64 : WIDTH_32;
}

Slot slot_allocate(Program *program, SlotWidth width)
{
    Slot slot = {.offset = program->frame_bytes, .width = width};
    program->frame_bytes += width == WIDTH_PREDICATE ? CACHE_LINE : width * WARP_LANES;
    return slot;
}

static Slot find_or_add(Program *program, SlotWidth width, Constant wanted)
{
    for (size_t i = 0; i < program->constant_count; i++) {
        const Constant *known = &program->constants[i];
        if (known->value == wanted.value && known->slot.width == width &&
            known->is_shared_address == wanted.is_shared_address) {
            return known->slot;
        }
    }
    wanted.slot = slot_allocate(program, width);
    *ARENA_PUSH(&program->arena, program->constants, program->constant_count) = wanted;
    return wanted.slot;
}

Slot slot_constant(Program *program, SlotWidth width, uint64_t value)
{
    if (width == WIDTH_PREDICATE) {
        value = value != 0;
    } else if (width == WIDTH_32) {
        value = (uint32_t)value;
    }
    return find_or_add(program, width, (Constant){.value = value});
}

Slot slot_shared_address(Program *program, SlotWidth width, uint64_t offset)
{
    return find_or_add(program, width, (Constant){.value = offset, .is_shared_address = true});
}

typedef struct {
    bool seen;
    bool temporary; /* written before it is read, and used in one basic block */
    size_t block;
    size_t last_use;
} Life;

typedef struct {
    Program *program;
    const PtxFunction *function;
    Life *lives;
    Slot *slots;
    Slot *spare[WIDTH_64 + 1];
    size_t spare_count[WIDTH_64 + 1];
    size_t position;
    Effects effects; /* of the instruction there, while lives are being found */
    size_t block;
} Allocator;

typedef void (*Visitor)(Allocator *allocator, size_t index, bool written);

static void visit_operand(Allocator *allocator, const PtxOperand *operand, bool written,
                          Visitor visit)
{
    if (operand->kind == OPERAND_REGISTER) {
        visit(allocator, operand->index, written);
    }
    for (size_t i = 0; i < operand->count; i++) {
        visit_operand(allocator, &operand->items[i], written && operand->kind != OPERAND_ADDRESS,
                      visit);
    }
}

/* Sources first. A guarded instruction may leave its target as it was, which is a read. */
static void visit_registers(Allocator *allocator, Visitor visit)
{
    const PtxInstruction *instruction = &allocator->function->instructions[allocator->position];
    if (instruction->guard) {
        visit_operand(allocator, instruction->guard, false, visit);
    }
    for (size_t i = instruction->operand_count; i-- > 0;) {
        visit_operand(allocator, &instruction->operands[i], i == 0 && !instruction->guard, visit);
    }
}

static void note_use(Allocator *allocator, size_t index, bool written)
{
    Life *life = &allocator->lives[index];
    if (!life->seen) {
        *life = (Life){.seen = true, .temporary = written, .block = allocator->block};
    }
    life->temporary &= life->block == allocator->block;
    /* A wgmma holds its registers until a later wait, and the checkers follow them there. */
    life->temporary &= !(allocator->effects & EFFECT_ACCUMULATES);
    life->last_use = allocator->position;
}

static void assign(Allocator *allocator, size_t index, bool written)
{
    (void)written;
    SlotWidth width = width_of(allocator->function->registers[index]);
    if (allocator->slots[index].width) {
        return;
    }
    bool reuse = allocator->lives[index].temporary && allocator->spare_count[width] > 0;
    allocator->slots[index] = reuse ? allocator->spare[width][--allocator->spare_count[width]]
                                    : slot_allocate(allocator->program, width);
}

static void release(Allocator *allocator, size_t index, bool written)
{
    (void)written;
    Life *life = &allocator->lives[index];
    if (life->temporary && life->last_use == allocator->position) {
        Slot slot = allocator->slots[index];
        allocator->spare[slot.width][allocator->spare_count[slot.width]++] = slot;
        life->temporary = false;
    }
}

static void mark_labels(const PtxOperand *operands, size_t count, bool *is_target)
{
    for (size_t i = 0; i < count; i++) {
        if (operands[i].kind == OPERAND_LABEL) {
            is_target[operands[i].index] = true;
        }
        mark_labels(operands[i].items, operands[i].count, is_target);
    }
}

/* A block here ends only at a label: lanes that branch out of it need none of its temporaries. */
static void find_lives(Allocator *allocator, Arena *scratch)
{
    const PtxFunction *function = allocator->function;
    bool *is_target = ARENA_NEW(scratch, bool, function->instruction_count + 1);
    is_target[function->prologue_length] = true;
    for (size_t i = 0; i < function->instruction_count; i++) {
        mark_labels(function->instructions[i].operands, function->instructions[i].operand_count,
                    is_target);
    }
    for (size_t i = 0; i < function->instruction_count; i++) {
        allocator->position = i;
        allocator->effects = effects_of(&function->instructions[i]);
        allocator->block += is_target[i];
        visit_registers(allocator, note_use);
    }
}

static void keep(Allocator *allocator, size_t index, bool written)
{
    allocator->lives[index].temporary = false;
    assign(allocator, index, written);
}

/* Calls and returns use these registers without naming them. */
static void keep_parameters(Allocator *allocator, const PtxVariableList *list)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i]->held_in) {
            visit_operand(allocator, list->items[i]->held_in, false, keep);
        }
    }
}

void slots_for_registers(Program *program, Routine *routine)
{
    const PtxFunction *function = routine->function;
    Arena scratch = {0};
    size_t count = function->register_count;
    Allocator allocator = {
        .program = program,
        .function = function,
        .lives = ARENA_NEW(&scratch, Life, count),
        .slots = ARENA_NEW(&program->arena, Slot, count),
        .spare = {[WIDTH_PREDICATE] = ARENA_NEW(&scratch, Slot, count),
                  [WIDTH_32] = ARENA_NEW(&scratch, Slot, count),
                  [WIDTH_64] = ARENA_NEW(&scratch, Slot, count)},
    };
    find_lives(&allocator, &scratch);
    keep_parameters(&allocator, &function->parameters);
    keep_parameters(&allocator, &function->results);
    routine->registers = allocator.slots;
    routine->last_uses = ARENA_NEW(&program->arena, size_t, count);
    for (size_t i = 0; i < count; i++) {
        const Life *life = &allocator.lives[i];
        routine->last_uses[i] = life->temporary ? life->last_use : SIZE_MAX;
    }
    for (allocator.position = 0; allocator.position < function->instruction_count;
         allocator.position++) {
        visit_registers(&allocator, assign);
        visit_registers(&allocator, release);
    }
    arena_free(&scratch);
}
