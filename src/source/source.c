/* Walks the declarations at file scope. */
#include "source/source.h"

#include "base/file.h"
#include "base/text.h"

enum { MAX_FUNCTIONS = 4096 };

typedef struct {
    bool c_linkage;
    bool in_namespace;
} Scope;

static void read_parameters(Source *source, Function *function)
{
    Tokens rest = function->list;
    if (rest.begin == rest.end || (rest.begin + 1 == rest.end && token_is(rest.begin, "void"))) {
        return;
    }
    for (const Token *at = rest.begin; at <= rest.end;) {
        const Token *after = token_is(at, "<") ? token_after_angles(at, rest.end) : NULL;
        if (at == rest.end || token_is(at, ",")) {
            *ARENA_PUSH(source->arena, function->parameters, function->parameter_count) =
                parameter_read(source, (Tokens){rest.begin, at});
            rest.begin = at + 1;
        }
        at = after ? after : token_after(at);
    }
}

static bool is_attribute(const Token *word)
{
    return (text_starts_with(word->text, "__") && text_ends_with(word->text, "__")) ||
           token_in(word, "__attribute __declspec alignas asm decltype noexcept requires throw");
}

/* The last word before a parenthesis, since macros that are called may precede the function. */
static const Token *find_function_name(Tokens head)
{
    const Token *name = NULL;
    for (const Token *at = head.begin; at < head.end;) {
        if (token_in(at, "= operator typedef")) {
            return NULL;
        }
        if (at->kind == TOKEN_WORD && token_is(at + 1, "(") && !is_attribute(at)) {
            name = at;
        }
        const Token *after = token_is(at, "<") ? token_after_angles(at, head.end) : NULL;
        at = after ? after : token_after(at);
    }
    return name && name > head.begin && !token_is(name - 1, "::") ? name : NULL;
}

static bool read_function(Source *source, Scope scope, Tokens head)
{
    const Token *name = find_function_name(head);
    if (!name) {
        return false;
    }
    Tokens prefix = {head.begin, name};
    Function function = {
        .name = name,
        .prefix = prefix,
        .list = token_inside(name + 1),
        .body = token_is(head.end, "{") ? token_inside(head.end) : (Tokens){0},
        .c_linkage =
            (scope.c_linkage || tokens_find(prefix, "\"C\"")) && !tokens_find(prefix, "\"C++\""),
        .in_namespace = scope.in_namespace,
        .is_static = tokens_find(prefix, "static"),
        .is_template = tokens_find(prefix, "template"),
        .is_kernel = tokens_find(prefix, "__global__"),
        .is_device = tokens_find(prefix, "__device__") && !tokens_find(prefix, "__host__"),
    };
    read_parameters(source, &function);
    if (function.body.begin && !source_find(source, name->text)) {
        names_set(source->arena, &source->definitions, name->text, source->function_count);
    }
    *ARENA_PUSH(source->arena, source->functions, source->function_count) = function;
    return true;
}

/* alias: "typedef" parameter | "using" name "=" type */
static void read_alias(Source *source, Scope scope, Tokens head)
{
    bool is_using =
        head.end - head.begin > 3 && token_is(head.begin, "using") && token_is(head.begin + 2, "=");
    if (!is_using && !token_is(head.begin, "typedef")) {
        return;
    }
    Parameter read = parameter_read(source, (Tokens){head.begin + (is_using ? 3 : 1), head.end});
    const char *name = is_using ? head.begin[1].text : read.name;
    DeclaredType alias = read.declared;
    /* An attribute may make a vector of it, and an array's name is no pointer. */
    if (read.opaque || read.extents.begin || tokens_find(head, "__attribute__")) {
        alias = (DeclaredType){0};
    }
    alias.uncertain |=
        scope.in_namespace || !tokens_are_certain((Tokens){head.begin + 1, head.end + 1});
    if (name) {
        names_set(source->arena, &source->alias_names, name, source->alias_count);
        *ARENA_PUSH(source->arena, source->aliases, source->alias_count) = alias;
    }
}

static void read_scope(Source *source, Scope scope, Tokens tokens);

/* False if the declaration goes on after these braces, as a struct's or an initialiser's does. */
static bool read_braces(Source *source, Scope scope, Tokens head)
{
    if (head.end - head.begin >= 2 && token_is(head.end - 2, "extern")) {
        scope.c_linkage = token_is(head.end - 1, "\"C\"");
    } else if (tokens_find(head, "namespace")) {
        scope.in_namespace = true;
    } else {
        return read_function(source, scope, head) || !tokens_find(head, "typedef");
    }
    read_scope(source, scope, token_inside(head.end));
    return true;
}

static void read_scope(Source *source, Scope scope, Tokens tokens)
{
    const Token *start = tokens.begin;
    for (const Token *at = start; at < tokens.end; at = token_after(at)) {
        Tokens head = {start, at};
        if (source->function_count > MAX_FUNCTIONS) {
            return;
        }
        if (token_is(at, ";") && !read_function(source, scope, head)) {
            read_alias(source, scope, head);
        }
        if (token_is(at, ";") || (token_is(at, "{") && read_braces(source, scope, head))) {
            start = token_after(at);
        }
    }
}

bool source_read(Source *source, Arena *arena, const char *path, Error *error)
{
    size_t size = 0;
    const char *text = file_read_text(arena, path, MAX_SOURCE_BYTES, &size, error);
    return text && source_parse(source, arena, path, text, size, error);
}

bool source_parse(Source *source, Arena *arena, const char *path, const char *text, size_t size,
                  Error *error)
{
    *source = (Source){.arena = arena, .path = path, .is_cuda = !text_ends_with(path, ".c")};
    if (!tokens_read(arena, text, size, &source->lexed)) {
        return error_set(error, ERROR_INPUT,
                         "cannot follow %s: its brackets do not pair up, or it nests brackets or "
                         "macros too deeply",
                         path);
    }
    read_scope(source, (Scope){.c_linkage = !source->is_cuda}, source->lexed.all);
    return source->function_count <= MAX_FUNCTIONS ||
           error_set(error, ERROR_INPUT, "%s has more than %d functions", path, MAX_FUNCTIONS);
}

const Function *source_find(const Source *source, const char *name)
{
    size_t place = names_find(&source->definitions, name);
    return place == NO_PLACE ? NULL : &source->functions[place];
}

bool source_exports(const Source *source, const Function *function)
{
    bool c_linkage = function->c_linkage;
    for (size_t i = 0; i < source->function_count && !function->in_namespace; i++) {
        const Function *other = &source->functions[i];
        c_linkage |= other->c_linkage && !other->body.begin &&
                     other->parameter_count == function->parameter_count &&
                     token_is(other->name, function->name->text);
    }
    return c_linkage && function->body.begin && !function->is_static && !function->is_template &&
           !function->is_kernel && !function->is_device;
}
