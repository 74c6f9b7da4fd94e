/* The constants of source text. What stands beside one says how it is used. */
#include "judge/sweep/terms.h"

#include "judge/sweep/tokens.h"
#include "problem/shape.h"

#include <math.h>
#include <string.h>
#include <strings.h>

/* Headers beyond this are a library, most of which is unused. The compiled code shows the rest. */
enum { OWN_HEADER_BYTES = 1 << 16, LINES_FOR_A_PLACE = 2 };

typedef struct {
    Terms *terms;
    const AxisNames *axes;
    Definitions definitions;
} Reader;

static Use use_beside(const CToken *token)
{
    return token_among(token, " == != case ")  ? USE_EQUAL
           : token_among(token, " < > <= >= ") ? USE_ORDERED
                                               : USE_PLAIN;
}

static int axis_named(const Reader *reader, const CToken *token)
{
    for (size_t i = 0; token->kind == C_NAME && i < reader->axes->count; i++) {
        if (strcasecmp(token->text, reader->axes->names[i]) == 0) {
            return (int)i;
        }
    }
    return NO_AXIS;
}

/* `x % 97 == 13` or `(x & 127) == 13`, with `end` after the divisor. Returns what follows. */
static const CToken *read_remainder(Reader *reader, Term term, const CToken *end)
{
    const CToken *relation = end + (*end->text == ')');
    Folded residue = {0};
    const CToken *after = use_beside(relation) == USE_PLAIN
                              ? NULL
                              : tokens_fold(&reader->definitions, relation + 1, &residue);
    term.use = after ? use_beside(relation) : USE_PLAIN;
    term.value = after ? residue.value : 0;
    terms_add(reader->terms, term);
    return after ? after : end;
}

/* Returns the token at which to go on. */
static const CToken *read_constant(Reader *reader, const CToken *at)
{
    bool follows_operand = at[-1].kind == C_NUMBER || token_among(at - 1, " ) ] ") ||
                           (at[-1].kind == C_NAME && !token_among(at - 1, " case return "));
    Folded folded;
    const CToken *end = follows_operand && token_among(at, " - + ")
                            ? NULL
                            : tokens_fold(&reader->definitions, at, &folded);
    if (!end || !isfinite(folded.value)) {
        return at + 1;
    }
    bool compared_before = use_beside(at - 1) != USE_PLAIN;
    Term term = {.value = folded.value,
                 .is_float = folded.is_float,
                 .use = use_beside(compared_before ? at - 1 : end),
                 .axis = axis_named(reader, compared_before ? at - 2 : end + 1)};
    Number modulus = folded.value + (*at[-1].text == '&');
    bool divides = token_among(at - 1, " % & ") && !folded.is_float && modulus > 1 &&
                   modulus < 0x1p40 &&
                   (*at[-1].text == '%' || __builtin_popcountll((uint64_t)modulus) == 1);
    if (divides) {
        term.modulus = (int64_t)modulus;
        term.axis = axis_named(reader, at - 2);
        return read_remainder(reader, term, end);
    }
    terms_add(reader->terms, term);
    return end;
}

void terms_from_source(Terms *terms, const char *const *texts, size_t count, const AxisNames *axes)
{
    Arena scratch = {0};
    Reader reader = {.terms = terms, .axes = axes};
    const CToken **files = ARENA_NEW(&scratch, const CToken *, count);
    size_t header_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        files[i] = tokens_split(&scratch, texts[i]);
        header_bytes += i > 0 ? strlen(texts[i]) : 0;
    }
    /* Twice, since a macro may use one that is defined after it. */
    for (size_t i = 2 * count; i-- > 0;) {
        definitions_gather(&reader.definitions, &scratch, files[i % count]);
    }
    for (size_t i = 0; i < count && (i == 0 || header_bytes <= OWN_HEADER_BYTES); i++) {
        unsigned start = terms->place + FAR_APART;
        for (const CToken *at = files[i]; at->kind != C_END;) {
            terms->place = start + at->line / LINES_FOR_A_PLACE;
            at = read_constant(&reader, at);
        }
    }
    arena_free(&scratch);
}
