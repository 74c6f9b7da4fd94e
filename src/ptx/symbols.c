/* Names and their scopes. Inline assembly nests `{ }` blocks whose names shadow outer ones. */
#include "ptx/parser.h"

#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

void scope_open(Parser *parser)
{
    *ARENA_PUSH(parser->arena, parser->scope_parents, parser->scope_count) = parser->scope;
    parser->scope = parser->scope_count - 1;
}

void scope_close(Parser *parser)
{
    parser->scope = parser->scope_parents[parser->scope];
}

/* FNV-1a */
static Symbol **bucket_of(const Parser *parser, size_t scope, const char *name)
{
    uint64_t hash = 0xcbf29ce484222325U ^ scope;
    for (; *name; name++) {
        hash = (hash ^ (unsigned char)*name) * 0x100000001b3U;
    }
    return &parser->buckets[hash % parser->bucket_count];
}

static Symbol *declare_in(Parser *parser, size_t scope, const char *name, PtxOperand meaning)
{
    Symbol **bucket = bucket_of(parser, scope, name);
    Symbol *symbol = ARENA_NEW(parser->arena, Symbol, 1);
    *symbol = (Symbol){.name = name, .scope = scope, .meaning = meaning, .next = *bucket};
    *bucket = symbol;
    return symbol;
}

Symbol *symbol_declare(Parser *parser, const char *name, PtxOperand meaning)
{
    return declare_in(parser, parser->scope, name, meaning);
}

Symbol *symbol_find(const Parser *parser, size_t scope, const char *name)
{
    Symbol *symbol = *bucket_of(parser, scope, name);
    while (symbol && (symbol->scope != scope || !text_equal(symbol->name, name))) {
        symbol = symbol->next;
    }
    return symbol;
}

/* Declares "%r3" on its first use, if the scope has "%r<N>" with N above 3. */
static Symbol *declare_from_range(Parser *parser, size_t scope, const char *name)
{
    char prefix[128];
    for (size_t length = strlen(name); length > 1 && isdigit((unsigned char)name[length - 1]);) {
        text_format(prefix, sizeof prefix, "%.*s<", (int)--length, name);
        const Symbol *range = symbol_find(parser, scope, prefix);
        if (range && strtoull(name + length, NULL, 10) < range->range) {
            Symbol *symbol = declare_in(parser, scope, name, range->meaning);
            symbol->register_type = range->register_type;
            return symbol;
        }
    }
    return NULL;
}

static Symbol *look_up(Parser *parser, size_t scope, const char *name)
{
    for (;; scope = parser->scope_parents[scope]) {
        Symbol *symbol = symbol_find(parser, scope, name);
        symbol = symbol ? symbol : declare_from_range(parser, scope, name);
        if (symbol || scope == MODULE_SCOPE) {
            return symbol;
        }
    }
}

/* Only registers that are used get an index, however many were declared. */
static void number_register(Parser *parser, Symbol *symbol)
{
    PtxFunction *function = parser->function;
    symbol->meaning.index = function->register_count;
    *ARENA_PUSH(parser->arena, function->registers, function->register_count) =
        symbol->register_type;
    symbol->register_type = PTX_NONE;
}

void symbols_resolve(Parser *parser, size_t scope, PtxOperand *operand)
{
    for (size_t i = 0; i < operand->count && operand->kind != OPERAND_TARGETS; i++) {
        symbols_resolve(parser, scope, &operand->items[i]);
    }
    Symbol *symbol = operand->kind == OPERAND_NAME ? look_up(parser, scope, operand->name) : NULL;
    if (!symbol) {
        return;
    }
    if (symbol->register_type != PTX_NONE) {
        number_register(parser, symbol);
    }
    PtxOperand resolved = symbol->meaning;
    resolved.name = operand->name;
    resolved.value = operand->value;
    resolved.negated = operand->negated;
    *operand = resolved;
    for (size_t i = 0; i < operand->count; i++) {
        const Symbol *label = operand->items[i].kind == OPERAND_NAME
                                  ? look_up(parser, scope, operand->items[i].name)
                                  : NULL;
        if (label && label->meaning.kind == OPERAND_LABEL) {
            operand->items[i] = label->meaning;
        }
    }
}
