/* The constants of source text. What stands beside one says how it is used. */
#include "judge/sweep/terms.h"

#include "problem/shape.h"
#include "source/constants.h"

#include <math.h>
#include <string.h>
#include <strings.h>

/* Headers beyond this are a library, most of which is unused. The compiled code shows the rest. */
enum { OWN_HEADER_BYTES = 1 << 16, LINES_FOR_A_PLACE = 2 };

typedef struct {
    Terms *terms;
    const AxisNames *axes;
    Constants constants;
} Reader;

static Use use_beside(const Token *token)
{
    if (token_in(token, "== != case")) {
        return USE_EQUAL;
    }
    return token_in(token, "< > <= >=") ? USE_ORDERED : USE_PLAIN;
}

static int axis_named(const Reader *reader, const Token *token)
{
    for (size_t i = 0; token->kind == TOKEN_WORD && i < reader->axes->count; i++) {
        if (strcasecmp(token->text, reader->axes->names[i]) == 0) {
            return (int)i;
        }
    }
    return NO_AXIS;
}

/* `x % 97 == 13` or `(x & 127) == 13`, with `end` after the divisor. Returns what follows. */
static const Token *read_remainder(Reader *reader, Term term, const Token *end)
{
    const Token *relation = end + (*end->text == ')');
    Folded residue = {0};
    const Token *after = use_beside(relation) == USE_PLAIN
                             ? NULL
                             : constants_fold(&reader->constants, relation + 1, &residue);
    term.use = after ? use_beside(relation) : USE_PLAIN;
    term.value = after ? residue.value : 0;
    terms_add(reader->terms, term);
    return after ? after : end;
}

/* Returns the token at which to go on. */
static const Token *read_constant(Reader *reader, const Token *at)
{
    bool follows_operand = at[-1].kind == TOKEN_NUMBER || token_in(at - 1, ") ]") ||
                           (at[-1].kind == TOKEN_WORD && !token_in(at - 1, "case return"));
    Folded folded;
    const Token *end = follows_operand && token_in(at, "- +")
                           ? NULL
                           : constants_fold(&reader->constants, at, &folded);
    if (!end || !isfinite(folded.value)) {
        return at + 1;
    }
    bool compared_before = use_beside(at - 1) != USE_PLAIN;
    const Token *relation = compared_before ? at - 1 : end;
    const Token *other = compared_before ? at - 2 : end + 1;
    Term term = {.value = folded.value,
                 .is_float = folded.is_float,
                 .use = use_beside(relation),
                 .axis = axis_named(reader, other)};
    Number modulus = folded.value + (*at[-1].text == '&');
    bool divides = token_in(at - 1, "% &") && !folded.is_float && modulus > 1 && modulus < 0x1p40 &&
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
    const Token **files = ARENA_NEW(&scratch, const Token *, count);
    size_t header_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        files[i] = tokens_split(&scratch, texts[i]);
        header_bytes += i > 0 ? strlen(texts[i]) : 0;
    }
    /* Twice, since a macro may use one that is defined after it. */
    for (size_t i = 2 * count; i-- > 0;) {
        constants_gather(&reader.constants, &scratch, files[i % count]);
    }
    for (size_t i = 0; i < count && (i == 0 || header_bytes <= OWN_HEADER_BYTES); i++) {
        unsigned start = terms->place + FAR_APART;
        for (const Token *at = files[i]; at->kind != TOKEN_END;) {
            terms->place = start + (unsigned)at->line / LINES_FOR_A_PLACE;
            at = read_constant(&reader, at);
        }
    }
    arena_free(&scratch);
}
