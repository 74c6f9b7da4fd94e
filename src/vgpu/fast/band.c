/*
 * A tensor core's sums (ops/tensor_sum.h) for a band (ops/band.h), bit for bit.
 *
 * A vector holds one element from each of several rows, and B's elements are broadcast. So a term
 * is two multiplications, a truncation and an addition of integers; adder.h does the rest.
 *
 * A layer is the four words of a square's line, each as a Pair. Squares of bytes make two layers.
 */
#include "vgpu/fast/adder.h"
#include "vgpu/fast/select.h"
#include "vgpu/ops/tensor_sum.h"

#include <math.h>
#include <sys/param.h>

#define FOUR_TIMES(i) _Pragma("GCC unroll 4") for (size_t i = 0; (i) < 4; (i)++)

/* The band's rows make so many vectors. */
enum { PARTS = BAND_ROWS / VECTOR_WORDS, MAX_LAYERS = MAX_BAND_DEPTH / (2 * LINE_WORDS) };

typedef struct {
    Pair pairs[LINE_WORDS];
} RowLayer;

/* By column, then by word. */
typedef struct {
    alignas(64) float low[SQUARE_WORDS];
    float high[SQUARE_WORDS];
    uint32_t exponents[SQUARE_WORDS];
} ColumnLayer;

typedef struct {
    const Band *band;
    unsigned depth;        /* in squares */
    unsigned layers;       /* along all of k */
    unsigned group_layers; /* that are added at once */
    AdderRule rule;
    RowLayer rows[PARTS][MAX_LAYERS];
    ColumnLayer columns[MAX_LAYERS];
} Work;

/* Some rows' sums in the even columns of eight, or in the odd ones. */
typedef struct {
    Floats sums[4];
    Integers shifts[4]; /* only if they are scaled */
    unsigned part;
    unsigned parity;
} Patch;

INLINE uint32_t *place_in_band(Square *upper, Square *lower, unsigned part, size_t vector)
{
    size_t word = (part * 4 + vector) * VECTOR_WORDS;
    return (uint32_t *)(word < SQUARE_WORDS ? upper : lower) + word % SQUARE_WORDS;
}

/* Vector j gets word j of some lines of two squares. The lines come in the order of row_in_band. */
INLINE void load_words(Words words[4], Square *upper, Square *lower, unsigned part)
{
    FOUR_TIMES (i) {
        words[i] = words_load(place_in_band(upper, lower, part, i));
    }
    words_transpose(words);
}

INLINE void store_words(Words words[4], Square *upper, Square *lower, unsigned part)
{
    words_transpose(words);
    FOUR_TIMES (i) {
        words_store(place_in_band(upper, lower, part, i), words[i]);
    }
}

static unsigned row_in_band(unsigned part, unsigned lane)
{
    return part * VECTOR_WORDS + lane % 4 * (VECTOR_WORDS / 4) + lane / 4;
}

/* These four return whether any element is wild; see pairs.h. */
INLINE bool split_rows_of(Work *work, PtxType type, unsigned per_square)
{
    const Band *band = work->band;
    NarrowFormat format = format_at_hand(type);
    Shorts wildness = {0};
    for (size_t layer = 0; layer < work->layers; layer++) {
        Square *const *squares = &band->a[layer / per_square * 2];
        for (unsigned part = 0; part < PARTS; part++) {
            Words words[4];
            load_words(words, squares[0], squares[1], part);
            FOUR_TIMES (j) {
                Pair pair = pair_of(words[j] >> layer % per_square * 8, type, format);
                wildness |= wildness_of(pair.exponents, format);
                work->rows[part][layer].pairs[j] = pair;
            }
        }
    }
    return any_wild(wildness);
}

INLINE bool split_columns_of(Work *work, Square *const *squares, PtxType type, unsigned per_square)
{
    NarrowFormat format = format_at_hand(type);
    Shorts wildness = {0};
    for (size_t layer = 0; layer < work->layers; layer++) {
        const uint32_t *words = (const uint32_t *)squares[layer / per_square];
        ColumnLayer *columns = &work->columns[layer];
        for (size_t i = 0; i < SQUARE_WORDS; i += VECTOR_WORDS) {
            Pair pair = pair_of(words_load(words + i) >> layer % per_square * 8, type, format);
            words_store(&columns->low[i], (Words)pair.low);
            words_store(&columns->high[i], (Words)pair.high);
            words_store(&columns->exponents[i], pair.exponents);
            wildness |= wildness_of(pair.exponents, format);
        }
    }
    return any_wild(wildness);
}

static bool split_rows(Work *work)
{
    PtxType type = work->band->product->a.type;
    switch (type) {
    case PTX_F16: return split_rows_of(work, PTX_F16, 1);
    case PTX_BF16: return split_rows_of(work, PTX_BF16, 1);
    case PTX_TF32: return split_rows_of(work, PTX_TF32, 1);
    default: return split_rows_of(work, type, work->layers / work->depth);
    }
}

static bool split_columns(Work *work, Square *const *squares)
{
    PtxType type = work->band->product->b.type;
    switch (type) {
    case PTX_F16: return split_columns_of(work, squares, PTX_F16, 1);
    case PTX_BF16: return split_columns_of(work, squares, PTX_BF16, 1);
    case PTX_TF32: return split_columns_of(work, squares, PTX_TF32, 1);
    default: return split_columns_of(work, squares, type, work->layers / work->depth);
    }
}

static void negate_rows(Work *work)
{
    for (size_t i = 0; i < (size_t)PARTS * work->layers; i++) {
        FOUR_TIMES (j) {
            Pair *pair = &work->rows[i % PARTS][i / PARTS].pairs[j];
            pair->low = -pair->low;
            pair->high = -pair->high;
        }
    }
}

/* The layers whose terms are added at once, for one patch. */
typedef struct {
    const RowLayer *rows;
    const ColumnLayer *columns;
    size_t layers;
    size_t first_word; /* of the patch, in a ColumnLayer */
} Terms;

INLINE Terms terms_of(const Work *work, const Patch *patch, size_t first, size_t layers)
{
    return (Terms){&work->rows[patch->part][first], &work->columns[first], layers,
                   (size_t)patch->parity * LINE_WORDS};
}

INLINE size_t word_of(const Terms *terms, size_t column, size_t j)
{
    return terms->first_word + column * 2 * LINE_WORDS + j;
}

INLINE void find_largest(const Terms *terms, int32_t least, Shorts halves[4])
{
    FOUR_TIMES (i) {
        halves[i] = (Shorts){0} + (int16_t)least;
    }
    for (size_t layer = 0; layer < terms->layers; layer++) {
        FOUR_TIMES (j) {
            Shorts own = (Shorts)terms->rows[layer].pairs[j].exponents;
            FOUR_TIMES (i) {
                Words other = (Words){0} + terms->columns[layer].exponents[word_of(terms, i, j)];
                halves[i] = shorts_max(halves[i], own + (Shorts)other);
            }
        }
    }
}

/* Of tf32, a word has one element and not a pair. */
INLINE void add_terms(const Terms *terms, bool are_paired, Adder adders[4])
{
    for (size_t layer = 0; layer < terms->layers; layer++) {
        const ColumnLayer *columns = &terms->columns[layer];
        FOUR_TIMES (i) {
            Words total = {0};
            FOUR_TIMES (j) {
                const Pair *own = &terms->rows[layer].pairs[j];
                size_t word = word_of(terms, i, j);
                total += floats_truncate(own->low * columns->low[word] * adders[i].scale);
                if (are_paired) {
                    total += floats_truncate(own->high * columns->high[word] * adders[i].scale);
                }
            }
            adders[i].total += total;
            adders[i].coarse += (Integers)total >> 4;
        }
    }
}

/* Leaves the patch as it was if it returns false. */
INLINE bool sum_plainly_as(const Work *work, Patch *patch, size_t group_layers, bool are_paired)
{
    Floats sums[4];
    Words highest = {0};
    Words smallness = {0};
    FOUR_TIMES (i) {
        sums[i] = patch->sums[i];
        smallness = words_max(smallness, smallness_of(sums[i]));
    }
    size_t first = 0;
    do {
        Terms terms = terms_of(work, patch, first, group_layers);
        Shorts halves[4];
        Adder adders[4];
        find_largest(&terms, work->rule.least - work->rule.rebias, halves);
        FOUR_TIMES (i) {
            adders[i] = plain_begin(&work->rule, sums[i], halves[i]);
        }
        add_terms(&terms, are_paired, adders);
        FOUR_TIMES (i) {
            sums[i] = plain_end(&work->rule, &adders[i], &highest);
        }
        first += group_layers;
    } while (first < work->layers);
    if (!plain_holds(highest, smallness)) {
        return false;
    }
    FOUR_TIMES (i) {
        patch->sums[i] = sums[i];
    }
    return true;
}

static __attribute__((noinline)) bool sum_plainly(const Work *work, Patch *patch)
{
    if (work->band->bits == 32) {
        return sum_plainly_as(work, patch, work->group_layers, false);
    }
    return work->group_layers == 2 ? sum_plainly_as(work, patch, 2, true)
                                   : sum_plainly_as(work, patch, work->group_layers, true);
}

/* By the definition, unless the operands have a NaN. */
static __attribute__((noinline, cold)) Floats mend(const Work *work, const Patch *patch,
                                                   size_t column, Floats sums)
{
    const Band *band = work->band;
    size_t per_word = band->bits == 32 ? 1 : 2;
    size_t depth = band->product->shape.k;
    Floats rows[MAX_BAND_DEPTH];
    float others[MAX_BAND_DEPTH];
    Floats start = patch->sums[column];
    Integers shifts = work->rule.is_scaled ? patch->shifts[column] : (Integers){0};
    Integers has_nan = floats_are_nan(start) | (shifts > EXPONENT_OF_SPECIAL);
    for (size_t k = 0; k < depth; k++) {
        size_t layer = k / per_word / LINE_WORDS;
        size_t j = k / per_word % LINE_WORDS;
        const Pair *own = &work->rows[patch->part][layer].pairs[j];
        const ColumnLayer *columns = &work->columns[layer];
        size_t word = (2 * column + patch->parity) * LINE_WORDS + j;
        rows[k] = k % per_word ? own->high : own->low;
        others[k] = k % per_word ? columns->high[word] : columns->low[word];
        has_nan |= floats_are_nan(rows[k]) | -(isnan(others[k]) != 0);
    }
    for (int lane = 0; lane < VECTOR_WORDS; lane++) {
        if (has_nan[lane]) {
            sums[lane] = float_from_bits(~SIGN_BIT);
        } else if (isnan(sums[lane])) {
            float row[MAX_BAND_DEPTH];
            for (size_t k = 0; k < depth; k++) {
                row[k] = rows[k][lane];
            }
            SumRule rule = band->rule;
            rule.shift = shifts[lane];
            sums[lane] = tensor_sum_element(band->product, &rule, row, others, 1, start[lane]);
        }
    }
    return sums;
}

static __attribute__((noinline)) void sum_carefully(const Work *work, Patch *patch)
{
    Floats sums[4] = {patch->sums[0], patch->sums[1], patch->sums[2], patch->sums[3]};
    for (size_t first = 0; first < work->layers; first += work->group_layers) {
        Terms terms = terms_of(work, patch, first, work->group_layers);
        Shorts halves[4];
        Adder adders[4];
        find_largest(&terms, EXPONENT_OF_ZERO, halves);
        FOUR_TIMES (i) {
            adders[i] = careful_begin(&work->rule, sums[i], halves[i], &patch->shifts[i]);
        }
        add_terms(&terms, true, adders);
        FOUR_TIMES (i) {
            sums[i] = careful_end(&work->rule, &adders[i]);
        }
    }
    /* Every other sum is far too small for these to overflow. */
    bool any_marked = integers_any(floats_are_nan((sums[0] + sums[1]) + (sums[2] + sums[3])));
    FOUR_TIMES (i) {
        patch->sums[i] = any_marked ? mend(work, patch, i, sums[i]) : sums[i];
    }
}

/* A scale is a biased exponent, or a NaN, which makes the shift greater than any exponent. */
static int32_t shift_of(const Product *product, MatrixRole role, size_t line)
{
    enum { NOT_A_NUMBER = 255 };
    int32_t scale = product->scales.of[role][line][0];
    return scale == NOT_A_NUMBER ? 4 * EXPONENT_OF_SPECIAL : scale - 127;
}

static void find_shifts(const Band *band, size_t block, Patch patches[2])
{
    Integers own = {0};
    for (unsigned lane = 0; lane < VECTOR_WORDS; lane++) {
        own[lane] =
            shift_of(band->product, ROLE_A, band->first_row + row_in_band(patches->part, lane));
    }
    for (size_t column = 0; column < SQUARE_SIDE; column++) {
        patches[column % 2].shifts[column / 2] =
            own + shift_of(band->product, ROLE_B, block * SQUARE_SIDE + column);
    }
}

/* Eight columns of f32 are four squares: the upper rows' even and odd ones, then the lower rows'.
 */
INLINE void load_sums(const Band *band, size_t block, unsigned part, Patch patches[2])
{
    Words words[2][4] = {{{0}}};
    if (band->c && band->product->c.type == PTX_F16) {
        load_words(words[0], band->c[2 * block], band->c[2 * block + 1], part);
        FOUR_TIMES (j) {
            widen_f16(words[0][j], (Floats *)&words[0][j], (Floats *)&words[1][j]);
        }
    } else if (band->c) {
        load_words(words[0], band->c[4 * block], band->c[4 * block + 2], part);
        load_words(words[1], band->c[4 * block + 1], band->c[4 * block + 3], part);
    }
    for (unsigned parity = 0; parity < 2; parity++) {
        patches[parity].part = part;
        patches[parity].parity = parity;
        FOUR_TIMES (j) {
            patches[parity].sums[j] = (Floats)words[parity][j];
        }
    }
}

INLINE void store_sums(const Band *band, size_t block, unsigned part, const Patch patches[2])
{
    Words words[4];
    if (band->product->d.type == PTX_F16) {
        FOUR_TIMES (j) {
            words[j] = narrow_to_f16(patches[0].sums[j]) | narrow_to_f16(patches[1].sums[j]) << 16;
        }
        store_words(words, band->d[2 * block], band->d[2 * block + 1], part);
        return;
    }
    for (size_t parity = 0; parity < 2; parity++) {
        FOUR_TIMES (j) {
            words[j] = (Words)patches[parity].sums[j];
        }
        store_words(words, band->d[4 * block + parity], band->d[4 * block + 2 + parity], part);
    }
}

static void plan(Work *work, const Band *band)
{
    const Product *product = band->product;
    const SumRule *rule = &band->rule;
    unsigned layer_shift = band->bits == 32 ? 2 : 3;
    work->band = band;
    work->depth = product->shape.k * band->bits / (8 * LINE_BYTES);
    work->layers = product->shape.k >> layer_shift;
    work->group_layers = rule->terms >> layer_shift;
    work->rule =
        (AdderRule){.rebias = BIAS - exponent_bias(format_at_hand(product->a.type)) -
                              exponent_bias(format_at_hand(product->b.type)),
                    .least = MAX(BIAS + rule->least_exponent, LOWEST),
                    .aligned_bits = rule->aligned_bits,
                    .kept = UINT32_MAX << (23 - rule->result_bits),
                    /* A product's significand is less than four. */
                    .is_wide = (uint64_t)rule->terms << (rule->aligned_bits + 2) > 1ULL << 31,
                    .is_scaled = product->scales.count > 0,
                    .sums_f16 = product->d.type == PTX_F16};
}

void VARIANT(band_sum)(const Band *band)
{
    Work work;
    plan(&work, band);
    const AdderRule *rule = &work.rule;
    bool needs_care = split_rows(&work) || rule->is_wide || rule->is_scaled || rule->sums_f16;
    if (band->product->negated) {
        negate_rows(&work);
    }
    for (size_t block = 0; block < band->product->shape.n / SQUARE_SIDE; block++) {
        Patch patches[PARTS][2];
        bool is_plain = !split_columns(&work, &band->b[block * work.depth]) && !needs_care;
#pragma GCC unroll 2
        for (unsigned part = 0; part < PARTS; part++) {
            load_sums(band, block, part, patches[part]);
        }
        for (unsigned part = 0; rule->is_scaled && part < PARTS; part++) {
            find_shifts(band, block, patches[part]);
        }
        for (Patch *patch = (Patch *)patches; patch < (Patch *)(patches + PARTS); patch++) {
            if (!is_plain || !sum_plainly(&work, patch)) {
                sum_carefully(&work, patch);
            }
        }
#pragma GCC unroll 2
        for (unsigned part = 0; part < PARTS; part++) {
            store_sums(band, block, part, patches[part]);
        }
    }
}
