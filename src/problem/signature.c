/* A problem's arguments as a list: copying it, sending it, and sampling a long one. */
#include "problem/problem.h"

#include "base/text.h"

#include <string.h>

/* Up to the first number, every input is tried; beyond it, about the second. */
enum { FEW_INPUTS = 32, SAMPLED_INPUTS = 12 };

void problem_own_arguments(Problem *copy, Arena *arena, size_t extra)
{
    Argument *own = ARENA_NEW(arena, Argument, copy->argument_count + extra);
    copy->arguments = memcpy(own, copy->arguments, copy->argument_count * sizeof *own);
}

/* An fp8 or fp4 value is exact in f32, where arithmetic on it is done. A scale rounds nothing. */
static void note_input(Problem *problem, Type type)
{
    if (type == TYPE_E8M0) {
        return;
    }
    if (type_is_quantised(type)) {
        problem->quantised_roundoff = MAX(problem->quantised_roundoff, type_info(type)->roundoff);
        type = TYPE_F32;
    }
    problem->input_roundoff = MAX(problem->input_roundoff, type_info(type)->roundoff);
}

/* Beside two operands in fp4, what is in fp8 is their block scales. */
static bool has_fp8_operand(const Problem *problem)
{
    size_t inputs[TYPE_COUNT] = {0};
    for (size_t i = 0; i < problem->argument_count; i++) {
        inputs[problem->arguments[i].type] += argument_is_input(&problem->arguments[i]);
    }
    return inputs[TYPE_F8E4M3] + inputs[TYPE_F8E5M2] > 0 && inputs[TYPE_F4E2M1] < 2;
}

void problem_summarize_arguments(Problem *problem)
{
    problem->input_roundoff = problem->quantised_roundoff = 0;
    problem->has_fp8_operand = has_fp8_operand(problem);
    problem->varying_count = 0;
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Argument *argument = &problem->arguments[i];
        if (argument_is_input(argument)) {
            note_input(problem, argument->type);
        }
        problem->varying_count += argument_varies(argument);
    }
}

Signature problem_signature(const Problem *problem, Arena *arena)
{
    Signature signature = {ARENA_NEW(arena, SignatureEntry, problem->argument_count),
                           problem->argument_count};
    for (size_t i = 0; i < signature.count; i++) {
        const Argument *argument = &problem->arguments[i];
        SignatureEntry *parameter = &signature.parameters[i];
        *parameter = (SignatureEntry){.role = argument->role, .type = argument->type};
        parameter->gradient_of = (uint32_t)argument->gradient_of;
        text_copy(parameter->name, sizeof parameter->name, argument->name);
        text_copy(parameter->text, sizeof parameter->text, argument->text ? argument->text : "");
    }
    return signature;
}

double problem_share_of_inputs(const Problem *problem)
{
    size_t count = problem->varying_count;
    return count <= FEW_INPUTS ? 1 : SAMPLED_INPUTS / (double)count;
}

bool problem_tries_input(const Problem *problem, Random *random)
{
    double share = problem_share_of_inputs(problem);
    return share == 1 || random_unit(random) < share;
}
