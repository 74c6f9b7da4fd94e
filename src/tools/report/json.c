#include "tools/report/report.h"

#include "base/text.h"
#include "tensor/generate.h"
#include "tools/report/coverage.h"
#include "tools/report/failure_json.h"
#include "tools/report/fields.h"
#include "tools/report/no_verdict.h"
#include "tools/report/profile.h"
#include "tools/report/recipe_json.h"
#include "tools/report/speed.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const statuses[] = {"skipped", "pass", "warn", "fail"};

json_t *axes_json(const Problem *problem, const Shape *shape)
{
    json_t *axes = json_object();
    for (size_t i = 0; shape && i < problem->axis_names.count; i++) {
        json_object_set_new(axes, problem->axis_names.names[i], json_integer(shape->size[i]));
    }
    return axes;
}

static json_t *checks_json(const CheckResult *results)
{
    json_t *checks = json_array();
    for (CheckId id = 0; id < CHECK_COUNT; id++) {
        const CheckResult *check = &results[id];
        const char *message =
            check->status >= CHECK_WARNED ? check->finding.message : check->summary;
        json_t *entry = json_pack("{s:s, s:s, s:i, s:i, s:I, s:o}", "name", check_name(id),
                                  "status", statuses[check->status], "cases", check->cases,
                                  "void_cases", check->void_cases, "elements",
                                  (json_int_t)check->elements, "message", text_json(message));
        if (check->status >= CHECK_WARNED) {
            json_object_set_new(entry, "kind", json_string(finding_kind_name(check->kind)));
        }
        if (check->status == CHECK_SKIPPED) {
            json_object_set_new(entry, "cut_short", json_boolean(check->cut_short));
        }
        json_array_append_new(checks, entry);
    }
    return checks;
}

static void add_location(json_t *object, const Error *error)
{
    if (error->line > 0) {
        json_object_set_new(object, "file", text_json(error->file));
        json_object_set_new(object, "line", json_integer(error->line));
    }
}

static json_t *counterexample_json(const Problem *problem, const Counterexample *counterexample)
{
    json_t *declare = json_array();
    for (size_t i = 0; i < counterexample->declaration_count; i++) {
        json_array_append_new(declare, text_json(counterexample->declarations[i]));
    }
    const char *context = counterexample->first_context;
    return json_pack("{s:b, s:o, s:o, s:o, s:s, s:o, s:o, s:o}", "shrunk", counterexample->shrunk,
                     "first_axes", axes_json(problem, &counterexample->first_shape), "first_seen",
                     text_json(counterexample->first_seen), "first_context",
                     text_json(context + strspn(context, " ")), "inputs_sha256",
                     counterexample->inputs.text, "shared", text_json(counterexample->shared),
                     "hint", text_json(counterexample->hint), "declare", declare);
}

static json_t *failure_json(const Problem *problem, const Result *result)
{
    if (result->verdict != VERDICT_REJECTED) {
        return json_null();
    }
    const CheckResult *check = &result->checks[result->failed];
    json_t *failure =
        json_pack("{s:s, s:s, s:o, s:o}", "check", check_name(result->failed), "kind",
                  finding_kind_name(check->kind), "message", text_json(check->finding.message),
                  "axes", axes_json(problem, check->has_shape ? &check->shape : NULL));
    add_location(failure, &check->finding);
    const Inaccuracy *worst = &result->counterexample.worst;
    if (worst->error > 0) {
        json_object_set_new(failure, "worst_error", json_real(worst->error));
    }
    if (check->kind == FINDING_IMPRECISE) {
        json_object_set_new(
            failure, "tolerance",
            json_pack("{s:f, s:f}", "atol", worst->tolerance, "rtol", worst->tolerance));
    }
    if (result->counterexample.known) {
        json_object_set_new(failure, "counterexample",
                            counterexample_json(problem, &result->counterexample));
    }
    return failure;
}

static json_t *undecided_json(const Result *result)
{
    if (result->verdict != VERDICT_UNDECIDED) {
        return json_null();
    }
    ErrorKind kind = result->undecided.kind;
    json_t *undecided =
        json_pack("{s:s, s:b, s:o}", "cause", undecided_cause(kind), "retryable",
                  kind == ERROR_RESOURCES, "message", text_json(result->undecided.message));
    add_location(undecided, &result->undecided);
    return undecided;
}

static json_t *unchecked_json(const Result *result)
{
    const char *names[MAX_UNCHECKED];
    size_t count = result_unchecked(result, names);
    json_t *unchecked = json_array();
    for (size_t i = 0; i < count; i++) {
        json_array_append_new(unchecked, json_string(names[i]));
    }
    return unchecked;
}

static json_t *lines_json(const Work *work)
{
    json_t *lines = json_array();
    for (size_t i = 0; i < work->line_count; i++) {
        json_array_append_new(lines, line_counts_json(&work->lines[i]));
    }
    return lines;
}

static json_t *counts_json(const Counts *counts)
{
    return json_pack("{s:I, s:I, s:I}", "flops", (json_int_t)counts->flops, "bytes_read",
                     (json_int_t)counts->bytes_read, "bytes_written",
                     (json_int_t)counts->bytes_written);
}

static void add_shares(json_t *object, const Work *work)
{
    json_t *operators = json_array();
    for (uint32_t i = 0; i < work->library.operator_count; i++) {
        const LibraryOperator *entry = &work->library.operators[i];
        json_array_append_new(
            operators, json_pack("{s:o, s:I, s:I}", "name", text_json(entry->name), "calls",
                                 (json_int_t)entry->calls, "flops", (json_int_t)entry->flops));
    }
    json_t *own = counts_json(&work->kernels);
    json_t *library = counts_json(&work->library.counts);
    json_object_set_new(own, "share_of_flops", json_real(work_own_flops(work)));
    json_object_set_new(own, "share_of_bytes", json_real(work_own_bytes(work)));
    json_object_set_new(library, "operators", operators);
    json_object_set_new(object, "own", own);
    json_object_set_new(object, "library", library);
}

static json_t *work_json(const Problem *problem, const Work *work)
{
    json_t *object = json_pack(
        "{s:I, s:I, s:I, s:I, s:I, s:b, s:o, s:o}", "flops", (json_int_t)work->counts.flops,
        "min_flops", (json_int_t)work->min_flops, "bytes_read", (json_int_t)work->counts.bytes_read,
        "bytes_written", (json_int_t)work->counts.bytes_written, "min_bytes",
        (json_int_t)work->min_bytes, "measured", work->measured, "axes",
        axes_json(problem, work->measured ? &work->shape : NULL), "lines", lines_json(work));
    if (work->has_library) {
        add_shares(object, work);
    }
    return object;
}

static json_t *shapes_ran_json(const Problem *problem, const ShapesRan *ran)
{
    json_t *first = json_array();
    for (size_t i = 0; i < MIN(ran->count, MAX_LISTED_SHAPES); i++) {
        json_array_append_new(first, axes_json(problem, &ran->first[i]));
    }
    bool any = ran->count > 0;
    return json_pack("{s:I, s:o, s:o, s:o, s:o}", "count", (json_int_t)ran->count, "largest",
                     axes_json(problem, any ? &ran->largest : NULL), "least",
                     axes_json(problem, any ? &ran->least : NULL), "greatest",
                     axes_json(problem, any ? &ran->greatest : NULL), "first", first);
}

static json_t *refusal_json(const Problem *problem, const Refusal *refusal)
{
    if (refusal->error.kind == ERROR_NONE) {
        return json_null();
    }
    json_t *limits = json_array();
    for (size_t i = 0; i < refusal->limit_count; i++) {
        json_array_append_new(limits, text_json(refusal->limits[i]));
    }
    json_t *object = json_pack("{s:o, s:o, s:o}", "message", text_json(refusal->error.message),
                               "axes", axes_json(problem, &refusal->shape), "limits", limits);
    add_location(object, &refusal->error);
    return object;
}

static json_t *provenance_json(const Problem *problem, const Provenance *provenance)
{
    return json_pack("{s:s, s:s, s:s, s:o, s:o, s:s}", "problem_sha256", problem->hash.text,
                     "reference_sha256", provenance->reference.text, "source_sha256",
                     provenance->source.text, "compiler", text_json(provenance->compiler), "flags",
                     text_json(provenance->flags), "kernvet", KERNVET_VERSION);
}

static json_t *accuracy_json(const Problem *problem, const Accuracy *accuracy)
{
    if (!accuracy->measured) {
        return json_null();
    }
    const WholeError *error = &accuracy->error;
    json_t *seen =
        json_pack("{s:s, s:o, s:f, s:f, s:f}", "output", problem->arguments[accuracy->output].name,
                  "axes", axes_json(problem, &accuracy->shape), "largest_error",
                  error->largest_error, "rms_error", error->rms, "scale_error", error->scale);
    if (seen && !problem->tolerance.given) {
        json_object_set_new(seen, "rms_allowed", json_real(error->allowed_rms));
    }
    return seen ? seen : json_null();
}

static json_t *bound_json(const Problem *problem, const Accuracy *accuracy)
{
    const Tolerance *tolerance = &problem->tolerance;
    json_t *bound = tolerance->given ? json_pack("{s:s, s:f, s:f}", "kind", "tolerance", "atol",
                                                 tolerance->absolute, "rtol", tolerance->relative)
                                     : json_pack("{s:s}", "kind", "derived");
    json_object_set_new(bound, "seen", accuracy_json(problem, accuracy));
    return bound;
}

static json_t *lints_json(const Result *result)
{
    json_t *lints = json_array();
    for (LintId id = 0; id < LINT_COUNT; id++) {
        const LintFinding *finding = &result->lints[id];
        json_array_append_new(
            lints,
            json_pack("{s:s, s:s, s:o}", "name", lint_name(id), "status", statuses[finding->status],
                      "message", text_json(*finding->message ? finding->message : "not run")));
    }
    return lints;
}

static json_t *replay_json(const Invocation *invocation, const Plan *plan)
{
    json_t *steps = plan->known ? json_array() : json_null();
    for (size_t i = 0; plan->known && i < plan->count; i++) {
        json_array_append_new(steps,
                              json_pack("[i, i]", plan->steps[i].fitting, plan->steps[i].halvings));
    }
    return json_pack("{s:o, s:o, s:o}", "folder", text_json(invocation->folder), "arguments",
                     words_json(&invocation->arguments), "plan", steps);
}

static json_t *seed_json(uint64_t seed)
{
    return json_sprintf("%" PRIu64, seed);
}

static json_t *sandbox_json(SandboxStatus status)
{
    json_t *in_force = json_array();
    json_t *missing = json_array();
    for (size_t i = 0; i < PROTECTION_COUNT; i++) {
        json_array_append_new(protection_holds(&protections[i], status) ? in_force : missing,
                              json_string(protections[i].name));
    }
    return json_pack("{s:o, s:o, s:i, s:b}", "in_force", in_force, "missing", missing, "landlock",
                     status.landlock, "seccomp", status.seccomp);
}

char *report_dump(json_t *root)
{
    char *body = json_dumps(root, JSON_INDENT(2) | JSON_REAL_PRECISION(8));
    char *text = NULL;
    if (body && asprintf(&text, "%s\n", body) < 0) {
        text = NULL;
    }
    free(body);
    json_decref(root);
    return text;
}

char *report_lint_json(const Problem *problem, const Result *result)
{
    bool faulty = result_has_lint(result, CHECK_FAILED);
    const char *verdict = result->verdict == VERDICT_ACCEPTED ? "sound" : "undecided";
    if (faulty) {
        verdict = "faulty";
    }
    return report_dump(json_pack("{s:i, s:s, s:o, s:o, s:o, s:o, s:o}", "schema", 1, "verdict",
                                 verdict, "seed", seed_json(result->seed), "problem",
                                 text_json(problem->path), "declarations",
                                 words_json(&problem->declarations), "lint", lints_json(result),
                                 "undecided", faulty ? json_null() : undecided_json(result)));
}

static json_t *stated_shapes_json(const Problem *problem, const Result *result)
{
    json_t *shapes = json_array();
    for (size_t i = 0; i < result->stated_count; i++) {
        const StatedShape *stated = &result->stated[i];
        json_array_append_new(shapes,
                              json_pack("{s:o, s:s}", "axes", axes_json(problem, &stated->shape),
                                        "how", reach_name(stated->how)));
    }
    return shapes;
}

static json_t *backward_json(const Problem *problem, const Backward *backward)
{
    if (!backward->ran) {
        return json_null();
    }
    json_t *checks = checks_json(backward->checks);
    json_array_remove(checks, CHECK_BACKWARD);
    return json_pack("{s:o, s:s, s:o}", "checks", checks, "how", reach_name(backward->reach),
                     "speed", speed_json(problem, &backward->speed));
}

char *report_json(const Problem *problem, const Invocation *invocation, const Result *result)
{
    static const char *const verdicts[] = {"accepted", "rejected", "undecided"};
    DeviceKind device = result->target.kind == DEVICE_AUTO ? DEVICE_CPU : result->target.kind;
    json_t *root = json_pack(
        "{s:i, s:s, s:o, s:o, s:o, s:{s:s, s:o}, s:o, s:o, s:o, s:o, s:b, s:o, s:o, s:o, s:o}",
        "schema", 1, "verdict", verdicts[result->verdict], "seed", seed_json(result->seed),
        "problem", text_json(problem->path), "candidate", text_json(invocation->candidate),
        "device", "kind", device_kind_name(device), "name", text_json(result->target.name),
        "checks", checks_json(result->checks), "failure", failure_json(problem, result),
        "undecided", undecided_json(result), "unchecked", unchecked_json(result), "timed_shape_ran",
        result_ran_timed_shape(result), "bound", bound_json(problem, &result->accuracy), "work",
        work_json(problem, &result->work), "speed", speed_json(problem, &result->speed),
        "provenance", provenance_json(problem, &result->provenance));
    if (*result->target.passed_over) {
        json_object_set_new(json_object_get(root, "device"), "passed_over",
                            text_json(result->target.passed_over));
    }
    json_object_set_new(root, "draws", json_integer(DRAWS_VERSION));
    json_object_set_new(root, "stated_shapes", stated_shapes_json(problem, result));
    json_object_set_new(root, "shapes_ran", shapes_ran_json(problem, &result->shapes_ran));
    json_object_set_new(root, "refusal", refusal_json(problem, &result->refusal));
    json_object_set_new(root, "backward", backward_json(problem, &result->backward));
    json_object_set_new(root, "mode", text_json(problem->mode));
    failure_json_illustrate(json_object_get(root, "failure"), invocation->candidate, result);
    json_object_set_new(root, "declarations", words_json(&problem->declarations));
    json_object_set_new(root, "build", recipe_json(problem));
    json_object_set_new(root, "sandbox", sandbox_json(result->sandbox));
    json_object_set_new(root, "coverage", coverage_json(&result->coverage));
    if (result->agreement.elements > 0) {
        json_object_set_new(root, "virtual_agreement",
                            json_pack("{s:I, s:I}", "elements",
                                      (json_int_t)result->agreement.elements, "identical",
                                      (json_int_t)result->agreement.identical));
    }
    json_object_set_new(root, "lint", lints_json(result));
    json_object_set_new(root, "replay", replay_json(invocation, &result->plan));
    return report_dump(root);
}
