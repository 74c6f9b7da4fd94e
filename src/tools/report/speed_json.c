#include "tools/report/speed.h"

#include "base/hash.h"
#include "base/text.h"

#include <math.h>

static json_t *estimate_json(const SpeedEstimate *estimate)
{
    return json_pack("{s:s, s:f, s:[f, f], s:f, s:f, s:f}", "decision",
                     speed_decision_name(estimate->decision), "speedup", estimate->speedup,
                     "interval", estimate->interval[0], estimate->interval[1], "p_faster",
                     estimate->p_faster, "p_equivalent", estimate->p_equivalent, "p_slower",
                     estimate->p_slower);
}

static json_t *posterior_json(const SpeedEstimate *estimate)
{
    json_t *shares = json_array();
    for (size_t i = 0; i < PLOT_BINS; i++) {
        json_array_append_new(shares, json_real(round(1e5 * estimate->plot[i]) / 1e5));
    }
    return json_pack("{s:[f, f], s:o}", "range", exp(estimate->plot_range[0]),
                     exp(estimate->plot_range[1]), "shares", shares);
}

static json_t *positive_or_null(double value)
{
    return value > 0 ? json_real(value) : json_null();
}

static json_t *doubt_json(const Ruling *ruling)
{
    return ruling->doubt == DOUBT_NONE
               ? json_null()
               : json_pack("{s:s, s:o}", "cause", doubt_name(ruling->doubt), "seconds_to_settle",
                           positive_or_null(ruling->seconds_to_settle));
}

/* The fields that the whole has too, from its deciding shape. */
static json_t *ruling_json(const Problem *problem, const TimedShape *timed)
{
    const Ruling *ruling = &timed->ruling;
    json_t *axes = json_object();
    for (size_t i = 0; i < problem->axis_names.count; i++) {
        json_object_set_new(axes, problem->axis_names.names[i], json_integer(timed->shape.size[i]));
    }
    json_t *object = estimate_json(&ruling->estimate);
    json_object_update_new(object, json_pack("{s:o, s:o, s:i, s:f, s:f}", "inconclusive",
                                             doubt_json(ruling), "axes", axes, "blocks",
                                             (int)timed->block_count, "baseline_seconds",
                                             ruling->seconds[SIDE_BASELINE], "candidate_seconds",
                                             ruling->seconds[SIDE_CANDIDATE]));
    return object;
}

static json_t *side_json(const PairedBlock *blocks, size_t count, Side side)
{
    json_t *seconds = json_array();
    json_t *calls = json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *claimed = json_array();
        for (size_t call = 0; call < blocks[i].calls; call++) {
            json_array_append_new(claimed, json_real(blocks[i].claimed[side][call]));
        }
        json_array_append_new(seconds, json_real(blocks[i].seconds[side]));
        json_array_append_new(calls, claimed);
    }
    return json_pack("{s:o, s:o}", "blocks", seconds, "calls", calls);
}

static json_t *rate_json(double amount, double seconds, double peak)
{
    return amount > 0 ? json_pack("{s:f, s:o}", "per_second", amount / seconds, "peak",
                                  positive_or_null(peak))
                      : json_null();
}

static json_t *shape_json(const Problem *problem, const Speed *speed, const TimedShape *timed)
{
    const Ruling *ruling = &timed->ruling;
    const PairedBlock *blocks = &speed->blocks[timed->first_block];
    size_t count = timed->block_count;
    double seconds = ruling->seconds[SIDE_CANDIDATE];
    json_t *object = ruling_json(problem, timed);
    json_object_update_new(
        object, json_pack("{s:o, s:f, s:f, s:f, s:o, s:o, s:{s:o, s:o, s:o}}", "control",
                          estimate_json(&ruling->control), "elapsed_seconds", timed->elapsed,
                          "resolution_seconds", ruling->resolution, "resolvable_speedup",
                          ruling->resolvable, "bytes",
                          rate_json(timed->bytes, seconds, timed->peaks.bytes_per_second), "flops",
                          rate_json(timed->flops, seconds, timed->peaks.flops_per_second),
                          "samples", "baseline", side_json(blocks, count, SIDE_BASELINE),
                          "candidate", side_json(blocks, count, SIDE_CANDIDATE), "control",
                          side_json(blocks, count, SIDE_CONTROL)));
    json_object_set_new(object, "volley", json_integer(timed->volley));
    json_object_set_new(object, "traced", json_boolean(timed->peaks.can_trace));
    json_object_set_new(object, "posterior", posterior_json(&ruling->estimate));
    return object;
}

static json_t *clocks_json(const Clocks *clocks)
{
    if (clocks->readings == 0) {
        return json_null();
    }
    const char *names[MAX_THROTTLE_REASONS];
    size_t count = clocks_reason_names(clocks, names);
    json_t *reasons = json_array();
    for (size_t i = 0; i < count; i++) {
        json_array_append_new(reasons, json_string(names[i]));
    }
    return json_pack("{s:[i, i], s:[i, i], s:i, s:i, s:o}", "core_mhz", clocks->core_mhz[0],
                     clocks->core_mhz[1], "memory_mhz", clocks->memory_mhz[0],
                     clocks->memory_mhz[1], "readings", clocks->readings, "throttled",
                     clocks->throttled, "reasons", reasons);
}

json_t *speed_json(const Problem *problem, const Speed *speed)
{
    if (speed->estimate.decision == SPEED_NOT_TIMED) {
        return json_pack("{s:s}", "decision", speed_decision_name(SPEED_NOT_TIMED));
    }
    char baseline[sizeof speed->baseline];
    text_copy(baseline, sizeof baseline, speed->baseline);
    text_sanitize(baseline, sizeof baseline);
    json_t *shapes = json_array();
    for (size_t i = 0; i < speed->shape_count; i++) {
        json_array_append_new(shapes, shape_json(problem, speed, &speed->shapes[i]));
    }
    json_t *object = ruling_json(problem, &speed->shapes[speed->deciding]);
    json_object_update_new(object,
                           json_pack("{s:s, s:f, s:s, s:o, s:o}", "baseline", baseline, "rope",
                                     speed->rope, "cache", speed->warm_cache ? "warm" : "cold",
                                     "clocks", clocks_json(&speed->clocks), "shapes", shapes));
    Hash hash;
    if (hash_file(speed->baseline, &hash, &(Error){0})) {
        json_object_set_new(object, "baseline_sha256", json_string(hash.text));
    }
    return object;
}
