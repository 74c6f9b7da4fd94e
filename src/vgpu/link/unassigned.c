#include "vgpu/link/unassigned.h"

#include "vgpu/ir/registers.h"

#include <string.h>
#include <sys/param.h>

/* Sets of slots have a bit for each granule of the frame. */
typedef struct {
    Program *program;
    Arena arena;
    size_t set_bytes;
    uint8_t *assigned;   /* on every path to the instruction that is being looked at */
    uint8_t **at_labels; /* the same by instruction; NULL where nothing has jumped to yet */
    uint8_t *listed;
    size_t position; /* in the routine */
    bool goes_back;  /* what an earlier instruction was taken to have has shrunk */
} Search;

static void note_read(Search *search, Slot slot)
{
    size_t bit = slot.offset / SLOT_GRANULE;
    if (slot.width && isclr(search->assigned, bit) && isclr(search->listed, bit)) {
        Program *program = search->program;
        setbit(search->listed, bit);
        *ARENA_PUSH(&program->arena, program->unassigned, program->unassigned_count) = slot;
    }
}

/* Returns whether that takes any away. */
static bool keep_common(uint8_t *restrict set, const uint8_t *restrict other, size_t bytes)
{
    uint8_t lost = 0;
    for (size_t i = 0; i < bytes; i++) {
        lost |= set[i] & ~other[i];
        set[i] &= other[i];
    }
    return lost != 0;
}

static void follow_labels(Search *search, const PtxOperand *operands, size_t count)
{
    for (const PtxOperand *operand = operands; operand < operands + count; operand++) {
        follow_labels(search, operand->items, operand->count);
        if (operand->kind != OPERAND_LABEL) {
            continue;
        }
        uint8_t **there = &search->at_labels[operand->index];
        if (!*there) {
            *there = memset(arena_allocate(&search->arena, search->set_bytes), UINT8_MAX,
                            search->set_bytes);
        }
        bool shrinks = keep_common(*there, search->assigned, search->set_bytes);
        search->goes_back |= shrinks && operand->index <= search->position;
    }
}

static void follow_instruction(Search *search, const Instruction *instruction)
{
    Registers registers;
    registers_of(search->program, instruction, &registers);
    note_read(search, instruction->guard);
    if (instruction->in[3].width == WIDTH_PREDICATE) { /* a carry, which no operand names */
        note_read(search, instruction->in[3]);
    }
    for (unsigned i = 0; i < registers.read.count; i++) {
        note_read(search, registers.read.slots[i]);
    }
    for (unsigned i = 0; i < registers.written.count && !instruction->guard.width; i++) {
        setbit(search->assigned, registers.written.slots[i].offset / SLOT_GRANULE);
    }
    if (instruction->effects & EFFECT_JUMPS) {
        follow_labels(search, instruction->source->operands, instruction->source->operand_count);
        if (!instruction->guard.width) { /* no path leads on from here */
            memset(search->assigned, UINT8_MAX, search->set_bytes);
        }
    }
}

static void search_routine(Search *search, const Routine *routine)
{
    size_t count = routine->function->instruction_count;
    search->at_labels = ARENA_NEW(&search->arena, uint8_t *, count + 1);
    do {
        search->goes_back = false;
        memset(search->assigned, 0, search->set_bytes);
        for (search->position = 0; search->position < count; search->position++) {
            if (search->at_labels[search->position]) {
                keep_common(search->assigned, search->at_labels[search->position],
                            search->set_bytes);
            }
            follow_instruction(search, &search->program->code[routine->entry + search->position]);
        }
    } while (search->goes_back);
}

void unassigned_find(Program *program)
{
    Search search = {.program = program,
                     .set_bytes = program->frame_bytes / SLOT_GRANULE / NBBY + 1};
    search.assigned = arena_allocate(&search.arena, search.set_bytes);
    search.listed = arena_allocate(&search.arena, search.set_bytes);
    for (size_t i = 0; i < program->constant_count; i++) { /* a guard may be a literal */
        setbit(search.listed, program->constants[i].slot.offset / SLOT_GRANULE);
    }
    for (size_t i = 0; i < program->routine_count; i++) {
        if (program->routines[i]) {
            search_routine(&search, program->routines[i]);
        }
    }
    arena_free(&search.arena);
}
