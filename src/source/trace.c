#include "source/trace.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { MAX_WEIGHT = 200, MAX_DEPTH = 200, MAX_CALL_DEPTH = 6, MAX_STEPS = 100000 };

/* A function that has more parameters has more to do. */
enum { STEPS_FOR_A_PARAMETER = 100 };

#define TYPE_WORDS                                                                                 \
    "const volatile unsigned signed char short int long float double size_t ptrdiff_t int32_t "    \
    "uint32_t int64_t uint64_t half __half"

typedef struct {
    Value **items;
    size_t count;
} Values;

typedef struct {
    Names names; /* of the variables */
    Values values;
    Value *grid;
    Value *result;
    int depth;
} Frame;

typedef struct {
    const Source *source;
    const Parameter *parameters; /* of the traced function */
    Uses *uses;
    Names file_constants; /* with the places of their numbers among the tokens */
    Frame *frame;
    Tokens rest;
    size_t steps;
    size_t most_steps;
    int depth;
} Tracer;

static Value *read_expression(Tracer *tracer);
static Value *read_unary(Tracer *tracer);
static void read_statements(Tracer *tracer, Tokens tokens);

static int weight_of(const Value *value)
{
    return value ? value->weight : 0;
}

static Value *make(Tracer *tracer, ValueKind kind, const char *text, Value *left, Value *right)
{
    Value *value = ARENA_NEW(tracer->source->arena, Value, 1);
    int weight = 1 + weight_of(left) + weight_of(right);
    *value = (Value){.kind = kind, .text = text, .left = left, .right = right, .weight = weight};
    if (weight > MAX_WEIGHT && kind != VALUE_ELEMENT) {
        *value = (Value){.weight = 1};
    }
    const Value *pointer = left && left->owner ? left : right;
    if (pointer && kind != VALUE_ELEMENT) {
        value->owner = pointer->owner;
        value->reshaped = pointer->reshaped;
    }
    return value;
}

static Value *unknown(Tracer *tracer)
{
    return make(tracer, VALUE_UNKNOWN, NULL, NULL, NULL);
}

static void set_use(Tracer *tracer, Value *element, Use use)
{
    element->use = use;
    element->moment = ++tracer->steps;
}

static Value *use_pointer(Tracer *tracer, Value *pointer, Use use)
{
    if (!pointer->owner) {
        return unknown(tracer);
    }
    Value *element = make(tracer, VALUE_ELEMENT, NULL, pointer, NULL);
    set_use(tracer, element, use);
    Uses *uses = &tracer->uses[pointer->owner - tracer->parameters];
    *ARENA_PUSH(tracer->source->arena, uses->elements, uses->count) = element;
    return element;
}

static Value *reshape(Tracer *tracer, Value *value)
{
    value = value->owner ? make(tracer, VALUE_VARIABLE, NULL, value, NULL) : value;
    value->reshaped = value->owner != NULL;
    return value;
}

static void add_value(Tracer *tracer, Values *values, Value *value)
{
    *ARENA_PUSH(tracer->source->arena, values->items, values->count) = value;
}

static Value *define(Tracer *tracer, const char *name, Value *value)
{
    Frame *frame = tracer->frame;
    names_set(tracer->source->arena, &frame->names, name, frame->values.count);
    add_value(tracer, &frame->values, value);
    return value;
}

static Value *find_binding(const Frame *frame, const char *name)
{
    size_t place = names_find(&frame->names, name);
    return place < frame->values.count ? frame->values.items[place] : NULL;
}

static Value *number(Tracer *tracer, const Token *token)
{
    char *end = NULL;
    unsigned long long whole = strtoull(token->text, &end, 0);
    return end[strspn(end, "uUlL")]
               ? unknown(tracer)
               : make(tracer, VALUE_NUMBER, arena_format(tracer->source->arena, "%llu", whole),
                      NULL, NULL);
}

/* As in "const int N = 3;". The first of each name counts. */
static Names find_file_constants(const Source *source)
{
    Names names = {0};
    Tokens all = source->lexed.all;
    for (const Token *at = all.begin; all.end - at > 3; at = token_after(at)) {
        if (token_is(at + 1, "=") && at[2].kind == TOKEN_NUMBER && token_in(at + 3, ", ;") &&
            names_find(&names, at->text) == NO_PLACE) {
            names_set(source->arena, &names, at->text, (size_t)(at + 2 - all.begin));
        }
    }
    return names;
}

/* A name that the function has not set may be a constant of the file. */
static Value *look_up(Tracer *tracer, const Token *name)
{
    Value *value = find_binding(tracer->frame, name->text);
    if (value) {
        return value;
    }
    size_t place = names_find(&tracer->file_constants, name->text);
    value = place == NO_PLACE ? make(tracer, VALUE_VARIABLE, NULL, NULL, NULL)
                              : number(tracer, tracer->source->lexed.all.begin + place);
    return define(tracer, name->text, value);
}

static const Token *peek(const Tracer *tracer, const char *words)
{
    const Token *token = tracer->rest.begin;
    return token < tracer->rest.end && token_in(token, words) ? token : NULL;
}

/* Takes a bracket with all that it holds. */
static const Token *take(Tracer *tracer, const char *words)
{
    const Token *token = peek(tracer, words);
    tracer->rest.begin = token ? token_after(token) : tracer->rest.begin;
    return token;
}

static Values read_list(Tracer *tracer, Tokens tokens)
{
    Tokens outer = tracer->rest;
    Values values = {0};
    for (tracer->rest = tokens; tracer->rest.begin < tokens.end;) {
        add_value(tracer, &values, read_expression(tracer));
        const Token *comma = tokens_find(tracer->rest, ",");
        tracer->rest.begin = comma ? comma + 1 : tokens.end;
    }
    tracer->rest = outer;
    return values;
}

static Value *read_inside(Tracer *tracer, const Token *bracket)
{
    Values values = read_list(tracer, token_inside(bracket));
    return values.count ? values.items[values.count - 1] : unknown(tracer);
}

static Value *enter(Tracer *tracer, const Function *function, const Values *passed, Value *grid)
{
    Frame *caller = tracer->frame;
    Frame frame = {.grid = grid ? grid : caller->grid, .depth = caller->depth + 1};
    tracer->frame = &frame;
    for (size_t i = 0; i < MIN(passed->count, function->parameter_count); i++) {
        const Parameter *parameter = &function->parameters[i];
        Value *value = make(tracer, VALUE_VARIABLE, NULL, passed->items[i], NULL);
        value->reshaped |= parameter->declared.base == BASE_VECTOR;
        define(tracer, parameter->name ? parameter->name : "", value);
    }
    read_statements(tracer, function->body);
    tracer->frame = caller;
    return frame.result ? frame.result : unknown(tracer);
}

/* What a function that the file does not define does with a pointer. */
static Use library_use(const Token *name, size_t position)
{
    if (text_starts_with(name->text, "atomic")) {
        return USE_ATOMIC;
    }
    if (token_in(name, "memset memcpy memmove cudaMemset cudaMemsetAsync cudaMemcpy "
                       "cudaMemcpyAsync __stcs __stcg __stwt")) {
        return position == 0 ? USE_WRITE : USE_READ;
    }
    return token_in(name, "__ldg __ldcs __ldcg") ? USE_READ : USE_UNSEEN;
}

static Value *call(Tracer *tracer, const Token *name, const Values *passed, Value *grid)
{
    const Function *function = source_find(tracer->source, name->text);
    if (token_in(name, "min MIN dim3") && passed->count > 0) {
        return make(tracer, token_is(name, "dim3") ? VALUE_GRID : VALUE_EITHER, NULL,
                    passed->items[0], passed->items[passed->count > 1]);
    }
    if (token_in(name, TYPE_WORDS) && passed->count == 1) {
        return passed->items[0];
    }
    if (function && tracer->frame->depth < MAX_CALL_DEPTH) {
        return enter(tracer, function, passed, grid);
    }
    Value *result = unknown(tracer);
    for (size_t i = passed->count; i-- > 0;) {
        Use use = library_use(name, i);
        bool one_element = use != USE_UNSEEN && !strcasestr(name->text, "mem");
        Value *pointer = one_element ? passed->items[i] : reshape(tracer, passed->items[i]);
        result = use_pointer(tracer, pointer, use);
    }
    return result;
}

/* launch: "<<<" grid "," ... ">>>" */
static Value *read_launch(Tracer *tracer)
{
    const Token *end = peek(tracer, "<<<") ? tokens_find(tracer->rest, ">>>") : NULL;
    if (!end) {
        return NULL;
    }
    Values values = read_list(tracer, (Tokens){tracer->rest.begin + 1, end});
    tracer->rest.begin = end + 1;
    return values.count ? values.items[0] : NULL;
}

static Value *read_block_index(Tracer *tracer)
{
    Value *index = make(tracer, VALUE_VARIABLE, NULL, NULL, NULL);
    Value *grid = tracer->frame->grid;
    while (grid && grid->kind == VALUE_VARIABLE && grid->left) {
        grid = grid->left;
    }
    bool has_two = grid && grid->kind == VALUE_GRID;
    if (take(tracer, "x")) {
        index->limits[0] = has_two ? grid->left : grid;
    } else if (take(tracer, "y") && has_two) {
        index->limits[0] = grid->right;
    }
    index->text = "block";
    return index;
}

/* named: name ["<" ... ">"] [launch] ["(" arguments ")"] */
static Value *read_named(Tracer *tracer, const Token *name)
{
    while (take(tracer, "::") && tracer->rest.begin < tracer->rest.end &&
           tracer->rest.begin->kind == TOKEN_WORD) {
        name = tracer->rest.begin++;
    }
    if (token_is(name, "blockIdx") && take(tracer, ".")) {
        return read_block_index(tracer);
    }
    const Token *open = find_binding(tracer->frame, name->text) ? NULL : peek(tracer, "<");
    const Token *after = open ? token_after_angles(open, tracer->rest.end) : NULL;
    tracer->rest.begin = after && token_in(after, "( <<<") ? after : tracer->rest.begin;
    Value *grid = read_launch(tracer);
    const Token *list = take(tracer, "(");
    if (!list) {
        return look_up(tracer, name);
    }
    if (text_ends_with(name->text, "_cast")) {
        Value *value = read_inside(tracer, list);
        return token_is(name, "reinterpret_cast") ? reshape(tracer, value) : value;
    }
    Values passed = read_list(tracer, token_inside(list));
    return call(tracer, name, &passed, grid);
}

static Value *read_primary(Tracer *tracer)
{
    const Token *token = tracer->rest.begin;
    if (take(tracer, "(")) {
        const Token *last = token + token->span - 1;
        if (token_in(last, "* __restrict__ restrict")) {
            return reshape(tracer, read_unary(tracer));
        }
        return token_in(last, TYPE_WORDS) ? read_unary(tracer) : read_inside(tracer, token);
    }
    if (take(tracer, "{")) {
        read_statements(tracer, token_inside(token));
    } else if (token < tracer->rest.end && token->kind != TOKEN_SYMBOL) {
        tracer->rest.begin++;
        if (token->kind == TOKEN_WORD) {
            return read_named(tracer, token);
        }
        if (token->kind == TOKEN_NUMBER) {
            return number(tracer, token);
        }
    }
    return unknown(tracer);
}

static void step(Tracer *tracer, Value *target)
{
    target->changes = true;
    if (target->kind == VALUE_ELEMENT) {
        set_use(tracer, target, USE_UPDATE);
    }
}

static Value *read_postfix(Tracer *tracer)
{
    Value *value = read_primary(tracer);
    for (const Token *token = NULL; (token = take(tracer, "[ . -> ++ --"));) {
        if (token_is(token, "[")) {
            Value *index = read_inside(tracer, token);
            if (value->kind == VALUE_ELEMENT) { /* a second index into an array of arrays */
                value->left = reshape(tracer, value->left);
            } else {
                value =
                    use_pointer(tracer, make(tracer, VALUE_OPERATION, "+", value, index), USE_READ);
            }
        } else if (token_in(token, "++ --")) {
            step(tracer, value);
        } else {
            tracer->rest.begin += token + 1 < tracer->rest.end && token[1].kind == TOKEN_WORD;
            value = value->kind == VALUE_ELEMENT ? value : use_pointer(tracer, value, USE_READ);
        }
    }
    return value;
}

static Value *apply_prefix(Tracer *tracer, const Token *prefix, Value *value)
{
    if (token_is(prefix, "&") && value->kind == VALUE_ELEMENT) {
        value->use = USE_NONE;
        return value->left;
    }
    if (token_in(prefix, "++ --")) {
        step(tracer, value);
        return value;
    }
    return token_is(prefix, "*") ? use_pointer(tracer, value, USE_READ) : unknown(tracer);
}

static Value *read_unary(Tracer *tracer)
{
    if (tracer->depth > MAX_DEPTH || ++tracer->steps > tracer->most_steps) {
        return unknown(tracer);
    }
    tracer->depth++;
    const Token *prefix = take(tracer, "* & - + ! ~ ++ --");
    Value *value = prefix ? apply_prefix(tracer, prefix, read_unary(tracer)) : read_postfix(tracer);
    tracer->depth--;
    return value;
}

static void note_limit(Value *variable, Value *limit)
{
    size_t slot = 0;
    while (slot + 1 < COUNT_OF(variable->limits) && variable->limits[slot]) {
        slot++;
    }
    variable->limits[slot] = limit;
}

static Value *read_binary(Tracer *tracer, size_t level)
{
    static const char *const levels[] = {"|| && | ^ & == !=", "< >= > <=", "<< >>", "+ -", "* / %"};
    if (level == COUNT_OF(levels)) {
        return read_unary(tracer);
    }
    Value *left = read_binary(tracer, level + 1);
    for (const Token *token = NULL; (token = take(tracer, levels[level]));) {
        Value *right = read_binary(tracer, level + 1);
        if (token_in(token, "< >=")) {
            note_limit(left, right);
        } else if (token_in(token, "> <=")) {
            note_limit(right, left);
        }
        left = token_in(token, "+ - * / %")
                   ? make(tracer, VALUE_OPERATION, token->text, left, right)
                   : unknown(tracer);
    }
    return left;
}

static Value *read_rest(Tracer *tracer, const Token *first, Value *value)
{
    if (take(tracer, "?")) {
        Value *chosen = read_expression(tracer);
        take(tracer, ":");
        return make(tracer, VALUE_EITHER, NULL, chosen, read_expression(tracer));
    }
    const Token *assignment = take(tracer, "= += -= *= /= %= &= |= ^= <<= >>=");
    if (!assignment) {
        return value;
    }
    Value *assigned = read_expression(tracer);
    if (token_is(assignment, "=") && first + 1 == assignment) {
        return define(tracer, first->text, make(tracer, VALUE_VARIABLE, NULL, assigned, NULL));
    }
    if (token_is(assignment, "=") && value->kind == VALUE_ELEMENT) {
        set_use(tracer, value, USE_WRITE);
    } else if (value->owner && first + 1 == assignment) {
        /* A pointer may be stepped any number of times. */
        Value *steps = make(tracer, VALUE_OPERATION, "*", unknown(tracer), assigned);
        Value *once = make(tracer, VALUE_OPERATION, "+", value, assigned);
        define(tracer, first->text, make(tracer, VALUE_OPERATION, "+", once, steps));
    } else {
        step(tracer, value);
    }
    return assigned;
}

/* expression: binary ["?" expression ":" expression | assignment expression] */
static Value *read_expression(Tracer *tracer)
{
    const Token *first = tracer->rest.begin;
    Value *value = read_binary(tracer, 0);
    if (tracer->depth <= MAX_DEPTH) {
        tracer->depth++;
        value = read_rest(tracer, first, value);
        tracer->depth--;
    }
    return value;
}

/* Skips a word of a declaration's type, which leaves an assignment. */
static bool skip_type(Tracer *tracer)
{
    const Token *token = tracer->rest.begin;
    if (token->kind != TOKEN_WORD || find_binding(tracer->frame, token->text) ||
        (token[1].kind != TOKEN_WORD && !token_in(token + 1, "* &"))) {
        return false;
    }
    tracer->rest.begin++;
    while (take(tracer, "* &")) {
    }
    return true;
}

/* grids: "dim3" name "(" arguments ")" ("," name "(" arguments ")")* */
static void read_grids(Tracer *tracer, const Token *type)
{
    do {
        const Token *name = tracer->rest.begin;
        if (name->kind != TOKEN_WORD || !token_in(name + 1, "( {")) {
            return;
        }
        Values passed = read_list(tracer, token_inside(name + 1));
        define(tracer, name->text, call(tracer, type, &passed, NULL));
        tracer->rest.begin = token_after(name + 1);
    } while (take(tracer, ","));
}

static void read_statements(Tracer *tracer, Tokens tokens)
{
    Tokens outer = tracer->rest;
    for (tracer->rest = tokens;
         tracer->rest.begin < tokens.end && tracer->steps < tracer->most_steps;) {
        const Token *token = tracer->rest.begin;
        if (take(tracer, "for if while switch") || take(tracer, "{")) {
            const Token *bracket = token->span ? token : take(tracer, "(");
            read_statements(tracer, bracket ? token_inside(bracket) : (Tokens){token, token});
        } else if (take(tracer, "return")) {
            tracer->frame->result = read_expression(tracer);
        } else if (take(tracer, "dim3")) {
            read_grids(tracer, token);
        } else if (!take(tracer, "else do ; ,") && !skip_type(tracer)) {
            read_expression(tracer);
            tracer->rest.begin = MAX(tracer->rest.begin, token_after(token));
        }
    }
    tracer->rest = outer;
}

static Value *make_argument(Tracer *tracer, const Parameter *parameter, const char *axis)
{
    if (parameter->declared.pointers == 0) {
        return make(tracer, axis ? VALUE_AXIS : VALUE_UNKNOWN, axis, NULL, NULL);
    }
    Value *buffer = make(tracer, VALUE_BUFFER, NULL, NULL, NULL);
    buffer->owner = parameter;
    return buffer;
}

const Uses *trace_function(const Source *source, const Function *function, const char *const *names)
{
    Frame frame = {0};
    Tracer tracer = {.source = source,
                     .parameters = function->parameters,
                     .uses = ARENA_NEW(source->arena, Uses, function->parameter_count),
                     .file_constants = find_file_constants(source),
                     .frame = &frame,
                     .most_steps = MAX_STEPS + STEPS_FOR_A_PARAMETER * function->parameter_count};
    Values passed = {0};
    for (size_t i = 0; i < function->parameter_count; i++) {
        add_value(&tracer, &passed, make_argument(&tracer, &function->parameters[i], names[i]));
    }
    enter(&tracer, function, &passed, NULL);
    return tracer.uses;
}
