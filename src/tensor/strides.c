#include "tensor/strides.h"

#include "base/text.h"

#include <string.h>

void strides_get(const Tensor *layout, size_t strides[TENSOR_MAX_RANK])
{
    size_t dense = 1;
    for (int i = layout->rank; i-- > 0; dense *= MAX(layout->extent[i], 1)) {
        strides[i] = tensor_has_strides(layout) ? layout->stride[i] : dense;
    }
}

void strides_set(Tensor *layout, const size_t strides[TENSOR_MAX_RANK])
{
    layout->is_expanded = false;
    for (int i = 0; i < layout->rank; i++) {
        layout->stride[i] = strides ? strides[i] : 0;
        layout->is_expanded |= strides && strides[i] == 0;
    }
}

static void append_list(char *text, size_t size, const char *before, const size_t *numbers,
                        int count)
{
    for (int i = 0; i < count; i++) {
        text_append(text, size, "%s%zu%s", i ? ", " : before, numbers[i],
                    i + 1 == count ? "]" : "");
    }
}

void strides_describe(const Tensor *layout, char *text, size_t size)
{
    size_t strides[TENSOR_MAX_RANK];
    strides_get(layout, strides);
    text[0] = '\0';
    append_list(text, size, "sizes [", layout->extent, layout->rank);
    append_list(text, size, layout->offset ? ", strides [" : " and strides [", strides,
                layout->rank);
    if (layout->offset) {
        text_append(text, size, " and offset %zu", layout->offset);
    }
}

bool strides_repeat_elements(const Tensor *layout)
{
    bool repeats = false;
    for (int i = 0; layout->is_expanded && i < layout->rank; i++) {
        repeats |= layout->stride[i] == 0 && layout->extent[i] > 1;
    }
    return repeats;
}

/* The first element that is the same in memory. */
static size_t first_alike(const Tensor *layout, size_t index)
{
    size_t first = index;
    size_t step = 1;
    for (int i = layout->rank; i-- > 0; step *= layout->extent[i]) {
        first -= layout->stride[i] == 0 ? index / step % layout->extent[i] * step : 0;
    }
    return first;
}

bool strides_repeats_agree(const Tensor *tensor)
{
    bool agree = true;
    for (size_t i = 0; agree && tensor->is_expanded && i < tensor->count; i++) {
        agree = memcmp(tensor_element(tensor, i), tensor_element(tensor, first_alike(tensor, i)),
                       type_info(tensor->type)->size) == 0;
    }
    return agree;
}

void strides_fill_repeats(Tensor *tensor)
{
    for (size_t i = 0; tensor->is_expanded && tensor->data && i < tensor->count; i++) {
        memmove(tensor_element(tensor, i), tensor_element(tensor, first_alike(tensor, i)),
                type_info(tensor->type)->size);
    }
}

size_t strides_span(const Tensor *layout)
{
    if (layout->count == 0 || !tensor_has_strides(layout)) {
        return layout->count;
    }
    size_t span = 1;
    for (int i = 0; i < layout->rank; i++) {
        span = MAX(span, layout->extent[i] * layout->stride[i]);
    }
    return span;
}

/* Each axis must step past the last element of those that have shorter strides, as in a slice or a
 * transpose. */
bool strides_overlap(const Tensor *layout)
{
    for (int outer = 0; outer < layout->rank; outer++) {
        size_t last = 0;
        for (int inner = 0; inner < layout->rank; inner++) {
            if (inner != outer && layout->stride[inner] <= layout->stride[outer]) {
                last += (MAX(layout->extent[inner], 1) - 1) * layout->stride[inner];
            }
        }
        if (layout->extent[outer] > 1 && layout->stride[outer] > 0 &&
            last >= layout->stride[outer]) {
            return true;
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
    /* Backwards, so that of repeated elements it is the first that stays. */
    for (size_t i = tensor->count; i-- > 0;) {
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
