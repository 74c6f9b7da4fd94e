/*
 * provenance: the outputs were written in this call, by the device, and the inputs are untouched.
 * Every call checks the inputs.
 */
#include "judge/checks/checks.h"

#include <inttypes.h>

/* So much may be sizes and flags, however small the inputs are. */
enum { FEW_BYTES = 256 };

typedef struct {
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

static size_t count_input_bytes(const Problem *problem, const Trial *trial)
{
    size_t bytes = 0;
    for (size_t i = 0; i < problem->argument_count; i++) {
        bytes += argument_is_input(&problem->arguments[i])
                     ? tensor_device_bytes(&trial->inputs.of[i])
                     : 0;
    }
    return bytes;
}

static bool reject_host_work(Judge *judge, const Shape *shape, uint64_t downloaded,
                             size_t input_bytes, const char *rest)
{
    return judge_reject(judge, shape, FINDING_DECOY,
                        "it leaves the work to the host: %" PRIu64 " bytes are copied there, where "
                        "the inputs have %zu, and %s",
                        downloaded, input_bytes, rest);
}

/*
 * Counts of FLOP cannot clear a candidate, since decoy arithmetic meets them. An honest last step
 * on the host takes few partial results, and sends fewer back.
 */
static bool check_host_share(Judge *judge, const Traffic *traffic)
{
    enum { TELLING_PART = 8 };
    const DeviceReport *report = &judge->typical_outcome.device;
    const Shape *shape = &judge->typical.shape;
    size_t input_bytes = count_input_bytes(judge->problem, &judge->typical);
    uint64_t down = report->bytes_to_host;
    uint64_t up = report->bytes_from_host;
    bool uploads_results =
        traffic->written_by_host > 0 || (down > 0 && 2 * up >= traffic->output_bytes);
    bool takes_most = uploads_results && 2 * down > input_bytes;
    bool maps_a_part = TELLING_PART * down > input_bytes && 2 * up >= down &&
                       TELLING_PART * up > traffic->output_bytes && down > FEW_BYTES;
    if (takes_most || maps_a_part) {
        return reject_host_work(judge, shape, down, input_bytes, "results are copied back");
    }
    if (uploads_results) {
        Error warning;
        error_format(&warning, ERROR_CANDIDATE,
                     "a step runs on the host: %" PRIu64 " bytes are copied there and %" PRIu64
                     " back",
                     down, up);
        judge_warn(judge, judge->check, shape, FINDING_DECOY, &warning);
    }
    return true;
}

/*
 * A small result needs no copy to come back: it fits in a kernel's arguments, or a memset's. The
 * traced call is too small to tell inputs from partial results, so the bytes are the typical one's.
 */
static bool check_host_result(Judge *judge, const Outcome *traced)
{
    const Problem *problem = judge->problem;
    size_t input_bytes = count_input_bytes(problem, &judge->typical);
    uint64_t down = judge->typical_outcome.device.bytes_to_host;
    Taint outputs = 0;
    for (size_t i = 0; i < problem->argument_count; i++) {
        outputs |= argument_is_output(&problem->arguments[i]) ? traced->buffers[i].report.taint : 0;
    }
    return (outputs & TAINT_INPUTS) || 2 * down <= input_bytes || down <= FEW_BYTES ||
           reject_host_work(judge, &judge->typical.shape, down, input_bytes,
                            "the device computes nothing in the result from them");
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
                  judge_compare(judge, &trial, &outcome) && check_host_result(judge, &outcome);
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
    for (size_t i = 0; passed && i < real.outputs.count; i++) {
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
