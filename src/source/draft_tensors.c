/* A launcher that takes PyTorch's tensors has no sizes as parameters: it asks its tensors. */
#include "source/draft.h"

#include "base/text.h"

#include <stdlib.h>

enum { TYPE_DISTANCE = 8 };

typedef struct {
    Draft *draft;
    const Source *source;
    const Function *function;
} Reader;

bool parameter_is_tensor(const Parameter *parameter)
{
    return tokens_find(parameter->tokens, "Tensor") &&
           (!tokens_find(parameter->tokens, "<") || tokens_find(parameter->tokens, "optional"));
}

/* The next `name.method`, or NULL. */
static const Token *find_method(const Reader *reader, const Token *after, size_t index,
                                const char *methods)
{
    const char *name = reader->function->parameters[index].name;
    Tokens body = reader->function->body;
    for (const Token *at = after ? after + 1 : body.begin; name && at + 4 < body.end; at++) {
        if (token_is(at, name) && token_in(at + 1, ". ->") && token_in(at + 2, methods)) {
            return at;
        }
    }
    return NULL;
}

/* As in `x.data_ptr<float>()` or `(half *)x.data_ptr()`. */
static bool read_type(const Reader *reader, size_t index, Type *type)
{
    const Token *use = find_method(reader, NULL, index, "data_ptr const_data_ptr mutable_data_ptr");
    if (use && token_is(use + 3, "<")) {
        const Token *after = token_after_angles(use + 3, reader->function->body.end);
        return after && draft_read_type(reader->source, (Tokens){use + 4, after - 1}, type);
    }
    for (int back = 1; use && back < TYPE_DISTANCE && use - back > reader->function->body.begin;
         back++) {
        if (token_is(use - back, "*")) {
            return draft_read_type(reader->source, (Tokens){use - back - 1, use - back}, type);
        }
    }
    return false;
}

/* The dimension that `x.size(1)`, `x.size(-1)` or `x.sizes()[1]` asks for. */
static bool read_dimension(const Token *use, int *dimension)
{
    const Token *number = use + (token_is(use + 2, "sizes") && token_is(use + 5, "[") ? 6 : 4);
    bool from_end = token_is(number, "-");
    long value =
        number[from_end].kind == TOKEN_NUMBER ? strtol(number[from_end].text, NULL, 10) : -1;
    *dimension = (int)(from_end ? -value : value);
    return value >= from_end && value < TENSOR_MAX_RANK;
}

static int read_rank(const Reader *reader, size_t index)
{
    int rank = 0;
    int dimension = 0;
    for (const Token *use = NULL; (use = find_method(reader, use, index, "size sizes"));) {
        if (read_dimension(use, &dimension)) {
            rank = MAX(rank, dimension < 0 ? MAX(-dimension, 2) : dimension + 1);
        }
    }
    const Token *test = find_method(reader, NULL, index, "dim");
    if (test && token_is(test + 5, "==") && test[6].kind == TOKEN_NUMBER) {
        rank = MAX(rank, (int)MIN(strtoul(test[6].text, NULL, 10), TENSOR_MAX_RANK));
    }
    return rank;
}

static const char *add_axis(Reader *reader, const char *name)
{
    AxisNames *axes = &reader->draft->axes;
    name = draft_free_name(reader->draft, reader->source->arena, name);
    for (size_t i = 0; i < axes->count; i++) {
        if (text_equal(axes->names[i], name)) {
            return name;
        }
    }
    return axes->count < MAX_AXES ? axes->names[axes->count++] = name : "1";
}

/* A size that is put in a variable has that variable's name. */
static bool is_assigned(const Token *use)
{
    return token_is(use - 1, "=") && use[-2].kind == TOKEN_WORD &&
           token_in(token_after(use + 3), "; , [");
}

static Sizes read_sizes(Reader *reader, size_t index)
{
    Sizes sizes = {.count = read_rank(reader, index)};
    int dimension = 0;
    for (const Token *use = NULL; (use = find_method(reader, use, index, "size sizes"));) {
        if (is_assigned(use) && read_dimension(use, &dimension)) {
            const char **size = &sizes.items[dimension < 0 ? dimension + sizes.count : dimension];
            *size = *size ? *size : add_axis(reader, use[-2].text);
        }
    }
    return sizes;
}

/* Nothing else tells the first tensor's sizes, so any that has no name is an axis of its own. */
static void complete_first(Reader *reader, size_t index, Sizes *sizes)
{
    const Token *count = find_method(reader, NULL, index, "numel");
    if (sizes->count == 0) {
        sizes_add(sizes, add_axis(reader, count && is_assigned(count) ? count[-2].text : "n"));
    }
    for (int i = 0; i < sizes->count; i++) {
        if (!sizes->items[i]) {
            sizes->items[i] = add_axis(reader, arena_format(reader->source->arena, "size%d", i));
        }
    }
}

/* Attention's keys are like its queries, and a product's second matrix begins as its first ends. */
static void complete_other(DraftArgument *argument, const Sizes *first)
{
    Sizes *sizes = &argument->sizes;
    int named = 0;
    for (int i = 0; i < sizes->count; i++) {
        named += sizes->items[i] != NULL;
    }
    argument->is_like_first = named == 0;
    if (named == 0 && sizes->count != 1) {
        *sizes = *first;
    }
    sizes->count =
        first->count > 2 && sizes->count > 1 ? MAX(sizes->count, first->count) : sizes->count;
    for (int i = 0; i < sizes->count; i++) {
        bool is_product = sizes->count <= 2 && i == 0;
        const char *usual = first->items[is_product ? first->count - 1 : MIN(i, first->count - 1)];
        sizes->items[i] = sizes->items[i] ? sizes->items[i] : usual;
    }
}

/* What it returns is like its first tensor. If it returns nothing, it writes its last. */
static void add_output(Reader *reader, const DraftArgument *first, DraftArgument *last)
{
    Draft *draft = reader->draft;
    if (!tokens_find(reader->function->prefix, "Tensor")) {
        last->role = last == first ? ROLE_INOUT : ROLE_OUT;
        return;
    }
    DraftArgument result = {.name = draft_free_name(draft, reader->source->arena, "output"),
                            .role = ROLE_OUT,
                            .type = first->type,
                            .sizes = first->sizes,
                            .guessed = GUESSED_TYPE | GUESSED_SIZES};
    draft->arguments[draft->argument_count++] = result;
    draft->result_count = 1;
}

static bool mentions_streams(const Source *source)
{
    bool found = false;
    for (const Token *at = source->lexed.all.begin; at < source->lexed.all.end; at++) {
        found |= token_is(at, "getCurrentCUDAStream");
    }
    return found;
}

void draft_guess_tensors(Draft *draft, const Source *source, const Function *function)
{
    Reader reader = {draft, source, function};
    DraftArgument *first = NULL;
    DraftArgument *last = NULL;
    for (size_t i = 0; i < draft->argument_count; i++) {
        if (!parameter_is_tensor(&function->parameters[i])) {
            continue;
        }
        last = &draft->arguments[i];
        first = first ? first : last;
        last->guessed = GUESSED_ROLE | GUESSED_SIZES;
        if (!read_type(&reader, i, &last->type)) {
            last->type = first->type;
            last->guessed |= GUESSED_TYPE;
        }
        last->sizes = read_sizes(&reader, i);
        if (last == first) {
            complete_first(&reader, i, &last->sizes);
        } else {
            complete_other(last, &first->sizes);
        }
    }
    if (first) {
        add_output(&reader, first, last);
    }
    draft->knows_only_default_stream = !mentions_streams(source);
}

bool draft_guess_vectors(Draft *draft)
{
    bool changes = false;
    for (size_t i = 0; i < draft->argument_count; i++) {
        DraftArgument *argument = &draft->arguments[i];
        if (argument->is_like_first && argument->role == ROLE_IN && argument->sizes.count > 1) {
            argument->sizes = (Sizes){{argument->sizes.items[argument->sizes.count - 1]}, 1};
            changes = true;
        }
    }
    return changes;
}

const char *draft_python_call(const Draft *draft, Arena *arena)
{
    Words passed = {0};
    for (size_t i = 0; i < draft->argument_count - draft->result_count; i++) {
        words_add(arena, &passed, draft->arguments[i].name);
    }
    return arena_format(arena, "%s(%s)", draft->entry, words_join(arena, passed, ", "));
}
