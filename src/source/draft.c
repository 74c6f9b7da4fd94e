/* The guesses: from what the source does where that shows, and from conventions otherwise. */
#include "source/draft.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* Words that mean something in an expression or on an argument's line. */
#define RESERVED "min max ceil_div inf nan"

enum { MAX_NAME_LENGTH = 64, MAX_ELEMENTS = 1 << 28 };

typedef struct {
    Draft *draft;
    const Source *source;
    const Function *function;
    Names taken;
    bool is_used[MAX_AXES]; /* as a size that some buffer was seen to have */
    /* For each argument. */
    const char **axis_of;
    const Uses *uses;
    Extents *extents;
} Guesser;

static bool is_named(const char *name, const char *words)
{
    char lower[MAX_NAME_LENGTH + 1] = "";
    for (size_t i = 0; name[i] && i < MAX_NAME_LENGTH; i++) {
        lower[i] = (char)tolower((unsigned char)name[i]);
    }
    return token_in(&(Token){.text = lower}, words);
}

static const char *choose_name(Guesser *guesser, size_t index)
{
    Arena *arena = guesser->source->arena;
    const char *name = guesser->function->parameters[index].name;
    if (!name || name[strspn(name, NAME_CHARACTERS)] || strlen(name) > MAX_NAME_LENGTH) {
        name = arena_format(arena, "argument%zu", index + 1);
    }
    name = token_in(&(Token){.text = name}, RESERVED) ? arena_format(arena, "%s_", name) : name;
    const char *stem = name;
    if (names_find(&guesser->taken, name) != NO_PLACE) {
        name = arena_format(arena, "%s_", stem);
    }
    for (size_t number = index + 1; names_find(&guesser->taken, name) != NO_PLACE; number++) {
        name = arena_format(arena, "%s_%zu", stem, number);
    }
    names_set(arena, &guesser->taken, name, index);
    return name;
}

static const char *float_values(const char *name)
{
    static const struct {
        const char *names;
        const char *values;
    } usual[] = {
        {"eps epsilon", "= 1e-5"},
        {"lr learning_rate dt", "= 0.01"},
        {"beta1 momentum", "= 0.9"},
        {"beta2", "= 0.999"},
        {"p dropout slope negative_slope weight_decay", "= 0.1"},
        {"theta base", "= 10000"},
        {"lo low lower min_ min_val min_value", "= -1"},
        {"hi high upper max_ max_val max_value", "= 1"},
    };
    for (size_t i = 0; i < COUNT_OF(usual); i++) {
        if (is_named(name, usual[i].names)) {
            return usual[i].values;
        }
    }
    return "~ uniform(0.5, 2)";
}

/* NULL for an integer that is a size. */
static const char *integer_values(const Draft *draft, const DraftArgument *argument)
{
    if (is_named(argument->name, "block_size blocksize threads tile_size")) {
        return type_info(argument->type)->size > 1 ? "= 128" : "= 64";
    }
    if (argument->type == TYPE_BOOL) {
        return "within [0, 1]";
    }
    bool is_setting = is_named(argument->name, "seed stride pad padding dilation radius") ||
                      type_info(argument->type)->size < sizeof(int32_t);
    return is_setting || draft->takes_tensors || draft->axes.count == MAX_AXES ? "= 1" : NULL;
}

static void guess_scalar(Guesser *guesser, size_t index)
{
    Draft *draft = guesser->draft;
    DraftArgument *argument = &draft->arguments[index];
    argument->role = ROLE_SCALAR;
    argument->values = type_is_float(argument->type) ? float_values(argument->name)
                                                     : integer_values(draft, argument);
    if (argument->values) {
        argument->guessed |= GUESSED_VALUE;
    } else {
        guesser->axis_of[index] = draft->axes.names[draft->axes.count++] = argument->name;
    }
}

bool draft_read_type(const Source *source, Tokens tokens, Type *type)
{
    static const char *const usual[TYPE_COUNT] = {
        [TYPE_F16] = "fp16 f16 float16 Half half_t",
        [TYPE_BF16] = "bf16 bfloat16 BFloat16 bfloat16_t",
        [TYPE_F8E4M3] = "Float8_e4m3fn float_e4m3_t",
        [TYPE_F8E5M2] = "Float8_e5m2 float_e5m2_t",
    };
    DeclaredType declared = parameter_read(source, tokens).declared;
    if (declared.base == BASE_PLAIN || declared.base == BASE_VECTOR) {
        *type = declared.type;
        return true;
    }
    for (Type named = 0; named < TYPE_COUNT; named++) {
        if (usual[named] && tokens_find(tokens, usual[named])) {
            *type = named;
            return true;
        }
    }
    return false;
}

const char *draft_free_name(const Draft *draft, Arena *arena, const char *name)
{
    name = name[strspn(name, NAME_CHARACTERS)] ? "size" : name;
    bool is_taken = token_in(&(Token){.text = name}, RESERVED);
    for (size_t i = 0; i < draft->argument_count; i++) {
        is_taken |= text_equal(draft->arguments[i].name, name);
    }
    return is_taken ? draft_free_name(draft, arena, arena_format(arena, "%s_", name)) : name;
}

bool draft_axis_is_batch(const Draft *draft, size_t axis)
{
    return draft->axes.count > 3 &&
           is_named(draft->axes.names[axis],
                    "b bs bsz batch batches batch_size batchsize h nh heads "
                    "n_heads nheads num_heads");
}

static bool read_parameter(Guesser *guesser, size_t index, Error *error)
{
    const Parameter *parameter = &guesser->function->parameters[index];
    const DeclaredType *declared = &parameter->declared;
    DraftArgument *argument = &guesser->draft->arguments[index];
    bool is_tensor = guesser->draft->takes_tensors && parameter_is_tensor(parameter);
    bool by_value = declared->pointers == 0 && !is_tensor;
    bool is_number =
        declared->base == BASE_PLAIN || parameter_is_generic(guesser->function, parameter);
    bool is_stray_pointer = guesser->draft->takes_tensors && !by_value && !is_tensor;
    if (declared->pointers > 1 || (by_value && !is_number) || is_stray_pointer) {
        error_format(
            error, ERROR_INPUT,
            "a problem cannot pass '%s': each argument is a number or a pointer to numbers",
            parameter_spelling(guesser->source->arena, parameter));
        error_locate(error, guesser->source->path, parameter->tokens.begin->line, 0);
        return false;
    }
    argument->name = choose_name(guesser, index);
    argument->type = TYPE_F32;
    draft_read_type(guesser->source, parameter->tokens, &argument->type);
    if (declared->base != BASE_PLAIN || declared->uncertain || parameter->opaque ||
        !tokens_are_certain(parameter->tokens)) {
        argument->guessed |= GUESSED_TYPE;
    }
    if (by_value) {
        guess_scalar(guesser, index);
    }
    return true;
}

/* What first happens to a buffer tells whether its old values matter. */
static Role guess_role(Guesser *guesser, size_t index, Role if_unseen)
{
    const Value *first = NULL;
    bool written = false;
    for (size_t i = 0; i < guesser->uses[index].count; i++) {
        const Value *element = guesser->uses[index].elements[i];
        if (element->use) {
            first = !first || element->moment < first->moment ? element : first;
            written |= element->use != USE_READ;
            guesser->draft->has_float_atomics |=
                element->use == USE_ATOMIC && type_is_float(guesser->draft->arguments[index].type);
        }
    }
    switch (first ? first->use : USE_NONE) {
    case USE_READ: return written ? ROLE_INOUT : ROLE_IN;
    case USE_UPDATE: return ROLE_INOUT;
    case USE_ATOMIC: return ROLE_ZEROED;
    case USE_WRITE: return ROLE_OUT;
    default: return if_unseen;
    }
}

/* Where no input is marked const, a pointer that is not says nothing. */
static bool marks_inputs(const Function *function)
{
    bool marks = false;
    for (size_t i = 0; i < function->parameter_count; i++) {
        const DeclaredType *declared = &function->parameters[i].declared;
        marks |= declared->pointers > 0 && declared->constant;
    }
    return marks;
}

/* If none is seen to be written, it is the last that has the type of the first. */
static bool guess_roles(Guesser *guesser, Error *error)
{
    DraftArgument *arguments = guesser->draft->arguments;
    Role if_unseen = marks_inputs(guesser->function) ? ROLE_OUT : ROLE_IN;
    DraftArgument *last = NULL;
    bool has_output = false;
    for (size_t i = 0; i < guesser->draft->argument_count; i++) {
        const Parameter *parameter = &guesser->function->parameters[i];
        bool is_optional = token_is(parameter->tokens.end, "=");
        if (parameter->declared.pointers == 0 || (parameter->declared.constant && !is_optional)) {
            continue;
        }
        arguments[i].role = is_optional ? ROLE_NULL : guess_role(guesser, i, if_unseen);
        arguments[i].guessed |= GUESSED_ROLE;
        has_output |= !is_optional && arguments[i].role != ROLE_IN;
        last = !is_optional && (!last || last->type == arguments[i].type) ? &arguments[i] : last;
    }
    if (!last) {
        error_format(error, ERROR_INPUT, "%s has no output: a pointer that is not const",
                     guesser->draft->entry);
        error_locate(error, guesser->source->path, guesser->function->name->line, 0);
        return false;
    }
    if (!has_output) {
        bool is_read = guess_role(guesser, (size_t)(last - arguments), ROLE_OUT) == ROLE_IN;
        last->role = is_read ? ROLE_INOUT : ROLE_OUT;
    }
    return true;
}

void draft_guess_scratch(Draft *draft)
{
    size_t outputs = 0;
    for (size_t i = 0; i < draft->argument_count; i++) {
        outputs += draft->arguments[i].role >= ROLE_OUT && draft->arguments[i].role <= ROLE_INOUT;
    }
    for (size_t i = 0; outputs > 1 && i < draft->argument_count; i++) {
        DraftArgument *argument = &draft->arguments[i];
        if (argument->role == ROLE_OUT && is_named(argument->name, "workspace scratch tmp temp")) {
            argument->role = ROLE_SCRATCH;
            argument->guessed |= GUESSED_ROLE;
            outputs--;
        }
    }
}

/* The sizes of an array parameter, if each is a number or an axis: float a[m][k]. */
static Sizes declared_sizes(const Guesser *guesser, const Parameter *parameter)
{
    Sizes sizes = {0};
    for (const Token *at = parameter->extents.begin; at && token_is(at, "[");
         at = token_after(at)) {
        const Token *size = at + at->span - 1;
        bool known = size->kind == TOKEN_NUMBER;
        for (size_t i = 0; i < guesser->draft->axes.count; i++) {
            known |= token_is(size, guesser->draft->axes.names[i]);
        }
        if (!known || !token_in(size - 1, "[ static restrict const")) {
            return (Sizes){0};
        }
        sizes_add(&sizes, size->text);
    }
    return sizes;
}

/* Axes say most, then a known first size. A constant index says least. */
static int information(const Sizes *sizes)
{
    if (sizes->count == 0 || (sizes->count == 1 && sizes_find(sizes, "1") == 0)) {
        return sizes->count;
    }
    return 4 * sizes_varying(sizes) + 2 + (sizes->items[0] != NULL);
}

/* Uses that disagree on a size, as two halves of a buffer do, leave it unknown. */
static bool disagree(const Sizes *left, const Sizes *right)
{
    return left->count == 1 && right->count == 1 && left->items[0] && right->items[0] &&
           information(left) == information(right) && sizes_find(left, right->items[0]) < 0;
}

static Extents observe_extents(const Guesser *guesser, size_t index)
{
    const Uses *uses = &guesser->uses[index];
    Extents best = {.sizes = declared_sizes(guesser, &guesser->function->parameters[index])};
    bool declared = best.sizes.count > 0;
    bool disputed = false;
    for (size_t i = 0; !declared && i < uses->count; i++) {
        Extents extents = extents_of(guesser->source->arena, uses->elements[i]->left);
        const Parameter *indices = extents.indices ? extents.indices : best.indices;
        disputed |= disagree(&extents.sizes, &best.sizes);
        best = information(&extents.sizes) > information(&best.sizes) ? extents : best;
        best.indices = indices;
    }
    best.sizes.items[0] = disputed && best.sizes.count == 1 ? NULL : best.sizes.items[0];
    return best;
}

static void observe_all_extents(Guesser *guesser)
{
    const AxisNames *axes = &guesser->draft->axes;
    for (size_t i = 0; i < guesser->draft->argument_count; i++) {
        guesser->extents[i] = observe_extents(guesser, i);
        for (size_t axis = 0; axis < axes->count; axis++) {
            guesser->is_used[axis] |=
                sizes_find(&guesser->extents[i].sizes, axes->names[axis]) >= 0;
        }
    }
}

static size_t count_unused(const Guesser *guesser)
{
    size_t count = 0;
    for (size_t i = 0; i < guesser->draft->axes.count; i++) {
        count += !guesser->is_used[i];
    }
    return count;
}

/* An axis that the buffer lacks, and best one that no buffer has. */
static const char *spare_axis(const Guesser *guesser, const Sizes *sizes)
{
    const AxisNames *axes = &guesser->draft->axes;
    const char *spare = NULL;
    for (size_t i = 0; i < axes->count; i++) {
        if (!guesser->is_used[i]) {
            return axes->names[i];
        }
        spare = !spare && sizes_find(sizes, axes->names[i]) < 0 ? axes->names[i] : spare;
    }
    if (spare) {
        return spare;
    }
    return axes->count ? axes->names[0] : "1024";
}

/* A matrix product's sizes if the axes are m, n and k; otherwise every axis. */
static Sizes conventional_sizes(const Draft *draft, size_t position)
{
    static const char *const product[][2] = {{"m", "k"}, {"k", "n"}, {"m", "n"}};
    Sizes all = {0};
    Sizes matrix = {.count = 2};
    size_t letters = 0;
    for (size_t i = 0; i < draft->axes.count; i++) {
        const char *axis = draft->axes.names[i];
        sizes_add(&all, axis);
        letters += is_named(axis, "m n k");
        for (int side = 0; side < 2; side++) {
            bool matches = is_named(axis, product[MIN(position, 2)][side]);
            matrix.items[side] = matches ? axis : matrix.items[side];
        }
    }
    if (letters == 3 && matrix.items[0] && matrix.items[1]) {
        return matrix;
    }
    return all.count ? all : (Sizes){{"1024"}, 1};
}

/* The timed shape has about as many elements whatever the number of dimensions. */
static void guess_axes(Guesser *guesser)
{
    static const int64_t sizes[] = {65536, 65536, 512, 128, 32, 16, 8, 8, 4, 4, 4, 2};
    Draft *draft = guesser->draft;
    size_t dimensions = draft->axes.count;
    for (size_t i = 0; i < draft->argument_count; i++) {
        dimensions = MAX(dimensions, (size_t)guesser->extents[i].sizes.count);
    }
    for (size_t i = 0; i < draft->axes.count; i++) {
        draft->timed.size[i] = sizes[MIN(dimensions, COUNT_OF(sizes) - 1)];
        draft->largest.size[i] = draft->timed.size[i] * (dimensions <= 2 ? 4 : 2);
    }
}

static Tensor layout_of(const Draft *draft, Arena *arena, const Sizes *sizes, const Shape *shape)
{
    Tensor layout = {.rank = sizes->count};
    Number count = 1;
    for (int i = 0; i < sizes->count; i++) {
        Error error;
        Scanner scanner = {.arena = arena, .error = &error, .file = ""};
        scanner.text = scanner.at = sizes->items[i];
        const Expression *size = expression_parse(&scanner, &draft->axes, ARITHMETIC_WHOLE);
        Number value = size && scanner_at_end(&scanner) ? expression_value(size, shape) : 0;
        count *= value >= 1 ? value : 0;
        layout.extent[i] = count >= 1 && count <= MAX_ELEMENTS ? (size_t)value : 0;
    }
    layout.count = sizes->count > 0 && count <= MAX_ELEMENTS ? (size_t)count : 0;
    return layout;
}

Tensor draft_layout(const Draft *draft, Arena *arena, size_t argument, const Shape *shape)
{
    Tensor layout = layout_of(draft, arena, &draft->arguments[argument].sizes, shape);
    layout.type = draft->arguments[argument].type;
    return layout;
}

static void promise_indices(Guesser *guesser, const Parameter *indices, const char *size)
{
    DraftArgument *argument = &guesser->draft->arguments[indices - guesser->function->parameters];
    if (argument->role == ROLE_IN && !type_is_float(argument->type) && !argument->values) {
        argument->values = arena_format(guesser->source->arena, "within [0, %s - 1]", size);
        argument->guessed |= GUESSED_RANGE;
    }
}

/* `position` counts the buffers before this one. */
static void guess_sizes(Guesser *guesser, size_t index, size_t position)
{
    DraftArgument *argument = &guesser->draft->arguments[index];
    const Extents *extents = &guesser->extents[index];
    Sizes sizes = extents->sizes;
    if (sizes.count > 0 && !sizes.items[0]) {
        sizes.items[0] = spare_axis(guesser, &sizes);
        /* A flat index with no limit may reach anywhere, unless an axis is left for it alone. */
        bool spare = count_unused(guesser) == 1;
        sizes.count = sizes.count > 1 || extents->indices || spare ? sizes.count : 0;
    }
    const Draft *draft = guesser->draft;
    bool are_valid = layout_of(draft, guesser->source->arena, &sizes, &draft->timed).count > 0;
    argument->sizes = are_valid ? sizes : conventional_sizes(draft, position);
    argument->guessed |= GUESSED_SIZES;
    if (extents->indices) {
        promise_indices(guesser, extents->indices, argument->sizes.items[0]);
    }
}

static const Function *without_streams(Arena *arena, const Function *function)
{
    Function *copy = ARENA_NEW(arena, Function, 1);
    *copy = *function;
    copy->parameters = ARENA_NEW(arena, Parameter, function->parameter_count + 1);
    copy->parameter_count = 0;
    for (size_t i = 0; i < function->parameter_count; i++) {
        if (!parameter_is_stream(&function->parameters[i])) {
            copy->parameters[copy->parameter_count++] = function->parameters[i];
        }
    }
    return copy;
}

bool draft_guess(Draft *draft, const Source *source, const Function *function, Error *error)
{
    Arena *arena = source->arena;
    function = without_streams(arena, function);
    *draft = (Draft){.entry = function->name->text, .argument_count = function->parameter_count};
    Guesser guesser = {.draft = draft, .source = source, .function = function};
    draft->arguments = ARENA_NEW(arena, DraftArgument, draft->argument_count + 1);
    guesser.axis_of = ARENA_NEW(arena, const char *, draft->argument_count);
    guesser.extents = ARENA_NEW(arena, Extents, draft->argument_count + 1);
    if (draft->entry[strspn(draft->entry, NAME_CHARACTERS)]) {
        return error_set(error, ERROR_INPUT, "an entry's name has only letters, digits and '_'");
    }
    for (size_t i = 0; source->is_cuda && i < draft->argument_count; i++) {
        draft->takes_tensors |= parameter_is_tensor(&function->parameters[i]);
    }
    for (size_t i = 0; i < draft->argument_count; i++) {
        if (!read_parameter(&guesser, i, error)) {
            return false;
        }
    }
    if (draft->takes_tensors) {
        draft_guess_tensors(draft, source, function);
        guess_axes(&guesser);
        return true;
    }
    guesser.uses = trace_function(source, function, guesser.axis_of);
    if (!guess_roles(&guesser, error)) {
        return false;
    }
    observe_all_extents(&guesser);
    guess_axes(&guesser);
    for (size_t i = 0, buffers = 0; i < draft->argument_count; i++) {
        if (draft->arguments[i].role < ROLE_NULL) {
            guess_sizes(&guesser, i, buffers++);
        }
    }
    return true;
}
