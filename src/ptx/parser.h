/* What the parts of the PTX parser share. */
#ifndef KERNVET_PTX_PARSER_H
#define KERNVET_PTX_PARSER_H

#include "ptx/lexer.h"
#include "ptx/module.h"

enum { MODULE_SCOPE = 0, MAX_NESTING = 64 };

/* A text may be several modules, one after another. This has the names that they share. */
#define LINKED_SCOPE SIZE_MAX

typedef struct Symbol {
    const char *name;
    size_t scope;
    PtxOperand meaning;
    PtxType register_type; /* for a register that has not been given an index yet */
    uint64_t components;   /* of a vector register; 1 for any other */
    uint64_t range;        /* 5 for "%r<5>", whose name is "%r<" */
    struct Symbol *next;
} Symbol;

/* One .loc directive. */
typedef struct {
    PtxLocation *resolved;
    uint64_t file[2]; /* where it stands, and where it was inlined */
    uint64_t line[2];
    uint64_t column[2];
} LineMark;

typedef struct {
    uint64_t number;
    const char *path;
} SourceFile;

typedef struct {
    Lexer lexer;
    PtxModule *module;
    Arena *arena;
    Error *error;
    bool skips_unknown;
    bool is_linked; /* the declaration being parsed is .visible, .extern or the like */
    int depth;
    PtxFunction *function; /* being parsed, or NULL */
    size_t scope;
    size_t *scope_parents;
    size_t scope_count;
    Symbol **buckets;
    size_t bucket_count;
    LineMark *marks;
    size_t mark_count;
    SourceFile *files;
    size_t file_count;
} Parser;

/* parser.c */
void parser_report(Parser *parser, const char *expected);
#define parser_fail(parser, expected) (parser_report(parser, expected), false)
bool parser_expect(Parser *parser, const char *text);
const char *parser_take_text(Parser *parser);
bool parser_skip_statement(Parser *parser);

/* symbols.c */
void scope_open(Parser *parser);
void scope_close(Parser *parser);
Symbol *symbol_declare(Parser *parser, const char *name, PtxOperand meaning);
Symbol *symbol_declare_in(Parser *parser, size_t scope, const char *name, PtxOperand meaning);
void symbols_forget_unlinked(Parser *parser);
Symbol *symbol_find(const Parser *parser, size_t scope, const char *name);
void symbols_resolve(Parser *parser, size_t scope, PtxOperand *operand);

/* operands.c */
bool parse_integer(Parser *parser, uint64_t *value);
bool parse_operand(Parser *parser, bool in_call, PtxOperand *operand);

/* variables.c: `list` may be NULL */
bool starts_variable(const Parser *parser);
bool parse_variables(Parser *parser, bool external, PtxVariableList *list);
bool parse_parameters(Parser *parser, PtxVariableList *list);

/* body.c */
bool parse_body(Parser *parser);

/* lines.c */
bool parse_file_directive(Parser *parser);
bool parse_line_directive(Parser *parser);
void lines_resolve(Parser *parser);

#endif
