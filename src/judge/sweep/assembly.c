#include "judge/sweep/assembly.h"

#include "base/text.h"
#include "problem/shape.h"

#include <math.h>
#include <string.h>

static bool is_small_whole(const Held *held)
{
    return held->known && !held->is_float && fabsl(held->value) < 0x1p40;
}

Held held_combine(char operation, Held left, Held right)
{
    if (operation == '-' && !right.known && right.factor > 1) {
        return (Held){.modulus = (int64_t)right.factor};
    }
    if (!is_small_whole(&right) || left.known) {
        return (Held){0};
    }
    int64_t whole = (int64_t)right.value;
    switch (operation) {
    case '+': left.offset += right.value; return left;
    case '-': left.offset -= right.value; return left;
    case '^': return (Held){.flips = whole};
    case '*': return (Held){.factor = right.value};
    case '/': return (Held){.divisor = right.value};
    case '>': return (Held){.divisor = ldexpl(1, (int)(whole & 63))};
    case '%': return (Held){.modulus = MAX(whole, 0)};
    case '&': return (Held){.modulus = whole > 0 && !(whole & (whole + 1)) ? whole + 1 : 0};
    default: return (Held){0};
    }
}

/* The x that makes `held` equal to `value`. */
static void solve_for(Terms *terms, const Held *held, Number value, Use use)
{
    value -= held->offset;
    value = held->flips && fabsl(value) < 0x1p62 ? (Number)((int64_t)value ^ held->flips) : value;
    value = held->factor != 0 ? truncl(value / held->factor) : value;
    terms_add(terms, (Term){.value = held->divisor ? value * held->divisor : value,
                            .modulus = held->modulus,
                            .compiled = true,
                            .use = use,
                            .axis = NO_AXIS});
}

/* A divisibility test multiplies by the divisor's inverse modulo 2^32. 0 if this is none. */
static int64_t divisor_with_inverse(Number factor)
{
    uint32_t odd = (uint32_t)(int64_t)factor;
    uint32_t inverse = odd;
    for (int i = 0; i < 4; i++) {
        inverse *= 2 - odd * inverse;
    }
    return odd % 2 && inverse > 1 && inverse < 1 << 16 ? inverse : 0;
}

/* x - (x / d) * d is a remainder, and compilers write it with a negative factor. */
Held held_multiply_add(Held left, Held right, Held addend)
{
    if (!is_small_whole(&right)) {
        return (Held){0};
    }
    if (right.value < 0 && !divisor_with_inverse(right.value)) {
        return (Held){.modulus = (int64_t)-right.value};
    }
    return held_combine('+', held_combine('*', left, right), addend);
}

void held_compare(Terms *terms, Held left, Held right, Use use)
{
    if (left.known == right.known) {
        return;
    }
    Held constant = left.known ? left : right;
    Held other = left.known ? right : left;
    Term term = {.value = constant.value, .compiled = true, .use = use, .axis = NO_AXIS};
    term.is_float = constant.is_float;
    term.modulus = constant.is_float ? 0 : divisor_with_inverse(other.factor);
    if (term.modulus) {
        uint32_t residue = (uint32_t)(int64_t)-other.offset * (uint32_t)term.modulus;
        term.value = residue < term.modulus ? residue : 0;
    }
    if (term.is_float || term.modulus) {
        terms_add(terms, term);
        return;
    }
    solve_for(terms, &other, constant.value, use);
    if (other.offset < 0) {
        solve_for(terms, &other, 0, use); /* the lower end of a range */
    }
}

Held held_float(uint64_t bits, size_t bytes)
{
    float narrow = 0;
    double wide = 0;
    memcpy(&narrow, &(uint32_t){(uint32_t)bits}, sizeof narrow);
    memcpy(&wide, &bits, sizeof wide);
    double value = bytes == sizeof wide ? wide : narrow;
    return (Held){.known = isfinite(value), .is_float = true, .value = value};
}

char meaning_find(const char *mnemonic, const Meaning *meanings)
{
    while (meanings->mnemonic && !text_starts_with(mnemonic, meanings->mnemonic)) {
        meanings++;
    }
    return meanings->operation;
}
