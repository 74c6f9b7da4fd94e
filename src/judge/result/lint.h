/* Whether a problem can tell right from wrong: answers that do no work must fail its comparison. */
#ifndef KERNVET_JUDGE_RESULT_LINT_H
#define KERNVET_JUDGE_RESULT_LINT_H

/* name, spelling, what passes if the test fails */
#define LINTS(X)                                                                                   \
    X(LINT_REFERENCE, "reference", "")                                                             \
    X(LINT_INPUTS, "inputs", "")                                                                   \
    X(LINT_ZEROS, "zeros", "all zeros")                                                            \
    X(LINT_CONSTANT, "constant", "a constant")                                                     \
    X(LINT_COPY, "copy", "a copy of ")                                                             \
    X(LINT_OTHER_SEED, "other_seed", "the output for other inputs")                                \
    X(LINT_F16, "f16", "the result rounded to f16")

typedef enum {
#define AS_ENUM(name, spelling, impostor) name,
    LINTS(AS_ENUM)
#undef AS_ENUM
        LINT_COUNT
} LintId;

const char *lint_name(LintId lint);

#endif
