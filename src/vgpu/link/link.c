/* Gathers a kernel and what it needs into a Program, and lays out its variables. */
#include "vgpu/link/link.h"

#include "vgpu/link/hoist.h"
#include "vgpu/link/in_flight.h"
#include "vgpu/link/translate.h"
#include "vgpu/link/unassigned.h"
#include "vgpu/native/native.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    STACK_GROWTH = 16, /* a call saves every PTX register, where a GPU saves a few of its own */
    MAX_FRAME_BYTES = 1 << 28,
    STACK_ALIGNMENT = 16,
};

typedef struct {
    Program *program;
    const PtxModule *module;
    const Needs *needs;
    Routine **order; /* callees before their callers */
    size_t count;
    bool *open;   /* by function: being visited */
    bool *placed; /* by variable */
    bool recursive;
    uint32_t next_shared;
} Linker;

static void visit_function(Linker *linker, const PtxFunction *function);

static void place_shared(Linker *linker, const char *name, uint64_t size)
{
    Program *program = linker->program;
    size = MIN(size, DEFAULT_SHARED_BYTES + 1U); /* enough for the launch to be refused */
    char plain[64];
    ptx_plain_name(name, plain, sizeof plain);
    *ARENA_PUSH(&program->arena, program->shared, program->shared_count) = (SharedVariable){
        linker->next_shared, (uint32_t)size, arena_format(&program->arena, "%s", plain)};
    program->static_shared_bytes += size;
    linker->next_shared += roundup(size + SHARED_GRANULE / 4, SHARED_GRANULE);
}

static void visit_operand(Linker *linker, const PtxOperand *operand)
{
    const PtxVariable *variable = operand->variable;
    if (operand->kind == OPERAND_FUNCTION && !operand->function->is_kernel) {
        visit_function(linker, operand->function);
    } else if (operand->kind == OPERAND_VARIABLE && variable->space == SPACE_SHARED &&
               variable->size > 0 && !linker->placed[variable->index]) {
        linker->placed[variable->index] = true;
        linker->program->addresses[variable->index] = linker->next_shared;
        place_shared(linker, variable->name, variable->size);
    }
    for (size_t i = 0; i < operand->count; i++) {
        visit_operand(linker, &operand->items[i]);
    }
}

static bool is_indirect_call(const PtxInstruction *instruction)
{
    bool through_register = false;
    for (size_t i = 0; i < instruction->operand_count; i++) {
        through_register |= instruction->operands[i].kind == OPERAND_REGISTER;
    }
    return through_register && (effects_of(instruction) & EFFECT_CALLS);
}

/* A pointer may lead to any function, this one included. */
static void visit_every_function(Linker *linker)
{
    linker->recursive = true;
    for (size_t i = 0; i < linker->module->function_count; i++) {
        if (!linker->module->functions[i]->is_kernel) {
            visit_function(linker, linker->module->functions[i]);
        }
    }
}

static void visit_function(Linker *linker, const PtxFunction *function)
{
    Program *program = linker->program;
    linker->recursive |= linker->open[function->index];
    if (program->routines[function->index] || !function->defined) {
        return;
    }
    Routine *routine = ARENA_NEW(&program->arena, Routine, 1);
    routine->function = function;
    routine->real_frame_bytes = linker->needs ? linker->needs[function->index].frame_bytes : 0;
    program->routines[function->index] = routine;
    linker->open[function->index] = true;
    for (size_t i = 0; i < function->instruction_count; i++) {
        const PtxInstruction *instruction = &function->instructions[i];
        for (size_t j = 0; j < instruction->operand_count; j++) {
            visit_operand(linker, &instruction->operands[j]);
        }
        if (is_indirect_call(instruction)) {
            visit_every_function(linker);
        }
    }
    linker->open[function->index] = false;
    linker->order[linker->count++] = routine;
}

static void place_dynamic_shared(Linker *linker)
{
    const char *name = "dynamic shared memory";
    for (size_t i = 0; i < linker->module->variables.count; i++) {
        const PtxVariable *variable = linker->module->variables.items[i];
        if (variable->space == SPACE_SHARED && variable->size == 0) {
            linker->program->addresses[i] = linker->next_shared;
        }
    }
    place_shared(linker, name, 0);
}

/* Returns where the variables end. */
static uint64_t place_in_frame(Program *program, const PtxVariableList *list, uint64_t offset)
{
    for (size_t i = 0; i < list->count; i++) {
        const PtxVariable *variable = list->items[i];
        if (variable->space == SPACE_LOCAL || variable->space == SPACE_PARAM) {
            program->addresses[variable->index] = roundup(offset, variable->alignment);
            offset = program->addresses[variable->index] + variable->size;
        }
    }
    return offset;
}

/* Returns the bytes of stack that one activation needs. */
static uint64_t place_routine(Linker *linker, Routine *routine)
{
    Program *program = linker->program;
    const PtxFunction *function = routine->function;
    uint64_t bytes = 0;
    if (function->is_kernel) {
        program->parameter_bytes = (uint32_t)MIN(
            place_in_frame(program, &function->parameters, PARAMETER_WINDOW) - PARAMETER_WINDOW,
            UINT32_MAX);
    } else {
        bytes = place_in_frame(program, &function->parameters, 0);
        bytes = place_in_frame(program, &function->results, bytes);
    }
    bytes = place_in_frame(program, &function->variables, bytes);
    routine->frame_bytes = (uint32_t)MIN(bytes, UINT32_MAX);
    routine->reentrant = linker->recursive;
    slots_for_registers(program, routine);
    routine->entry = program->length;
    program->length += function->instruction_count + 1;
    /* Each call also aligns the stack and leaves its return address there. */
    return bytes + (function->is_kernel ? 0 : 2 * STACK_ALIGNMENT);
}

static void decode_routine(Decoder *decoder, const Routine *routine)
{
    static const char *return_words[] = {"ret"};
    static const PtxInstruction final_return = {
        .spelling = "ret", .words = return_words, .word_count = 1};
    const PtxFunction *function = routine->function;
    decoder->routine = routine;
    for (size_t i = 0; i <= function->instruction_count; i++) {
        decoder->source =
            i < function->instruction_count ? &function->instructions[i] : &final_return;
        decoder->instruction = &decoder->program->code[routine->entry + i];
        translate_instruction(decoder);
    }
}

static bool link_routines(Linker *linker, Error *error)
{
    Program *program = linker->program;
    program->frame_pointer = slot_allocate(program, WIDTH_64);
    uint64_t stack = 0;
    for (size_t i = 0; i < linker->count; i++) {
        stack += place_routine(linker, linker->order[i]);
    }
    if (stack > MAX_LOCAL_BYTES || program->parameter_bytes > MAX_PARAMETER_BYTES) {
        return error_set(error, ERROR_CANDIDATE,
                         "kernel %s is beyond a GPU's limits of %d bytes of local memory for each "
                         "thread and %d bytes of parameters",
                         program->name, MAX_LOCAL_BYTES, MAX_PARAMETER_BYTES);
    }
    program->frames_bytes = (uint32_t)stack;
    program->is_recursive = linker->recursive;
    program_size_stack(program, DEFAULT_STACK_BYTES);
    program->code = allocate_zeroed(program->length * sizeof(Instruction));
    program->prologue = &program->code[program->routines[program->kernel->index]->entry];
    program->entry = program->prologue + program->kernel->prologue_length;
    Decoder decoder = {.program = program, .carry = slot_allocate(program, WIDTH_PREDICATE)};
    for (size_t i = 0; i < linker->count; i++) {
        decode_routine(&decoder, linker->order[i]);
    }
    return program->frame_bytes <= MAX_FRAME_BYTES ||
           error_set(error, ERROR_UNSUPPORTED, "kernel %s has too many registers", program->name);
}

void program_size_stack(Program *program, uint64_t real_bytes)
{
    uint64_t spare = MIN(MAX(real_bytes, DEFAULT_STACK_BYTES) * STACK_GROWTH, MAX_LOCAL_BYTES);
    program->stack_bytes = program->frames_bytes + (program->is_recursive ? (uint32_t)spare : 0);
}

Program *program_link(const PtxModule *module, const uint64_t *addresses, const Needs *needs,
                      const PtxFunction *kernel, Error *error)
{
    Program *program = allocate_zeroed(sizeof *program);
    Arena *arena = &program->arena;
    kernel = program->kernel = hoist_invariants(arena, kernel);
    ptx_plain_name(kernel->name, program->name, sizeof program->name);
    program->routine_count = module->function_count;
    program->routines = ARENA_NEW(arena, Routine *, module->function_count);
    program->addresses = ARENA_NEW(arena, uint64_t, module->variables.count);
    program->address_count = module->variables.count;
    memcpy(program->addresses, addresses, module->variables.count * sizeof *addresses);
    Linker linker = {
        .program = program,
        .module = module,
        .needs = needs,
        .order = ARENA_NEW(arena, Routine *, module->function_count),
        .open = ARENA_NEW(arena, bool, module->function_count),
        .placed = ARENA_NEW(arena, bool, module->variables.count),
        .next_shared = RESERVED_SHARED_BYTES,
    };
    visit_function(&linker, kernel);
    place_dynamic_shared(&linker);
    if (needs && needs[kernel->index].registers) {
        program->needs = needs[kernel->index];
        program->static_shared_bytes = program->needs.shared_bytes;
    }
    program->max_dynamic_shared_bytes =
        DEFAULT_SHARED_BYTES - MIN(program->static_shared_bytes, DEFAULT_SHARED_BYTES);
    if (!link_routines(&linker, error)) {
        program_free(program);
        return NULL;
    }
    unassigned_find(program);
    in_flight_watch(program);
    native_prepare(program);
    return program;
}

void program_free(Program *program)
{
    if (program) {
        native_release(program);
        free(program->code);
        arena_free(&program->arena);
        free(program);
    }
}
