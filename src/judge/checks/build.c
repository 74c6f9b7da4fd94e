/* build: the candidate compiles, loads and assembles. The reference is made ready meanwhile. */
#include "judge/checks/checks.h"

#include "base/text.h"
#include "contract/gpu_model.h"
#include "judge/checks/architecture.h"
#include "judge/sweep/files.h"
#include "problem/launch.h"
#include "run/build/entry.h"
#include "source/prototype.h"

static Runner make_runner(Judge *judge, const Target *target, const Build *build)
{
    bool untimed = target->kind == DEVICE_VIRTUAL || judge->options->no_time;
    Runner **tenant = judge->options->tenant ? judge->options->tenant : &judge->tenant;
    return (Runner){.problem = judge->problem,
                    .tenant = target->is_exclusive ? tenant : NULL,
                    .target = *target,
                    .library = build->binary,
                    .python = build->python,
                    .nursery = untimed ? judge->options->nursery : NULL,
                    .launches = judge->candidate.launches,
                    .memory_limit = judge->options->memory_limit};
}

/* The virtual GPU that is most like a real one. */
static Target virtual_twin(const Target *real)
{
    return (Target){.kind = DEVICE_VIRTUAL,
                    .card = CARD_BESIDE_REAL,
                    .architecture = gpu_nearest_architecture(real->architecture),
                    .unconfined = real->unconfined};
}

/* It may come in any check, and is kept with this one. */
static void hear_notice(void *context, const char *notice)
{
    Judge *judge = context;
    CheckResult *check = &judge->result->checks[CHECK_BUILD];
    text_append(check->summary, sizeof check->summary, "%s%s", *check->summary ? "; " : "", notice);
    const Progress *progress = &judge->options->progress;
    if (progress->noticed) {
        progress->noticed(progress->context, notice);
    }
}

/* As target_resolve. A real GPU leaves no choice. */
static bool take_choice(Judge *judge, Language language, ArchitectureChoice *choice, Error *error)
{
    Target *target = &judge->result->target;
    target->architecture = choice->architecture;
    bool resolved = target_resolve(target, language, error);
    if (target->kind != DEVICE_VIRTUAL) {
        choice->others = 0;
    } else if (resolved && *choice->reason) {
        CheckResult *check = &judge->result->checks[CHECK_BUILD];
        text_copy(check->summary, sizeof check->summary, choice->reason);
    }
    return resolved;
}

/* Unless `choice` names the virtual GPU's kind, it is chosen here. */
static bool start_candidate(Judge *judge, ArchitectureChoice *choice, Error *error)
{
    const char *source = judge->options->candidate;
    Target *target = &judge->result->target;
    Language language = LANGUAGE_C;
    if (!language_of(source, &language, error)) {
        return false;
    }
    if (!choice->architecture && (language == LANGUAGE_CUDA || language == LANGUAGE_PYTHON)) {
        *choice = architecture_choose(judge->problem, source);
    }
    if (!take_choice(judge, language, choice, error) ||
        !build_start(&judge->candidate_build, source, &judge->problem->recipe, target, error)) {
        return false;
    }
    judge->candidate_build.listener = (Listener){hear_notice, judge};
    Target twin = virtual_twin(target);
    Error absence;
    bool may_lack_twin = target->kind == DEVICE_OPENCL ||
                         (target->kind == DEVICE_CUDA && judge->candidate_build.python);
    if (may_lack_twin &&
        !build_start(&judge->observed_build, source, &judge->problem->recipe, &twin, &absence)) {
        text_format(judge->no_observer, sizeof judge->no_observer, "for the virtual GPU, %s",
                    absence.message);
    }
    return target->kind != DEVICE_CUDA || may_lack_twin ||
           build_start(&judge->observed_build, source, &judge->problem->recipe, &twin, error);
}

/* An OpenCL driver is asked for a kernel's parameters instead, when the kernel is loaded. */
static bool check_prototype(const Problem *problem, const char *source, Error *error)
{
    return text_ends_with(source, ".cl") || path_is_python(source) || source_is_extension(source) ||
           prototype_check(problem, source, error);
}

/* They are part of its source, so a faulty one is the candidate's fault. */
static bool read_launches(Judge *judge, Error *error)
{
    bool read = launches_read(&judge->candidate_build.arena, judge->problem,
                              judge->options->candidate, &judge->candidate.launches, error);
    error->kind = !read && error->kind == ERROR_INPUT ? ERROR_CANDIDATE : error->kind;
    return read;
}

static bool check_order(const Problem *problem, const char *source, Error *error)
{
    return path_is_python(source) || prototype_check_order(problem, source, error);
}

/* It runs during the candidate's calls, for which an exclusive GPU has no room. */
static bool prepare_reference(Judge *judge, Error *error)
{
    const Target *target = &judge->result->target;
    Runner beside = {.target = target->is_exclusive ? virtual_twin(target) : *target,
                     .nursery = judge->options->nursery,
                     .memory_limit = MAX(judge->options->memory_limit, DEFAULT_MEMORY_LIMIT)};
    bool opened = oracle_open(&judge->oracle, judge->problem, &beside);
    *error = judge->oracle.error;
    const char *source = judge->problem->reference;
    const Problem *signature = &oracle_reference(&judge->oracle)->signature;
    if (opened &&
        !(check_prototype(signature, source, error) && check_order(signature, source, error))) {
        error->kind = ERROR_INPUT;
        error_prefix(error, "the reference: ");
        return false;
    }
    return opened;
}

static void choose_observer(Judge *judge)
{
    const Target *target = &judge->result->target;
    Error error;
    if (target->kind == DEVICE_VIRTUAL) {
        judge->observer = &judge->candidate;
    } else if (target->kind == DEVICE_CPU) {
        text_copy(judge->no_observer, sizeof judge->no_observer,
                  "needs the virtual GPU, which does not run C");
    } else if (judge->no_observer[0]) {
        return;
    } else if (build_finish(&judge->observed_build, &error)) {
        Target twin = virtual_twin(target);
        judge->second_opinion = make_runner(judge, &twin, &judge->observed_build);
        judge->observer = &judge->second_opinion;
    } else {
        text_format(judge->no_observer, sizeof judge->no_observer, "for the virtual GPU%s %s",
                    error.kind == ERROR_CANDIDATE ? " it" : ",", error.message);
    }
}

static void record_provenance(Judge *judge)
{
    Provenance *provenance = &judge->result->provenance;
    const Build *build = &judge->candidate_build;
    provenance->problem = judge->problem->hash;
    provenance->reference = oracle_reference(&judge->oracle)->build.source_hash;
    provenance->source = build->source_hash;
    text_copy(provenance->compiler, sizeof provenance->compiler, build->compiler.version);
    text_copy(provenance->flags, sizeof provenance->flags, build->flags);
}

static bool finish_candidate(Judge *judge, Finding *fault)
{
    Build *build = &judge->candidate_build;
    if (!read_launches(judge, &fault->error) || !build_finish(build, &fault->error) ||
        !check_prototype(judge->problem, build->source, &fault->error)) {
        fault->kind = fault->error.kind == ERROR_CANDIDATE ? FINDING_BUILD : FINDING_UNDECIDED;
        return false;
    }
    judge->candidate = make_runner(judge, &judge->result->target, build);
    return true;
}

static bool load_candidate(Judge *judge, Finding *fault)
{
    if (!finish_candidate(judge, fault)) {
        return false;
    }
    CallOptions options = judge_call_options(judge, &judge->repeated);
    return runner_load(&judge->candidate, &options, fault) &&
           (judge->candidate.target.kind != DEVICE_VIRTUAL ||
            virtual_assemble(&judge->candidate.gpu, fault));
}

/* A source that builds for none of its GPUs is told why it does not for the first. */
static bool load_for_some_gpu(Judge *judge, ArchitectureChoice choice, Finding *fault)
{
    Target first = judge->result->target;
    bool loaded = load_candidate(judge, fault);
    while (!loaded && fault->kind != FINDING_UNDECIDED && architecture_choose_another(&choice)) {
        Finding again = {FINDING_UNDECIDED, {0}};
        runner_stop(&judge->candidate);
        build_free(&judge->candidate_build);
        loaded = start_candidate(judge, &choice, &again.error) && load_candidate(judge, &again);
        if (!loaded && again.kind == FINDING_UNDECIDED) {
            *fault = again;
        } else if (!loaded) {
            judge->result->target = first;
        }
    }
    return loaded;
}

static bool has_sandbox(Judge *judge, Error *error)
{
    judge->result->sandbox = sandbox_probe();
    judge->result->sandbox.disabled = judge->options->target.unconfined;
    return !judge->options->require_sandbox || sandbox_is_whole(judge->result->sandbox, error);
}

void build_candidate_alone(Judge *judge)
{
    Finding fault = {FINDING_UNDECIDED, {0}};
    ArchitectureChoice choice = {.architecture = judge->result->target.architecture};
    bool started =
        has_sandbox(judge, &fault.error) && start_candidate(judge, &choice, &fault.error);
    /* Loading takes a process of its own, which only a choice among several GPUs is worth. */
    if (!started || !(choice.others ? load_for_some_gpu(judge, choice, &fault)
                                    : finish_candidate(judge, &fault))) {
        judge_fault(judge, NULL, &fault);
    }
}

void check_build(Judge *judge)
{
    Finding fault = {FINDING_UNDECIDED, {0}};
    ArchitectureChoice choice = {.architecture = judge->result->target.architecture};
    if (!has_sandbox(judge, &fault.error) || !start_candidate(judge, &choice, &fault.error) ||
        !prepare_reference(judge, &fault.error)) {
        judge_stop(judge, &fault.error);
        return;
    }
    judge->observed_build.listener = (Listener){hear_notice, judge};
    record_provenance(judge);
    const Target *target = &judge->result->target;
    if (*target->passed_over) {
        hear_notice(judge, target->passed_over);
    }
    /* One that has a tenant runs inside another, which holds the device for it. */
    if (!judge->options->tenant &&
        !device_lock(&judge->lock, target, target->is_exclusive, &fault.error)) {
        judge_stop(judge, &fault.error);
        return;
    }
    if (!plan_begin(judge) || !lint_problem(judge)) {
        return;
    }
    judge_current(judge)->cases = 1;
    if (judge->options->whole_lint && !judge_runs(judge, CHECK_SMOKE)) {
        judge_pass(judge, "the problem alone");
        return;
    }
    Build *build = &judge->candidate_build;
    if (!load_for_some_gpu(judge, choice, &fault)) {
        judge_fault(judge, NULL, &fault);
        return;
    }
    record_provenance(judge); /* it may have been built again, for another GPU */
    if (!check_order(judge->problem, build->source, &fault.error)) {
        judge_warn(judge, CHECK_BUILD, NULL, FINDING_BUILD, &fault.error);
    }
    const Build *reference = &oracle_reference(&judge->oracle)->build;
    if (!judge->options->whole_lint && (build_is_same_call(build, reference, &fault.error) ||
                                        files_are_shared(build, reference, &fault.error))) {
        judge_warn(judge, CHECK_BUILD, NULL, FINDING_SHARED_SOURCE, &fault.error);
    }
    choose_observer(judge);
    const char *notices = arena_format(&build->arena, "%s", judge_current(judge)->summary);
    judge_pass(judge, "%s%s%s%s", build->compiler.version, build->cached ? ", cached" : "",
               *notices ? "; " : "", notices);
}
