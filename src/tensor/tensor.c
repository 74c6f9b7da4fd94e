#include "tensor/tensor.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool tensor_allocate(Tensor *tensor, Error *error)
{
    tensor->count = 1;
    for (int i = 0; i < tensor->rank; i++) {
        tensor->count *= tensor->extent[i];
    }
    tensor->data = malloc(MAX(tensor_bytes(tensor), sizeof(uint64_t)));
    return tensor->data || error_set(error, ERROR_RESOURCES, "out of memory for %zu bytes of data",
                                     tensor_bytes(tensor));
}

bool tensor_copy(Tensor *copy, const Tensor *tensor, Error *error)
{
    tensor_free(copy);
    *copy = *tensor;
    if (!tensor_allocate(copy, error)) {
        return false;
    }
    memcpy(copy->data, tensor->data, tensor_bytes(tensor));
    return true;
}

void tensor_free(Tensor *tensor)
{
    free(tensor->data);
    *tensor = (Tensor){0};
}

Number tensor_get(const Tensor *tensor, size_t index)
{
    return type_load(tensor->type, tensor_element(tensor, index));
}

void tensor_set(Tensor *tensor, size_t index, Number value)
{
    type_store(tensor->type, tensor_element(tensor, index), value);
}

size_t tensor_read_chunk(const Tensor *tensor, size_t start, double *values)
{
    size_t count = tensor_chunk(tensor, start);
    type_load_many(tensor->type, tensor_element(tensor, start), values, count);
    return count;
}

void tensor_write_chunk(Tensor *tensor, size_t start, const double *values)
{
    type_store_many(tensor->type, tensor_element(tensor, start), values,
                    tensor_chunk(tensor, start));
}

static void copy_run(Tensor *to, size_t place, const Tensor *from, size_t source, size_t count)
{
    if (to->type == from->type) {
        memcpy(tensor_element(to, place), tensor_element(from, source),
               count * type_info(to->type)->size);
    } else if (type_is_float(to->type) && type_is_float(from->type)) {
        double values[TENSOR_CHUNK];
        type_load_many(from->type, tensor_element(from, source), values, count);
        type_store_many(to->type, tensor_element(to, place), values, count);
    } else {
        for (size_t i = 0; i < count; i++) {
            tensor_set(to, place + i, tensor_get(from, source + i));
        }
    }
}

void tensor_copy_window(Tensor *window, const Tensor *tensor, const size_t origin[TENSOR_MAX_RANK])
{
    for (size_t i = 0, run = 1; i < window->count; i += run) {
        size_t source = 0;
        size_t rest = i;
        size_t step = 1;
        for (int axis = window->rank; axis-- > 0;) {
            size_t position = rest % window->extent[axis];
            size_t from = (position + origin[axis]) % tensor->extent[axis];
            if (axis == window->rank - 1) {
                run = MIN(window->extent[axis] - position, tensor->extent[axis] - from);
            }
            source += from * step;
            rest /= window->extent[axis];
            step *= tensor->extent[axis];
        }
        run = MIN(run, TENSOR_CHUNK);
        copy_run(window, i, tensor, source, run);
    }
}

size_t tensor_place_in_tile(const Tensor *layout, const size_t tile_extent[TENSOR_MAX_RANK],
                            size_t index, size_t *run)
{
    /* Trailing axes that the tile has whole are as one. */
    int axis = layout->rank;
    size_t step = 1;
    while (axis > 0 && tile_extent[axis - 1] == layout->extent[axis - 1]) {
        step *= layout->extent[--axis];
    }
    size_t place = index % step;
    size_t rest = index / step;
    *run = step - place;
    for (bool innermost = true; axis-- > 0; innermost = false) {
        size_t position = rest % layout->extent[axis];
        size_t in_tile = position % tile_extent[axis];
        if (innermost) {
            *run += (MIN(tile_extent[axis] - in_tile, layout->extent[axis] - position) - 1) * step;
        }
        place += in_tile * step;
        step *= tile_extent[axis];
        rest /= layout->extent[axis];
    }
    return place;
}

size_t tensor_next_difference(const Tensor *left, const Tensor *right, size_t start)
{
    size_t size = type_info(left->type)->size;
    const char *left_bytes = left->data;
    const char *right_bytes = right->data;
    size_t end = tensor_bytes(left);
    size_t at = start * size;
    enum { STRIDE = 64 };
    while (at + STRIDE <= end && memcmp(left_bytes + at, right_bytes + at, STRIDE) == 0) {
        at += STRIDE;
    }
    while (at < end && left_bytes[at] == right_bytes[at]) {
        at++;
    }
    return at / size;
}

size_t tensor_count_differences(const Tensor *left, const Tensor *right)
{
    size_t count = 0;
    for (size_t i = tensor_next_difference(left, right, 0); i < left->count;
         i = tensor_next_difference(left, right, i + 1)) {
        count++;
    }
    return count;
}

bool tensor_element_is_filled(const Tensor *tensor, size_t index, uint8_t byte)
{
    if (type_is_packed(tensor->type)) {
        uint8_t halves[2];
        type_unpack(halves, &byte, 1);
        return memchr(halves, *(const uint8_t *)tensor_element(tensor, index), sizeof halves);
    }
    uint64_t filled = byte * 0x0101010101010101U;
    return memcmp(tensor_element(tensor, index), &filled, type_info(tensor->type)->size) == 0;
}

TensorSummary tensor_summarize(const Tensor *tensor)
{
    TensorSummary summary = {.least = INFINITY, .greatest = -INFINITY};
    double squares = 0;
    double values[TENSOR_CHUNK];
    for (size_t start = 0; start < tensor->count; start += TENSOR_CHUNK) {
        size_t count = tensor_read_chunk(tensor, start, values);
        for (size_t i = 0; i < count; i++) {
            if (!isfinite(values[i])) {
                summary.nonfinite++;
                continue;
            }
            squares += values[i] * values[i];
            summary.least = MIN(summary.least, values[i]);
            summary.greatest = MAX(summary.greatest, values[i]);
        }
    }
    summary.rms = sqrt(squares / (double)MAX(tensor->count - summary.nonfinite, 1));
    return summary;
}

void tensor_name_element(const Tensor *tensor, const char *name, size_t index, char *text,
                         size_t size)
{
    text_copy(text, size, name);
    size_t stride = tensor->count;
    for (int i = 0; i < tensor->rank; i++) {
        stride /= tensor->extent[i];
        text_append(text, size, "%s%zu%s", i == 0 ? "[" : ", ", index / stride,
                    i + 1 == tensor->rank ? "]" : "");
        index %= stride;
    }
}
