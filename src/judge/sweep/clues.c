/* Merging the constants of a candidate, and ranking them so that decoys come last. */
#include "judge/sweep/state.h"

#include <math.h>
#include <stdlib.h>

enum { COMMON_SIZES = 8, RECENT_MENTIONS = 3 };

#define ORDER(left, right) (((left) > (right)) - ((left) < (right)))

static int compare_meanings(const Term *first, const Term *second)
{
    int orders[] = {ORDER(fabsl(first->value), fabsl(second->value)),
                    ORDER(first->value, second->value), ORDER(first->modulus, second->modulus),
                    ORDER(first->is_float, second->is_float), ORDER(first->use, second->use)};
    size_t i = 0;
    while (i + 1 < COUNT_OF(orders) && orders[i] == 0) {
        i++;
    }
    return orders[i];
}

static int rank_of(const Term *term)
{
    if (term->use == USE_PLAIN) {
        return 3;
    }
    if (term->compiled) {
        return 0;
    }
    return term->axis != NO_AXIS ? 1 : 2;
}

static int compare_terms(const void *left, const void *right)
{
    const Term *first = left;
    const Term *second = right;
    int order = compare_meanings(first, second);
    return order ? order : ORDER(first->axis, second->axis);
}

static int compare_clues(const void *left, const void *right)
{
    const Term *first = &((const Clue *)left)->term;
    const Term *second = &((const Clue *)right)->term;
    int order = ORDER(rank_of(first), rank_of(second));
    return order ? order : compare_meanings(first, second);
}

static bool is_common_size(Number value)
{
    Number power = exp2l(rintl(log2l(fmaxl(value, 1))));
    return value <= COMMON_SIZES || fabsl(value - power) <= 1;
}

static bool is_distinctive(const Term *term)
{
    Number size = fabsl(term->value);
    if (term->is_float) {
        return size != 0 && size != 1;
    }
    return !is_common_size(size) || (term->modulus && !is_common_size((Number)term->modulus));
}

static void merge_terms(Sweep *sweep, const Terms *terms, Arena *scratch)
{
    Term *sorted = ARENA_NEW(scratch, Term, terms->count);
    for (size_t i = 0; i < terms->count; i++) {
        sorted[i] = terms->items[i];
    }
    qsort(sorted, terms->count, sizeof *sorted, compare_terms);
    sweep->clues = ARENA_NEW(&sweep->arena, Clue, terms->count);
    for (size_t i = 0; i < terms->count; i++) {
        if (i == 0 || compare_meanings(&sorted[i - 1], &sorted[i]) != 0) {
            sweep->clues[sweep->clue_count++] =
                (Clue){.term = sorted[i], .distinctive = is_distinctive(&sorted[i])};
        }
        Term *merged = &sweep->clues[sweep->clue_count - 1].term;
        merged->compiled |= sorted[i].compiled;
        merged->axis = MAX(merged->axis, sorted[i].axis);
    }
    qsort(sweep->clues, sweep->clue_count, sizeof *sweep->clues, compare_clues);
}

/* Merging may have raised the term's rank. */
static Clue *find_clue(const Sweep *sweep, const Term *term)
{
    Clue *found = NULL;
    for (int rank = 0; !found && rank < 3; rank++) {
        Clue wanted = {.term = *term};
        wanted.term.compiled = rank == 0;
        wanted.term.axis = rank == 1 ? 0 : NO_AXIS;
        found = bsearch(&wanted, sweep->clues, sweep->clue_count, sizeof wanted, compare_clues);
    }
    return found;
}

static void add_mention(Sweep *sweep, const Term *term)
{
    Mention mention = {find_clue(sweep, term), term->axis, term->place};
    /* An unrolled loop repeats its comparisons, but `m == 37 && n == 37` needs two of them. */
    size_t repeats = 0;
    for (size_t i = 1; i <= MIN(sweep->mention_count, RECENT_MENTIONS); i++) {
        const Mention *recent = &sweep->mentions[sweep->mention_count - i];
        repeats += recent->clue == mention.clue && recent->axis == mention.axis &&
                   recent->place == mention.place;
    }
    if (repeats < RECENT_MENTIONS) {
        *ARENA_PUSH(&sweep->arena, sweep->mentions, sweep->mention_count) = mention;
    }
}

Sweep *sweep_with_clues(Judge *judge)
{
    Sweep *sweep = sweep_of(judge);
    if (sweep->has_clues) {
        return sweep;
    }
    sweep->has_clues = true;
    Terms terms = {0};
    terms_from_files(&terms, &judge->candidate_build, judge->problem);
    sweep->host_code_read = terms_from_host_code(&terms, &judge->candidate_build);
    const Build *with_ptx =
        judge->observed_build.binary ? &judge->observed_build : &judge->candidate_build;
    terms_from_device_code(&terms, with_ptx);
    terms_from_problem(&terms, &oracle_reference(&judge->oracle)->build, judge->problem);
    merge_terms(sweep, &terms, &terms.arena);
    for (size_t i = 0; i < terms.count; i++) {
        const Term *term = &terms.items[i];
        if (term->use != USE_PLAIN && !term->is_float && (term->value > 0 || term->modulus)) {
            add_mention(sweep, term);
        }
    }
    arena_free(&terms.arena);
    return sweep;
}
