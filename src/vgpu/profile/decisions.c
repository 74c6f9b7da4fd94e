/* What a kernel's decisions to do more work or less depend on. */
#include "base/text.h"
#include "vgpu/profile/census.h"

/* A branch that skips fewer instructions, and no loop, changes a block's work little. */
enum { SHORT_SKIP = 32 };

/* But a kernel that has so few may do all its work behind them. Many would make too many kinds. */
enum { FEW_SKIPS = 4 };

typedef enum { KNOWN_NOT, KNOWN_FOR_GRID, KNOWN_FOR_BLOCK } Known;

static bool spans_loop(const Instruction *branch)
{
    for (int64_t i = 1; i < branch->jump; i++) {
        bool loops = branch[i].opcode == OP_BRA && branch[i].jump <= 0;
        if (loops || (branch[i].effects & EFFECT_CALLS)) {
            return true;
        }
    }
    return branch->jump <= 0;
}

/* The test of a boundary, around one access. Other short branches may set a loop's length. */
static bool only_skips_access(const Instruction *branch)
{
    bool accesses = false;
    for (int64_t i = 1; i < branch->jump && branch->jump < SHORT_SKIP; i++) {
        accesses |= (branch[i].effects & (EFFECT_LOADS | EFFECT_STORES)) != 0;
    }
    return accesses && !spans_loop(branch);
}

static bool has_few_skips(const Program *program)
{
    size_t count = 0;
    for (const Instruction *at = program->code; at < program->code + program->length; at++) {
        count += at->opcode == OP_BRA && at->guard.width && only_skips_access(at);
    }
    return count <= FEW_SKIPS;
}

static bool is_decision(const Instruction *instruction, bool skips_count)
{
    if (instruction->opcode == OP_SELP) {
        return ptx_types[instruction->type].class != CLASS_FLOAT;
    }
    if (instruction->opcode == OP_BRA) {
        return instruction->guard.width && (skips_count || !only_skips_access(instruction));
    }
    return instruction->guard.width && (instruction->effects & (EFFECT_JUMPS | EFFECT_CALLS));
}

static Known know_special(const char *name)
{
    if (text_starts_with(name, "%ctaid.")) {
        return KNOWN_FOR_BLOCK;
    }
    bool is_known = text_starts_with(name, "%tid.") || text_starts_with(name, "%ntid.") ||
                    text_starts_with(name, "%nctaid.");
    return is_known ? KNOWN_FOR_GRID : KNOWN_NOT;
}

/* From the parameters and the thread's place alone, with no loop on the way. */
static Known know_result(const Listing *listing, size_t position, const Known *registers)
{
    const Instruction *instruction = &listing->program->code[position];
    const Step *step = &listing->steps[position];
    bool is_parameter = instruction->opcode == OP_LD && instruction->space == SPACE_PARAM;
    if (!(is_parameter || (instruction->effects & EFFECT_LANEWISE)) || instruction->guard.width) {
        return KNOWN_NOT;
    }
    Known known = KNOWN_FOR_GRID;
    for (size_t i = 0; known && i < step->reads.count; i++) {
        Known source = registers[step->reads.items[i]];
        known = source ? MAX(known, source) : KNOWN_NOT;
    }
    for (size_t i = 1; known && i < instruction->source->operand_count; i++) {
        const PtxOperand *operand = &instruction->source->operands[i];
        Known source = operand->kind == OPERAND_NAME ? know_special(operand->name) : known;
        known = source ? MAX(known, source) : KNOWN_NOT;
    }
    return known;
}

static Known *know_registers(Arena *arena, const Listing *listing)
{
    Known *registers = ARENA_NEW(arena, Known, listing->register_count + 1);
    for (size_t i = 0; i < listing->program->length; i++) {
        const RegisterNumbers *writes = &listing->steps[i].writes;
        Known known = know_result(listing, i, registers);
        for (size_t j = 0; j < writes->count; j++) {
            bool is_only = listing->registers[writes->items[j]].definitions == 1;
            registers[writes->items[j]] = is_only ? known : KNOWN_NOT;
        }
    }
    return registers;
}

/* A guard, like the predicate of a select, is the last register that is read. */
static uint32_t predicate_of(const Listing *listing, size_t position)
{
    const RegisterNumbers *reads = &listing->steps[position].reads;
    return reads->count > 0 ? reads->items[reads->count - 1] : (uint32_t)listing->register_count;
}

/* Whether its result moves evenly with its operands, so that no block stands out by it. */
static bool is_even(const Instruction *instruction)
{
    static const char *const even[] = {"mov", "cvt", "cvta", "add", "sub", "neg",
                                       "not", "mul", "mad",  "shl", "or",  "selp"};
    static const char *const rounding[] = {"hi", "sat", "rzi", "rni", "rmi", "rpi"};
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(even); i++) {
        found |= text_equal(instruction->source->words[0], even[i]);
    }
    for (size_t i = 0; found && i < COUNT_OF(rounding); i++) {
        found = !instruction_has_word(instruction, rounding[i]);
    }
    return found || instruction->out.width < WIDTH_32;
}

/*
 * A loop's own test cannot be evaluated. So it is followed back to the nearest results that can be
 * and that are uneven in the block's number, such as a maximum, a quotient or a mask.
 */
static bool *find_bounds(Arena *arena, const Listing *listing, const Known *known)
{
    const Program *program = listing->program;
    bool *is_bound = ARENA_NEW(arena, bool, program->length);
    bool *matters = ARENA_NEW(arena, bool, listing->register_count + 1);
    for (size_t i = 0; i < program->length; i++) {
        const Instruction *branch = &program->code[i];
        uint32_t predicate = predicate_of(listing, i);
        matters[predicate] |= branch->opcode == OP_BRA && !known[predicate] && spans_loop(branch);
    }
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (size_t i = program->length; i-- > 0;) {
            const Step *step = &listing->steps[i];
            bool is_wanted = false;
            for (size_t j = 0; step->kind != STEP_ACCESS && j < step->writes.count; j++) {
                is_wanted |= matters[step->writes.items[j]];
            }
            is_bound[i] = is_wanted && !is_even(&program->code[i]) &&
                          know_result(listing, i, known) == KNOWN_FOR_BLOCK;
            for (size_t j = 0; is_wanted && !is_bound[i] && j < step->reads.count; j++) {
                has_grown |= !matters[step->reads.items[j]];
                matters[step->reads.items[j]] = true;
            }
        }
    }
    return is_bound;
}

SliceStep *decisions_slice(Arena *arena, const Listing *listing, size_t *length)
{
    const Program *program = listing->program;
    const Known *known = know_registers(arena, listing);
    const bool *is_bound = find_bounds(arena, listing, known);
    bool *is_test = ARENA_NEW(arena, bool, program->length);
    bool *is_needed = ARENA_NEW(arena, bool, program->length);
    bool skips_count = has_few_skips(program);
    for (size_t i = program->length; i-- > 0;) {
        uint32_t predicate = predicate_of(listing, i);
        if (is_decision(&program->code[i], skips_count) && known[predicate] == KNOWN_FOR_BLOCK) {
            is_test[listing->registers[predicate].definer] = true;
        }
    }
    for (size_t i = program->length; i-- > 0;) {
        const RegisterNumbers *reads = &listing->steps[i].reads;
        is_needed[i] |= is_test[i] || is_bound[i];
        for (size_t j = 0; is_needed[i] && j < reads->count; j++) {
            is_needed[listing->registers[reads->items[j]].definer] = true;
        }
    }
    SliceStep *slice = NULL;
    *length = 0;
    for (size_t i = 0; i < program->length; i++) {
        if (is_needed[i]) {
            bool has_answer = is_test[i] && program->code[i].out.width == WIDTH_PREDICATE;
            *ARENA_PUSH(arena, slice, *length) = (SliceStep){(uint32_t)i, has_answer, is_bound[i]};
        }
    }
    return slice;
}

typedef bool (*IsSource)(const Listing *listing, size_t position);

/* Marks each register whose value is computed from what such an instruction yields. */
static bool *trace_from(Arena *arena, const Listing *listing, IsSource is_source)
{
    bool *is_marked = ARENA_NEW(arena, bool, listing->register_count + 1);
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (size_t i = 0; i < listing->program->length; i++) {
            const Step *step = &listing->steps[i];
            bool passes_on = is_source(listing, i);
            for (size_t j = 0; j < step->reads.count; j++) {
                passes_on |= is_marked[step->reads.items[j]];
            }
            for (size_t j = 0; passes_on && j < step->writes.count; j++) {
                has_grown |= !is_marked[step->writes.items[j]];
                is_marked[step->writes.items[j]] = true;
            }
        }
    }
    return is_marked;
}

static bool reads_memory(const Listing *listing, size_t position)
{
    return listing->steps[position].kind == STEP_ACCESS;
}

static bool reads_block_number(const Listing *listing, size_t position)
{
    const PtxInstruction *source = listing->program->code[position].source;
    return source->operand_count > 1 && source->operands[1].kind == OPERAND_NAME &&
           know_special(source->operands[1].name) == KNOWN_FOR_BLOCK;
}

bool decisions_follow_block(Arena *arena, const Listing *listing)
{
    const bool *varies = trace_from(arena, listing, reads_block_number);
    const Known *known = know_registers(arena, listing);
    for (size_t i = 0; i < listing->program->length; i++) {
        const Instruction *branch = &listing->program->code[i];
        uint32_t predicate = predicate_of(listing, i);
        if (branch->opcode == OP_BRA && varies[predicate] && !known[predicate] &&
            spans_loop(branch)) {
            return true;
        }
    }
    return false;
}

/* A loop around a compare-and-swap nearly always runs once. */
static bool has_swap(const Instruction *branch)
{
    for (int64_t i = MIN(branch->jump, 0); i < MAX(branch->jump, 0); i++) {
        if (branch[i].flags & FLAG_SWAPS) {
            return true;
        }
    }
    return false;
}

bool decisions_follow_memory(Arena *arena, const Listing *listing)
{
    const bool *is_loaded = trace_from(arena, listing, reads_memory);
    for (size_t i = 0; i < listing->program->length; i++) {
        const Instruction *branch = &listing->program->code[i];
        if (branch->opcode == OP_BRA && is_loaded[predicate_of(listing, i)] && spans_loop(branch) &&
            !has_swap(branch)) {
            return true;
        }
    }
    return false;
}

bool decisions_take_tickets(const Listing *listing)
{
    for (size_t i = 0; i < listing->program->length; i++) {
        const Instruction *atomic = &listing->program->code[i];
        const RegisterNumbers *writes = &listing->steps[i].writes;
        if (atomic->opcode == OP_ATOM && atomic->space != SPACE_SHARED &&
            !(atomic->flags & FLAG_SWAPS) && writes->count > 0 &&
            listing->registers[writes->items[0]].uses > 0) {
            return true;
        }
    }
    return false;
}
