/* The call that a draft makes of a kernel or a launcher. */
#include "source/draft.h"

#include "base/text.h"

#include <string.h>

enum { MAX_TEMPLATE_PARAMETERS = 32 };

typedef struct {
    Tokens items[MAX_TEMPLATE_PARAMETERS]; /* each without its default */
    size_t count;
    size_t required; /* how many of the first have no default */
} Template;

static Template read_template(const Function *function)
{
    Template list = {0};
    const Token *word = tokens_find(function->prefix, "template");
    const Token *after =
        word && token_is(word + 1, "<") ? token_after_angles(word + 1, function->prefix.end) : NULL;
    for (const Token *at = after ? word + 2 : NULL;
         after && at < after - 1 && list.count < MAX_TEMPLATE_PARAMETERS;) {
        const Token *comma = tokens_find((Tokens){at, after - 1}, ",");
        const Token *end = comma ? comma : after - 1;
        const Token *value = tokens_find((Tokens){at, end}, "=");
        list.items[list.count++] = (Tokens){at, value ? value : end};
        list.required = value ? list.required : list.count;
        at = end + 1;
    }
    return list;
}

static bool is_type(Tokens parameter)
{
    return token_in(parameter.begin, "typename class");
}

bool parameter_is_stream(const Parameter *parameter)
{
    return parameter->declared.pointers == 0 &&
           tokens_find(parameter->tokens, "cudaStream_t CUstream");
}

bool parameter_is_generic(const Function *function, const Parameter *parameter)
{
    Template list = read_template(function);
    bool found = false;
    for (size_t i = 0; i < list.count; i++) {
        found |=
            is_type(list.items[i]) && tokens_find(parameter->tokens, list.items[i].end[-1].text);
    }
    return found;
}

static const char *qualified_name(const Source *source, const Function *function)
{
    const char *name = "";
    for (const Token *at = source->lexed.all.begin; at < function->name; at++) {
        const Token *brace =
            token_is(at, "namespace") ? tokens_find((Tokens){at, function->name}, "{ ;") : NULL;
        bool encloses = brace && brace + brace->span > function->name;
        for (const Token *part = at + 1; encloses && part < brace; part++) {
            name = part->kind == TOKEN_WORD
                       ? arena_format(source->arena, "%s%s::", name, part->text)
                       : name;
        }
    }
    return arena_format(source->arena, "%s%s", name, function->name->text);
}

/* The number is the width of the block that a launch is guessed to have, which it often means. */
static const char *template_argument(Arena *arena, Tokens parameter, int width)
{
    if (is_type(parameter)) {
        return "float";
    }
    return tokens_find(parameter, "bool") ? "false" : arena_format(arena, "%d", width);
}

static const char *template_arguments(Draft *draft, Arena *arena, const Function *function,
                                      int width)
{
    Template list = read_template(function);
    Words values = {0};
    for (size_t i = 0; i < list.required; i++) {
        Tokens parameter = list.items[i];
        words_add(arena, &values, template_argument(arena, parameter, width));
        text_append(draft->call_guessed, sizeof draft->call_guessed, "%s%s", i > 0 ? ", " : "",
                    parameter.end[-1].text);
    }
    return list.required > 0 ? arena_format(arena, "<%s>", words_join(arena, values, ", ")) : "";
}

static bool mentions(const Function *function, const char *first, const char *then,
                     const char *last)
{
    for (const Token *at = function->body.begin; at + 2 < function->body.end; at++) {
        if (token_is(at, first) && token_in(at + 1, then) && (!last || token_is(at + 2, last))) {
            return true;
        }
    }
    return false;
}

/* Whether blockIdx.x is multiplied into a thread's index, or else stands for a whole row. */
static bool spreads_threads(const Function *function)
{
    for (const Token *at = function->body.begin; at < function->body.end; at++) {
        const Token *end = token_is(at, "blockIdx")
                               ? tokens_find((Tokens){at, function->body.end}, "; ) ,")
                               : NULL;
        if (end && (token_is(at - 1, "*") || token_is(at + 3, "*")) &&
            (tokens_find((Tokens){at, end}, "threadIdx blockDim") ||
             (token_is(at - 1, "*") && token_in(at - 4, "blockDim")))) {
            return true;
        }
    }
    return false;
}

static const char *product(Arena *arena, const Sizes *sizes, int first, int end)
{
    const char *text = "1";
    for (int i = first; i < end; i++) {
        const char *size = sizes->items[i];
        size = strpbrk(size, "+-/%") ? arena_format(arena, "(%s)", size) : size;
        text = i == first ? size : arena_format(arena, "%s * %s", text, size);
    }
    return text;
}

static bool is_planar(const Function *function)
{
    return mentions(function, "threadIdx", ".", "y");
}

/* The axis that `int i = ... blockIdx.x ...;` is later compared with, or else `otherwise`. */
static const char *guard_of(const Draft *draft, const Function *function, const char *direction,
                            const char *otherwise)
{
    const Token *variable = NULL;
    const Token *assigned = NULL;
    for (const Token *at = function->body.begin; at + 3 < function->body.end; at++) {
        assigned = token_is(at + 1, "=") ? at : assigned;
        if (!variable && token_is(at, "blockIdx") && token_is(at + 2, direction)) {
            variable = assigned;
        }
        bool compared = variable && token_is(at, variable->text) && token_in(at + 1, "< >=") &&
                        token_in(at + 3, ") && ||");
        for (size_t i = 0; compared && i < draft->axes.count; i++) {
            if (token_is(at + 2, draft->axes.names[i])) {
                return draft->axes.names[i];
            }
        }
    }
    return otherwise;
}

/* Unless a guard says more: one thread for each element of the first output, or one block for each
 * of its rows. */
static const char *grid_and_block(const Draft *draft, Arena *arena, const Function *function)
{
    const DraftArgument *output = draft->arguments;
    while (output->role == ROLE_IN || output->role >= ROLE_NULL) {
        output++;
    }
    const Sizes *sizes = &output->sizes;
    int last = sizes->count - 1;
    const char *rows = product(arena, sizes, 0, last > 0 ? last : 1);
    if (is_planar(function)) {
        return arena_format(arena, "dim3((%s + 15) / 16, (%s + 15) / 16), dim3(16, 16)",
                            guard_of(draft, function, "x", product(arena, sizes, last, last + 1)),
                            guard_of(draft, function, "y", rows));
    }
    if (spreads_threads(function)) {
        return arena_format(arena, "(%s + 255) / 256, 256",
                            guard_of(draft, function, "x", product(arena, sizes, 0, sizes->count)));
    }
    return arena_format(arena, "%s, 256", rows);
}

static const char *launch(const Draft *draft, Arena *arena, const Function *function)
{
    bool has_shared = mentions(function, "extern", "__shared__", NULL);
    return arena_format(arena, "<<<%s, %s, stream>>>", grid_and_block(draft, arena, function),
                        has_shared ? "256 * sizeof(float)" : "0");
}

/* Where C++ tells apart types that a problem does not: float4 and float, long long and long. */
static const char *cast(Arena *arena, const Function *function, const Parameter *parameter)
{
    const DeclaredType *declared = &parameter->declared;
    bool is_ambiguous =
        declared->base == BASE_PLAIN &&
        (declared->type == TYPE_I64 || declared->type == TYPE_U64 || declared->type == TYPE_I8);
    bool is_foreign = declared->base == BASE_UNKNOWN && !parameter_is_generic(function, parameter);
    if (declared->pointers == 0 || !(is_ambiguous || is_foreign || declared->base == BASE_VECTOR)) {
        return "";
    }
    const char *type = "";
    for (const Token *at = parameter->tokens.begin;
         at < parameter->tokens.end && !token_in(at, "* [") &&
         !(parameter->name && token_is(at, parameter->name));
         at++) {
        type = arena_format(arena, "%s%s%s", type, at->text,
                            token_is(at, "::") || token_is(at + 1, "::") ? "" : " ");
    }
    return arena_format(arena, "(%s*)", type);
}

void draft_call(Draft *draft, const Source *source, const Function *function)
{
    Arena *arena = source->arena;
    if (draft->takes_tensors) {
        draft->call = draft_python_call(draft, arena);
        return;
    }
    Words passed = {0};
    for (size_t i = 0, next = 0; i < function->parameter_count; i++) {
        const Parameter *parameter = &function->parameters[i];
        const char *name =
            parameter_is_stream(parameter) ? "stream" : draft->arguments[next++].name;
        words_add(arena, &passed,
                  arena_format(arena, "%s%s", cast(arena, function, parameter), name));
    }
    const char *chosen = template_arguments(draft, arena, function, is_planar(function) ? 16 : 256);
    if (function->is_kernel) {
        text_append(draft->call_guessed, sizeof draft->call_guessed, "%slaunch",
                    *draft->call_guessed ? ", " : "");
    }
    draft->call = arena_format(arena, "%s%s%s(%s)", qualified_name(source, function), chosen,
                               function->is_kernel ? launch(draft, arena, function) : "",
                               words_join(arena, passed, ", "));
}

const Function *draft_choose_kernel(const Source *source, const char *name, Error *error)
{
    const char *colon = strrchr(name, ':');
    const Function *function = source_find(source, colon ? colon + 1 : name);
    if (function && (!function->is_device || tokens_find(function->prefix, "__host__"))) {
        return function;
    }
    error_format(error, ERROR_INPUT, "%s defines no kernel or host function '%s'", source->path,
                 name);
    for (size_t i = 0, listed = 0; i < source->function_count; i++) {
        function = &source->functions[i];
        if (function->body.begin && !function->is_device) {
            text_append(error->message, sizeof error->message, "%s%s",
                        listed++ ? ", " : "; it has ", function->name->text);
        }
    }
    text_sanitize(error->message, sizeof error->message);
    return NULL;
}
