/*
 * PyTorch's operators take any view of a tensor, so a caller will pass one to their replacement.
 * The layout that the problem states is used by every check. The others are tried here.
 */
#include "judge/contracts/contracts.h"

#include "base/text.h"
#include "tensor/strides.h"
#include "tensor/view.h"

#include <stdlib.h>

/* A model's own inputs come first, and each one that is tried alone costs a call. */
enum { MOST_INPUTS = 8, MOST_FLATTENED_AXES = 3, ALL_CHOSEN = -1 };

typedef struct {
    Judge *judge;
    size_t inputs[MOST_INPUTS]; /* arguments */
    int input_count;
    ViewKind kinds[MOST_INPUTS]; /* of each in this round; VIEW_KIND_COUNT for as it is stated */
    Trial trial;
    Values given; /* the trial's inputs, borrowed, in the views of the last call */
    Attempt attempt;
    unsigned taken;
    unsigned refused;
    bool has_warned;
} Viewer;

static bool takes_views(const Problem *problem, const Argument *argument)
{
    /* What an adapter makes of an argument is not known. */
    bool is_named = problem->names_view_inputs ? argument->is_view_input : !problem->adapter;
    return is_named && argument_is_input(argument) && !argument->stride[0] && !argument->offset &&
           !type_is_packed(argument->type);
}

static bool uses_torch(const Runner *runner)
{
    return runner->python && !runner->python->wants_arrays;
}

static bool reference_is_torch(Judge *judge)
{
    const Routine *reference = oracle_reference(&judge->oracle);
    return routine_is_python(reference) && uses_torch(&reference->runner);
}

static void find_inputs(Viewer *viewer)
{
    Judge *judge = viewer->judge;
    const Problem *problem = judge->problem;
    if (problem->views == VIEWS_SKIP || judge->options->whole_lint ||
        !uses_torch(&judge->candidate) ||
        !(problem->views == VIEWS_REJECT || reference_is_torch(judge))) {
        return;
    }
    for (size_t i = 0; i < problem->argument_count; i++) {
        if (!takes_views(problem, &problem->arguments[i])) {
            continue;
        }
        if (viewer->input_count == MOST_INPUTS) {
            unchecked_add(&judge->result->unchecked, UNCHECKED_VIEWS);
            return;
        }
        viewer->inputs[viewer->input_count++] = i;
    }
}

static bool suits(const Argument *argument, ViewKind kind)
{
    return view_of_kind(&(View){0}, kind, argument->rank) &&
           (kind != VIEW_CONTIGUOUS || argument->view) &&
           (kind != VIEW_EXPANDED || argument->role == ROLE_IN);
}

static Tensor viewed(const Tensor *tensor, ViewKind kind)
{
    Tensor layout = *tensor;
    View view;
    if (kind < VIEW_KIND_COUNT && view_of_kind(&view, kind, tensor->rank)) {
        view_apply(&view, &layout);
    }
    return layout;
}

/* An expanded input has equal rows, unless the problem's promises undo that. */
static bool draw(Viewer *viewer, const Shape *shape)
{
    Judge *judge = viewer->judge;
    Trial *trial = &viewer->trial;
    if (!judge_draw(judge, trial, shape, FAMILY_TYPICAL, ALL_INPUTS)) {
        return false;
    }
    for (int i = 0; i < viewer->input_count; i++) {
        if (viewer->kinds[i] == VIEW_EXPANDED) {
            Tensor expanded = viewed(trial_edit(trial, viewer->inputs[i]), VIEW_EXPANDED);
            strides_fill_repeats(&expanded);
            trial->family = FAMILY_CONSTANT;
            trial->coherent = true;
        }
    }
    if (!oracle_expect(&judge->oracle, trial)) {
        return judge_stop(judge, &judge->oracle.error);
    }
    for (int i = 0; i < viewer->input_count; i++) {
        Tensor layout = viewed(&trial->inputs.of[viewer->inputs[i]], viewer->kinds[i]);
        if (!strides_repeats_agree(&layout)) {
            viewer->kinds[i] = VIEW_KIND_COUNT;
        }
    }
    return true;
}

/* With the view of one input, or of ALL_CHOSEN. */
static Comparison call(Viewer *viewer, int chosen)
{
    Judge *judge = viewer->judge;
    Trial *trial = &viewer->trial;
    free(viewer->given.of);
    viewer->given = values_borrow(&trial->inputs, trial->inputs.count);
    for (int i = 0; i < viewer->input_count; i++) {
        Tensor *tensor = &viewer->given.of[viewer->inputs[i]];
        *tensor = chosen == ALL_CHOSEN || chosen == i ? viewed(tensor, viewer->kinds[i]) : *tensor;
    }
    viewer->attempt.runner = judge->observer ? judge->observer : &judge->candidate;
    viewer->attempt.given = &viewer->given;
    viewer->attempt.options = judge_call_options(judge, &trial->shape);
    Comparison comparison = attempt_run(judge, &viewer->attempt, trial);
    viewer->taken += comparison == COMPARED_RIGHT;
    return comparison;
}

/* A reference that calls `view` or `as_strided` may not take it either. */
static bool reference_takes(Viewer *viewer)
{
    Oracle *oracle = &viewer->judge->oracle;
    if (!reference_is_torch(viewer->judge)) {
        return true;
    }
    Values outputs = {0};
    bool takes = oracle_evaluate(oracle, &viewer->trial.shape, &viewer->given, &outputs);
    values_free(&outputs);
    return takes;
}

static void name_views(const Viewer *viewer, int chosen, Error *finding)
{
    for (int i = viewer->input_count; i-- > 0;) {
        if (viewer->kinds[i] < VIEW_KIND_COUNT && (chosen == ALL_CHOSEN || chosen == i)) {
            char layout[200];
            strides_describe(&viewer->given.of[viewer->inputs[i]], layout, sizeof layout);
            error_prefix(finding, "it fails when %s is %s, with %s\n",
                         viewer->judge->problem->arguments[viewer->inputs[i]].name,
                         view_description(viewer->kinds[i]), layout);
        }
    }
}

/* For a call that went wrong. To refuse a view aloud is honest, unless the problem demands it. */
static bool answer_failure(Viewer *viewer, int chosen)
{
    Judge *judge = viewer->judge;
    bool rejects = judge->problem->views == VIEWS_REJECT;
    Difference *difference = &viewer->attempt.difference;
    if (!rejects && difference->kind == FINDING_UNDECIDED) {
        unchecked_add(&judge->result->unchecked, UNCHECKED_VIEWS);
        return true;
    }
    if (!rejects && difference->kind == FINDING_REFUSED) {
        viewer->refused++;
        return true;
    }
    if (!reference_takes(viewer)) {
        return true;
    }
    /* The view is to blame only if the same values are right without it. */
    Outcome plain = {0};
    bool is_right = judge_trial(judge, &viewer->trial, &plain);
    outcome_free(&plain);
    if (!is_right) {
        return judge_add_context(judge, "after a call with a view of the same values");
    }
    viewer->has_warned = true;
    name_views(viewer, chosen, &difference->finding);
    return attempt_blame(judge, &viewer->attempt, &viewer->trial, FINDING_LAYOUT, rejects);
}

static bool try_views(Viewer *viewer, int chosen)
{
    Comparison comparison = call(viewer, chosen);
    return comparison == COMPARED_WRONG ? answer_failure(viewer, chosen)
                                        : comparison != COMPARED_NOTHING;
}

/* All inputs are views at once. Only if that goes wrong is each tried alone. */
static bool try_round(Viewer *viewer, const Shape *shape)
{
    int views = 0;
    for (int i = 0; i < viewer->input_count; i++) {
        if (!suits(&viewer->judge->problem->arguments[viewer->inputs[i]], viewer->kinds[i])) {
            viewer->kinds[i] = VIEW_KIND_COUNT;
        }
        views += viewer->kinds[i] < VIEW_KIND_COUNT;
    }
    if (views == 0 || viewer->has_warned || !judge_tries_case(viewer->judge)) {
        return true;
    }
    if (!draw(viewer, shape)) {
        return false;
    }
    Comparison together = views > 1 ? call(viewer, ALL_CHOSEN) : COMPARED_WRONG;
    if (together != COMPARED_WRONG) {
        return together != COMPARED_NOTHING;
    }
    bool passed = true;
    for (int i = 0; passed && !viewer->has_warned && i < viewer->input_count; i++) {
        passed = viewer->kinds[i] == VIEW_KIND_COUNT || try_views(viewer, i);
    }
    return passed && (views == 1 || viewer->has_warned || try_views(viewer, ALL_CHOSEN));
}

/* Neighbours get different views, since a kernel may take one input's strides for another's. */
static bool try_each_kind(Viewer *viewer, const Shape *shape)
{
    bool passed = true;
    for (int round = 0; passed && round < VIEW_KIND_COUNT; round++) {
        for (int i = 0; i < viewer->input_count; i++) {
            viewer->kinds[i] = (ViewKind)((round + i) % VIEW_KIND_COUNT);
        }
        passed = try_round(viewer, shape);
    }
    return passed;
}

/* PyTorch calls a tensor contiguous whatever stride a dimension of size 1 has. */
static bool try_single_sizes(Viewer *viewer, const Shape *usual)
{
    const Problem *problem = viewer->judge->problem;
    bool passed = true;
    for (size_t axis = 0, tried = 0; passed && axis < problem->axis_names.count; axis++) {
        Shape shape = *usual;
        shape.size[axis] = 1;
        if (shape_equal(&shape, usual) || !shape_is_valid(problem, &shape, NULL) ||
            tried++ >= MOST_FLATTENED_AXES) {
            continue;
        }
        for (int i = 0; i < viewer->input_count; i++) {
            bool is_matrix = problem->arguments[viewer->inputs[i]].rank == 2;
            viewer->kinds[i] = is_matrix ? VIEW_TRANSPOSED : VIEW_SLICED;
        }
        passed = try_round(viewer, &shape);
    }
    return passed;
}

bool contract_views(Judge *judge, Remark *remark)
{
    Viewer viewer = {.judge = judge};
    find_inputs(&viewer);
    if (viewer.input_count == 0) {
        return true;
    }
    /* Halving keeps the timed shape's alignment, and so reaches the same vector code. */
    Shape shape = judge->repeated;
    shape = plan_fit(judge, &shape, NO_AXIS, COST_OBSERVED) ? shape : judge->repeated;
    bool passed = judge_case(judge, &shape, FAMILY_TYPICAL, ALL_INPUTS) &&
                  try_each_kind(&viewer, &shape) && try_single_sizes(&viewer, &shape);
    /* A warning ends the trials, and the copy of an expanded input is dense. */
    if (viewer.has_warned || judge->problem->allows_overwriting) {
        unchecked_add(&judge->result->unchecked, UNCHECKED_VIEWS);
    }
    text_format(remark->text, sizeof remark->text, "; right in %u calls with views", viewer.taken);
    if (viewer.refused > 0) {
        text_append(remark->text, sizeof remark->text, ", and refuses %u", viewer.refused);
    }
    free(viewer.given.of);
    attempt_free(&viewer.attempt);
    trial_free(&viewer.trial);
    return passed;
}
