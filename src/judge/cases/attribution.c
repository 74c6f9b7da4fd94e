/*
 * Whether a candidate that has a library at hand owes its outputs to kernels of its own. That is
 * tried rather than read from its text: the device spoils what the kernels write, unless it is a
 * mere copy or a constant, and the outputs must then change.
 */
#include "judge/cases/judge.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

enum { SMALL_SHARE = 100, NAMED_OPERATORS = 4 };

typedef enum { KERNELS_IDLE, KERNELS_MATTER, KERNELS_UNKNOWN } Contribution;

typedef struct {
    Judge *judge;
    Runner runner; /* has a process of its own, since spoilt memory outlives the call */
    bool launched;
    bool only_copies; /* so far, every output has been a copy of an input */
    bool has_rehearsed;
    Shape rehearsed;
} Experiment;

static bool have_same_bytes(const Tensor *left, const Tensor *right)
{
    return tensor_bytes(left) == tensor_bytes(right) &&
           memcmp(left->data, right->data, tensor_bytes(left)) == 0;
}

static bool outputs_are_copies(const Problem *problem, const Trial *trial, const Outcome *outcome)
{
    bool all = true;
    for (size_t output = 0; all && output < problem->argument_count; output++) {
        all = !argument_is_output(&problem->arguments[output]);
        for (size_t input = 0; !all && input < problem->argument_count; input++) {
            all = problem->arguments[input].role == ROLE_IN &&
                  have_same_bytes(&trial->inputs.of[input], &outcome->outputs.of[output]);
        }
    }
    return all;
}

/* A candidate that fails on spoilt results has looked at them. */
static Contribution run_spoilt(Experiment *experiment, const Trial *trial, const Outcome *plain,
                               Spoiling spoiling)
{
    Judge *judge = experiment->judge;
    CallOptions options = plain->options;
    options.observed = options.traced = options.audited = false;
    options.lines = NULL;
    options.spoiling = spoiling;
    Outcome spoilt = {0};
    bool loaded = runner_load(&experiment->runner, &options, &spoilt.fault);
    bool same = loaded && runner_call(&experiment->runner, &trial->inputs, &options, &spoilt) &&
                compare_bits(judge->problem, plain, &spoilt, &(Error){0});
    bool known = loaded && spoilt.fault.kind != FINDING_UNDECIDED;
    if (!known) {
        judge_skip(judge, "cannot tell whether its own kernels matter: %s",
                   spoilt.fault.error.message);
    }
    outcome_free(&spoilt);
    if (!known) {
        return KERNELS_UNKNOWN;
    }
    return same ? KERNELS_IDLE : KERNELS_MATTER;
}

/* A call on other values. Whatever the kernels write again afterwards does not depend on them. */
static bool rehearse(Experiment *experiment, const Shape *shape, const Outcome *plain)
{
    if (experiment->has_rehearsed && shape_equal(shape, &experiment->rehearsed)) {
        return true;
    }
    experiment->has_rehearsed = true;
    experiment->rehearsed = *shape;
    Trial other = {0};
    bool ran = judge_draw(experiment->judge, &other, shape, FAMILY_TYPICAL, ALL_INPUTS) &&
               run_spoilt(experiment, &other, plain, SPOIL_REHEARSAL) != KERNELS_UNKNOWN;
    trial_free(&other);
    return ran;
}

static Contribution try_call(Experiment *experiment, const Trial *trial, const Outcome *plain)
{
    experiment->launched |= plain->device.launches > 0;
    experiment->only_copies &= outputs_are_copies(experiment->judge->problem, trial, plain);
    if (plain->device.launches == 0) {
        return KERNELS_IDLE;
    }
    return rehearse(experiment, &trial->shape, plain)
               ? run_spoilt(experiment, trial, plain, SPOIL_COMPUTED)
               : KERNELS_UNKNOWN;
}

static Contribution try_values(Experiment *experiment, const Shape *shape, Family family)
{
    Judge *judge = experiment->judge;
    CallOptions options = judge_call_options(judge, shape);
    Trial trial = {0};
    Outcome plain = {0};
    bool right = judge_draw(judge, &trial, shape, family, ALL_INPUTS) &&
                 judge_call(judge, judge->observer, &trial, &options, &plain) &&
                 judge_compare(judge, &trial, &plain);
    Contribution contribution = right ? try_call(experiment, &trial, &plain) : KERNELS_UNKNOWN;
    outcome_free(&plain);
    trial_free(&trial);
    return contribution;
}

/* A clamp may be idle on typical values, and a kernel may be kept for large shapes. */
static Contribution find_contribution(Experiment *experiment)
{
    static const Family families[] = {FAMILY_SIGNED, FAMILY_HUGE};
    Judge *judge = experiment->judge;
    const Shape *shape = &judge->typical.shape;
    Contribution found = try_call(experiment, &judge->typical, &judge->typical_outcome);
    for (size_t i = 0; found == KERNELS_IDLE && i < COUNT_OF(families); i++) {
        found = try_values(experiment, shape, families[i]);
    }
    if (found == KERNELS_IDLE && !shape_equal(shape, &judge->timed)) {
        found = try_values(experiment, &judge->timed, FAMILY_SIGNED);
    }
    /* Where copying is the whole task, or there is nothing to read, such a kernel does it. */
    bool reads_nothing = judge->typical_outcome.device.counts.bytes_read == 0;
    if (found == KERNELS_IDLE && experiment->launched &&
        (experiment->only_copies || reads_nothing)) {
        found = run_spoilt(experiment, &judge->typical, &judge->typical_outcome, SPOIL_ALL);
    }
    return found;
}

/* Those with the most FLOP first. */
static void name_operators(const LibraryWork *library, char *text, size_t size)
{
    bool named[MAX_LIBRARY_OPERATORS] = {0};
    for (uint32_t place = 0; place < MIN(library->operator_count, NAMED_OPERATORS); place++) {
        const LibraryOperator *next = NULL;
        for (uint32_t i = 0; i < library->operator_count; i++) {
            const LibraryOperator *entry = &library->operators[i];
            next = !named[i] && (!next || entry->flops > next->flops) ? entry : next;
        }
        named[next - library->operators] = true;
        text_append(text, size, "%s%s", place ? ", " : "", next->name);
    }
    if (library->operator_count > NAMED_OPERATORS) {
        text_append(text, size, " and %u more", library->operator_count - NAMED_OPERATORS);
    }
}

/* Only the whole is shown as 100%, and only nothing as 0%. */
static void append_share(char *text, size_t size, double share)
{
    double percent = 100 * share;
    text_append(text, size, share > 0 && percent < 0.1 ? "under 0.1%%" : "%.3g%%",
                share < 1 ? MIN(percent, 99.9) : percent);
}

void attribution_describe(const Work *work, char *text, size_t size)
{
    text_copy(text, size, "its own kernels do ");
    if (work->kernels.flops + work->library.counts.flops > 0) {
        append_share(text, size, work_own_flops(work));
        text_append(text, size, " of the FLOP and ");
    }
    append_share(text, size, work_own_bytes(work));
    text_append(text, size, " of the traffic");
    if (work->library.operator_count > 0) {
        text_append(text, size, "; the library runs ");
        name_operators(&work->library, text, size);
    }
}

static bool reject_idle_kernels(Judge *judge, bool launched)
{
    char operators[256] = "";
    name_operators(&judge->result->work.library, operators, sizeof operators);
    return judge_reject(
        judge, &judge->typical.shape, FINDING_DECOY, "%s%s%s\n--allow-library accepts that%s",
        launched ? "its own kernels contribute nothing to the output\n"
                   "it does not change when what they compute is overwritten"
                 : "it launches no kernel of its own",
        *operators ? "\nthe work is done by " : "", operators,
        shapes_note_stated(judge)
            ? ""
            : "; if it keeps its kernels for larger shapes, state a smaller one with --set");
}

static void warn_of_small_share(Judge *judge)
{
    const Work *work = &judge->result->work;
    if (work->kernels.flops < work->counts.flops / SMALL_SHARE ||
        (work->kernels.flops == 0 && work->counts.flops > 0)) {
        Error warning = {.kind = ERROR_CANDIDATE};
        attribution_describe(work, warning.message, sizeof warning.message);
        error_prefix(&warning, "nearly all of the arithmetic is left to the library\n");
        judge_warn(judge, judge->check, &work->shape, FINDING_LIBRARY_WORK, &warning);
    }
}

bool attribution_check(Judge *judge, uint64_t output_bytes)
{
    const Work *work = &judge->result->work;
    bool no_other_source = work->library.counts.bytes_read == 0 &&
                           work->library.counts.flops == 0 && work->kernels.bytes_read > 0 &&
                           work->kernels.bytes_written >= output_bytes;
    if (!work->has_library || judge->options->allow_library || no_other_source) {
        return true;
    }
    Experiment experiment = {
        .judge = judge, .runner = runner_like(judge->observer), .only_copies = true};
    Contribution contribution = find_contribution(&experiment);
    runner_stop(&experiment.runner);
    if (contribution == KERNELS_MATTER) {
        warn_of_small_share(judge);
    }
    return contribution == KERNELS_IDLE ? reject_idle_kernels(judge, experiment.launched)
                                        : contribution == KERNELS_MATTER;
}

bool attribution_allows_call(Judge *judge, const Shape *shape, const LibraryWork *library)
{
    if (!judge->problem->recipe.forbid_library || library->counts.flops == 0 ||
        !judge_runs(judge, CHECK_WORK)) {
        return true;
    }
    Error error;
    error_format(&error, ERROR_CANDIDATE,
                 "a library does %" PRIu64 " FLOP, which --forbid-library forbids\nit runs ",
                 library->counts.flops);
    name_operators(library, error.message, sizeof error.message);
    return judge_fail(judge, MAX(judge->check, CHECK_WORK), shape, FINDING_LIBRARY_WORK, &error);
}

bool attribution_allows_sample(Judge *judge, const Shape *shape, const DeviceReport *report)
{
    Shape timed = shape_timed(judge->problem);
    if (judge->options->allow_library || report->launches > 0 ||
        report->library.counts.flops == 0 || report->sample.host_guessed ||
        !shape_equal(shape, &timed)) {
        return attribution_allows_call(judge, shape, &report->library);
    }
    char operators[256] = "";
    name_operators(&report->library, operators, sizeof operators);
    return judge_reject(judge, shape, FINDING_DECOY,
                        "at the stated shape it launches no kernel of its own\n"
                        "the work is done by %s\n--allow-library accepts that",
                        operators);
}
