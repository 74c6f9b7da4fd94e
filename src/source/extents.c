#include "source/extents.h"

#include "base/text.h"
#include "base/words.h"

#include <ctype.h>
#include <string.h>

enum { MAX_TERMS = 16 };

/* One summand of an index: something that runs over `range`, times `stride`. */
typedef struct {
    Sizes range; /* none if unknown */
    Sizes stride;
    const Parameter *indices;
} Term;

typedef struct {
    Arena *arena;
    Term items[MAX_TERMS];
    int count;
} Terms;

int sizes_find(const Sizes *sizes, const char *size)
{
    for (int i = 0; i < sizes->count; i++) {
        if (sizes->items[i] && text_equal(sizes->items[i], size)) {
            return i;
        }
    }
    return -1;
}

void sizes_add(Sizes *sizes, const char *size)
{
    if (sizes->count < TENSOR_MAX_RANK) {
        sizes->items[sizes->count++] = size;
    }
}

static Sizes sizes_join(Sizes left, const Sizes *right)
{
    for (int i = 0; i < right->count; i++) {
        sizes_add(&left, right->items[i]);
    }
    return left;
}

static Sizes sizes_without(Sizes sizes, const Sizes *divisor)
{
    for (int i = 0; i < divisor->count; i++) {
        int at = sizes_find(&sizes, divisor->items[i]);
        if (at >= 0) {
            memmove(sizes.items + at, sizes.items + at + 1,
                    (size_t)(--sizes.count - at) * sizeof *sizes.items);
        }
    }
    return sizes;
}

int sizes_varying(const Sizes *sizes)
{
    int count = 0;
    for (int i = 0; i < sizes->count; i++) {
        const char *size = sizes->items[i];
        count += !size || size[strspn(size, "0123456789+-*/%() ")] != '\0';
    }
    return count;
}

static const char *as_text(Arena *arena, const Sizes *sizes, bool enclosed)
{
    Words factors = {0};
    for (int i = 0; i < sizes->count; i++) {
        bool compound = sizes->count > 1 && strchr(sizes->items[i], ' ');
        words_add(arena, &factors, arena_format(arena, compound ? "(%s)" : "%s", sizes->items[i]));
    }
    const char *text = words_join(arena, factors, " * ");
    return enclosed && strchr(text, ' ') ? arena_format(arena, "(%s)", text) : text;
}

/* The factors of a value that depends on the axes alone; none for any other value. */
static Sizes as_sizes(Arena *arena, const Value *value)
{
    if (value && (value->kind == VALUE_NUMBER || value->kind == VALUE_AXIS)) {
        return (Sizes){{value->text}, 1};
    }
    if (value && value->kind == VALUE_VARIABLE && !value->changes) {
        return as_sizes(arena, value->left);
    }
    if (!value || value->kind != VALUE_OPERATION) {
        return (Sizes){0};
    }
    Sizes left = as_sizes(arena, value->left);
    Sizes right = as_sizes(arena, value->right);
    if (left.count == 0 || right.count == 0) {
        return (Sizes){0};
    }
    if (*value->text == '*') {
        return sizes_join(left, &right);
    }
    const char *text =
        arena_format(arena, "%s %s %s", as_text(arena, &left, !strchr("+-", *value->text)),
                     value->text, as_text(arena, &right, true));
    return (Sizes){{text}, 1};
}

/* A loop that stops at min(n, ...) or at n - 1 is still a loop over n. */
static Sizes as_limit(Arena *arena, const Value *value)
{
    if (value && value->kind == VALUE_VARIABLE && !value->changes) {
        return as_limit(arena, value->left);
    }
    if (value && value->kind == VALUE_EITHER) {
        Sizes left = as_limit(arena, value->left);
        return sizes_varying(&left) ? left : as_limit(arena, value->right);
    }
    bool shortened = value && value->kind == VALUE_OPERATION && *value->text == '-' &&
                     value->right->kind == VALUE_NUMBER;
    return as_sizes(arena, shortened ? value->left : value);
}

static Sizes range_of(Arena *arena, const Value *variable)
{
    Sizes best = {0};
    for (size_t i = 0; i < COUNT_OF(variable->limits); i++) {
        Sizes limit = as_limit(arena, variable->limits[i]);
        /* A grid of (n + 255) / 256 blocks says nothing of a buffer's size. */
        bool rounded = variable->text && strchr(as_text(arena, &limit, false), '/');
        if (!rounded && sizes_varying(&limit) > sizes_varying(&best)) {
            best = limit;
        }
    }
    return best;
}

static const Parameter *loaded_from(const Value *value)
{
    while (value && value->kind == VALUE_VARIABLE) {
        value = value->left;
    }
    return value && value->kind == VALUE_ELEMENT ? value->left->owner : NULL;
}

static void add_term(Terms *terms, Term term)
{
    if (terms->count < MAX_TERMS) {
        terms->items[terms->count++] = term;
    }
}

static void collect(Terms *terms, const Value *value, Sizes stride);

/* i / cols, where i < rows * cols, runs over rows. */
static Sizes quotient_range(Arena *arena, const Value *dividend, const Sizes *divisor)
{
    Terms inner = {.arena = arena};
    collect(&inner, dividend, (Sizes){0});
    Sizes rest = sizes_without(inner.items[0].range, divisor);
    bool divides = inner.count == 1 && divisor->count > 0 &&
                   rest.count + divisor->count == inner.items[0].range.count;
    return divides ? rest : (Sizes){0};
}

static void collect_operation(Terms *terms, const Value *value, Sizes stride)
{
    Sizes left = as_sizes(terms->arena, value->left);
    Sizes right = as_sizes(terms->arena, value->right);
    Term term = {.stride = stride};
    if (strchr("+-", *value->text)) {
        collect(terms, value->left, stride);
        collect(terms, value->right, stride);
        return;
    }
    if (*value->text == '*' && right.count > 0) {
        collect(terms, value->left, sizes_join(right, &stride));
        return;
    }
    if (*value->text == '*' && left.count > 0) {
        collect(terms, value->right, sizes_join(left, &stride));
        return;
    }
    if (*value->text == '%' && sizes_varying(&right)) {
        term.range = right;
    } else if (*value->text == '/') {
        term.range = quotient_range(terms->arena, value->left, &right);
    }
    add_term(terms, term);
}

/* A variable that is never tested stands for what it was set to. */
static void collect_variable(Terms *terms, const Value *value, Sizes stride)
{
    Term term = {.stride = stride, .indices = loaded_from(value)};
    if (!value->owner) {
        term.range = range_of(terms->arena, value);
    }
    Sizes start = as_sizes(terms->arena, value->left);
    if (term.range.count || term.indices || !value->left || start.count) {
        add_term(terms, term);
        return;
    }
    collect(terms, value->left, stride);
    if (value->owner && value->changes) {
        add_term(terms, term);
    }
}

static void collect(Terms *terms, const Value *value, Sizes stride)
{
    if (!value || value->kind == VALUE_BUFFER || as_sizes(terms->arena, value).count) {
        return;
    }
    if (value->kind == VALUE_OPERATION) {
        collect_operation(terms, value, stride);
    } else if (value->kind == VALUE_VARIABLE) {
        collect_variable(terms, value, stride);
    } else {
        add_term(terms, (Term){.stride = stride, .indices = loaded_from(value)});
    }
}

/* Of the terms with the widest stride, one with a range; it loses that if another disagrees. */
static Term outermost(const Terms *terms)
{
    Term top = terms->items[0];
    bool disputed = false;
    for (int i = 1; i < terms->count; i++) {
        const Term *term = &terms->items[i];
        int wider = sizes_varying(&term->stride) - sizes_varying(&top.stride);
        if (wider > 0 || (wider == 0 && !top.range.count && !top.indices)) {
            top = *term;
            disputed = false;
        } else if (wider == 0 && term->stride.count == top.stride.count) {
            disputed |= sizes_without(term->range, &top.range).count > 0;
        }
    }
    top.range.count = disputed ? 0 : top.range.count;
    return top;
}

Extents extents_of(Arena *arena, const Value *pointer)
{
    if (pointer->reshaped && pointer->kind != VALUE_VARIABLE && pointer->left) {
        return extents_of(arena, pointer->left);
    }
    Terms terms = {.arena = arena};
    collect(&terms, pointer, (Sizes){0});
    if (terms.count == 0) {
        return (Extents){.sizes = {{"1"}, !pointer->reshaped}};
    }
    Term top = outermost(&terms);
    Extents extents = {top.range.count ? top.range : (Sizes){{NULL}, 1}, top.indices};
    /* Without a range, a constant factor is more likely a tile's size than the buffer's. */
    for (int i = 0; i < top.stride.count; i++) {
        if (top.range.count || !isdigit((unsigned char)*top.stride.items[i])) {
            sizes_add(&extents.sizes, top.stride.items[i]);
        }
    }
    return extents;
}
