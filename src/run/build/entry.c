#include "run/build/entry.h"

#include "base/file.h"
#include "base/symbols.h"
#include "base/text.h"
#include "problem/problem.h"
#include "source/tokens.h"

#include <string.h>

#define VISIBLE "__attribute__((visibility(\"default\"))) "

enum { MAX_HEADER_BYTES = 1 << 26 };

/* The headers that the arguments' types need, and no macro that would replace their names. */
static const char *preamble(Arena *arena, const Problem *problem, Language language)
{
    const char *headers = "";
    const char *names = "#undef stream\n";
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Argument *argument = &problem->arguments[i];
        const char *header = type_info(argument->type)->cuda_header;
        if (language == LANGUAGE_CUDA && header) {
            headers = arena_format(arena, "%s#include <%s>\n", headers, header);
        }
        names = arena_format(arena, "%s#undef %s\n", names, argument->name);
    }
    return arena_format(arena, "%s%s", headers, names);
}

/* As <stdint.h> has them: in C++, a pointer to long long is no pointer to int64_t. */
static const char *spell_type(Type type, Language language)
{
    if (type == TYPE_I64 || type == TYPE_U64) {
        return type == TYPE_I64 ? "__INT64_TYPE__" : "__UINT64_TYPE__";
    }
    return language == LANGUAGE_C ? type_info(type)->in_c : type_info(type)->in_cuda;
}

/* No pointer is const, since many kernels omit it. A write to an input is caught when it runs. */
static const char *parameters(Arena *arena, const Problem *problem, Language language)
{
    const char *list = "";
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Argument *argument = &problem->arguments[i];
        list = arena_format(arena, "%s%s%s %s%s", list, i > 0 ? ", " : "",
                            spell_type(argument->type, language),
                            argument->role == ROLE_SCALAR ? "" : "*", argument->name);
    }
    return list;
}

static bool has_stream_argument(const Problem *problem)
{
    bool found = false;
    for (size_t i = 0; i < problem->argument_count; i++) {
        found |= text_equal(problem->arguments[i].name, "stream");
    }
    return found;
}

static bool takes_stream(const Recipe *recipe, Language language)
{
    Arena arena = {0};
    bool is_named = false;
    for (const Token *token = tokens_split(&arena, recipe->call.text); token->kind; token++) {
        is_named |= token_is(token, "stream");
    }
    arena_free(&arena);
    return is_named && language == LANGUAGE_CUDA && !has_stream_argument(recipe->signature);
}

static const char *declare_stream(const Recipe *recipe, Language language)
{
    if (takes_stream(recipe, language)) {
        return "cudaStream_t stream = " GENERATED_STREAM "; (void)stream;";
    }
    if (has_stream_argument(recipe->signature)) {
        return "";
    }
    return language == LANGUAGE_CUDA ? "cudaStream_t stream = 0; (void)stream;"
                                     : "void *stream = 0; (void)stream;";
}

/* A header's name has no escapes, but there are two kinds of bracket. */
const char *entry_inclusion(Arena *arena, const char *source)
{
    if (!strpbrk(source, "\"\r\n")) {
        return arena_format(arena, "#include \"%s\"\n", source);
    }
    return strpbrk(source, ">\r\n") ? NULL : arena_format(arena, "#include <%s>\n", source);
}

const char *entry_text(Arena *arena, const char *source, const Recipe *recipe, Language language,
                       Error *error)
{
    const char *inclusion = entry_inclusion(arena, source);
    if (!inclusion) {
        error_format(error, ERROR_INPUT,
                     "no #include can name a path that has a line break, or both \" and >");
        return NULL;
    }
    if (!recipe->call.text) {
        return inclusion;
    }
    const Problem *problem = recipe->signature;
    const char *stream =
        takes_stream(recipe, language) ? VISIBLE "cudaStream_t " GENERATED_STREAM " = 0;\n" : "";
    return arena_format(
        arena, "%s%s%s%s" VISIBLE "void " GENERATED_ENTRY "(%s)\n{\n%s\n{\n%s\n;}\n}\n", inclusion,
        preamble(arena, problem, language), stream,
        language == LANGUAGE_CUDA ? "extern \"C\" " : "", parameters(arena, problem, language),
        declare_stream(recipe, language), recipe->call.text);
}

void entry_blame_call(const EntryCall *call, Error *error)
{
    error_locate(error, call->line > 0 ? call->origin : "", call->line, 0);
    if (call->text) {
        error_prefix(error, "%s: ", call->line > 0 ? "the call" : call->origin);
    }
}

bool header_is_cuda(const char *path)
{
    static const char *const signs[] = {"__global__", "__device__", "<<<",       "cudaStream_t",
                                        "<cuda",      ".cuh\"",     "template<", "template <"};
    if (!text_ends_with(path, ".h") && !text_ends_with(path, ".cpp")) {
        return text_ends_with(path, ".cuh") || text_ends_with(path, ".hpp");
    }
    Arena arena = {0};
    const char *text = file_read(&arena, path, MAX_HEADER_BYTES, NULL, &(Error){0});
    bool found = false;
    for (size_t i = 0; text && i < COUNT_OF(signs); i++) {
        found |= strstr(text, signs[i]) != NULL;
    }
    arena_free(&arena);
    return found;
}

bool source_is_extension(const char *path)
{
    Arena arena = {0};
    const char *text = text_ends_with(path, ".cu") || text_ends_with(path, ".cuh")
                           ? file_read(&arena, path, MAX_HEADER_BYTES, NULL, &(Error){0})
                           : NULL;
    bool found = false;
    for (const Token *at = text ? tokens_split(&arena, text) : NULL; at && at->kind; at++) {
        found |= token_is(at, "include") && token_is(at + 1, "<") && token_in(at + 2, "torch ATen");
    }
    arena_free(&arena);
    return found;
}
