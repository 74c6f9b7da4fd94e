#include "tensor/view.h"

#include "tensor/strides.h"

/* Odd, so that no row but the first is aligned. */
enum { SLICE_PADDING = 3 };

/* In elements: the most that a vector access asks of a row's start. */
enum { WIDEST_ALIGNMENT = 16 };

#define AS_ROW(name, description, rank) {description, rank},
static const struct {
    const char *description;
    int least_rank;
} kinds[VIEW_KIND_COUNT] = {VIEW_KINDS(AS_ROW)};
#undef AS_ROW

const char *view_description(ViewKind kind)
{
    return kinds[kind].description;
}

static void swap_with_next(ViewStep *step)
{
    ViewStep inner = step[0];
    step[0] = step[1];
    step[1] = inner;
}

bool view_of_kind(View *view, ViewKind kind, int rank)
{
    if (rank < kinds[kind].least_rank) {
        return false;
    }
    *view = (View){.offset = kind == VIEW_MISALIGNED};
    for (int i = 0; i < rank; i++) {
        view->steps[i] = (ViewStep){.dimension = rank - 1 - i,
                                    .factor = 1,
                                    .padding = kind == VIEW_SLICED && i > 0 ? SLICE_PADDING : 0};
    }
    switch (kind) {
    case VIEW_TRANSPOSED: swap_with_next(&view->steps[0]); break;
    case VIEW_PERMUTED: swap_with_next(&view->steps[1]); break;
    case VIEW_STEPPED: view->steps[0].factor = 2; break;
    case VIEW_EXPANDED: view->steps[rank - 1].factor = 0; break;
    default: break;
    }
    return true;
}

/* The dimensions so far. `reach` ends at their last element, and `length` a whole step later. */
typedef struct {
    size_t length;
    size_t reach;
} Inside;

static void enclose(Inside *inside, const ViewStep *step, size_t extent, size_t stride)
{
    if (extent > 1 || !step->is_single) {
        inside->length = MAX(inside->length, extent * stride);
        inside->reach += (MAX(extent, 1) - 1) * stride;
    }
}

/* Of two with the same stride, one that has a single element does not enclose the other. */
static bool lies_inside(const Tensor *example, int one, int other)
{
    if (example->stride[one] != example->stride[other]) {
        return example->stride[one] < example->stride[other];
    }
    return example->extent[one] < example->extent[other];
}

static void learn_step(ViewStep *step, size_t stride, const Inside *inside)
{
    step->factor = MAX(stride / inside->length, stride >= inside->reach);
    step->padding = (int64_t)stride - (int64_t)(step->factor * inside->length);
    /* Rows are often padded so as to be aligned, which they then are at any length. */
    if (step->padding > 0) {
        step->multiple = MIN(stride & -stride, WIDEST_ALIGNMENT);
    }
}

View view_like(const Tensor *example)
{
    View view = {0};
    view_of_kind(&view, VIEW_CONTIGUOUS, example->rank);
    view.offset = example->offset;
    ViewStep *steps = view.steps;
    for (int i = 1; i < example->rank; i++) {
        for (int j = i; j > 0 && lies_inside(example, steps[j].dimension, steps[j - 1].dimension);
             j--) {
            swap_with_next(&steps[j - 1]);
        }
    }
    Inside inside = {1, 1};
    for (int i = 0; i < example->rank; i++) {
        size_t extent = example->extent[steps[i].dimension];
        size_t stride = example->stride[steps[i].dimension];
        steps[i].is_single = extent == 1;
        learn_step(&steps[i], stride, &inside);
        enclose(&inside, &steps[i], extent, stride);
    }
    return view;
}

static size_t stride_of(const ViewStep *step, size_t extent, const Inside *inside)
{
    size_t stride = (size_t)MAX((int64_t)(step->factor * inside->length) + step->padding, 0);
    bool is_expanded = step->factor == 0 && !step->is_single;
    if (extent > 1 && !is_expanded) {
        stride = MAX(stride, inside->reach);
    }
    return step->multiple ? roundup(stride, step->multiple) : stride;
}

void view_apply(const View *view, Tensor *layout)
{
    size_t strides[TENSOR_MAX_RANK] = {0};
    Inside inside = {1, 1};
    for (int i = 0; i < layout->rank; i++) {
        const ViewStep *step = &view->steps[i];
        size_t extent = layout->extent[step->dimension];
        strides[step->dimension] = stride_of(step, extent, &inside);
        enclose(&inside, step, extent, strides[step->dimension]);
    }
    strides_set(layout, strides);
    layout->offset = view->offset;
}
