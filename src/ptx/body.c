/* The statements of a function. */
#include "ptx/parser.h"

#include "base/text.h"

#include <string.h>

static void split_words(Parser *parser, PtxInstruction *instruction)
{
    for (const char *at = instruction->spelling; *at;) {
        size_t length = strcspn(at, ".");
        *ARENA_PUSH(parser->arena, instruction->words, instruction->word_count) =
            arena_copy_text(parser->arena, at, length);
        at += length + (at[length] == '.');
    }
}

/* instruction: ["@" operand] opcode directive* [operand ("," operand)*] ";" */
static bool parse_instruction(Parser *parser, PtxOperand *guard, const char *opcode,
                              const char *begin)
{
    enum { LONGEST_SPELLING = 256 };
    Lexer *lexer = &parser->lexer;
    PtxInstruction instruction = {.spelling = opcode, .guard = guard, .scope = parser->scope};
    instruction.text_line = lexer->line;
    instruction.location =
        parser->mark_count ? parser->marks[parser->mark_count - 1].resolved : NULL;
    while (lexer->kind == TOKEN_DIRECTIVE && strlen(instruction.spelling) < LONGEST_SPELLING) {
        const char *modifier = parser_take_text(parser);
        instruction.spelling = arena_format(parser->arena, "%s%s", instruction.spelling, modifier);
    }
    split_words(parser, &instruction);
    bool in_call = text_equal(opcode, "call") || text_starts_with(opcode, "call.");
    for (bool more = !lexer_is(lexer, ";"); more; more = lexer_take(lexer, ",")) {
        if (!parse_operand(
                parser, in_call,
                ARENA_PUSH(parser->arena, instruction.operands, instruction.operand_count))) {
            return false;
        }
    }
    if (!parser_expect(parser, ";")) {
        return false;
    }
    instruction.text = (PtxSpan){begin, lexer->text};
    PtxFunction *function = parser->function;
    *ARENA_PUSH(parser->arena, function->instructions, function->instruction_count) = instruction;
    return true;
}

/* label: name ":" [".branchtargets" name ("," name)* ";" | ".callprototype" ... ";"] */
static bool parse_label(Parser *parser, const char *name)
{
    Lexer *lexer = &parser->lexer;
    if (lexer_take(lexer, ".callprototype") || lexer_take(lexer, ".calltargets")) {
        return parser_skip_statement(parser);
    }
    if (!lexer_take(lexer, ".branchtargets")) {
        size_t next = parser->function->instruction_count;
        symbol_declare(parser, name, (PtxOperand){.kind = OPERAND_LABEL, .index = next});
        return true;
    }
    PtxOperand targets = {.kind = OPERAND_TARGETS};
    do {
        ARENA_PUSH(parser->arena, targets.items, targets.count)->name = parser_take_text(parser);
    } while (lexer_take(lexer, ","));
    symbol_declare(parser, name, targets);
    return parser_expect(parser, ";");
}

static bool parse_statement(Parser *parser)
{
    Lexer *lexer = &parser->lexer;
    if (lexer_take(lexer, ";")) {
        return true;
    }
    if (lexer_take(lexer, ".loc")) {
        return parse_line_directive(parser);
    }
    if (lexer_take(lexer, ".pragma")) {
        return parser_skip_statement(parser);
    }
    if (starts_variable(parser)) {
        return parse_variables(parser, false, &parser->function->variables);
    }
    const char *begin = lexer->text;
    PtxOperand *guard = lexer_take(lexer, "@") ? ARENA_NEW(parser->arena, PtxOperand, 1) : NULL;
    if (guard && !parse_operand(parser, false, guard)) {
        return false;
    }
    if (lexer->kind != TOKEN_WORD) {
        return parser_fail(parser, "an instruction");
    }
    const char *word = parser_take_text(parser);
    return !guard && lexer_take(lexer, ":") ? parse_label(parser, word)
                                            : parse_instruction(parser, guard, word, begin);
}

/* Names are resolved last, since a branch may come before its label. */
static void resolve_names(Parser *parser)
{
    for (size_t i = 0; i < parser->function->instruction_count; i++) {
        PtxInstruction *instruction = &parser->function->instructions[i];
        if (instruction->guard) {
            symbols_resolve(parser, instruction->scope, instruction->guard);
        }
        for (size_t j = 0; j < instruction->operand_count; j++) {
            symbols_resolve(parser, instruction->scope, &instruction->operands[j]);
        }
    }
}

/* body: "{" (statement | body)* "}" */
bool parse_body(Parser *parser)
{
    int open = 0;
    do {
        if (open < MAX_NESTING && lexer_take(&parser->lexer, "{")) {
            scope_open(parser);
            open++;
        } else if (lexer_take(&parser->lexer, "}")) {
            scope_close(parser);
            open--;
        } else if (!parse_statement(parser) &&
                   !(parser->skips_unknown && parser_skip_statement(parser))) {
            return false;
        }
    } while (open > 0);
    resolve_names(parser);
    return true;
}
