/* A problem guessed from a function: first as data, then as the text of a problem file. */
#ifndef KERNVET_SOURCE_DRAFT_H
#define KERNVET_SOURCE_DRAFT_H

#include "problem/problem.h"
#include "source/extents.h"

/* What of an argument has been neither declared nor seen in a run. */
#define GUESSED_TYPE 1U
#define GUESSED_VALUE 2U
#define GUESSED_ROLE 4U
#define GUESSED_SIZES 8U
#define GUESSED_ORDER 16U
#define GUESSED_RANGE 32U

typedef struct {
    const char *name;
    Role role;
    Type type;
    Sizes sizes;
    const char *values; /* "= 1e-5", "within [0, n - 1]", or NULL */
    unsigned guessed;
    bool is_like_first; /* a tensor of whose sizes the source says nothing */
} DraftArgument;

/* Its arguments and strings live in the source's arena. */
typedef struct {
    const char *entry;
    AxisNames axes;
    Shape timed;
    Shape largest;
    Shape least; /* this and the next are zeros until they are learnt */
    Shape multiple;
    DraftArgument *arguments;
    size_t argument_count;
    size_t result_count; /* of the last arguments, which the function returns */
    bool takes_tensors;
    bool has_float_atomics;
    bool knows_only_default_stream;
    bool keeps_first_shape; /* in a process */
    int architecture;       /* that it needs, or 0 */
    Words notes;
    const char *call; /* NULL if the function is an entry as it stands */
    char call_guessed[128];
    Words include;
    Words define;
} Draft;

/* The function of that name; without a name, solve or the only host function. Or NULL. */
const Function *draft_choose_entry(const Source *source, const char *name, Error *error);

/* A kernel will do too. A stream is left out. False if a problem cannot state a parameter. */
bool draft_guess(Draft *draft, const Source *source, const Function *function, Error *error);

/* No use of a buffer tells a workspace from a result, so this goes by its name. */
void draft_guess_scratch(Draft *draft);

/* One of the usual spellings of a type of number, even if the source does not define it. */
bool draft_read_type(const Source *source, Tokens tokens, Type *type);

/* That name, or one like it that a problem allows and no argument has. */
const char *draft_free_name(const Draft *draft, Arena *arena, const char *name);

/* Whether its name says that it counts independent problems, of which a few will do. */
bool draft_axis_is_batch(const Draft *draft, size_t axis);

/* Of a buffer. It has no elements if one of its sizes is none at that shape. */
Tensor draft_layout(const Draft *draft, Arena *arena, size_t argument, const Shape *shape);

/* draft_tensors.c: the part of draft_guess for a launcher that takes PyTorch's tensors. */
void draft_guess_tensors(Draft *draft, const Source *source, const Function *function);
bool parameter_is_tensor(const Parameter *parameter);

/* A second guess: tensors of unknown sizes are vectors, as weights are. False if there are none. */
bool draft_guess_vectors(Draft *draft);
const char *draft_python_call(const Draft *draft, Arena *arena);

/* draft_call.c: the kernel or host function of that name, or NULL. */
const Function *draft_choose_kernel(const Source *source, const char *name, Error *error);

/* Gives a draft the call of its function, with guesses for template arguments and a launch. */
void draft_call(Draft *draft, const Source *source, const Function *function);
bool parameter_is_stream(const Parameter *parameter);

/* Whether its type is one of the function's template parameters. */
bool parameter_is_generic(const Function *function, const Parameter *parameter);

/* The file's text. Further keys may be appended to it. */
char *draft_text(Arena *arena, const Draft *draft, const char *name, const char *reference);

#endif
