/*
 * The sizes that a function takes. With buffers of just the drafted sizes, one that is no multiple
 * of its tiles makes it fault, or leave a part of some buffer unused.
 */
#include "tools/init/learn.h"

enum { SMALL_SIZE = 4 };

typedef struct {
    Prober *prober;
    bool *is_whole; /* each buffer whose sizes are known, and which the timed shape uses wholly */
} Limiter;

/* A shape that leaves some buffer no size is not one of the problem's, and so limits nothing. */
static bool takes(Limiter *limiter, const Shape *shape)
{
    Prober *prober = limiter->prober;
    Run run = {0};
    bool is_drawn = run_draw(prober, &run, shape, 0);
    bool taken = !is_drawn || run_call(prober, &run, true);
    for (size_t i = 0; is_drawn && taken && i < prober->count; i++) {
        taken = !limiter->is_whole[i] || run.usage[i].touched == run.inputs.of[i].count;
    }
    run_free(&run);
    return taken;
}

static bool takes_size(Limiter *limiter, size_t axis, int64_t size)
{
    Shape shape = limiter->prober->draft->timed;
    shape.size[axis] = size;
    return takes(limiter, &shape);
}

/* The least power of two by which it can go on from a size that it takes. */
static int64_t find_multiple(Limiter *limiter, size_t axis, int64_t from)
{
    int failing = -1;
    int taken = __builtin_ctzll((uint64_t)from);
    while (taken - failing > 1) {
        int middle = failing < 0 ? 0 : (failing + taken) / 2; /* most take any size */
        *(takes_size(limiter, axis, from + (1LL << middle)) ? &taken : &failing) = middle;
    }
    return 1LL << taken;
}

static void learn_axis(Limiter *limiter, size_t axis)
{
    Draft *draft = limiter->prober->draft;
    int64_t timed = draft->timed.size[axis];
    int64_t least =
        find_multiple(limiter, axis, draft->largest.size[axis] > timed ? timed : timed / 2);
    draft->multiple.size[axis] = least;
    while (least < timed && !takes_size(limiter, axis, least)) {
        least *= 2;
    }
    draft->least.size[axis] = least;
}

Shape limits_small_shape(const Draft *draft)
{
    Shape shape = {0};
    for (size_t axis = 0; axis < draft->axes.count; axis++) {
        shape.size[axis] = MIN(MAX(draft->least.size[axis], SMALL_SIZE), draft->timed.size[axis]);
    }
    return shape;
}

/* A verification calls it at many shapes in one process. Some keep their first tensor maps. */
static bool takes_changing_shapes(Limiter *limiter)
{
    Prober *prober = limiter->prober;
    const Draft *draft = prober->draft;
    Shape small = limits_small_shape(draft);
    if (!takes(limiter, &small)) {
        return true; /* which then tells nothing */
    }
    prober->keeps_process = true;
    bool taken = true;
    for (size_t axis = 0; taken && axis < draft->axes.count; axis++) {
        Shape shape = small;
        shape.size[axis] = MIN(2 * small.size[axis], draft->largest.size[axis]);
        taken = takes(limiter, &shape);
    }
    prober->keeps_process = false;
    return taken;
}

static bool find_whole_buffers(Limiter *limiter)
{
    Prober *prober = limiter->prober;
    Run run = {0};
    bool ran = run_draw(prober, &run, &prober->draft->timed, 0) && run_call(prober, &run, true);
    for (size_t i = 0; ran && i < prober->count; i++) {
        limiter->is_whole[i] = !(prober->draft->arguments[i].guessed & GUESSED_SIZES) &&
                               run.usage[i].touched == run.inputs.of[i].count;
    }
    run_free(&run);
    return ran;
}

bool learn_limits(Prober *prober)
{
    Draft *draft = prober->draft;
    Limiter limiter = {prober, ARENA_NEW(prober->arena, bool, prober->count)};
    if (!find_whole_buffers(&limiter)) {
        return false;
    }
    for (size_t axis = 0; axis < draft->axes.count; axis++) {
        if (draft->least.size[axis] < draft->timed.size[axis]) {
            learn_axis(&limiter, axis);
        }
    }
    draft->keeps_first_shape = !takes_changing_shapes(&limiter);
    return true;
}
