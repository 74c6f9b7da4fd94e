/*
 * This folder reads C and CUDA without a compiler, for what a compiler would not tell. There are
 * three steps. tokens.h splits a text into tokens and expands its simple macros. This header finds
 * the functions among the tokens, each with its parameters and its body. On those, prototype.h
 * checks that a candidate's entry takes the problem's arguments, and draft.h guesses a problem from
 * a function for `kernvet init`, by tracing what the body does with each pointer. Apart from that,
 * constants.h works out constant expressions for the sweep.
 *
 * Headers are read only for a draft, so the picture is incomplete. Tokens and types say when they
 * are uncertain, and nothing that is uncertain may reject a candidate. All lives in the caller's
 * arena.
 */
#ifndef KERNVET_SOURCE_SOURCE_H
#define KERNVET_SOURCE_SOURCE_H

#include "base/words.h"
#include "source/names.h"
#include "source/tokens.h"
#include "tensor/type.h"

typedef enum {
    BASE_UNKNOWN, /* a name that the file does not explain, which may even be a pointer */
    BASE_VOID,
    BASE_PLAIN,
    BASE_VECTOR /* float4, half2 */
} Base;

typedef struct {
    Base base;
    Type type; /* of a plain base, or of a vector's elements */
    int pointers;
    bool constant;  /* the base is */
    bool uncertain; /* it rests on an alias that the compiler may not see */
} DeclaredType;

typedef struct {
    Tokens tokens;
    const char *name; /* or NULL */
    DeclaredType declared;
    Tokens extents; /* the brackets of an array parameter */
    bool opaque;    /* a macro or "...", which may stand for any number of parameters */
} Parameter;

typedef struct {
    const Token *name;
    Tokens prefix; /* all before the name */
    Tokens list;   /* between the parentheses */
    Tokens body;   /* `begin` is NULL for a mere declaration */
    Parameter *parameters;
    size_t parameter_count;
    bool c_linkage; /* by this declaration alone */
    bool in_namespace;
    bool is_static;
    bool is_template;
    bool is_kernel;
    bool is_device;
} Function;

typedef struct {
    Arena *arena;
    const char *path;
    bool is_cuda;
    Lexed lexed;
    Function *functions;
    size_t function_count;
    Names definitions; /* the first function of each name that has a body */
    DeclaredType *aliases;
    size_t alias_count;
    Names alias_names;
} Source;

enum { MAX_SOURCE_BYTES = 4 << 20 };

bool source_read(Source *source, Arena *arena, const char *path, Error *error);
bool source_parse(Source *source, Arena *arena, const char *path, const char *text, size_t size,
                  Error *error);

/* headers.c. It looks beside each file, then in the folders. Whether a header is meant is a guess.
 */
bool source_read_with_headers(Source *source, Arena *arena, const char *path, Words folders,
                              Error *error);

/* The first definition of that name, or NULL. */
const Function *source_find(const Source *source, const char *name);

/* Whether a definition is a host function that the built library offers under its plain name. */
bool source_exports(const Source *source, const Function *function);

/* parameter.c. Reads a type with an optional name, by the aliases seen so far. */
Parameter parameter_read(const Source *source, Tokens tokens);

/* "const float *x" */
const char *parameter_spelling(Arena *arena, const Parameter *parameter);

#endif
