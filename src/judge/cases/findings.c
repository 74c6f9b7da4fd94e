/* How the checks' findings get into the result. */
#include "judge/cases/judge.h"

#include "base/text.h"
#include "run/build/quote.h"

#include <stdarg.h>
#include <stdio.h>

static void record(Judge *judge, CheckId check, CheckStatus status, const Shape *shape,
                   FindingKind kind, const Error *error)
{
    CheckResult *result = &judge->result->checks[check];
    result->kind = kind;
    result->finding = *error;
    result->has_shape = shape != NULL;
    result->shape = shape ? *shape : (Shape){0};
    result->status = status;
    quote_place(&judge->candidate_build, &result->finding, result->quoted, sizeof result->quoted);
}

bool judge_fail(Judge *judge, CheckId check, const Shape *shape, FindingKind kind,
                const Error *error)
{
    Result *result = judge->result;
    if (result->checks[check].status != CHECK_FAILED) {
        record(judge, check, CHECK_FAILED, shape, kind, error);
    }
    if (result->verdict != VERDICT_REJECTED) {
        result->verdict = VERDICT_REJECTED;
        result->failed = check;
    }
    return false;
}

void judge_restate(Judge *judge, const Shape *shape, FindingKind kind, const Error *error)
{
    record(judge, judge->result->failed, CHECK_FAILED, shape, kind, error);
}

/* The status changes only if the check goes on to pass. */
void judge_warn(Judge *judge, CheckId check, const Shape *shape, FindingKind kind,
                const Error *error)
{
    CheckResult *result = &judge->result->checks[check];
    if (result->finding.kind == ERROR_NONE) {
        record(judge, check, result->status == CHECK_PASSED ? CHECK_WARNED : result->status, shape,
               kind, error);
    }
}

/* A check keeps one warning, and an excess over the bound is the gravest about values. */
void judge_warn_of_values(Judge *judge, const Shape *shape, const Difference *difference)
{
    const CheckResult *check = judge_current(judge);
    if (difference->marginal && check->kind == FINDING_IMPRECISE && check->status != CHECK_FAILED) {
        record(judge, judge->check, check->status, shape, difference->kind, &difference->finding);
    }
    judge_warn(judge, judge->check, shape, difference->kind, &difference->finding);
}

bool judge_stop(Judge *judge, const Error *error)
{
    Result *result = judge->result;
    if (!judge->stopped && error->kind == ERROR_INPUT) {
        *judge->error = *error;
    } else if (!judge->stopped) {
        result->undecided = *error;
        quote_place(&judge->candidate_build, &result->undecided, result->undecided_quoted,
                    sizeof result->undecided_quoted);
    }
    judge->stopped = true;
    return false;
}

/* Some faults belong to one check, whichever case shows them. */
static CheckId owner_of(const Judge *judge, FindingKind kind)
{
    switch (kind) {
    case FINDING_BUILD: return CHECK_BUILD;
    case FINDING_BOUNDS:
    case FINDING_WRAP:
    case FINDING_ALIGNMENT: return CHECK_MEMORY;
    case FINDING_RACE:
    case FINDING_STREAM_ORDER:
    case FINDING_SYNC: return CHECK_RACES;
    case FINDING_GUARD: return CHECK_POISON;
    case FINDING_READ_ONLY:
    case FINDING_FORGED: return CHECK_PROVENANCE;
    default: return judge->check;
    }
}

bool judge_fault(Judge *judge, const Shape *shape, const Finding *fault)
{
    if (fault->kind == FINDING_UNDECIDED) {
        return judge_stop(judge, &fault->error);
    }
    CheckId owner = owner_of(judge, fault->kind);
    /* Python code compiles its kernels when it first calls them, so `build` never closes. */
    bool still_open = judge_runs(judge, owner) && (owner >= judge->check || owner == CHECK_BUILD);
    return judge_fail(judge, still_open ? owner : judge->check, shape, fault->kind, &fault->error);
}

bool judge_reject(Judge *judge, const Shape *shape, FindingKind kind, const char *format, ...)
{
    Error error = {.kind = ERROR_CANDIDATE};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.message, sizeof error.message, format, arguments);
    va_end(arguments);
    return judge_fail(judge, judge->check, shape, kind, &error);
}

bool judge_add_context(Judge *judge, const char *format, ...)
{
    CheckResult *result = judge_current(judge);
    char line[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (result->status == CHECK_FAILED) {
        text_append(result->finding.message, sizeof result->finding.message, "\n%s", line);
    }
    return false;
}

void judge_pass(Judge *judge, const char *format, ...)
{
    CheckResult *result = judge_current(judge);
    if (result->cases > 0 && result->void_cases == result->cases) {
        Error error;
        error_format(&error, ERROR_UNSUPPORTED,
                     "the reference overflows or is unstable on every case of %s; "
                     "'within' can keep its inputs where it works",
                     check_name(judge->check));
        judge_stop(judge, &error);
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result->summary, sizeof result->summary, format, arguments);
    va_end(arguments);
    if (result->void_cases > 0) {
        text_append(result->summary, sizeof result->summary, "; %u void", result->void_cases);
    }
    result->status = result->finding.kind == ERROR_NONE ? CHECK_PASSED : CHECK_WARNED;
}

void judge_skip(Judge *judge, const char *format, ...)
{
    CheckResult *result = judge_current(judge);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result->summary, sizeof result->summary, format, arguments);
    va_end(arguments);
}
