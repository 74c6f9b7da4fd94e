/* Summing the sweep up for the result. */
#include "judge/sweep/state.h"

#include "base/file.h"
#include "base/text.h"
#include "judge/sweep/files.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { GAPS_DESCRIBED = 4, LINES_BRIDGED = 3 };

static int compare_gaps(const void *left, const void *right)
{
    const Gap *first = left;
    const Gap *second = right;
    int order = second->whole_kernel - first->whole_kernel;
    order = order ? order : strcmp(first->file, second->file);
    order = order ? order : strcmp(first->function, second->function);
    return order ? order : first->first_line - second->first_line;
}

static Gap gap_at(const Judge *judge, const Statement *statement, bool whole_kernel)
{
    const Build *build = &judge->candidate_build;
    Gap gap = {
        .whole_kernel = whole_kernel, .first_line = statement->line, .last_line = statement->line};
    text_copy(gap.function, sizeof gap.function, statement->function);
    text_copy(gap.file, sizeof gap.file,
              text_equal(statement->file, build->real_source) ? build->source : statement->file);
    text_sanitize(gap.file, sizeof gap.file);
    return gap;
}

static bool is_in_kernel(const Sweep *sweep, size_t index)
{
    return index < sweep->visit_count && sweep->visits[index].statement.in_kernel &&
           sweep->visits[index].statement.line > 0;
}

/* A kernel's statements follow its entry. Returns the index of the last. */
static size_t describe_kernel(const Judge *judge, size_t entry, Gap *gap)
{
    const Sweep *sweep = judge->sweep;
    *gap = gap_at(judge, &sweep->visits[entry].statement, true);
    size_t i = entry + 1;
    for (; is_in_kernel(sweep, i) && text_equal(sweep->visits[i].statement.function, gap->function);
         i++) {
        Gap part = gap_at(judge, &sweep->visits[i].statement, true);
        if (text_equal(gap->file, part.file)) {
            gap->first_line = MIN(gap->first_line ? gap->first_line : INT_MAX, part.first_line);
            gap->last_line = MAX(gap->last_line, part.last_line);
        }
    }
    return i - 1;
}

static bool any_ran_between(const Judge *judge, const Gap *low, const Gap *high)
{
    for (size_t i = 0; i < judge->sweep->visit_count; i++) {
        const Visit *visit = &judge->sweep->visits[i];
        if (visit->reached && visit->statement.line > low->last_line &&
            visit->statement.line < high->first_line &&
            text_equal(visit->statement.function, low->function)) {
            return true;
        }
    }
    return false;
}

static bool continues(const Judge *judge, const Gap *low, const Gap *high)
{
    return !low->whole_kernel && text_equal(low->file, high->file) &&
           text_equal(low->function, high->function) &&
           high->first_line - low->last_line <= LINES_BRIDGED &&
           (high->first_line - low->last_line <= 1 || !any_ran_between(judge, low, high));
}

static void list_gaps(const Judge *judge, Coverage *coverage)
{
    const Sweep *sweep = judge->sweep;
    Arena scratch = {0};
    Gap *gaps = ARENA_NEW(&scratch, Gap, sweep->visit_count - sweep->reached_count);
    size_t count = 0;
    for (size_t i = 0; i < sweep->visit_count; i++) {
        const Visit *visit = &sweep->visits[i];
        if (!visit->reached && visit->statement.line == 0) {
            i = describe_kernel(judge, i, &gaps[count++]);
        } else if (!visit->reached) {
            gaps[count++] = gap_at(judge, &visit->statement, false);
        }
    }
    qsort(gaps, count, sizeof *gaps, compare_gaps);
    for (size_t i = 0; i < count && coverage->gap_count <= MAX_GAPS; i++) {
        Gap gap = gaps[i];
        while (i + 1 < count && continues(judge, &gap, &gaps[i + 1])) {
            gap.last_line = gaps[++i].last_line;
        }
        if (coverage->gap_count++ < MAX_GAPS) {
            coverage->gaps[coverage->gap_count - 1] = gap;
        }
    }
    arena_free(&scratch);
}

static void sum_up(Judge *judge)
{
    const Sweep *sweep = sweep_of(judge);
    Coverage *coverage = &judge->result->coverage;
    *coverage = (Coverage){.statements = (unsigned)(sweep->visit_count + sweep->unlisted_count),
                           .statements_run = (unsigned)sweep->reached_count,
                           .constants = (unsigned)sweep->clue_count,
                           .host_code_read = sweep->host_code_read};
    for (size_t i = 0; i < sweep->visit_count; i++) {
        coverage->statements_observed += sweep->visits[i].observed;
    }
    for (size_t i = 0; i < sweep->clue_count; i++) {
        coverage->untried += sweep->clues[i].untried;
        coverage->untried_compared += sweep->clues[i].untried_compared;
    }
    list_gaps(judge, coverage);
}

/* Those of one template have one name, and follow each other. */
static size_t count_instances(const Coverage *coverage, size_t first)
{
    const Gap *gaps = coverage->gaps;
    size_t end = first + 1;
    while (end < MIN(coverage->gap_count, MAX_GAPS) && gaps[first].whole_kernel &&
           gaps[end].whole_kernel && text_equal(gaps[end].function, gaps[first].function)) {
        end++;
    }
    return end - first;
}

bool coverage_describe_gaps(const Coverage *coverage, char *text, size_t size)
{
    text_copy(text, size, "never run: ");
    size_t next = 0;
    for (size_t i = 0; i < GAPS_DESCRIBED && next < MIN(coverage->gap_count, MAX_GAPS); i++) {
        const Gap *gap = &coverage->gaps[next];
        size_t instances = count_instances(coverage, next);
        next += instances;
        text_append(text, size, "%s", i ? ", " : "");
        if (instances > 1) {
            text_append(text, size, "%zu instances of kernel %s", instances, gap->function);
        } else if (gap->whole_kernel) {
            text_append(text, size, "kernel %s", gap->function);
        } else if (gap->last_line > gap->first_line) {
            text_append(text, size, "%s:%d-%d", path_name(gap->file), gap->first_line,
                        gap->last_line);
        } else {
            text_append(text, size, "%s:%d", path_name(gap->file), gap->first_line);
        }
    }
    text_append(text, size, "%s", coverage->gap_count > next ? " and more" : "");
    return coverage->gap_count > 0;
}

void sweep_add_remarks(Judge *judge)
{
    sum_up(judge);
    const Coverage *coverage = &judge->result->coverage;
    CheckResult *check = judge_current(judge);
    char gaps[256];
    if (coverage->untried > 0) {
        text_append(check->summary, sizeof check->summary,
                    "; the budget cut off cases for %u of %u constants", coverage->untried,
                    coverage->constants);
    }
    if (coverage_describe_gaps(coverage, gaps, sizeof gaps)) {
        text_append(check->summary, sizeof check->summary, "; %s", gaps);
    }
}

static void list_unchecked(const Judge *judge, UncheckedSet *unchecked)
{
    const Sweep *sweep = judge->sweep;
    for (size_t i = 0; i < sweep->visit_count; i++) {
        const Visit *visit = &sweep->visits[i];
        if (!visit->reached && visit->statement.line == 0 && !visit->statement.in_library) {
            unchecked_add(unchecked, UNCHECKED_KERNELS);
        }
    }
    if (sweep->counts_multiprocessors && !sweep->has_tried_cards) {
        unchecked_add(unchecked, UNCHECKED_CARDS);
    }
    DeviceKind kind = judge->candidate.target.kind;
    if ((kind == DEVICE_VIRTUAL || kind == DEVICE_CUDA) &&
        files_ask_for_architecture(&judge->candidate_build)) {
        unchecked_add(unchecked, UNCHECKED_ARCHITECTURES);
    }
}

void sweep_finish(Judge *judge)
{
    sum_up(judge);
    list_unchecked(judge, &judge->result->unchecked);
    arena_free(&judge->sweep->arena);
    free(judge->sweep);
    judge->sweep = NULL;
}
