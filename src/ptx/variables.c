/* Declarations of variables, parameters and registers. */
#include "ptx/parser.h"

#include "base/text.h"

#include <sys/param.h>

#define MAX_VARIABLE_BYTES (1ULL << 40)

/* The directive's word, without its dot. */
static void directive_word(const Lexer *lexer, char *word, size_t size)
{
    bool directive = lexer->kind == TOKEN_DIRECTIVE;
    text_format(word, size, "%.*s", directive ? (int)lexer->length - 1 : 0,
                lexer->text + directive);
}

bool starts_variable(const Parser *parser)
{
    char word[32];
    directive_word(&parser->lexer, word, sizeof word);
    return ptx_space_find(word) != SPACE_GENERIC || (parser->function && text_equal(word, "reg"));
}

static bool parse_alignment(Parser *parser, uint64_t *alignment)
{
    return parse_integer(parser, alignment) &&
           ((*alignment > 0 && *alignment <= 1 << 16 && powerof2(*alignment)) ||
            parser_fail(parser, "an alignment before this"));
}

/* Reads one directive of a declaration. A register is left with SPACE_GENERIC. */
static bool parse_qualifier(Parser *parser, PtxVariable *model, uint64_t *lanes)
{
    Lexer *lexer = &parser->lexer;
    char word[32];
    directive_word(lexer, word, sizeof word);
    if (lexer_take(lexer, ".align")) {
        return parse_alignment(parser, &model->alignment);
    }
    if (lexer_take(lexer, ".attribute")) {
        model->managed = true;
        return parser_expect(parser, "(") && parser_expect(parser, ".managed") &&
               parser_expect(parser, ")");
    }
    if (lexer_take(lexer, ".ptr")) {
        /* What follows describes the memory pointed to, not the parameter. */
        uint64_t ignored = 0;
        if (starts_variable(parser)) {
            directive_word(lexer, word, sizeof word);
            model->points_to = ptx_space_find(word);
            lexer_advance(lexer);
        }
        return !lexer_take(lexer, ".align") || parse_alignment(parser, &ignored);
    }
    if (ptx_space_find(word) != SPACE_GENERIC) {
        model->space = ptx_space_find(word);
    } else if (ptx_type_find(word) != PTX_NONE) {
        model->type = ptx_type_find(word);
    } else if (text_equal(word, "v2") || text_equal(word, "v4") || text_equal(word, "v8")) {
        *lanes = (uint64_t)(word[1] - '0');
    } else if (!text_equal(word, "reg")) {
        return parser_fail(parser, "a state space or a scalar type");
    }
    lexer_advance(lexer);
    return true;
}

static uint64_t element_bytes(PtxType type)
{
    return MAX(ptx_types[type].bits / 8, 1);
}

/* Leaves one element's size and alignment in `model`. */
static bool parse_qualifiers(Parser *parser, PtxVariable *model)
{
    uint64_t lanes = 1;
    model->qualifiers.begin = parser->lexer.text;
    while (parser->lexer.kind == TOKEN_DIRECTIVE) {
        if (!parse_qualifier(parser, model, &lanes)) {
            return false;
        }
    }
    model->qualifiers.end = parser->lexer.text;
    model->size = lanes * element_bytes(model->type);
    model->alignment = MAX(model->alignment, model->size);
    return model->type != PTX_NONE || parser_fail(parser, "a type");
}

/* register: name ["<" count ">"] */
static bool parse_register(Parser *parser, const PtxVariable *model, const char *name)
{
    uint64_t range = 0;
    if (lexer_take(&parser->lexer, "<")) {
        if (!parse_integer(parser, &range) || !parser_expect(parser, ">")) {
            return false;
        }
        name = arena_format(parser->arena, "%s<", name);
    }
    Symbol *symbol = symbol_declare(parser, name, (PtxOperand){.kind = OPERAND_REGISTER});
    /* A register of 128 bits is a vector of two. */
    symbol->register_type = model->type == PTX_B128 ? PTX_B64 : model->type;
    symbol->components = model->size / element_bytes(symbol->register_type);
    symbol->range = range;
    return true;
}

static void flatten_initial(Parser *parser, PtxVariable *variable, const PtxOperand *value)
{
    if (value->kind != OPERAND_VECTOR) {
        *ARENA_PUSH(parser->arena, variable->initial, variable->initial_count) = *value;
        return;
    }
    for (size_t i = 0; i < value->count; i++) {
        flatten_initial(parser, variable, &value->items[i]);
    }
}

static bool parse_initial(Parser *parser, PtxVariable *variable)
{
    PtxOperand value = {0};
    if (!parse_operand(parser, false, &value)) {
        return false;
    }
    symbols_resolve(parser, MODULE_SCOPE, &value);
    flatten_initial(parser, variable, &value);
    uint64_t size = variable->initial_count * (ptx_types[variable->type].bits / 8);
    variable->size = variable->size ? variable->size : size;
    return size <= variable->size || parser_fail(parser, "fewer initial values");
}

static PtxVariable *add_variable(Parser *parser, const PtxVariable *model, const char *name,
                                 PtxVariableList *list)
{
    PtxVariableList *all = &parser->module->variables;
    PtxVariable *variable = ARENA_NEW(parser->arena, PtxVariable, 1);
    *variable = *model;
    variable->name = name;
    variable->index = all->count;
    *ARENA_PUSH(parser->arena, all->items, all->count) = variable;
    if (list) {
        *ARENA_PUSH(parser->arena, list->items, list->count) = variable;
    }
    return variable;
}

/* Of the declarations of one name in several modules, the first becomes the definition. */
static PtxVariable *link_variable(Parser *parser, const PtxVariable *model, const char *name)
{
    const Symbol *symbol = symbol_find(parser, LINKED_SCOPE, name);
    if (!symbol || symbol->meaning.kind != OPERAND_VARIABLE) {
        PtxVariable *added = add_variable(parser, model, name, NULL);
        PtxOperand meaning = {.kind = OPERAND_VARIABLE, .variable = added};
        symbol_declare_in(parser, LINKED_SCOPE, name, meaning);
        symbol_declare(parser, name, meaning);
        return added;
    }
    symbol_declare(parser, name, symbol->meaning);
    PtxVariable *first = (PtxVariable *)symbol->meaning.variable;
    PtxVariable *parsed = first->external ? first : ARENA_NEW(parser->arena, PtxVariable, 1);
    size_t index = first->index;
    *parsed = *model;
    parsed->name = name;
    parsed->index = index;
    return parsed;
}

static PtxVariable *declare_variable(Parser *parser, const PtxVariable *model, const char *name,
                                     PtxVariableList *list)
{
    if (!list && parser->is_linked &&
        (model->space == SPACE_GLOBAL || model->space == SPACE_CONST)) {
        return link_variable(parser, model, name);
    }
    PtxVariable *variable = add_variable(parser, model, name, list);
    symbol_declare(parser, name, (PtxOperand){.kind = OPERAND_VARIABLE, .variable = variable});
    return variable;
}

/* variable: name ("[" [count] "]")* ["=" operand] */
static bool parse_variable(Parser *parser, const PtxVariable *model, PtxVariableList *list)
{
    Lexer *lexer = &parser->lexer;
    if (lexer->kind != TOKEN_WORD) {
        return parser_fail(parser, "a name");
    }
    const char *name = parser_take_text(parser);
    if (model->space == SPACE_GENERIC) {
        return parse_register(parser, model, name);
    }
    PtxVariable *variable = declare_variable(parser, model, name, list);
    while (lexer_take(lexer, "[")) {
        uint64_t count = 0;
        if ((!lexer_is(lexer, "]") && !parse_integer(parser, &count)) ||
            !parser_expect(parser, "]")) {
            return false;
        }
        if ((__uint128_t)variable->size * count > MAX_VARIABLE_BYTES) {
            return parser_fail(parser, "a smaller array before this");
        }
        variable->size *= count;
    }
    return !lexer_take(lexer, "=") || parse_initial(parser, variable);
}

/* variables: qualifier+ variable ("," variable)* ";" */
bool parse_variables(Parser *parser, bool external, PtxVariableList *list)
{
    PtxVariable model = {.external = external};
    bool parsed = parse_qualifiers(parser, &model);
    do {
        parsed = parsed && parse_variable(parser, &model, list);
    } while (parsed && lexer_take(&parser->lexer, ","));
    return parsed && parser_expect(parser, ";");
}

/* A `.reg` parameter is an ordinary one, which the function's body knows as a register. */
static bool parse_register_parameter(Parser *parser, const PtxVariable *model,
                                     PtxVariableList *list)
{
    if (parser->lexer.kind != TOKEN_WORD) {
        return parser_fail(parser, "a name");
    }
    const char *name = parser_take_text(parser);
    PtxOperand *held_in = ARENA_NEW(parser->arena, PtxOperand, 1);
    *held_in = (PtxOperand){.kind = OPERAND_NAME, .name = name};
    if (!parse_register(parser, model, name)) {
        return false;
    }
    symbols_resolve(parser, parser->scope, held_in);
    PtxVariable *variable = add_variable(parser, model, name, list);
    variable->space = SPACE_PARAM;
    variable->held_in = held_in;
    return held_in->kind == OPERAND_REGISTER || held_in->kind == OPERAND_VECTOR ||
           parser_fail(parser, "one register before this");
}

static bool parse_parameter(Parser *parser, PtxVariableList *list)
{
    PtxVariable model = {0};
    bool in_register = !parser->function->is_kernel && lexer_is(&parser->lexer, ".reg");
    if (!in_register && !lexer_is(&parser->lexer, ".param")) {
        return parser_fail(parser, ".param");
    }
    if (!parse_qualifiers(parser, &model)) {
        return false;
    }
    if (model.space != (in_register ? SPACE_GENERIC : SPACE_PARAM)) {
        return parser_fail(parser, "one state space before this");
    }
    return (in_register ? parse_register_parameter : parse_variable)(parser, &model, list);
}

/* parameters: ["(" [qualifier+ variable ("," qualifier+ variable)*] ")"] */
bool parse_parameters(Parser *parser, PtxVariableList *list)
{
    Lexer *lexer = &parser->lexer;
    if (!lexer_take(lexer, "(") || lexer_take(lexer, ")")) {
        return true;
    }
    do {
        if (!parse_parameter(parser, list)) {
            return false;
        }
    } while (lexer_take(lexer, ","));
    return parser_expect(parser, ")");
}
