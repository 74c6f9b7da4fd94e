/*
 * Sizes and roles. The function runs on buffers with room to spare, at one shape and then with each
 * axis larger in turn. A buffer has the axes with which its used part grows in proportion.
 */
#include "tools/init/learn.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>

enum { USUAL_ROOM = 1 << 20, AMPLE_ROOM = 1 << 23, BATCH_SIZE = 2, MOST_SURVEYS = 3 };

/* Of a first shape, as the product of its sizes. */
#define MOST_WORK 0x1p25

typedef struct {
    size_t room;
    Run runs[1 + MAX_AXES];   /* the first shape's, then one for each axis */
    double factors[MAX_AXES]; /* by which each axis was changed; 0 if it takes no other size */
    int doubts;
} Survey;

/* One number from each of a survey's runs. */
typedef struct {
    double of[1 + MAX_AXES];
} Series;

/* A tensor has its sizes with it, so it gets no room to spare. */
static bool observe(Prober *prober, Survey *survey, Run *run, const Shape *shape)
{
    bool ran = run_draw(prober, run, shape, survey->room) && run_call(prober, run, true);
    if (!ran && survey->room == USUAL_ROOM && run->outcome.fault.kind == FINDING_BOUNDS) {
        ran = run_draw(prober, run, shape, AMPLE_ROOM) && run_call(prober, run, true);
        survey->room = ran ? AMPLE_ROOM : USUAL_ROOM;
    }
    run_free(run);
    return ran;
}

static bool does_work(Prober *prober, const Run *run)
{
    bool works = run->result_count > 0;
    for (size_t i = 0; i < prober->count; i++) {
        works |= run->usage[i].written > 0;
    }
    return works || error_set(&prober->trouble, ERROR_INPUT, "it writes nothing");
}

/* Three times the size comes first, since that shows if tiles round it up. */
static bool take_survey(Prober *prober, Survey *survey, const Shape *first)
{
    static const double factors[] = {3, 2, 0.5};
    *survey = (Survey){.room = prober->draft->takes_tensors ? 0 : USUAL_ROOM};
    if (!observe(prober, survey, &survey->runs[0], first) || !does_work(prober, &survey->runs[0])) {
        return false;
    }
    for (size_t axis = 0; axis < prober->draft->axes.count; axis++) {
        Run *run = &survey->runs[1 + axis];
        for (size_t i = 0; survey->factors[axis] == 0 && i < COUNT_OF(factors); i++) {
            Shape shape = *first;
            shape.size[axis] = (int64_t)(factors[i] * (double)shape.size[axis]);
            survey->factors[axis] = observe(prober, survey, run, &shape) ? factors[i] : 0;
        }
        *run = survey->factors[axis] == 0 ? survey->runs[0] : *run;
    }
    return true;
}

static Series reach_of(const Prober *prober, const Survey *survey, size_t argument)
{
    Series series = {0};
    for (size_t i = 0; i <= prober->draft->axes.count; i++) {
        series.of[i] = (double)survey->runs[i].usage[argument].reach;
    }
    return series;
}

/* A product of axes and a number, if the series is one. An axis with one size is taken to be in it
 * if it divides the number. */
static bool fit_product(const Prober *prober, const Survey *survey, const Series *series,
                        Sizes *sizes)
{
    const AxisNames *axes = &prober->draft->axes;
    const Shape *first = &survey->runs[0].shape;
    double rest = series->of[0];
    *sizes = (Sizes){0};
    for (size_t axis = 0; rest > 0 && axis < axes->count; axis++) {
        double factor = survey->factors[axis];
        double growth = series->of[1 + axis] / series->of[0];
        int power = (growth == factor) + 2 * (growth == factor * factor);
        rest = power > 0 || growth == 1 ? rest / pow((double)first->size[axis], power) : 0;
        while (power-- > 0) {
            sizes_add(sizes, axes->names[axis]);
        }
    }
    for (size_t axis = 0; rest > 0 && axis < axes->count; axis++) {
        if (survey->factors[axis] == 0 && fmod(rest, (double)first->size[axis]) == 0) {
            rest /= (double)first->size[axis];
            sizes_add(sizes, axes->names[axis]);
        }
    }
    if (rest > 1 || sizes->count == 0) {
        sizes_add(sizes, arena_format(prober->arena, "%.0f", rest));
    }
    return rest >= 1 && rest == rint(rest) && sizes->count < TENSOR_MAX_RANK;
}

typedef enum { DRAFTED_EXACT, DRAFTED_LARGER, DRAFTED_TOO_SMALL } Drafted;

static Drafted compare_drafted(Prober *prober, const Survey *survey, size_t argument)
{
    Drafted worst = DRAFTED_EXACT;
    for (size_t i = 0; i <= prober->draft->axes.count; i++) {
        const Run *run = &survey->runs[i];
        size_t count = draft_layout(prober->draft, prober->arena, argument, &run->shape).count;
        if (count < run->usage[argument].reach) {
            return DRAFTED_TOO_SMALL;
        }
        worst = count > run->usage[argument].reach ? DRAFTED_LARGER : worst;
    }
    return worst;
}

/* False if the runs do not tell. Indices may leave any part of a buffer unused. */
static bool find_sizes(Prober *prober, const Survey *survey, size_t argument, Sizes *sizes)
{
    Drafted drafted = compare_drafted(prober, survey, argument);
    Series reach = reach_of(prober, survey, argument);
    *sizes = prober->draft->arguments[argument].sizes;
    return drafted == DRAFTED_EXACT || ((drafted == DRAFTED_TOO_SMALL || !prober->has_indices) &&
                                        fit_product(prober, survey, &reach, sizes));
}

static bool is_used(const Survey *survey, size_t argument)
{
    return survey->runs[0].usage[argument].touched > 0;
}

/* Both a buffer that fits no product and an axis that changes none are signs of too small a shape.
 */
static int count_doubts(Prober *prober, const Survey *survey)
{
    int doubts = 0;
    for (size_t i = 0; i < prober->count; i++) {
        doubts += is_used(survey, i) && !find_sizes(prober, survey, i, &(Sizes){0});
    }
    for (size_t axis = 0; axis < prober->draft->axes.count; axis++) {
        bool matters = survey->factors[axis] == 0;
        for (size_t i = 0; i < prober->count; i++) {
            matters |= survey->runs[1 + axis].usage[i].reach != survey->runs[0].usage[i].reach;
        }
        doubts += !matters;
    }
    return doubts;
}

/* False if it would be too much work. */
static bool make_first_shape(const Draft *draft, int64_t size, Shape *shape)
{
    double work = 1;
    *shape = (Shape){0};
    for (size_t axis = 0; axis < draft->axes.count; axis++) {
        shape->size[axis] = draft_axis_is_batch(draft, axis) ? BATCH_SIZE : size;
        work *= (double)shape->size[axis];
    }
    return work <= MOST_WORK;
}

static bool find_best_survey(Prober *prober, Survey *best)
{
    const int64_t sizes[] = {prober->draft->timed.size[0], 128, 256, 64, 512, 32, 16};
    size_t count = prober->draft->axes.count > 0 ? COUNT_OF(sizes) : 1;
    int surveys = 0;
    Error first_trouble = {0};
    for (size_t i = 0; i < count && surveys < MOST_SURVEYS && !(surveys && !best->doubts); i++) {
        Shape shape;
        Survey survey;
        if ((i > 0 && sizes[i] == sizes[0]) || !make_first_shape(prober->draft, sizes[i], &shape)) {
            continue;
        }
        if (take_survey(prober, &survey, &shape)) {
            survey.doubts = count_doubts(prober, &survey);
            *best = surveys++ == 0 || survey.doubts < best->doubts ? survey : *best;
        } else if (first_trouble.kind == ERROR_NONE) {
            first_trouble = prober->trouble;
        }
        /* Code that does not compile or load fails at any shape. */
        count = surveys == 0 && prober->has_no_code ? 0 : count;
    }
    prober->trouble = first_trouble;
    return surveys > 0;
}

static bool results_change(Prober *prober, const Survey *survey, const Run *usual, const Run *other)
{
    bool changes = false;
    for (size_t i = 0; i < prober->count; i++) {
        const Usage *usage = &survey->runs[0].usage[i];
        changes |=
            usage->written > 0 && !run_values_agree(&usual->outcome.outputs.of[i], 0,
                                                    &other->outcome.outputs.of[i], 0, usage->reach);
    }
    return changes;
}

/* It may read a buffer only after writing it. */
static bool needs_old_values(Prober *prober, const Survey *survey, size_t argument)
{
    const Shape *shape = &survey->runs[0].shape;
    Run usual = {0};
    Run poisoned = {0};
    bool needs = true;
    if (run_draw(prober, &usual, shape, survey->room) && run_call(prober, &usual, false) &&
        run_draw(prober, &poisoned, shape, survey->room)) {
        Tensor *buffer = &poisoned.inputs.of[argument];
        memset(buffer->data, UINT8_MAX, tensor_bytes(buffer));
        needs = !run_call(prober, &poisoned, false) ||
                results_change(prober, survey, &usual, &poisoned);
    }
    run_free(&usual);
    run_free(&poisoned);
    return needs;
}

static Role find_role(Prober *prober, const Survey *survey, size_t argument)
{
    const Usage *usage = &survey->runs[0].usage[argument];
    if (usage->written == 0) {
        return ROLE_IN;
    }
    if (usage->written == usage->reach &&
        (usage->read == 0 || !needs_old_values(prober, survey, argument))) {
        return ROLE_OUT;
    }
    return prober->draft->arguments[argument].role == ROLE_ZEROED ? ROLE_ZEROED : ROLE_INOUT;
}

static void adopt_buffer(Prober *prober, const Survey *survey, size_t index, Role role)
{
    DraftArgument *argument = &prober->draft->arguments[index];
    Sizes sizes;
    argument->role = role;
    argument->guessed &= role == ROLE_ZEROED ? ~0U : ~GUESSED_ROLE;
    if (find_sizes(prober, survey, index, &sizes)) {
        argument->sizes = sizes;
        argument->guessed &= ~GUESSED_SIZES;
        argument->guessed |= sizes_varying(&sizes) > 1 && survey->room ? GUESSED_ORDER : 0;
    }
}

static const char *fit_extent(Prober *prober, const Survey *survey, size_t result, int dimension,
                              unsigned *guessed)
{
    Series series = {0};
    Sizes factors;
    for (size_t i = 0; i <= prober->draft->axes.count; i++) {
        series.of[i] = (double)survey->runs[i].results[result].extent[dimension];
    }
    if (!fit_product(prober, survey, &series, &factors)) {
        *guessed |= GUESSED_SIZES;
        return arena_format(prober->arena, "%.0f", fmax(series.of[0], 1));
    }
    return words_join(prober->arena, (Words){factors.items, (size_t)factors.count}, " * ");
}

static void adopt_results(Prober *prober, const Survey *survey)
{
    Draft *draft = prober->draft;
    const Run *first = &survey->runs[0];
    DraftArgument *all = ARENA_NEW(prober->arena, DraftArgument, prober->count + MOST_RESULTS);
    memcpy(all, draft->arguments, prober->count * sizeof *all);
    for (size_t i = 0; i < first->result_count; i++) {
        const char *stem = draft->arguments[prober->count].name;
        DraftArgument *result = &all[prober->count + i];
        *result = (DraftArgument){
            .name = first->result_count > 1 ? arena_format(prober->arena, "%s%zu", stem, i) : stem,
            .role = ROLE_OUT,
            .type = first->results[i].type};
        for (int dimension = 0; dimension < first->results[i].rank; dimension++) {
            sizes_add(&result->sizes, fit_extent(prober, survey, i, dimension, &result->guessed));
        }
    }
    draft->arguments = all;
    draft->result_count = first->result_count;
    draft->argument_count = prober->count + first->result_count;
}

static void adopt_axes(Draft *draft, const Survey *survey)
{
    for (size_t axis = 0; axis < draft->axes.count; axis++) {
        int64_t size = survey->runs[0].shape.size[axis];
        double factor = survey->factors[axis];
        draft->timed.size[axis] = size;
        draft->largest.size[axis] = (int64_t)(fmax(factor, 1) * (double)size);
        draft->least.size[axis] = factor == 0 ? size : 1;
    }
}

/* Roles are all found first, since that runs a tensor launcher with the sizes that it was given. */
static void adopt(Prober *prober, const Survey *survey)
{
    Draft *draft = prober->draft;
    Role *roles = ARENA_NEW(prober->arena, Role, prober->count);
    for (size_t i = 0; i < prober->count; i++) {
        roles[i] = find_role(prober, survey, i);
    }
    for (size_t i = 0; i < prober->count; i++) {
        DraftArgument *argument = &draft->arguments[i];
        if (is_used(survey, i)) {
            adopt_buffer(prober, survey, i, roles[i]);
        } else if (argument->role >= ROLE_OUT && argument->role <= ROLE_INOUT) {
            argument->role = ROLE_SCRATCH;
        }
    }
    if (survey->runs[0].result_count > 0) {
        adopt_results(prober, survey);
    }
    adopt_axes(draft, survey);
}

bool learn_sizes(Prober *prober)
{
    Survey *survey = ARENA_NEW(prober->arena, Survey, 1);
    bool has_run = find_best_survey(prober, survey);
    if (!has_run && !prober->has_no_code && draft_guess_vectors(prober->draft)) {
        has_run = find_best_survey(prober, survey);
    }
    if (has_run) {
        adopt(prober, survey);
    }
    return has_run;
}
