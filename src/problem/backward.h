/*
 * A backward pass is verified as a second problem, which is derived from the first. It has the same
 * arguments, and after them an input `grad_y` for each output y that passes a gradient on, and an
 * output `grad_x` for each input x whose gradient is wanted. A call of it runs the forward pass
 * with autograd on, and then the backward pass. So the checks need know nothing of gradients.
 */
#ifndef KERNVET_PROBLEM_BACKWARD_H
#define KERNVET_PROBLEM_BACKWARD_H

#include "problem/problem.h"

/* Whether it is a buffer of a type that autograd works in, and has a role that it can follow. */
bool argument_is_differentiable(const Argument *argument);

/* Whether the problem demands gradients, whatever the candidate brings. */
bool problem_requires_backward(const Problem *problem);

/*
 * `chosen` says for each argument whether it gets a `grad_` one. The result lives in `arena`, and
 * shares all else with `forward`. NULL if it would have too many arguments.
 */
const Problem *problem_derive_backward(const Problem *forward, const bool *chosen, Arena *arena);

#endif
