/*
 * What one candidate depends on, and a verification did not vary or could not see. Each is
 * named in the verdict's `unchecked`, so that an acceptance never seems to cover it.
 */
#ifndef KERNVET_CONTRACT_UNCHECKED_H
#define KERNVET_CONTRACT_UNCHECKED_H

#include <stdint.h>

/* docs/reference/results.md says what each word means. */
#define UNCHECKED(X)                                                                               \
    X(UNCHECKED_ASSEMBLY, "assembly")                                                              \
    X(UNCHECKED_KERNELS, "unrun_kernels")                                                          \
    X(UNCHECKED_ARCHITECTURES, "other_architectures")                                              \
    X(UNCHECKED_CARDS, "other_cards")                                                              \
    X(UNCHECKED_STREAM_ORDER, "stream_order")                                                      \
    X(UNCHECKED_MEMORY_ORDER, "memory_order")                                                      \
    X(UNCHECKED_FREED_MEMORY, "freed_memory")                                                      \
    X(UNCHECKED_LOCAL_BOUNDS, "local_bounds")                                                      \
    X(UNCHECKED_INITIALISATION, "initialisation")                                                  \
    X(UNCHECKED_VIEWS, "views")                                                                    \
    X(UNCHECKED_EMPTY_TENSORS, "empty_tensors")                                                    \
    X(UNCHECKED_BACKWARD, "backward")                                                              \
    X(UNCHECKED_GRADIENTS, "some_gradients")                                                       \
    X(UNCHECKED_BACKWARD_SHAPE, "timed_shape_gradients")                                           \
    X(UNCHECKED_TIMING_WINDOW, "timing_window")                                                    \
    X(UNCHECKED_INPUTS, "some_inputs")                                                             \
    X(UNCHECKED_CASES, "some_cases")                                                               \
    X(UNCHECKED_SLOW_CASES, "slow_cases")

typedef enum {
#define AS_ENUM(name, spelling) name,
    UNCHECKED(AS_ENUM)
#undef AS_ENUM
        UNCHECKED_COUNT
} Unchecked;

typedef uint32_t UncheckedSet; /* a bit for each */

static inline void unchecked_add(UncheckedSet *set, Unchecked what)
{
    *set |= 1U << what;
}

static inline const char *unchecked_name(Unchecked what)
{
#define AS_NAME(name, spelling) spelling,
    static const char *const names[UNCHECKED_COUNT] = {UNCHECKED(AS_NAME)};
#undef AS_NAME
    return names[what];
}

#endif
