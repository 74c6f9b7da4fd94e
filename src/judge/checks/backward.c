/*
 * backward: the gradients agree with the reference's autograd. Each side is first called once to
 * see what gradients it has. Those that are wanted make a second problem (problem/backward.h),
 * which goes through a whole verification of its own, and this file carries the outcome back.
 */
#include "problem/backward.h"
#include "judge/cases/refusals.h"
#include "judge/checks/checks.h"

#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>

enum { REFERENCE_SECONDS = 120 };

/* In a plan, the second verification's fittings are numbered from here on. */
enum { FIRST_FITTING = 1 << 24 };

typedef struct {
    Judge *judge;
    bool is_required; /* by the problem; otherwise the candidate has offered it */
    GradientReport reference;
    GradientReport candidate;
    bool *chosen;      /* for each argument */
    char names[160];   /* of the inputs among those */
    char missing[160]; /* those of them that the candidate gave no gradient */
} Gradients;

static void leave_unchecked(Judge *judge, const char *reason)
{
    unchecked_add(&judge->result->unchecked, UNCHECKED_BACKWARD);
    judge_skip(judge, "%s", reason);
}

/* What the problem does not demand, and cannot be checked, takes nothing from the forward pass. */
static bool give_up(const Gradients *gradients, const Error *error)
{
    leave_unchecked(gradients->judge, error->message);
    if (gradients->is_required || error->kind == ERROR_RESOURCES) {
        judge_stop(gradients->judge, error);
    }
    return false;
}

static bool inspect(Runner *runner, const Trial *trial, CallOptions options, GradientReport *report,
                    Finding *fault)
{
    Outcome outcome = {0};
    bool ran = runner_call(runner, &trial->inputs, &options, &outcome);
    *report = ran ? outcome.gradients : *report;
    *fault = outcome.fault;
    outcome_free(&outcome);
    return ran;
}

/* A backward pass that faults here is left for the second verification to find. */
static bool inspect_candidate(Gradients *gradients, const Trial *trial)
{
    Judge *judge = gradients->judge;
    if (!judge->candidate.python || judge->candidate.python->wants_arrays) {
        return true;
    }
    CallOptions options = judge_call_options(judge, &trial->shape);
    options.observed = false;
    options.inspection = INSPECT_FORWARD;
    Finding fault;
    GradientReport *report = &gradients->candidate;
    report->kind = BACKWARD_UNKNOWN;
    if (inspect(&judge->candidate, trial, options, report, &fault) &&
        report->kind == BACKWARD_OWN && judge->problem->backward != WISH_NO) {
        options.inspection = INSPECT_BACKWARD;
        inspect(&judge->candidate, trial, options, report, &fault);
    }
    return fault.kind != FINDING_UNDECIDED || give_up(gradients, &fault.error);
}

static bool inspect_reference(Gradients *gradients, const Trial *trial)
{
    Runner *runner = &oracle_reference(&gradients->judge->oracle)->runner;
    Finding fault = {0};
    if (!runner->python || runner->python->wants_arrays) {
        error_format(&fault.error, ERROR_INPUT,
                     "only a reference in PyTorch has gradients to compare with");
        return give_up(gradients, &fault.error);
    }
    CallOptions options = {
        .poison = 0xff, .timeout = REFERENCE_SECONDS, .inspection = INSPECT_FORWARD};
    if (inspect(runner, trial, options, &gradients->reference, &fault)) {
        return true;
    }
    fault.error.kind = fault.kind == FINDING_UNDECIDED ? fault.error.kind : ERROR_INPUT;
    error_prefix(&fault.error, "the reference fails under autograd: ");
    return give_up(gradients, &fault.error);
}

static const char *describe_lack(BackwardKind kind)
{
    switch (kind) {
    case BACKWARD_ABSENT: return "it has no backward pass";
    case BACKWARD_LIBRARY:
        return "it has no backward pass of its own; --backward checks autograd's";
    case BACKWARD_RAISES: return "its backward pass only raises";
    case BACKWARD_EMPTY: return "its backward pass gives no gradient";
    default: return "it fails when autograd is on; --backward shows how";
    }
}

/* Autograd follows only `in` buffers, so with none it cannot tell whether there is one. */
static bool hides_backward(const Judge *judge)
{
    bool has_in = false;
    bool has_inout = false;
    for (size_t i = 0; judge->candidate.python && i < judge->problem->argument_count; i++) {
        const Argument *argument = &judge->problem->arguments[i];
        has_in |= argument->role == ROLE_IN && argument_is_differentiable(argument);
        has_inout |= argument->role == ROLE_INOUT && argument_is_differentiable(argument);
    }
    return has_inout && !has_in;
}

static bool is_wanted(const Gradients *gradients)
{
    Judge *judge = gradients->judge;
    const Problem *problem = judge->problem;
    BackwardKind kind = gradients->candidate.kind;
    if (gradients->is_required || (kind == BACKWARD_OWN && problem->backward != WISH_NO)) {
        return true;
    }
    if (kind == BACKWARD_ABSENT && !problem->names_gradients && !hides_backward(judge)) {
        judge_skip(judge, "%s", describe_lack(kind));
        judge_current(judge)->is_moot = true;
    } else {
        leave_unchecked(judge,
                        problem->backward == WISH_NO ? "backward: false" : describe_lack(kind));
    }
    return false;
}

static void add_name(char *list, size_t size, const char *name)
{
    enum { ROOM_FOR_END = 8 };
    if (text_ends_with(list, "...")) {
        return;
    }
    bool fits = strlen(list) + strlen(name) + ROOM_FOR_END < size;
    text_append(list, size, "%s%s", *list ? ", " : "", fits ? name : "...");
}

/* Where nothing says that an input needs a gradient, it may be a target, which gets none. */
static bool choose_input(Gradients *gradients, size_t index)
{
    const Problem *problem = gradients->judge->problem;
    const Argument *argument = &problem->arguments[index];
    bool is_seen = gradients->candidate.kind != BACKWARD_UNKNOWN;
    bool is_given = !is_seen || argument_set_has(&gradients->candidate.linked, index);
    bool can_check = is_given || gradients->is_required;
    if (argument_set_has(&gradients->reference.parameters, index)) {
        can_check = !is_seen || argument_set_has(&gradients->candidate.parameters, index);
    } else if (problem->names_gradients && !argument->requires_gradient) {
        return false;
    }
    if (!can_check) {
        unchecked_add(&gradients->judge->result->unchecked, UNCHECKED_GRADIENTS);
        return false;
    }
    add_name(gradients->names, sizeof gradients->names, argument->name);
    if (!is_given) {
        add_name(gradients->missing, sizeof gradients->missing, argument->name);
    }
    return true;
}

/* A candidate may mark an output, such as attention's log-sum, as having no gradient. */
static bool choose_output(Gradients *gradients, size_t index)
{
    Judge *judge = gradients->judge;
    bool is_marked =
        !gradients->is_required && !argument_set_has(&gradients->candidate.linked, index);
    /* What an `inout` buffer held before gets no gradient on either side. */
    if (is_marked || judge->problem->arguments[index].role == ROLE_INOUT) {
        unchecked_add(&judge->result->unchecked, UNCHECKED_GRADIENTS);
    }
    return !is_marked;
}

static bool choose(Gradients *gradients)
{
    Judge *judge = gradients->judge;
    const Problem *problem = judge->problem;
    gradients->chosen = ARENA_NEW(&judge->arena, bool, problem->argument_count);
    bool has_any = false;
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Argument *argument = &problem->arguments[i];
        bool exists = argument_is_differentiable(argument) &&
                      argument_set_has(&gradients->reference.linked, i);
        has_any |= exists;
        gradients->chosen[i] =
            exists && (argument->role == ROLE_IN ? choose_input : choose_output)(gradients, i);
    }
    if (*gradients->names) {
        return true;
    }
    Error error;
    error_format(&error, has_any ? ERROR_UNSUPPORTED : ERROR_INPUT, "%s",
                 has_any ? "no gradient of the candidate's answers to one of the reference's"
                         : "the reference has no gradients");
    return give_up(gradients, &error);
}

static bool has_backward(const Gradients *gradients)
{
    BackwardKind kind = gradients->candidate.kind;
    return (kind != BACKWARD_ABSENT && kind != BACKWARD_RAISES) ||
           judge_reject(gradients->judge, NULL, FINDING_NO_GRADIENT,
                        "%s\ngradients are wanted for %s; --no-backward leaves them unchecked",
                        describe_lack(kind), gradients->names);
}

static void show_progress(void *context, const Result *inner, CheckId check)
{
    Judge *judge = context;
    const Progress *progress = &judge->options->progress;
    judge_current(judge)->cases = 0;
    for (CheckId each = 0; each <= check; each++) {
        judge_current(judge)->cases += inner->checks[each].cases;
    }
    if (progress->advanced) {
        progress->advanced(progress->context, judge->result,
                           check == CHECK_TIMED_OUTPUTS ? check : CHECK_BACKWARD);
    }
}

static const Plan *recorded_plan(Judge *judge)
{
    const Plan *whole = judge->options->plan;
    Plan *plan = ARENA_NEW(&judge->arena, Plan, 1);
    plan->known = whole && whole->known;
    for (size_t i = 0; plan->known && i < whole->count; i++) {
        if (whole->steps[i].fitting >= FIRST_FITTING) {
            plan->steps[plan->count] = whole->steps[i];
            plan->steps[plan->count++].fitting -= FIRST_FITTING;
        }
    }
    return plan;
}

static void record_plan(Plan *whole, const Plan *plan)
{
    whole->known &= plan->known && whole->count + plan->count <= MAX_PLAN_STEPS;
    for (size_t i = 0; whole->known && i < plan->count; i++) {
        whole->steps[whole->count] = plan->steps[i];
        whole->steps[whole->count++].fitting += FIRST_FITTING;
    }
}

/* Whether its own kernels do the work has been settled, and a backward pass may be PyTorch's. */
static VerifyOptions inner_options(const Gradients *gradients)
{
    Judge *judge = gradients->judge;
    VerifyOptions options = *judge->options;
    options.only &= ~(1U << CHECK_BACKWARD);
    options.allow_library = true;
    options.accepts_unreached |= !gradients->is_required;
    options.whole_lint = false;
    options.lines = NULL;
    options.plan = recorded_plan(judge);
    options.progress = (Progress){.context = judge, .advanced = show_progress};
    if (options.baseline && !(gradients->is_required && path_is_python(options.baseline))) {
        options.baseline = NULL;
    }
    return options;
}

static void adopt_failure(const Gradients *gradients, const Result *inner)
{
    Judge *judge = gradients->judge;
    const CheckResult *failed = &inner->checks[inner->failed];
    judge->result->counterexample = inner->counterexample;
    judge_fail(judge, CHECK_BACKWARD, failed->has_shape ? &failed->shape : NULL, failed->kind,
               &failed->finding);
    text_copy(judge->result->checks[CHECK_BACKWARD].quoted, QUOTED_BYTES, failed->quoted);
    if (*gradients->missing) {
        judge_add_context(judge, "it gives no gradient for %s", gradients->missing);
    }
    if (failed->kind == FINDING_READ_ONLY) {
        judge_add_context(judge, "if callers give that tensor up, --declare overwrites=true");
    }
    judge_add_context(judge, "found by %s, with autograd on%s", check_name(inner->failed),
                      gradients->is_required ? "" : "; --no-backward leaves gradients unchecked");
}

/* A warning that the forward pass had too says nothing new. */
static void adopt_warning(Judge *judge, const Result *inner)
{
    for (CheckId check = 0; check < CHECK_COUNT; check++) {
        const CheckResult *theirs = &inner->checks[check];
        const CheckResult *ours = &judge->result->checks[check];
        if (theirs->status == CHECK_WARNED &&
            (ours->status != CHECK_WARNED || ours->kind != theirs->kind)) {
            judge_warn(judge, CHECK_BACKWARD, theirs->has_shape ? &theirs->shape : NULL,
                       theirs->kind, &theirs->finding);
        }
    }
}

static void adopt_gaps(Result *result, const Result *inner)
{
    result->unchecked |= inner->unchecked & ~(1U << UNCHECKED_KERNELS);
    result->has_unrun_variants |= inner->has_unrun_variants;
    result->shrunk_shapes += inner->shrunk_shapes;
    if (result->refusal.error.kind == ERROR_NONE) {
        result->refusal = inner->refusal;
    }
    if (result_least_reach(inner) < REACHED_SAMPLED) {
        unchecked_add(&result->unchecked, UNCHECKED_BACKWARD_SHAPE);
    }
}

static void adopt_record(Judge *judge, const Result *inner)
{
    Backward *record = &judge->result->backward;
    CheckResult *check = judge_current(judge);
    record->ran = true;
    record->speed = inner->speed;
    record->coverage = inner->coverage;
    record->reach = result_least_reach(inner);
    check->cases = 0;
    for (CheckId each = 0; each < CHECK_COUNT; each++) {
        record->checks[each] = inner->checks[each];
        check->cases += inner->checks[each].cases;
        check->void_cases += inner->checks[each].void_cases;
        check->elements += inner->checks[each].elements;
    }
    record_plan(&judge->result->plan, &inner->plan);
}

/* With --only, a verification is undecided for the checks that it was told to leave out. */
static bool has_passed(const Result *inner, const VerifyOptions *options)
{
    bool was_stopped = false;
    for (CheckId check = 0; check < CHECK_COUNT; check++) {
        was_stopped |= inner->checks[check].cut_short;
    }
    return inner->verdict == VERDICT_ACCEPTED || (options->only && !was_stopped);
}

static void verify_gradients(const Gradients *gradients, const Problem *problem)
{
    Judge *judge = gradients->judge;
    VerifyOptions options = inner_options(gradients);
    Result *inner = allocate_zeroed(sizeof *inner);
    Error error;
    bool has_verdict = judge->verify(problem, &options, inner, &error);
    adopt_record(judge, inner);
    text_copy(judge->result->backward.inputs, sizeof judge->result->backward.inputs,
              gradients->names);
    if (has_verdict && inner->verdict == VERDICT_REJECTED) {
        adopt_failure(gradients, inner);
    } else if (has_verdict && has_passed(inner, &options)) {
        adopt_warning(judge, inner);
        adopt_gaps(judge->result, inner);
        judge_pass(judge, "the gradients of %s, by %s", gradients->names,
                   options.only ? "the checks that --only names" : "every check");
    } else {
        error = has_verdict ? inner->undecided : error;
        error_prefix(&error, "with autograd on, ");
        judge->result->baseline_rejected = inner->baseline_rejected;
        give_up(gradients, &error);
    }
    free(inner);
}

static void derive_and_verify(const Gradients *gradients)
{
    Judge *judge = gradients->judge;
    Problem *forward = ARENA_NEW(&judge->arena, Problem, 1);
    *forward = judge->refusals ? *judge->refusals->narrowing.stated : *judge->problem;
    if (forward->baseline && !(gradients->is_required && path_is_python(forward->baseline))) {
        forward->baseline = NULL;
    }
    const Problem *problem = problem_derive_backward(forward, gradients->chosen, &judge->arena);
    if (!problem) {
        Error error;
        error_format(&error, ERROR_UNSUPPORTED,
                     "with its gradients, the problem has over %d arguments", MAX_ARGUMENTS);
        give_up(gradients, &error);
        return;
    }
    /* The second verification queues for the device anew, and may time it. */
    runner_stop(&judge->candidate);
    runner_stop(&judge->second_opinion);
    device_unlock(&judge->lock);
    verify_gradients(gradients, problem);
}

void check_backward(Judge *judge)
{
    if (judge->problem->gradient_count > 0 || judge->options->is_forward_only) {
        judge_skip(judge, "this verification is part of another");
        return;
    }
    Gradients gradients = {.judge = judge,
                           .is_required = problem_requires_backward(judge->problem)};
    Trial trial = {0};
    bool is_python = judge->candidate.python != NULL;
    bool is_ready = (!(is_python || gradients.is_required) ||
                     judge_draw(judge, &trial, &judge->repeated, FAMILY_TYPICAL, ALL_INPUTS)) &&
                    inspect_candidate(&gradients, &trial) && is_wanted(&gradients) &&
                    inspect_reference(&gradients, &trial) && choose(&gradients) &&
                    has_backward(&gradients);
    trial_free(&trial);
    if (is_ready) {
        derive_and_verify(&gradients);
    }
}

void backward_pass_over(Judge *judge)
{
    if (judge->candidate.python && judge->problem->gradient_count == 0) {
        unchecked_add(&judge->result->unchecked, UNCHECKED_BACKWARD);
    } else {
        judge_current(judge)->is_moot = true;
    }
}

static bool never_launches(const Coverage *coverage, const char *kernel)
{
    bool found = coverage->gap_count > MAX_GAPS;
    for (size_t i = 0; i < MIN(coverage->gap_count, MAX_GAPS); i++) {
        found |= coverage->gaps[i].whole_kernel && text_equal(coverage->gaps[i].function, kernel);
    }
    return found;
}

void backward_add_coverage(Result *result)
{
    Coverage *coverage = &result->coverage;
    const Coverage *inner = &result->backward.coverage;
    if (result->checks[CHECK_BACKWARD].status == CHECK_SKIPPED || inner->statements == 0) {
        return;
    }
    coverage->untried_compared += inner->untried_compared;
    if (coverage->gap_count > MAX_GAPS) {
        return;
    }
    size_t kept = 0;
    bool has_idle_kernel = false;
    for (size_t i = 0; i < coverage->gap_count; i++) {
        Gap gap = coverage->gaps[i];
        if (!gap.whole_kernel || never_launches(inner, gap.function)) {
            coverage->gaps[kept++] = gap;
            has_idle_kernel |= gap.whole_kernel;
        }
    }
    coverage->gap_count = kept;
    if (!has_idle_kernel) {
        result->unchecked &= ~(1U << UNCHECKED_KERNELS);
    }
}
