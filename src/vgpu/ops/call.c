/*
 * Calls and returns. Each lane has its own stack in local memory, so lanes at different depths can
 * run together. A call leaves on it, in this order: the callee's registers as they were, if the
 * callee may already be running; a Link; and the callee's frame.
 */
#include "base/text.h"
#include "vgpu/ops/builtin.h"
#include "vgpu/ops/scalar.h"
#include "vgpu/ops/sync.h"

#include <inttypes.h>
#include <sys/param.h>

enum { STACK_ALIGNMENT = 16, CALL_COST = 64 };

typedef struct {
    uint32_t call;       /* the index of the call instruction */
    uint32_t real_bytes; /* of a GPU's stack, up to the end of the callee's frame */
    uint64_t caller_frame;
} Link;

typedef struct {
    const Routine *caller;
    Builtin builtin; /* or NULL */
    const PtxOperand *results;
    const PtxOperand *arguments;
} CallSite;

static uint64_t saved_bytes(const Routine *routine)
{
    return routine->reentrant
               ? roundup(routine->function->register_count * sizeof(uint64_t), STACK_ALIGNMENT)
               : 0;
}

/* One lane's activation of a function. */
typedef struct {
    Warp *warp;
    unsigned lane;
    const Routine *routine;
    char *frame;
} Activation;

static char *variable_in(const Activation *activation, const PtxVariable *variable)
{
    return activation->frame + activation->warp->launch->program->addresses[variable->index];
}

/* Between the bytes of a parameter and the register, vector or literal that stands for it. */
static void copy_registers(const Activation *owner, const PtxOperand *operand,
                           const PtxVariable *parameter, char *bytes, bool to_bytes)
{
    size_t count = operand->kind == OPERAND_VECTOR ? operand->count : 1;
    size_t size = MIN(parameter->size / count, sizeof(uint64_t));
    for (size_t i = 0; i < count; i++, bytes += size) {
        const PtxOperand *item = operand->kind == OPERAND_VECTOR ? &operand->items[i] : operand;
        Slot slot =
            item->kind == OPERAND_REGISTER ? owner->routine->registers[item->index] : (Slot){0};
        uint64_t value = 0;
        if (to_bytes) {
            value = slot.width ? lane_read(owner->warp, slot, owner->lane)
                               : literal_bits(item, parameter->type);
            memcpy(bytes, &value, size);
        } else {
            memcpy(&value, bytes, size);
            lane_write(owner->warp, slot, owner->lane, value);
        }
    }
}

/* Between what a call lists and the callee's frame. */
static void copy_listed(const Activation *caller, const PtxOperand *listed,
                        const Activation *callee, const PtxVariableList *declared, bool to_callee)
{
    for (size_t i = 0; i < MIN(listed->count, declared->count); i++) {
        const PtxOperand *outer = &listed->items[i];
        const PtxVariable *inner = declared->items[i];
        char *inside = variable_in(callee, inner);
        if (outer->kind == OPERAND_VARIABLE) {
            char *outside = variable_in(caller, outer->variable);
            memmove(to_callee ? inside : outside, to_callee ? outside : inside,
                    MIN(outer->variable->size, inner->size));
        } else {
            copy_registers(caller, outer, inner, inside, to_callee);
        }
    }
}

/* Between the callee's frame and its `.reg` parameters. In a recursion they are the caller's too.
 */
static void copy_held(const Activation *callee, const PtxVariableList *declared, bool to_frame)
{
    for (size_t i = 0; i < declared->count; i++) {
        const PtxVariable *inner = declared->items[i];
        if (inner->held_in) {
            copy_registers(callee, inner->held_in, inner, variable_in(callee, inner), to_frame);
        }
    }
}

/* The kernel's own frame is left out: the driver provides for that, whatever the limit. */
static uint32_t real_bytes_in_use(const Routine *routine, const char *frame)
{
    Link link = {0};
    if (!routine->function->is_kernel) {
        memcpy(&link, frame - sizeof link, sizeof link);
    }
    return link.real_bytes;
}

static bool enter(Warp *warp, const Instruction *instruction, unsigned lane, const Routine *callee)
{
    const Program *program = warp->launch->program;
    const CallSite *call = instruction->details;
    char *stack = lane_stack(warp, lane);
    Link link = {.call = (uint32_t)(instruction - program->code),
                 .caller_frame = lane_read(warp, program->frame_pointer, lane)};
    link.real_bytes =
        real_bytes_in_use(call->caller, stack + link.caller_frame) + callee->real_frame_bytes;
    if (program->is_recursive && link.real_bytes > warp->launch->stack_limit) {
        warp_fault(warp, instruction, lane, FINDING_BOUNDS,
                   "a call overflows the thread's stack of %" PRIu64
                   " bytes (see cudaLimitStackSize)",
                   warp->launch->stack_limit);
        return false;
    }
    uint64_t saved = roundup(link.caller_frame + call->caller->frame_bytes, STACK_ALIGNMENT);
    uint64_t frame = saved + saved_bytes(callee) + sizeof link;
    if (frame + callee->frame_bytes > program->stack_bytes) {
        warp_unsupported(warp, instruction, "recursion deeper than %u bytes of stack",
                         program->stack_bytes);
        return false;
    }
    for (size_t i = 0; callee->reentrant && i < callee->function->register_count; i++) {
        ((uint64_t *)(stack + saved))[i] = lane_read(warp, callee->registers[i], lane);
    }
    memcpy(stack + frame - sizeof link, &link, sizeof link);
    Activation outer = {warp, lane, call->caller, stack + link.caller_frame};
    Activation inner = {warp, lane, callee, stack + frame};
    copy_listed(&outer, call->arguments, &inner, &callee->function->parameters, true);
    copy_held(&inner, &callee->function->parameters, false);
    lane_write(warp, program->frame_pointer, lane, frame);
    warp_make_ready(warp, &program->code[callee->entry], 1U << lane);
    return true;
}

static const Instruction *run_call(Warp *warp, const Instruction *instruction)
{
    const Program *program = warp->launch->program;
    FOR_EACH_LANE (lane, warp->mask) {
        uint64_t index = lane_read(warp, instruction->in[0], lane) - FUNCTION_WINDOW;
        const Routine *callee = index < program->routine_count ? program->routines[index] : NULL;
        if (!callee || callee->function->is_kernel) {
            return warp_fault(warp, instruction, lane, FINDING_TRAP,
                              "a call through a pointer to no function");
        }
        if (!enter(warp, instruction, lane, callee)) {
            return warp->end;
        }
    }
    warp_spend(warp, CALL_COST);
    return warp_suspend(warp);
}

static const Instruction *run_return(Warp *warp, const Instruction *instruction)
{
    const Program *program = warp->launch->program;
    const Routine *callee = instruction->details;
    FOR_EACH_LANE (lane, warp->mask) {
        char *stack = lane_stack(warp, lane);
        uint64_t frame = lane_read(warp, program->frame_pointer, lane);
        Link link = {.call = UINT32_MAX};
        if (frame >= saved_bytes(callee) + sizeof link &&
            frame + callee->frame_bytes <= program->stack_bytes) {
            memcpy(&link, stack + frame - sizeof link, sizeof link);
        }
        const Instruction *site = link.call < program->length ? &program->code[link.call] : NULL;
        const CallSite *call = site && site->opcode == OP_CALL ? site->details : NULL;
        if (!call || link.caller_frame % STACK_ALIGNMENT ||
            !range_holds(frame, link.caller_frame, call->caller->frame_bytes)) {
            return warp_fault(warp, instruction, lane, FINDING_BOUNDS,
                              "a write beyond a local array damaged the stack");
        }
        Activation outer = {warp, lane, call->caller, stack + link.caller_frame};
        Activation inner = {warp, lane, callee, stack + frame};
        copy_held(&inner, &callee->function->results, true);
        const uint64_t *saved =
            (const uint64_t *)(stack + frame - sizeof link - saved_bytes(callee));
        for (size_t i = 0; callee->reentrant && i < callee->function->register_count; i++) {
            lane_write(warp, callee->registers[i], lane, saved[i]);
        }
        copy_listed(&outer, call->results, &inner, &callee->function->results, false);
        lane_write(warp, program->frame_pointer, lane, link.caller_frame);
        warp_make_ready(warp, site + 1, 1U << lane);
    }
    return warp_suspend(warp);
}

static const Instruction *run_builtin(Warp *warp, const Instruction *instruction)
{
    const Program *program = warp->launch->program;
    const CallSite *call = instruction->details;
    FOR_EACH_LANE (lane, warp->mask) {
        char *frame = lane_stack(warp, lane) + lane_read(warp, program->frame_pointer, lane);
        BuiltinCall arguments = {warp, instruction, lane, {0}};
        for (size_t i = 0; i < MIN(call->arguments->count, MAX_BUILTIN_ARGUMENTS); i++) {
            const PtxVariable *variable = call->arguments->items[i].variable;
            memcpy(&arguments.arguments[i], frame + program->addresses[variable->index],
                   MIN(variable->size, sizeof(uint64_t)));
        }
        uint64_t result = call->builtin(&arguments);
        if (warp->block->fault.kind != FINDING_NONE) {
            return warp->end;
        }
        if (call->results->count > 0) {
            const PtxVariable *variable = call->results->items[0].variable;
            memcpy(frame + program->addresses[variable->index], &result,
                   MIN(variable->size, sizeof result));
        }
    }
    warp->fuel -= (int64_t)CALL_COST * lane_count(warp->mask);
    return instruction + 1;
}

static const Instruction *run_missing_function(Warp *warp, const Instruction *instruction)
{
    const PtxOperand *operands = instruction->source->operands;
    return warp_unsupported(warp, instruction, "the device function %s",
                            operands[operands[0].kind == OPERAND_LIST].name);
}

static bool is_value(const PtxOperand *operand)
{
    return operand->kind == OPERAND_REGISTER
               ? !operand->negated && operand->value == 0
               : operand->kind == OPERAND_INTEGER || operand->kind == OPERAND_FLOAT ||
                     operand->kind == OPERAND_DOUBLE;
}

/* The builtins take only variables. */
static void check_listed(Decoder *decoder, const PtxOperand *list, bool variables_only)
{
    for (size_t i = 0; i < list->count; i++) {
        const PtxOperand *item = &list->items[i];
        require(decoder, item->kind == OPERAND_VARIABLE
                             ? variable_is_local(decoder, item->variable)
                             : !variables_only && (item->kind == OPERAND_VECTOR || is_value(item)));
        for (size_t j = 0; j < item->count; j++) {
            require(decoder, is_value(&item->items[j]));
        }
    }
}

/* The list at *position, if there is one there; else an empty one. */
static const PtxOperand *take_parameter_list(Decoder *decoder, size_t *position)
{
    static const PtxOperand empty = {.kind = OPERAND_LIST};
    const PtxInstruction *source = decoder->source;
    if (*position >= source->operand_count || source->operands[*position].kind != OPERAND_LIST) {
        return &empty;
    }
    return &source->operands[(*position)++];
}

/* call: ["(" results ")" ","] target ["," "(" arguments ")"] ["," prototype] */
void decode_call(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    take(decoder, "uni");
    CallSite *call = ARENA_NEW(&decoder->program->arena, CallSite, 1);
    size_t position = 0;
    call->caller = decoder->routine;
    call->results = take_parameter_list(decoder, &position);
    const PtxOperand *target = operand_at(decoder, position++);
    call->arguments = take_parameter_list(decoder, &position);
    instruction->in[0] = decode_source(decoder, target, PTX_U64);
    bool external = target->kind == OPERAND_FUNCTION && !target->function->defined;
    check_listed(decoder, call->results, external);
    check_listed(decoder, call->arguments, external);
    instruction->details = decoder->refused ? NULL : call;
    if (call->results->count == 0) {
        instruction->effects &= ~EFFECT_RESULT;
    }
    if (external) {
        instruction->effects &= ~EFFECT_CALLS; /* the lanes stay where they are */
        call->builtin = builtin_find(target->name);
        decoder->program->communicates |= !text_equal(target->name, "__assertfail");
        instruction->flags |= call->builtin ? 0 : FLAG_UNSUPPORTED;
        instruction->run = call->builtin ? run_builtin : run_missing_function;
    } else {
        instruction->run = run_call;
    }
}

void decode_return(Decoder *decoder)
{
    take(decoder, "uni");
    decode_exit(decoder);
    if (!decoder->routine->function->is_kernel) {
        decoder->instruction->details = decoder->routine;
        decoder->instruction->run = run_return;
    }
}
