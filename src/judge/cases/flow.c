/* What the virtual GPU's record of data flow says about an output. */
#include "judge/cases/judge.h"

#include "base/file.h"
#include "base/text.h"

static bool declares_narrow_type(const Problem *problem)
{
    bool narrow =
        MAX(problem->product_roundoff, problem->sum_roundoff) > type_info(TYPE_F32)->roundoff;
    for (size_t i = 0; i < problem->argument_count; i++) {
        narrow |= type_info(problem->arguments[i].type)->roundoff > type_info(TYPE_F32)->roundoff;
    }
    return narrow;
}

static bool describe_narrowing(const Problem *problem, const DeviceReport *report, Taint taint,
                               const char *name, Error *remark)
{
    const Error *narrowing = &report->flow.narrowings[(taint & TAINT_EIGHT_BITS) != 0];
    if (!(taint & (TAINT_ELEVEN_BITS | TAINT_EIGHT_BITS)) || narrowing->kind == ERROR_NONE ||
        declares_narrow_type(problem)) {
        return false;
    }
    error_format(remark, ERROR_CANDIDATE, "%s is computed through %s", name, narrowing->message);
    error_locate(remark, narrowing->file, narrowing->line, 0);
    return true;
}

/* `output` may be SIZE_MAX, for all of them together. */
bool flow_describe(const Judge *judge, const Outcome *outcome, size_t output, Error *remark)
{
    const Problem *problem = judge->problem;
    const DeviceReport *report = &outcome->device;
    const char *name = output == SIZE_MAX ? "the result" : problem->arguments[output].name;
    Taint all = 0;
    for (size_t i = 0; i < problem->argument_count; i++) {
        all |= outcome->buffers[i].report.taint;
    }
    if (describe_narrowing(problem, report,
                           output == SIZE_MAX ? all : outcome->buffers[output].report.taint, name,
                           remark)) {
        return true;
    }
    /* What passes through the host cannot be followed. */
    for (size_t i = 0;
         i < problem->argument_count && report->bytes_to_host == 0 && !(all & TAINT_UNWRITTEN);
         i++) {
        if (argument_is_input(&problem->arguments[i]) &&
            !(all & outcome->buffers[i].initial_taint) && !problem->prepare) {
            error_format(remark, ERROR_CANDIDATE, "nothing in the result is computed from %s",
                         problem->arguments[i].name);
            return true;
        }
    }
    return false;
}

/* What a library or the host does to a value cannot be followed. */
static Through narrowed_through(const Problem *problem, const Outcome *outcome)
{
    const DeviceReport *report = &outcome->device;
    const Error *narrowings = report->flow.narrowings;
    if (outcome->fault.kind != FINDING_NONE || declares_narrow_type(problem)) {
        return THROUGH_UNKNOWN;
    }
    if (narrowings[0].kind != ERROR_NONE || narrowings[1].kind != ERROR_NONE) {
        return report->flow.narrowed_to[0] == NARROWED_TO_F16 ? THROUGH_F16 : THROUGH_OTHER;
    }
    bool followed = report->library.counts.bytes_read == 0 && report->bytes_to_host == 0;
    return followed ? THROUGH_NOTHING : THROUGH_UNKNOWN;
}

/* In a new process, so that the candidate's own sees no call that the checks did not plan. */
Through flow_explain(Judge *judge, const Trial *trial, size_t output, Error *finding)
{
    if (!judge->observer || shape_cost(judge->problem, &trial->shape) > COST_REPEATED ||
        values_have_nonfinite(&trial->inputs)) {
        return THROUGH_UNKNOWN;
    }
    Runner runner = runner_like(judge->observer);
    CallOptions options = judge_call_options(judge, &trial->shape);
    options.observed = options.traced = true;
    Outcome outcome = {0};
    Error remark = {0};
    if (!runner_call(&runner, &trial->inputs, &options, &outcome)) {
        remark = outcome.fault.kind == FINDING_RACE ? outcome.fault.error : remark;
    } else if (outcome.device.library_refusal.kind != ERROR_NONE) {
        remark = outcome.device.library_refusal;
    } else if (outcome.device.flow.uninitialised.kind != ERROR_NONE) {
        remark = outcome.device.flow.uninitialised;
    } else {
        flow_describe(judge, &outcome, output, &remark);
    }
    if (remark.kind != ERROR_NONE) {
        text_append(finding->message, sizeof finding->message, "\n%s", remark.message);
    }
    if (remark.line > 0) {
        text_append(finding->message, sizeof finding->message, ", at %s:%d", path_name(remark.file),
                    remark.line);
    }
    Through through = narrowed_through(judge->problem, &outcome);
    outcome_free(&outcome);
    runner_stop(&runner);
    return through;
}
