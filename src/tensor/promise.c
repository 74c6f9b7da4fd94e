/* Keeping values inside what a problem promises of them, wherever they came from. */
#include "tensor/generate.h"

#include <math.h>
#include <stdlib.h>

/* A centered row's mean is within this many of its standard deviations of zero. */
#define CENTERED_REACH 2.0

/* Enough that no two draws from a recording share their bits, even in f16. */
#define RECORDING_JITTER 0x1p-10

void promise_range(Tensor *tensor, const Domain *domain)
{
    for (size_t i = 0; i < tensor->count; i++) {
        Number value = tensor_get(tensor, i);
        if (!isfinite(value) || (value >= domain->low && value <= domain->high)) {
            continue;
        }
        /* Indices wrap round, so that they stay spread. */
        Number wrapped =
            domain->low + fmodl(fabsl(value - domain->low), domain->high - domain->low + 1);
        tensor_set(tensor, i,
                   type_is_float(tensor->type) ? fminl(fmaxl(value, domain->low), domain->high)
                                               : wrapped);
    }
}

/* Rows rotate, and not columns, since real data often has a few odd channels. */
void generate_recorded(Tensor *tensor, const Domain *domain, Random *random)
{
    const Tensor *recorded = &domain->recording->values;
    size_t origin[TENSOR_MAX_RANK] = {random ? random_below(random, recorded->extent[0]) : 0};
    tensor_copy_window(tensor, recorded, origin);
    promise_range(tensor, domain);
    if (random && type_is_float(tensor->type)) {
        generate_jitter(tensor, tensor, domain,
                        fmax(RECORDING_JITTER, type_info(tensor->type)->roundoff), 0, random);
    }
}

typedef struct {
    Number mean;
    Number reach; /* how far from zero the mean may be */
    Number least;
} Row;

static Row measure_row(const Tensor *tensor, size_t first, size_t count)
{
    Row row = {.least = INFINITY};
    Number variance = 0;
    for (size_t i = first; i < first + count; i++) {
        row.mean += tensor_get(tensor, i) / count;
        row.least = MIN(row.least, tensor_get(tensor, i));
    }
    for (size_t i = first; i < first + count; i++) {
        Number deviation = tensor_get(tensor, i) - row.mean;
        variance += deviation * deviation / count;
    }
    row.reach = CENTERED_REACH * sqrtl(variance);
    return row;
}

bool promise_is_centered(const Tensor *tensor)
{
    size_t columns = tensor->extent[tensor->rank - 1];
    bool centered = true;
    for (size_t first = 0; centered && first < tensor->count; first += columns) {
        Row row = measure_row(tensor, first, columns);
        centered = !(fabsl(row.mean) > row.reach);
    }
    return centered;
}

/* Moving the least value to zero, where that is enough, leaves a constant row exactly zero and
 * suits a range that starts there. */
static void center_row(Tensor *tensor, const Domain *domain, size_t first, size_t count)
{
    Row row = measure_row(tensor, first, count);
    bool constant = row.reach <= fabsl(row.mean) * 0x1p-55;
    Number shift = constant || row.mean - row.least <= row.reach ? row.least : row.mean;
    for (size_t i = first; fabsl(row.mean) > row.reach && i < first + count; i++) {
        tensor_set(tensor, i,
                   fminl(fmaxl(tensor_get(tensor, i) - shift, domain->low), domain->high));
    }
}

static int compare_elements(const void *left, const void *right, void *type)
{
    Number first = type_load(*(const Type *)type, left);
    Number second = type_load(*(const Type *)type, right);
    return (first > second) - (first < second);
}

void promise_structure(Tensor *tensor, const Domain *domain)
{
    if (domain->distribution == DISTRIBUTION_OFFSETS && tensor->count > 0) {
        tensor_set(tensor, 0, domain->low);
        tensor_set(tensor, tensor->count - 1, domain->high);
        qsort_r(tensor->data, tensor->count, type_info(tensor->type)->size, compare_elements,
                &tensor->type);
    }
    size_t columns = domain->centered ? tensor->extent[tensor->rank - 1] : 0;
    for (size_t first = 0; columns > 0 && first < tensor->count; first += columns) {
        center_row(tensor, domain, first, columns);
    }
}
