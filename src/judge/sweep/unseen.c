/* Telling the device code that has led to compared values from the code that has not. */
#include "judge/sweep/state.h"

#include "run/call/statements.h"

#include <stdlib.h>

static int compare_names(const void *left, const void *right)
{
    uint64_t first = *(const uint64_t *)left;
    uint64_t second = *(const uint64_t *)right;
    return (first > second) - (first < second);
}

bool code_set_has(const CodeSet *set, uint64_t name)
{
    return set->count > 0 && bsearch(&name, set->names, set->count, sizeof name, compare_names);
}

static void sort_names(CodeSet *set)
{
    if (set->count > 0) {
        qsort(set->names, set->count, sizeof *set->names, compare_names);
    }
}

static bool has_bit(const uint8_t *bits, size_t index)
{
    return bits[index / 8] >> index % 8 & 1;
}

/* The device may have linked more kernels since the call, or have begun again in another order. */
static bool learn_ways(Sweep *sweep, Runner *runner, const Reached *reached)
{
    if (reached->way_list == sweep->way_list) {
        return true;
    }
    size_t count = 0;
    uint64_t *ways = runner_list_ways(runner, &sweep->arena, &count);
    count = MIN(count, reached->way_count);
    uint64_t list = 0;
    for (size_t i = 0; i < count; i++) {
        list = random_mix(list + ways[i]);
    }
    if (list != reached->way_list) {
        return false;
    }
    sweep->way_list = list;
    sweep->ways = ways;
    sweep->way_count = count;
    return true;
}

static CodeSet find_ways(Sweep *sweep, Runner *runner, const Reached *reached, Arena *arena)
{
    CodeSet found = {0};
    bool is_listed = learn_ways(sweep, runner, reached);
    for (size_t i = 0; is_listed && i < sweep->way_count; i++) {
        if (has_bit(reached->way_bits, i) && !code_set_has(&sweep->taken, sweep->ways[i])) {
            *ARENA_PUSH(arena, found.names, found.count) = sweep->ways[i];
        }
    }
    return found;
}

void sweep_note_ways(Sweep *sweep, Runner *runner, const Reached *reached)
{
    Arena scratch = {0};
    CodeSet found = find_ways(sweep, runner, reached, &scratch);
    for (size_t i = 0; i < found.count; i++) {
        *ARENA_PUSH(&sweep->arena, sweep->taken.names, sweep->taken.count) = found.names[i];
    }
    if (found.count > 0) {
        sort_names(&sweep->taken);
    }
    arena_free(&scratch);
}

/* An entry is left out: Triton compiles a kernel anew for sizes that change none of its lines. */
static CodeSet find_statements(Sweep *sweep, Runner *runner, const Reached *reached, Arena *arena)
{
    CodeSet found = {0};
    bool is_listed = reached->count > 0 && sweep_learn_list(sweep, runner, reached);
    for (size_t i = 0; is_listed && i < sweep->listed_count; i++) {
        const Visit *visit = &sweep->visits[sweep->listed[i]];
        if (has_bit(reached->bits, i) && !visit->reached && visit->statement.line > 0) {
            *ARENA_PUSH(arena, found.names, found.count) = sweep->listed[i];
        }
    }
    return found;
}

CodeSet sweep_find_unseen(Judge *judge, Runner *runner, const Outcome *outcome, CodeKind kind,
                          Arena *arena)
{
    Sweep *sweep = sweep_of(judge);
    const Reached *reached = &outcome->device.reached;
    CodeSet found = kind == CODE_WAYS ? find_ways(sweep, runner, reached, arena)
                                      : find_statements(sweep, runner, reached, arena);
    sort_names(&found);
    return found;
}

void sweep_drop_seen(Judge *judge, CodeKind kind, CodeSet *set)
{
    const Sweep *sweep = sweep_of(judge);
    size_t kept = 0;
    for (size_t i = 0; i < set->count; i++) {
        uint64_t name = set->names[i];
        bool is_seen =
            kind == CODE_WAYS ? code_set_has(&sweep->taken, name) : sweep->visits[name].reached;
        if (!is_seen) {
            set->names[kept++] = name;
        }
    }
    set->count = kept;
}
