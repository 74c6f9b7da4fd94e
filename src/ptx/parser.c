/* The top level of a module. */
#include "ptx/parser.h"

#include <sys/param.h>

void parser_report(Parser *parser, const char *expected)
{
    const Lexer *lexer = &parser->lexer;
    error_format(parser->error, ERROR_UNSUPPORTED,
                 "PTX that the virtual GPU cannot read, at its line %d: expected %s, found '%.*s'",
                 lexer->line, expected, (int)MIN(lexer->length, 60), lexer->text);
}

bool parser_expect(Parser *parser, const char *text)
{
    return lexer_take(&parser->lexer, text) || parser_fail(parser, text);
}

const char *parser_take_text(Parser *parser)
{
    const char *text = arena_copy_text(parser->arena, parser->lexer.text, parser->lexer.length);
    lexer_advance(&parser->lexer);
    return text;
}

static bool skip_past(Parser *parser, const char *text)
{
    while (parser->lexer.kind != TOKEN_END && !lexer_is(&parser->lexer, text)) {
        lexer_advance(&parser->lexer);
    }
    return parser_expect(parser, text);
}

bool parser_skip_statement(Parser *parser)
{
    return skip_past(parser, ";");
}

/* dimensions: [integer ("," integer)*] */
static bool parse_dimensions(Parser *parser, uint64_t sizes[3])
{
    sizes[0] = sizes[1] = sizes[2] = 1;
    for (int i = 0;
         i < 3 && (i ? lexer_take(&parser->lexer, ",") : parser->lexer.kind == TOKEN_NUMBER); i++) {
        if (!parse_integer(parser, &sizes[i])) {
            return false;
        }
    }
    return true;
}

/* tuning: directive dimensions. Those that are only advice to the compiler are dropped. */
static bool parse_tuning(Parser *parser, PtxFunction *function)
{
    Lexer *lexer = &parser->lexer;
    if (lexer_take(lexer, ".pragma")) {
        return parser_skip_statement(parser);
    }
    if (lexer_take(lexer, ".reqntid")) {
        return parse_dimensions(parser, function->required_block);
    }
    if (lexer_take(lexer, ".reqnctapercluster")) {
        return parse_dimensions(parser, function->required_cluster);
    }
    if (lexer_is(lexer, ".blocksareclusters")) {
        return parser_fail(parser, "a grid that counts blocks");
    }
    Lexer directive = *lexer;
    uint64_t sizes[3];
    lexer_advance(lexer);
    bool parsed = parse_dimensions(parser, sizes);
    if (lexer_is(&directive, ".maxntid")) {
        function->max_threads = sizes[0] * sizes[1] * sizes[2];
    } else if (lexer_is(&directive, ".maxclusterrank")) {
        function->max_cluster = sizes[0];
    }
    return parsed;
}

/* A definition fills in the function that an earlier declaration made. */
static PtxFunction *declare_function(Parser *parser, const char *name)
{
    PtxModule *module = parser->module;
    Symbol *symbol = symbol_find(parser, MODULE_SCOPE, name);
    if (!symbol && parser->is_linked) {
        symbol = symbol_find(parser, LINKED_SCOPE, name);
    }
    PtxFunction *function = NULL;
    if (symbol && symbol->meaning.kind == OPERAND_FUNCTION) {
        function = module->functions[symbol->meaning.function->index];
    } else {
        function = ARENA_NEW(parser->arena, PtxFunction, 1);
        function->index = module->function_count;
        *ARENA_PUSH(parser->arena, module->functions, module->function_count) = function;
    }
    PtxOperand meaning = {.kind = OPERAND_FUNCTION, .function = function};
    symbol_declare_in(parser, MODULE_SCOPE, name, meaning);
    if (parser->is_linked) {
        symbol_declare_in(parser, LINKED_SCOPE, name, meaning);
    }
    return function;
}

/* function: (".entry" | ".func" [parameters]) name [parameters] tuning* (";" | body) */
static bool parse_function(Parser *parser, bool is_kernel, const char *begin)
{
    PtxFunction parsed = {.is_kernel = is_kernel};
    parser->function = &parsed;
    scope_open(parser);
    bool parsed_well = parse_parameters(parser, &parsed.results) &&
                       (parser->lexer.kind == TOKEN_WORD || parser_fail(parser, "a name"));
    if (parsed_well) {
        parsed.name = parser_take_text(parser);
        PtxFunction *function = declare_function(parser, parsed.name);
        parsed.index = function->index;
        parsed_well = parse_parameters(parser, &parsed.parameters);
        while (parsed_well && parser->lexer.kind == TOKEN_DIRECTIVE) {
            parsed_well = parse_tuning(parser, &parsed);
        }
        parsed.defined = lexer_is(&parser->lexer, "{");
        parsed_well =
            parsed_well && (parsed.defined ? parse_body(parser) : parser_expect(parser, ";"));
        if (parsed.defined || !function->defined) {
            *function = parsed;
        }
        if (parsed_well) {
            PtxModule *module = parser->module;
            *ARENA_PUSH(parser->arena, module->declarations, module->declaration_count) =
                (PtxDeclaration){function, {begin, parser->lexer.text}};
        }
    }
    scope_close(parser);
    parser->function = NULL;
    return parsed_well;
}

static bool parse_declaration(Parser *parser)
{
    Lexer *lexer = &parser->lexer;
    const char *begin = lexer->text;
    bool external = lexer_take(lexer, ".extern");
    while (lexer_take(lexer, ".visible") || lexer_take(lexer, ".weak") ||
           lexer_take(lexer, ".common")) {
    }
    parser->is_linked = lexer->text != begin;
    bool is_kernel = lexer_take(lexer, ".entry");
    if (is_kernel || lexer_take(lexer, ".func")) {
        return parse_function(parser, is_kernel, begin);
    }
    return starts_variable(parser) ? parse_variables(parser, external, NULL)
                                   : parser_fail(parser, "a function or a variable");
}

/* Its files' numbers and its own names mean nothing in the next. */
static void end_module(Parser *parser)
{
    lines_resolve(parser);
    parser->marks = NULL;
    parser->files = NULL;
    parser->mark_count = parser->file_count = 0;
    symbols_forget_unlinked(parser);
}

static bool parse_top_level(Parser *parser)
{
    Lexer *lexer = &parser->lexer;
    if (lexer_is(lexer, ".version") &&
        parser->module->function_count + parser->module->variables.count > 0) {
        end_module(parser);
    }
    if (lexer_take(lexer, ".version") || lexer_take(lexer, ".target")) {
        do {
            lexer_advance(lexer);
        } while (lexer_take(lexer, ","));
        return true;
    }
    if (lexer_take(lexer, ".address_size")) {
        return parser_expect(parser, "64");
    }
    if (lexer_take(lexer, ".file")) {
        return parse_file_directive(parser);
    }
    if (lexer_take(lexer, ".section")) {
        return skip_past(parser, "}");
    }
    if (lexer_take(lexer, ".pragma")) {
        return parser_skip_statement(parser);
    }
    return parse_declaration(parser);
}

static void skip_to_next_function(Lexer *lexer)
{
    while (lexer->kind != TOKEN_END && !lexer_is(lexer, ".visible") && !lexer_is(lexer, ".entry") &&
           !lexer_is(lexer, ".func")) {
        lexer_advance(lexer);
    }
}

static bool parse_module(PtxModule *module, const char *text, size_t size, bool skips_unknown,
                         Error *error)
{
    *module = (PtxModule){0};
    Parser parser = {
        .lexer = lexer_start(text, size),
        .module = module,
        .arena = &module->arena,
        .error = error,
        .skips_unknown = skips_unknown,
        .bucket_count = 64 + size / 32,
    };
    parser.buckets = ARENA_NEW(parser.arena, Symbol *, parser.bucket_count);
    scope_open(&parser);
    while (parser.lexer.kind != TOKEN_END) {
        if (parse_top_level(&parser)) {
            continue;
        }
        if (!skips_unknown) {
            return false;
        }
        parser.scope = MODULE_SCOPE;
        skip_to_next_function(&parser.lexer);
    }
    lines_resolve(&parser);
    return true;
}

bool ptx_parse(PtxModule *module, const char *text, size_t size, Error *error)
{
    return parse_module(module, text, size, false, error);
}

void ptx_parse_readable(PtxModule *module, const char *text, size_t size)
{
    parse_module(module, text, size, true, &(Error){0});
}
