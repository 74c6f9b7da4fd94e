#include "vgpu/profile/listing.h"

#include "base/text.h"

#include <stdlib.h>

/* ptxas guards about so many instructions rather than branch around them. */
enum { MOST_PREDICATED = 8 };

bool instruction_has_word(const Instruction *instruction, const char *word)
{
    const PtxInstruction *source = instruction->source;
    for (size_t i = 1; i < source->word_count; i++) {
        if (text_equal(source->words[i], word)) {
            return true;
        }
    }
    return false;
}

typedef struct {
    Arena *arena;
    Listing *listing;
    uint32_t first_register; /* of the function */
    uint32_t position;
} Reader;

static void note_registers(const Reader *reader, const PtxOperand *operand, bool is_written,
                           bool is_address)
{
    if (operand->kind == OPERAND_REGISTER) {
        Step *step = &reader->listing->steps[reader->position];
        uint32_t number = reader->first_register + (uint32_t)operand->index;
        RegisterNumbers *list = is_written ? &step->writes : &step->reads;
        *ARENA_PUSH(reader->arena, list->items, list->count) = number;
        RegisterFacts *facts = &reader->listing->registers[number];
        facts->definitions += is_written;
        facts->definer = is_written ? reader->position : facts->definer;
        facts->uses += !is_written;
        facts->uses_as_address += is_address;
    }
    for (size_t i = 0; i < operand->count; i++) {
        bool is_inside = operand->kind == OPERAND_ADDRESS;
        note_registers(reader, &operand->items[i], is_written && !is_inside, is_inside);
    }
}

static void read_routine(Reader *reader, const Routine *routine)
{
    for (size_t i = 0; i < routine->function->instruction_count; i++) {
        reader->position = (uint32_t)(routine->entry + i);
        const Instruction *instruction = &reader->listing->program->code[reader->position];
        const PtxInstruction *source = instruction->source;
        for (size_t j = 0; j < source->operand_count; j++) {
            bool is_written = j == 0 && (instruction->effects & EFFECT_RESULT);
            note_registers(reader, &source->operands[j], is_written, false);
        }
        if (source->guard) {
            note_registers(reader, source->guard, false, false);
        }
    }
    reader->first_register += (uint32_t)routine->function->register_count;
}

static void predicate_short_branch(Listing *listing, size_t position)
{
    const Instruction *branch = &listing->program->code[position];
    if (branch->opcode != OP_BRA || branch->jump <= 0 || branch->jump > MOST_PREDICATED + 1) {
        return;
    }
    for (int64_t i = 1; i < branch->jump; i++) {
        if (branch[i].effects & (EFFECT_JUMPS | EFFECT_CALLS | EFFECT_WAITS)) {
            return;
        }
    }
    Step *step = &listing->steps[position];
    *step = (Step){.reads = step->reads};
    for (int64_t i = 1; i < branch->jump && branch->guard.width; i++) {
        step[i].predicated_by = (uint32_t)position + 1;
    }
}

static bool is_shared_element(const Instruction *instruction)
{
    return (instruction->opcode == OP_LD || instruction->opcode == OP_ST) &&
           instruction->space == SPACE_SHARED && instruction->list_count == 1 &&
           !instruction->guard.width && !(instruction->flags & FLAG_STRONG);
}

/* An address that is a variable's own has no register. */
static uint32_t base_of(const Listing *listing, size_t position)
{
    const Instruction *instruction = &listing->program->code[position];
    const PtxOperand *address = &instruction->source->operands[instruction->opcode == OP_LD];
    bool has_register = address->count == 1 && address->items[0].kind == OPERAND_REGISTER;
    return has_register ? listing->steps[position].reads.items[0] : UINT32_MAX;
}

static bool keeps_apart(const Listing *listing, size_t first, size_t position)
{
    const Instruction *one = &listing->program->code[first];
    const Instruction *other = &listing->program->code[position];
    const Step *step = &listing->steps[position];
    bool moves_base = step->writes.count == 1 && step->writes.items[0] == base_of(listing, first);
    bool may_overlap = one->opcode == OP_LD && other->opcode == OP_ST &&
                       other->space != SPACE_GLOBAL && other->space != SPACE_LOCAL;
    return moves_base || may_overlap || step->kind == STEP_JUMP || step->kind == STEP_BARRIER ||
           step->predicated_by != listing->steps[first].predicated_by;
}

/* ptxas joins accesses to adjacent elements of shared memory, where it knows them to be aligned. */
static void find_neighbours(Listing *listing, size_t first)
{
    enum { FURTHEST = 1024 };
    const Instruction *code = listing->program->code;
    int64_t size = ptx_types[code[first].type].bits / 8;
    size_t end = MIN(first + FURTHEST, listing->program->length);
    listing->steps[first].neighbours |= 1U << NEIGHBOUR_REACH;
    for (size_t at = first + 1; at < end && !keeps_apart(listing, first, at); at++) {
        int64_t distance = code[at].displacement - code[first].displacement;
        if (code[at].opcode == code[first].opcode && llabs(distance) <= NEIGHBOUR_REACH * size &&
            is_shared_element(&code[at]) && ptx_types[code[at].type].bits / 8 == size &&
            base_of(listing, at) == base_of(listing, first)) {
            listing->steps[first].neighbours |= 1U << (NEIGHBOUR_REACH + distance / size);
            listing->steps[at].neighbours |= 1U << (NEIGHBOUR_REACH - distance / size);
        }
    }
}

Listing *listing_create(Arena *arena, const Program *program, int architecture)
{
    Listing *listing = ARENA_NEW(arena, Listing, 1);
    listing->program = program;
    listing->steps = ARENA_NEW(arena, Step, program->length);
    for (size_t i = 0; i < program->routine_count; i++) {
        const Routine *routine = program->routines[i];
        listing->register_count += routine ? routine->function->register_count : 0;
    }
    listing->registers = ARENA_NEW(arena, RegisterFacts, listing->register_count + 1);
    Reader reader = {.arena = arena, .listing = listing};
    for (size_t i = 0; i < program->routine_count; i++) {
        if (program->routines[i]) {
            read_routine(&reader, program->routines[i]);
        }
    }
    costs_assign(listing, architecture);
    for (size_t i = 0; i < program->length; i++) {
        predicate_short_branch(listing, i);
    }
    for (size_t i = 0; i < program->length; i++) {
        if (is_shared_element(&program->code[i]) && listing->steps[i].kind == STEP_ACCESS) {
            find_neighbours(listing, i);
        }
    }
    return listing;
}
