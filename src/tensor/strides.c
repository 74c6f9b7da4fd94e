#include "tensor/strides.h"

#include <string.h>

size_t strides_span(const Tensor *layout)
{
    size_t span = layout->count;
    for (int i = 0; i < layout->rank; i++) {
        span = MAX(span, layout->extent[i] * layout->stride[i]);
    }
    return span;
}

/* Each axis must step over the whole of any that has a shorter stride, as in a slice or a
 * transpose. */
bool strides_overlap(const Tensor *layout)
{
    for (int outer = 0; outer < layout->rank; outer++) {
        for (int inner = 0; inner < layout->rank; inner++) {
            bool both_move =
                outer != inner && layout->extent[outer] > 1 && layout->extent[inner] > 1;
            if (both_move && layout->stride[inner] <= layout->stride[outer] &&
                layout->stride[inner] * layout->extent[inner] > layout->stride[outer]) {
                return true;
            }
        }
    }
    return false;
}

bool strides_keep_pairs(const Tensor *layout)
{
    if (!tensor_has_strides(layout)) {
        return layout->offset % 2 == 0 && layout->extent[layout->rank - 1] % 2 == 0;
    }
    bool has_pairs = false;
    bool even = layout->offset % 2 == 0 && strides_span(layout) % 2 == 0;
    for (int i = 0; i < layout->rank; i++) {
        bool pairs_up = layout->stride[i] == 1 && layout->extent[i] % 2 == 0;
        has_pairs |= pairs_up;
        even &= pairs_up || layout->extent[i] == 1 || layout->stride[i] % 2 == 0;
    }
    return has_pairs && even;
}

static size_t place_of(const Tensor *layout, size_t index)
{
    if (!tensor_has_strides(layout)) {
        return index;
    }
    size_t place = 0;
    for (int i = layout->rank; i-- > 0; index /= layout->extent[i]) {
        place += index % layout->extent[i] * layout->stride[i];
    }
    return place;
}

bool strides_spread(Tensor *span, const Tensor *tensor, uint8_t gap, Error *error)
{
    size_t size = type_info(tensor->type)->size;
    *span = (Tensor){.type = TYPE_U8, .rank = 1, .extent = {strides_span(tensor) * size}};
    if (!tensor_allocate(span, error)) {
        return false;
    }
    memset(span->data, gap, span->count);
    for (size_t i = 0; i < tensor->count; i++) {
        memcpy(tensor_element(span, place_of(tensor, i) * size), tensor_element(tensor, i), size);
    }
    if (type_is_packed(tensor->type)) {
        span->count = span->extent[0] = span->count / 2;
        type_pack(span->data, span->data, span->count);
    }
    return true;
}

void strides_gather_marks(void *dense, const void *span, const Tensor *layout)
{
    size_t size = type_info(layout->type)->size;
    size_t sharing = type_is_packed(layout->type) ? 2 : 1;
    for (size_t i = 0; i < layout->count; i++) {
        size_t byte = place_of(layout, i) * size / sharing;
        memcpy((char *)dense + i * size, (const char *)span + byte, size);
    }
}

void strides_gather(void *dense, const void *span, const Tensor *layout)
{
    strides_gather_marks(dense, span, layout);
    uint8_t *elements = dense;
    for (size_t i = 0; type_is_packed(layout->type) && i < layout->count; i++) {
        uint8_t halves[2];
        type_unpack(halves, &elements[i], 1);
        elements[i] = halves[place_of(layout, i) % 2];
    }
}

/* The axes do not overlap, so each takes its share of the place, the longest stride first. */
size_t strides_element_at(const Tensor *layout, size_t place)
{
    size_t position[TENSOR_MAX_RANK] = {0};
    for (size_t above = SIZE_MAX;;) {
        int next = -1;
        for (int i = 0; i < layout->rank; i++) {
            if (layout->extent[i] > 1 && layout->stride[i] < above &&
                (next < 0 || layout->stride[i] > layout->stride[next])) {
                next = i;
            }
        }
        if (next < 0 || layout->stride[next] == 0) {
            break;
        }
        above = layout->stride[next];
        position[next] = place / above;
        place %= above;
    }
    size_t index = 0;
    for (int i = 0; i < layout->rank; i++) {
        if (position[i] >= layout->extent[i]) {
            return NO_ELEMENT;
        }
        index = index * layout->extent[i] + position[i];
    }
    return place == 0 ? index : NO_ELEMENT;
}
