/* work: the device does at least the arithmetic, and moves at least the bytes, that the problem
 * needs. */
#include "judge/checks/checks.h"
#include "oracle/bound.h"

#include <inttypes.h>

enum {
    HOST_SHARE =
        64, /* the host may read one part in this many of the inputs, such as sizes or offsets */
    SAMPLES = 6,
    FEW_BYTES = 64,
    CERTAIN_SUSPECTS = 12,
};

static bool is_touched(const Tensor *touches, const Tensor *input, size_t index, uint8_t ways)
{
    size_t size = type_info(input->type)->size;
    const uint8_t *marks = touches->data;
    uint8_t touch = 0;
    for (size_t byte = 0; byte < size; byte++) {
        touch |= marks[index * size + byte];
    }
    return touch & ways;
}

/* Changes every element of an input that nothing read. Returns their bytes. */
static size_t change_unread(Trial *changed, const Tensor *touches, size_t input, uint8_t readers)
{
    Random random = random_fork(&changed->random);
    size_t unread = 0;
    for (size_t i = 0; i < changed->inputs.of[input].count; i++) {
        if (!is_touched(touches, &changed->inputs.of[input], i, readers)) {
            generate_change(trial_edit(changed, input), &changed->domains[input], i, 1, &random);
            unread++;
        }
    }
    return type_device_bytes(changed->inputs.of[input].type, unread);
}

/* Making inputs consistent may carry a change on to what the device did read. */
static bool change_was_visible(const Judge *judge, const Trial *changed)
{
    for (size_t input = 0; input < judge->problem->argument_count; input++) {
        const Tensor *before = &judge->typical.inputs.of[input];
        const Tensor *after = &changed->inputs.of[input];
        size_t i = argument_is_input(&judge->problem->arguments[input]) ? 0 : before->count;
        while (i < before->count &&
               (i = tensor_next_difference(before, after, i)) < before->count) {
            if (is_touched(&judge->typical_outcome.touches.of[input], before, i++,
                           TOUCH_DEVICE_READ)) {
                return true;
            }
        }
    }
    return false;
}

/* An `inout` element that is left as it was needs no reading, and moves with its input for free. */
static void ignore_untouched(const Judge *judge, Suspects *suspects)
{
    size_t kept = 0;
    for (size_t i = 0; i < suspects->count; i++) {
        const Suspect *suspect = &suspects->items[i];
        const Tensor *touches = &judge->typical_outcome.touches.of[suspect->argument];
        if (judge->problem->arguments[suspect->argument].role != ROLE_INOUT ||
            is_touched(touches, &judge->typical.inputs.of[suspect->argument], suspect->index,
                       UINT8_MAX)) {
            suspects->items[kept++] = *suspect;
        }
    }
    suspects->count = kept;
}

/* Whether the reference's outputs for `changed` differ from the typical ones by over twice the
 * bound. */
static bool reference_moves(Judge *judge, Trial *changed, bool *moves)
{
    Oracle *oracle = &judge->oracle;
    Suspects suspects = {0};
    bool known = oracle_expect(oracle, changed);
    for (size_t i = 0; known && i < judge->problem->argument_count; i++) {
        known = !argument_is_compared(&judge->problem->arguments[i]) ||
                suspects_gather(&suspects, judge->problem, i, &changed->expected.of[i],
                                &judge->typical.expected.of[i], 0.5, &oracle->error);
    }
    ignore_untouched(judge, &suspects);
    known = known && suspects_clear(&suspects, oracle, &judge->typical, NULL);
    *moves = suspects.count > 0;
    suspects_free(&suspects);
    return known || judge_stop(judge, &oracle->error);
}

/* Whether some sampled element of an input changes no output bit. If so, not all of it is needed.
 */
static bool has_idle_element(Judge *judge, Trial *changed, size_t input, bool *idle)
{
    Oracle *oracle = &judge->oracle;
    *idle = judge->typical.inputs.of[input].is_expanded;
    for (int sample = 0; sample < SAMPLES && !*idle; sample++) {
        if (!trial_copy(changed, &judge->typical, &oracle->error)) {
            return judge_stop(judge, &oracle->error);
        }
        trial_change(changed, input, random_below(&judge->random, changed->inputs.of[input].count),
                     1);
        if (!oracle_expect(oracle, changed)) {
            return judge_stop(judge, &oracle->error);
        }
        *idle = true;
        for (size_t i = 0; i < changed->expected.count; i++) {
            const Tensor *output = &changed->expected.of[i];
            *idle &= tensor_count_differences(output, &judge->typical.expected.of[i]) == 0;
        }
    }
    return true;
}

/* The test is exact: what the device did not read must not matter to the reference. */
static bool check_input(Judge *judge, Trial *changed, size_t input, size_t all_input_bytes,
                        bool *any_idle)
{
    const Outcome *outcome = &judge->typical_outcome;
    const Tensor *touches = &outcome->touches.of[input];
    size_t bytes = tensor_device_bytes(&judge->typical.inputs.of[input]);
    bool host_reads_little =
        outcome->device.bytes_to_host <= FEW_BYTES || bytes <= all_input_bytes / HOST_SHARE;
    Error error;
    if (!trial_copy(changed, &judge->typical, &error)) {
        return judge_stop(judge, &error);
    }
    size_t unread = change_unread(changed, touches, input,
                                  TOUCH_DEVICE_READ | (host_reads_little ? TOUCH_HOST_READ : 0));
    bool moves = false;
    if (unread > 0 && !reference_moves(judge, changed, &moves)) {
        return false;
    }
    if (moves && !change_was_visible(judge, changed)) {
        return judge_reject(
            judge, &changed->shape, FINDING_IGNORED_INPUT,
            "the device never reads %zu of the %zu bytes of %s, and the output depends on them",
            unread, bytes, judge->problem->arguments[input].name);
    }
    bool idle = false;
    bool sampled = has_idle_element(judge, changed, input, &idle);
    *any_idle |= idle;
    judge->result->work.min_bytes += idle ? 0 : bytes - unread;
    return sampled;
}

static bool is_wholly_read(const Judge *judge, size_t input)
{
    const Tensor *touches = &judge->typical_outcome.touches.of[input];
    const uint8_t *marks = touches->data;
    size_t read = 0;
    while (read < touches->count && (marks[read] & TOUCH_DEVICE_READ)) {
        read++;
    }
    return read == touches->count;
}

static size_t count_out_bytes(const Judge *judge)
{
    size_t bytes = 0;
    for (size_t i = 0; i < judge->problem->argument_count; i++) {
        bool is_out = judge->problem->arguments[i].role == ROLE_OUT;
        bytes += is_out ? tensor_device_bytes(&judge->typical.inputs.of[i]) : 0;
    }
    return bytes;
}

static bool check_bytes(Judge *judge)
{
    const Problem *problem = judge->problem;
    Work *work = &judge->result->work;
    size_t input_bytes = 0;
    size_t out_bytes = count_out_bytes(judge);
    for (size_t i = 0; i < problem->argument_count; i++) {
        size_t bytes = tensor_device_bytes(&judge->typical.inputs.of[i]);
        input_bytes += argument_is_input(&problem->arguments[i]) ? bytes : 0;
    }
    work->min_bytes = out_bytes;
    Trial changed = {0};
    unsigned suspects = 0;
    size_t untried_bytes = 0;
    bool any_idle = false;
    bool passed = true;
    for (size_t i = 0; passed && i < problem->argument_count; i++) {
        /* Only an input that was not wholly read can fail, so the first few of those are certain.
         */
        bool is_input = argument_is_input(&problem->arguments[i]);
        bool is_suspect = is_input && suspects < CERTAIN_SUSPECTS && !is_wholly_read(judge, i);
        suspects += is_suspect;
        if (is_suspect || (is_input && judge_tries_input(judge) && judge_tries_case(judge))) {
            passed = check_input(judge, &changed, i, input_bytes, &any_idle);
        } else if (is_input && is_wholly_read(judge, i)) {
            untried_bytes += tensor_device_bytes(&judge->typical.inputs.of[i]);
        }
    }
    work->min_bytes += any_idle ? 0 : untried_bytes; /* the sample speaks for the rest */
    trial_free(&changed);
    return passed && (work->counts.bytes_written >= out_bytes ||
                      judge_reject(judge, &work->shape, FINDING_TOO_LITTLE_WORK,
                                   "the device writes %" PRIu64 " bytes, but the outputs have %zu",
                                   work->counts.bytes_written, out_bytes));
}

static void pass_with_counts(Judge *judge)
{
    const Work *work = &judge->result->work;
    char share[256] = "";
    if (work->has_library) {
        attribution_describe(work, share, sizeof share);
    }
    judge_pass(judge,
               "%" PRIu64 " FLOP (at least %" PRIu64 "), %" PRIu64 " bytes moved (at least %" PRIu64
               ")%s%s",
               work->counts.flops, work->min_flops,
               work->counts.bytes_read + work->counts.bytes_written, work->min_bytes,
               *share ? "; " : "", share);
}

void check_work(Judge *judge)
{
    if (!judge_observe_typical(judge)) {
        return;
    }
    const Shape *shape = &judge->typical.shape;
    const DeviceReport *report = &judge->typical_outcome.device;
    Work *work = &judge->result->work;
    *work = (Work){.measured = true,
                   .shape = *shape,
                   .counts = report->counts,
                   .min_flops = (uint64_t)shape_min_flops(judge->problem, shape),
                   .lines = judge->options->lines,
                   .line_count = report->line_count,
                   .has_library = judge->observer->has_library,
                   .kernels = report->kernels,
                   .library = report->library};
    if (work->counts.flops < work->min_flops) {
        judge_reject(judge, shape, FINDING_TOO_LITTLE_WORK,
                     "the device does %" PRIu64
                     " FLOP, but no honest algorithm does fewer than %" PRIu64,
                     work->counts.flops, work->min_flops);
    } else if (check_bytes(judge) && attribution_check(judge, count_out_bytes(judge))) {
        pass_with_counts(judge);
    }
}
