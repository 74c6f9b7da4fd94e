/* One parameter's declaration: its type, through aliases, and its name. */
#include "source/source.h"

#include "base/text.h"

#include <string.h>

#define INTEGER_WORDS "char short int long signed unsigned"
#define QUALIFIERS                                                                                 \
    "const __const volatile __volatile__ register restrict __restrict __restrict__ "               \
    "__grid_constant__"

static const struct {
    const char *plain;
    const char *vectors;
} spellings[TYPE_COUNT] = {
    [TYPE_F64] = {"double", "double2 double4"},
    [TYPE_F32] = {"float", "float2 float3 float4"},
    [TYPE_F16] = {"half __half _Float16", "half2 __half2"},
    [TYPE_BF16] = {"nv_bfloat16 __nv_bfloat16 __bf16", "nv_bfloat162 __nv_bfloat162"},
    [TYPE_F8E4M3] = {"__nv_fp8_e4m3", "__nv_fp8x2_e4m3 __nv_fp8x4_e4m3"},
    [TYPE_F8E5M2] = {"__nv_fp8_e5m2", "__nv_fp8x2_e5m2 __nv_fp8x4_e5m2"},
    [TYPE_F4E2M1] = {"", "__nv_fp4x2_e2m1 __nv_fp4x4_e2m1"},
    [TYPE_E8M0] = {"__nv_fp8_e8m0", ""},
    [TYPE_I64] = {"int64_t ptrdiff_t ssize_t", "longlong2"},
    [TYPE_I32] = {"int32_t", "int2 int3 int4"},
    [TYPE_I16] = {"int16_t", "short2 short4"},
    [TYPE_I8] = {"int8_t", "char2 char4"},
    [TYPE_U64] = {"uint64_t size_t", "ulonglong2"},
    [TYPE_U32] = {"uint32_t uint", "uint2 uint3 uint4"},
    [TYPE_U16] = {"uint16_t ushort", "ushort2 ushort4"},
    [TYPE_U8] = {"uint8_t", "uchar2 uchar3 uchar4"},
    [TYPE_BOOL] = {"bool _Bool", ""},
};

static DeclaredType type_named(const Source *source, const Token *word)
{
    size_t alias = names_find(&source->alias_names, word->text);
    if (alias != NO_PLACE) {
        return source->aliases[alias];
    }
    /* In C, "half" is whatever a header made it. */
    for (Type type = 0; type < TYPE_COUNT && (source->is_cuda || !token_is(word, "half")); type++) {
        if (token_in(word, spellings[type].plain)) {
            return (DeclaredType){.base = BASE_PLAIN, .type = type};
        }
        if (token_in(word, spellings[type].vectors)) {
            return (DeclaredType){.base = BASE_VECTOR, .type = type};
        }
    }
    return (DeclaredType){.base = token_is(word, "void") ? BASE_VOID : BASE_UNKNOWN};
}

static DeclaredType integer_type(Tokens words)
{
    Type type = TYPE_I32;
    if (tokens_find(words, "char")) {
        type = TYPE_I8;
    } else if (tokens_find(words, "short")) {
        type = TYPE_I16;
    } else if (tokens_find(words, "long")) {
        type = TYPE_I64;
    }
    if (tokens_find(words, "unsigned")) {
        type = type - TYPE_I64 + TYPE_U64;
    }
    return (DeclaredType){.base = tokens_find(words, "double") ? BASE_UNKNOWN : BASE_PLAIN,
                          .type = type};
}

static const Token *skip_qualifiers(const Token *at, const Token *end)
{
    while (at < end) {
        if (token_is(at, "__attribute__") && at + 1 < end) {
            at = token_after(at + 1);
        } else if (token_in(at, QUALIFIERS) || (token_is(at, "[") && token_is(at + 1, "["))) {
            at = token_after(at);
        } else {
            break;
        }
    }
    return at;
}

/* base: integer words | ["struct"] ["::"] (name "::")* name ["<" ... ">"] */
static const Token *read_base(const Source *source, Tokens tokens, DeclaredType *declared)
{
    const Token *at = tokens.begin;
    if (token_in(at, INTEGER_WORDS)) {
        while (at < tokens.end && token_in(at, INTEGER_WORDS " double const volatile")) {
            at++;
        }
        *declared = integer_type((Tokens){tokens.begin, at});
        return at;
    }
    bool foreign = token_in(at, "struct union enum class typename");
    at += foreign;
    for (; at < tokens.end && (token_is(at, "::") || token_is(at + 1, "::")); at++) {
        foreign |= !token_in(at, ":: std cuda");
    }
    if (at >= tokens.end || at->kind != TOKEN_WORD) {
        return NULL;
    }
    const Token *after = token_is(at + 1, "<") ? token_after_angles(at + 1, tokens.end) : NULL;
    *declared = foreign || after ? (DeclaredType){0} : type_named(source, at);
    return after ? after : at + 1;
}

/* declarator: ("*" | "&")* (name | "(" declarator ")")? ("[" ... "]")* */
static void read_declarator(Parameter *parameter, Tokens tokens)
{
    bool starred = false;
    for (const Token *at = skip_qualifiers(tokens.begin, tokens.end); at < tokens.end;
         at = skip_qualifiers(token_after(at), tokens.end)) {
        if (token_in(at, "* &")) {
            parameter->declared.pointers++;
            parameter->opaque |= parameter->name != NULL;
        } else if (at->kind == TOKEN_WORD) {
            parameter->opaque |= parameter->name != NULL;
            parameter->name = at->text;
        } else if (token_is(at, "(") && token_in(at + 1, "* &") && !parameter->name) {
            read_declarator(parameter, token_inside(at));
            starred = true;
        } else if (token_is(at, "[")) {
            /* An array of arrays, or a pointer to one, is still one pointer to the elements. */
            if (!starred && !parameter->extents.begin) {
                parameter->declared.pointers++;
                parameter->extents = (Tokens){at, tokens.end};
            }
        } else {
            parameter->opaque = true;
        }
    }
}

Parameter parameter_read(const Source *source, Tokens tokens)
{
    const Token *initialiser = tokens_find(tokens, "=");
    tokens.end = initialiser ? initialiser : tokens.end;
    Parameter parameter = {.tokens = tokens};
    DeclaredType *declared = &parameter.declared;
    const Token *at = skip_qualifiers(tokens.begin, tokens.end);
    at = at < tokens.end ? read_base(source, (Tokens){at, tokens.end}, declared) : NULL;
    if (!at) {
        parameter.opaque = true;
        return parameter;
    }
    at = skip_qualifiers(at, tokens.end);
    declared->constant |=
        declared->pointers == 0 && tokens_find((Tokens){tokens.begin, at}, "const __const");
    read_declarator(&parameter, (Tokens){at, tokens.end});
    return parameter;
}

const char *parameter_spelling(Arena *arena, const Parameter *parameter)
{
    char text[120] = "";
    for (const Token *at = parameter->tokens.begin; at < parameter->tokens.end; at++) {
        bool spaced = *text && !token_in(at, "[ ] ) :: < >") && !token_in(at - 1, "* & [ ( :: <");
        text_append(text, sizeof text, "%s%s", spaced ? " " : "", at->text);
    }
    text_sanitize(text, sizeof text);
    return arena_copy_text(arena, text, strlen(text));
}
