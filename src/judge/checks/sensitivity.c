/* sensitivity: each region of each input is changed, and the output must respond wherever the
 * reference's does. */
#include "judge/checks/checks.h"
#include "oracle/bound.h"
#include "oracle/ties.h"

#include "base/text.h"

#include <string.h>

enum { REGIONS = 8 };

typedef struct {
    Trial base;
    Outcome before;
    Trial changed;
    Outcome after;
    unsigned responses; /* changes to which the reference responded */
} Probe;

/* Of the elements where the reference moved, keeps those whose bits the candidate left alone. */
static void keep_unmoved(Suspects *suspects, const Probe *probe)
{
    size_t kept = 0;
    for (size_t i = 0; i < suspects->count; i++) {
        const Suspect *suspect = &suspects->items[i];
        const Tensor *before = &probe->before.outputs.of[suspect->argument];
        const Tensor *after = &probe->after.outputs.of[suspect->argument];
        if (memcmp(tensor_element(before, suspect->index), tensor_element(after, suspect->index),
                   type_info(before->type)->size) == 0) {
            suspects->items[kept++] = *suspect;
        }
    }
    suspects->count = kept;
}

static bool find_deaf_elements(Judge *judge, Probe *probe, Suspects *suspects)
{
    Oracle *oracle = &judge->oracle;
    bool found = true;
    ties_follow(oracle, &probe->changed, &probe->after.outputs);
    for (size_t i = 0; found && i < judge->problem->argument_count; i++) {
        found = !argument_is_compared(&judge->problem->arguments[i]) ||
                suspects_gather(suspects, judge->problem, i, &probe->base.expected.of[i],
                                &probe->changed.expected.of[i], 0.5, &oracle->error);
    }
    probe->responses += suspects->count > 0;
    keep_unmoved(suspects, probe);
    return (found && suspects_clear(suspects, oracle, &probe->changed, NULL)) ||
           judge_stop(judge, &oracle->error);
}

static bool reject_deaf(Judge *judge, const Probe *probe, const Suspect *suspect, size_t input,
                        size_t first, size_t count)
{
    const Argument *arguments = judge->problem->arguments;
    const Tensor *tensor = &probe->base.inputs.of[input];
    char output[128];
    char from[128];
    char to[128];
    tensor_name_element(&probe->before.outputs.of[suspect->argument],
                        arguments[suspect->argument].name, suspect->index, output, sizeof output);
    tensor_name_element(tensor, arguments[input].name, first, from, sizeof from);
    tensor_name_element(tensor, arguments[input].name, first + count - 1, to, sizeof to);
    return judge_reject(
        judge, &probe->base.shape, FINDING_IGNORED_INPUT,
        "%s does not respond to a change of %s%s%s\nthe reference's goes from %.6Lg to %.6Lg",
        output, from, count > 1 ? " to " : "", count > 1 ? to : "",
        tensor_get(&probe->base.expected.of[suspect->argument], suspect->index),
        tensor_get(&probe->changed.expected.of[suspect->argument], suspect->index));
}

static bool probe_region(Judge *judge, Probe *probe, size_t input, size_t first, size_t count)
{
    if (probe->responses > 0 && !judge_tries_case(judge)) {
        return true;
    }
    Error error;
    if (!trial_copy(&probe->changed, &probe->base, &error)) {
        return judge_stop(judge, &error);
    }
    trial_change(&probe->changed, input, first, count);
    CallOptions options = judge_call_options(judge, &probe->base.shape);
    Suspects suspects = {0};
    bool passed = judge_call(judge, &judge->candidate, &probe->changed, &options, &probe->after) &&
                  find_deaf_elements(judge, probe, &suspects) &&
                  (suspects.count == 0 ||
                   reject_deaf(judge, probe, suspects_worst(&suspects), input, first, count));
    suspects_free(&suspects);
    return passed && judge_compare(judge, &probe->changed, &probe->after);
}

static bool probe_input(Judge *judge, Probe *probe, size_t input)
{
    size_t count = probe->base.inputs.of[input].count;
    size_t length = howmany(count, REGIONS);
    bool passed = length == 1 || (probe_region(judge, probe, input, 0, 1) &&
                                  probe_region(judge, probe, input, count - 1, 1));
    for (size_t first = 0; passed && first < count; first += length) {
        passed = probe_region(judge, probe, input, first, MIN(length, count - first));
    }
    return passed;
}

void check_sensitivity(Judge *judge)
{
    const Problem *problem = judge->problem;
    Shape shape = plan_random(judge, 33, 300, COST_OBSERVED);
    CallOptions options = judge_call_options(judge, &shape);
    Probe probe = {0};
    bool passed = judge_draw(judge, &probe.base, &shape, FAMILY_TYPICAL, ALL_INPUTS) &&
                  judge_call(judge, &judge->candidate, &probe.base, &options, &probe.before);
    if (passed) {
        ties_follow(&judge->oracle, &probe.base, &probe.before.outputs);
    }
    for (size_t i = 0; passed && i < problem->argument_count; i++) {
        passed = !argument_varies(&problem->arguments[i]) || !judge_tries_input(judge) ||
                 probe_input(judge, &probe, i);
    }
    if (passed && judge_compare(judge, &probe.base, &probe.before)) {
        if (probe.responses > 0) {
            judge_pass(judge,
                       "it responds to all %u changed regions that the reference responds to",
                       probe.responses);
        } else {
            judge_pass(judge,
                       "right after each change, though none moved an output that is compared");
        }
    }
    trial_free(&probe.base);
    trial_free(&probe.changed);
    outcome_free(&probe.before);
    outcome_free(&probe.after);
}
