/*
 * provenance: the outputs were written in this call, by the device, and the inputs are untouched.
 * Every call checks the inputs, and that what came back is what the device held.
 */
#include "judge/judge.h"

typedef struct {
    size_t input_elements;
    size_t input_bytes;
    size_t read_by_host;
    size_t output_bytes;
    size_t written_by_host;
} Traffic;

static size_t count_touched(const Tensor *touches, uint8_t flag)
{
    const uint8_t *marks = touches->data;
    size_t count = 0;
    for (size_t i = 0; i < touches->count; i++) {
        count += (marks[i] & flag) != 0;
    }
    return count;
}

static bool is_wholly_written(Judge *judge, size_t argument)
{
    const Tensor *touches = &judge->typical_outcome.touches.of[argument];
    const Tensor *output = &judge->typical_outcome.outputs.of[argument];
    const uint8_t *marks = touches->data;
    for (size_t i = 0; i < touches->count; i++) {
        if (!(marks[i] & (TOUCH_DEVICE_WRITE | TOUCH_HOST_WRITE))) {
            char element[256];
            tensor_name_element(output, judge->problem->arguments[argument].name,
                                i / type_info(output->type)->size, element, sizeof element);
            return judge_reject(judge, &judge->typical.shape, FINDING_UNWRITTEN,
                                "%s was not written in this call", element);
        }
    }
    return true;
}

static bool check_host_share(Judge *judge, const Traffic *traffic)
{
    const DeviceReport *report = &judge->typical_outcome.device;
    const Shape *shape = &judge->typical.shape;
    bool uploads_results =
        traffic->written_by_host > 0 ||
        (report->bytes_to_host > 0 && 2 * report->bytes_from_host >= traffic->output_bytes);
    /* Inputs can also reach the host through other memory. Only `min_flops` can then show that the
     * device has done its part. */
    bool idle_device =
        !judge->problem->min_flops || 2 * report->counts.flops < traffic->input_elements;
    size_t downloaded =
        idle_device ? MIN(report->bytes_to_host, traffic->input_bytes) : traffic->read_by_host;
    if (uploads_results && 2 * downloaded > traffic->input_bytes) {
        return judge_reject(judge, shape, FINDING_DECOY,
                            "it leaves the work to the host: %zu of the inputs' %zu bytes are "
                            "copied there, and results are copied back",
                            downloaded, traffic->input_bytes);
    }
    if (uploads_results) {
        Error warning;
        error_format(&warning, ERROR_CANDIDATE,
                     "a step runs on the host: %llu bytes are copied there and %llu back",
                     (unsigned long long)report->bytes_to_host,
                     (unsigned long long)report->bytes_from_host);
        judge_warn(judge, judge->check, shape, FINDING_DECOY, &warning);
    }
    return true;
}

static bool trace_outputs(Judge *judge)
{
    Traffic traffic = {0};
    for (size_t i = 0; i < judge->problem->argument_count; i++) {
        const Argument *argument = &judge->problem->arguments[i];
        const Tensor *touches = &judge->typical_outcome.touches.of[i];
        if (argument->role == ROLE_OUT && !is_wholly_written(judge, i)) {
            return false;
        }
        if (argument_is_input(argument)) {
            traffic.input_elements += judge->typical.inputs.of[i].count;
            traffic.input_bytes += touches->count;
            traffic.read_by_host += count_touched(touches, TOUCH_HOST_READ);
        }
        if (argument_is_output(argument)) {
            traffic.output_bytes += touches->count;
            traffic.written_by_host += count_touched(touches, TOUCH_HOST_WRITE);
        }
    }
    return check_host_share(judge, &traffic);
}

/* Alone, an odd flow rejects nothing: the values have been right. */
static bool follow_data_flow(Judge *judge)
{
    Shape shape = plan_random(judge, 33, 300, COST_OBSERVED);
    CallOptions options = judge_call_options(judge, &shape);
    options.observed = options.traced = true;
    Trial trial = {0};
    Outcome outcome = {0};
    bool passed = judge_draw(judge, &trial, &shape, FAMILY_SIGNED, ALL_INPUTS) &&
                  judge_call(judge, judge->observer, &trial, &options, &outcome) &&
                  judge_compare(judge, &trial, &outcome);
    Error remark;
    if (passed && flow_describe(judge, &outcome, SIZE_MAX, &remark)) {
        judge_warn(judge, judge->check, &shape, FINDING_DATA_FLOW, &remark);
    }
    outcome_free(&outcome);
    trial_free(&trial);
    return passed;
}

/* The virtual GPU's evidence is about the real one's run only as far as the two agree. */
static bool repeat_on_real_gpu(Judge *judge)
{
    Agreement *agreement = &judge->result->agreement;
    Outcome real = {0};
    bool passed = judge_trial(judge, &judge->typical, &real);
    for (size_t i = 0; passed && i < MAX_ARGUMENTS; i++) {
        const Tensor *output = &real.outputs.of[i];
        agreement->elements += output->count;
        agreement->identical +=
            output->count - tensor_count_differences(output, &judge->typical_outcome.outputs.of[i]);
    }
    outcome_free(&real);
    return passed;
}

void check_provenance(Judge *judge)
{
    if (judge->candidate.target.kind == DEVICE_CPU) {
        if (judge_case(judge, &judge->repeated, FAMILY_TYPICAL, ALL_INPUTS)) {
            judge_pass(judge, "inputs untouched; outputs arrived poisoned and were written");
        }
    } else if (judge_observe_typical(judge) && trace_outputs(judge) && follow_data_flow(judge) &&
               (judge->observer == &judge->candidate || repeat_on_real_gpu(judge))) {
        judge_pass(judge, "inputs untouched; outputs written on the device, in this call");
    }
}
