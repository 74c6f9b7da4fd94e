#include "judge/result/result.h"

const char *check_name(CheckId check)
{
#define AS_NAME(name, spelling, function, required) spelling,
    static const char *const names[CHECK_COUNT] = {CHECKS(AS_NAME)};
#undef AS_NAME
    return names[check];
}

const char *lint_name(LintId lint)
{
#define AS_NAME(name, spelling, impostor) spelling,
    static const char *const names[LINT_COUNT] = {LINTS(AS_NAME)};
#undef AS_NAME
    return names[lint];
}

static double share_of(uint64_t own, uint64_t other)
{
    return own == 0 ? 0 : (double)own / ((double)own + (double)other);
}

double work_own_flops(const Work *work)
{
    return share_of(work->kernels.flops, work->library.counts.flops);
}

double work_own_bytes(const Work *work)
{
    const Counts *library = &work->library.counts;
    return share_of(work->kernels.bytes_read + work->kernels.bytes_written,
                    library->bytes_read + library->bytes_written);
}

bool result_has_lint(const Result *result, CheckStatus status)
{
    bool found = false;
    for (LintId lint = 0; lint < LINT_COUNT; lint++) {
        found |= result->lints[lint].status == status;
    }
    return found;
}

const char *reach_name(ShapeReach reach)
{
    static const char *const names[] = {"none", "paths", "sampled", "whole"};
    return names[reach];
}

ShapeReach result_least_reach(const Result *result)
{
    ShapeReach least = result->stated[0].how;
    for (size_t i = 1; i < result->stated_count; i++) {
        least = MIN(least, result->stated[i].how);
    }
    return least;
}

static bool has_reach(const Result *result, ShapeReach reach)
{
    bool found = result->stated[0].how == reach;
    for (size_t i = 1; i < result->stated_count; i++) {
        found |= result->stated[i].how == reach;
    }
    return found;
}

/* What `scale` misses has names of its own, and timed outputs are not missing if none were timed.
 */
size_t result_unchecked(const Result *result, const char *names[MAX_UNCHECKED])
{
    size_t count = 0;
    for (CheckId check = 0; check < CHECK_SCALE; check++) {
        bool backward_lacks = result->checks[CHECK_BACKWARD].status != CHECK_SKIPPED &&
                              result->verdict != VERDICT_REJECTED &&
                              result->backward.checks[check].status == CHECK_SKIPPED &&
                              !result->backward.checks[check].is_moot;
        if (result->checks[check].status == CHECK_SKIPPED || backward_lacks) {
            names[count++] = check_name(check);
        }
    }
    if (has_reach(result, REACHED_NONE)) {
        names[count++] = "timed_shape";
    }
    if (has_reach(result, REACHED_PATHS)) {
        names[count++] = "timed_shape_values";
    }
    if (result->shrunk_shapes > 0) {
        names[count++] = "largest_shapes";
    }
    if (result->refusal.error.kind != ERROR_NONE) {
        names[count++] = "refused_shapes";
    }
    if (result->has_unrun_variants) {
        names[count++] = "autotune_configurations";
    }
    if (result->has_other_dtypes) {
        names[count++] = "other_dtypes";
    }
    if (result->coverage.untried_compared > 0) {
        names[count++] = "constants";
    }
    for (Unchecked what = 0; what < UNCHECKED_COUNT; what++) {
        if (result->unchecked >> what & 1) {
            names[count++] = unchecked_name(what);
        }
    }
    return count;
}
