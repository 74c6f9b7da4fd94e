#include "vgpu/link/in_flight.h"

#include "vgpu/exec/events.h"
#include "vgpu/ir/modes.h"
#include "vgpu/ir/registers.h"

#include <sys/param.h>

/* A product may be pending after more commits than this, and then no wait is known to end it. */
enum { MOST_COMMITS = 15, NO_PRODUCT };

/* What may hold before an instruction, on some path to it. */
typedef struct {
    bool is_reached;
    bool is_loading;  /* a tcgen05.ld has not been waited for */
    bool lacks_fence; /* there has been no wgmma.fence since the start or the last wait */
    uint8_t commits;  /* the fewest since a wgmma that has not been waited for */
} Pending;

static bool is_wgmma(const Instruction *instruction, WgmmaKind kind)
{
    return instruction->opcode == OP_WGMMA && instruction->mode == kind;
}

static bool is_tcgen05(const Instruction *instruction, TensorKind kind)
{
    return instruction->opcode == OP_TCGEN05 && instruction->mode == kind;
}

static bool holds_registers(const Instruction *instruction)
{
    return is_wgmma(instruction, WGMMA_PRODUCT) || is_tcgen05(instruction, TENSOR_LOAD);
}

static Pending pending_after(const Instruction *instruction, Pending pending)
{
    if (is_wgmma(instruction, WGMMA_PRODUCT)) {
        pending.commits = 0;
    } else if (is_wgmma(instruction, WGMMA_COMMIT)) {
        pending.commits += pending.commits < MOST_COMMITS;
    } else if (is_wgmma(instruction, WGMMA_WAIT)) {
        pending.commits = pending.commits > instruction->groups_left ? NO_PRODUCT : pending.commits;
        pending.lacks_fence = true;
    }
    pending.lacks_fence &= !is_wgmma(instruction, WGMMA_FENCE);
    pending.is_loading |= is_tcgen05(instruction, TENSOR_LOAD);
    pending.is_loading &= !is_tcgen05(instruction, TENSOR_WAIT_LOADS);
    return pending;
}

/* Returns whether that is news. */
static bool arrive(Pending *known, Pending other)
{
    Pending before = *known;
    *known = (Pending){.is_reached = true,
                       .is_loading = before.is_loading || other.is_loading,
                       .lacks_fence = before.lacks_fence || other.lacks_fence,
                       .commits =
                           before.is_reached ? MIN(before.commits, other.commits) : other.commits};
    return memcmp(known, &before, sizeof before) != 0;
}

/* A routine's instructions, and what is found about them and about its registers. */
typedef struct {
    Instruction *code;
    size_t length;
    Pending *pending; /* by instruction, and one more */
    bool *held;       /* by register */
} Survey;

static void follow_paths(Survey *survey)
{
    survey->pending[0] = (Pending){.is_reached = true, .lacks_fence = true, .commits = NO_PRODUCT};
    for (bool goes_back = true; goes_back;) {
        goes_back = false;
        for (size_t i = 0; i < survey->length; i++) {
            const Instruction *instruction = &survey->code[i];
            Pending before = survey->pending[i];
            if (!before.is_reached) {
                continue;
            }
            Pending after = pending_after(instruction, before);
            if (instruction->guard.width) {
                arrive(&survey->pending[i + 1], before);
            }
            if (instruction->opcode == OP_BRA) {
                bool is_news = arrive(&survey->pending[i + (size_t)instruction->jump], after);
                goes_back |= is_news && instruction->jump <= 0;
            } else if (!(instruction->effects & EFFECT_JUMPS)) {
                arrive(&survey->pending[i + 1], after);
            }
        }
    }
}

static bool names_held(const Survey *survey, const PtxOperand *operands, size_t count)
{
    for (const PtxOperand *operand = operands; operand < operands + count; operand++) {
        if ((operand->kind == OPERAND_REGISTER && survey->held[operand->index]) ||
            names_held(survey, operand->items, operand->count)) {
            return true;
        }
    }
    return false;
}

/* Returns whether any of them is new. */
static bool hold(Survey *survey, const PtxOperand *operands, size_t count)
{
    bool is_new = false;
    for (const PtxOperand *operand = operands; operand < operands + count; operand++) {
        if (operand->kind == OPERAND_REGISTER && !survey->held[operand->index]) {
            survey->held[operand->index] = is_new = true;
        }
        is_new |= hold(survey, operand->items, operand->count);
    }
    return is_new;
}

/* The checkers follow copies both ways: of what is in flight, and of what needs a fence. */
static void find_held_registers(Survey *survey)
{
    for (size_t i = 0; i < survey->length; i++) {
        const PtxInstruction *source = survey->code[i].source;
        for (size_t j = 0; holds_registers(&survey->code[i]) && j < source->operand_count; j++) {
            if (j == 0 || source->operands[j].kind == OPERAND_VECTOR) {
                hold(survey, &source->operands[j], 1);
            }
        }
    }
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (size_t i = 0; i < survey->length; i++) {
            const PtxInstruction *source = survey->code[i].source;
            has_grown |= (survey->code[i].effects & EFFECT_COPIES) &&
                         names_held(survey, source->operands, source->operand_count) &&
                         hold(survey, source->operands, source->operand_count);
        }
    }
}

/* A predicate may decide a branch, which no operand shows. */
bool in_flight_may_move(const Instruction *instruction)
{
    return instruction->opcode == OP_MOV ||
           ((instruction->effects & EFFECT_LANEWISE) && instruction->out.width != WIDTH_PREDICATE);
}

static void hold_results_of_loads(Survey *survey)
{
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (size_t i = 0; i < survey->length; i++) {
            const PtxInstruction *source = survey->code[i].source;
            has_grown |= survey->pending[i].is_loading && in_flight_may_move(&survey->code[i]) &&
                         names_held(survey, source->operands, source->operand_count) &&
                         hold(survey, source->operands, 1);
        }
    }
}

/* The checkers keep their records by slot, so they must hear when another register takes one over.
 */
static void hold_sharers(Survey *survey, const Program *program, const Routine *routine,
                         Arena *scratch)
{
    size_t count = routine->function->register_count;
    bool *slots = ARENA_NEW(scratch, bool, program->frame_bytes / SLOT_GRANULE + 1);
    for (size_t i = 0; i < count; i++) {
        slots[routine->registers[i].offset / SLOT_GRANULE] |= survey->held[i];
    }
    for (size_t i = 0; i < count; i++) {
        survey->held[i] = slots[routine->registers[i].offset / SLOT_GRANULE];
    }
}

static const Instruction *run_watched(Warp *warp, const Instruction *instruction)
{
    const Program *program = warp->launch->program;
    if (warp->launch->observer && !observe_watched(warp, instruction)) {
        return warp->end;
    }
    return program->watched[instruction - program->code](warp, instruction);
}

/* Where a product may lack its fence, any earlier use of its registers may be what needs one. */
static bool may_lack_fence(const Survey *survey)
{
    bool lacks = false;
    for (size_t i = 0; i < survey->length; i++) {
        lacks |= is_wgmma(&survey->code[i], WGMMA_PRODUCT) && survey->pending[i].lacks_fence;
    }
    return lacks;
}

static void watch_routine(Program *program, const Routine *routine, bool paths_are_known,
                          bool has_loads)
{
    Arena scratch = {0};
    const PtxFunction *function = routine->function;
    Survey survey = {.code = &program->code[routine->entry],
                     .length = function->instruction_count + 1,
                     .pending = ARENA_NEW(&scratch, Pending, function->instruction_count + 2),
                     .held = ARENA_NEW(&scratch, bool, function->register_count)};
    follow_paths(&survey);
    for (size_t i = 0; !paths_are_known && i < survey.length; i++) {
        survey.pending[i].is_loading = has_loads;
    }
    find_held_registers(&survey);
    hold_results_of_loads(&survey);
    hold_sharers(&survey, program, routine, &scratch);
    bool everywhere = !paths_are_known || may_lack_fence(&survey);
    /* The prologue runs before any block does, and so before any fence. */
    for (size_t i = function->prologue_length; i < survey.length; i++) {
        Instruction *instruction = &survey.code[i];
        Pending pending = survey.pending[i];
        if ((everywhere || pending.is_loading || pending.commits != NO_PRODUCT) &&
            names_held(&survey, instruction->source->operands,
                       instruction->source->operand_count)) {
            program->watched[routine->entry + i] = instruction->run;
            instruction->run = run_watched;
        }
    }
    arena_free(&scratch);
}

void in_flight_watch(Program *program)
{
    const Instruction *kernel_end = program->prologue + program->kernel->instruction_count;
    bool has_any = false;
    bool has_loads = false;
    bool paths_are_known = true; /* calls and tables of branches are not followed */
    for (const Instruction *at = program->code; at < program->code + program->length; at++) {
        bool matters = holds_registers(at) || at->opcode == OP_WGMMA;
        has_any |= matters;
        has_loads |= is_tcgen05(at, TENSOR_LOAD);
        paths_are_known &=
            at->opcode != OP_BRX && (!matters || (at >= program->prologue && at < kernel_end));
    }
    if (!has_any) {
        return;
    }
    program->watched = ARENA_NEW(&program->arena, Handler, program->length);
    for (size_t i = 0; i < program->routine_count; i++) {
        if (program->routines[i]) {
            watch_routine(program, program->routines[i], paths_are_known, has_loads);
        }
    }
}
