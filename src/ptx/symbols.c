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

Symbol *symbol_declare_in(Parser *parser, size_t scope, const char *name, PtxOperand meaning)
{
    Symbol **bucket = bucket_of(parser, scope, name);
    Symbol *symbol = ARENA_NEW(parser->arena, Symbol, 1);
    *symbol = (Symbol){.name = name, .scope = scope, .meaning = meaning, .next = *bucket};
    *bucket = symbol;
    return symbol;
}

Symbol *symbol_declare(Parser *parser, const char *name, PtxOperand meaning)
{
    return symbol_declare_in(parser, parser->scope, name, meaning);
}

void symbols_forget_unlinked(Parser *parser)
{
    for (size_t i = 0; i < parser->bucket_count; i++) {
        for (Symbol **link = &parser->buckets[i]; *link;) {
            if ((*link)->scope == LINKED_SCOPE) {
                link = &(*link)->next;
            } else {
                *link = (*link)->next;
            }
        }
    }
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
            Symbol *symbol = symbol_declare_in(parser, scope, name, range->meaning);
            symbol->register_type = range->register_type;
            symbol->components = range->components;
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

static PtxOperand add_register(Parser *parser, PtxType type)
{
    PtxFunction *function = parser->function;
    *ARENA_PUSH(parser->arena, function->registers, function->register_count) = type;
    return (PtxOperand){.kind = OPERAND_REGISTER, .index = function->register_count - 1};
}

/* Only registers that are used get an index, however many were declared. */
static void number_register(Parser *parser, Symbol *symbol)
{
    PtxOperand *meaning = &symbol->meaning;
    if (symbol->components == 1) {
        *meaning = add_register(parser, symbol->register_type);
    } else {
        meaning->kind = OPERAND_VECTOR;
        while (meaning->count < symbol->components) {
            *ARENA_PUSH(parser->arena, meaning->items, meaning->count) =
                add_register(parser, symbol->register_type);
        }
    }
    symbol->register_type = PTX_NONE;
}

/* NULL for a name that is declared nowhere. */
static const PtxOperand *meaning_of(Parser *parser, size_t scope, const char *name)
{
    Symbol *symbol = look_up(parser, scope, name);
    if (symbol && symbol->register_type != PTX_NONE) {
        number_register(parser, symbol);
    }
    return symbol ? &symbol->meaning : NULL;
}

/* component: vector "." ("x" | "y" | "z" | "w" | "r" | "g" | "b" | "a") */
static const PtxOperand *component_of(Parser *parser, size_t scope, const char *name)
{
    static const char letters[] = "xyzwrgba";
    const char *dot = strchr(name, '.');
    const char *letter = dot && strlen(dot) == 2 ? strchr(letters, dot[1]) : NULL;
    if (!letter) {
        return NULL;
    }
    const PtxOperand *vector =
        meaning_of(parser, scope, arena_copy_text(parser->arena, name, (size_t)(dot - name)));
    size_t position = (size_t)(letter - letters) % 4;
    return vector && vector->kind == OPERAND_VECTOR && position < vector->count
               ? &vector->items[position]
               : NULL;
}

void symbols_resolve(Parser *parser, size_t scope, PtxOperand *operand)
{
    for (size_t i = 0; i < operand->count && operand->kind != OPERAND_TARGETS; i++) {
        symbols_resolve(parser, scope, &operand->items[i]);
    }
    if (operand->kind != OPERAND_NAME) {
        return;
    }
    const PtxOperand *meaning = meaning_of(parser, scope, operand->name);
    meaning = meaning ? meaning : component_of(parser, scope, operand->name);
    if (!meaning) {
        return;
    }
    PtxOperand resolved = *meaning;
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
