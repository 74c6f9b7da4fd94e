/* Among equal values any columns are right, as long as they differ and hold those values. */
#include <math.h>
#include <stdio.h>

enum { COMPLAINT_BYTES = 256 };

static const char *find_fault(const float *x, const float *values, const int *indices, int cols,
                              int i)
{
    if (indices[i] < 0 || indices[i] >= cols) {
        return "is not a column";
    }
    if (x[indices[i]] != values[i] && !(isnan(x[indices[i]]) && isnan(values[i]))) {
        return "is not where that value stands";
    }
    for (int earlier = 0; earlier < i; earlier++) {
        if (indices[earlier] == indices[i]) {
            return "is given twice";
        }
    }
    return NULL;
}

void check(const float *x, const float *values, const int *indices, int rows, int cols, int k,
           char *complaint)
{
    for (int r = 0; r < rows; r++, x += cols, values += k, indices += k) {
        for (int i = 0; i < k; i++) {
            const char *fault = find_fault(x, values, indices, cols, i);
            if (fault) {
                snprintf(complaint, COMPLAINT_BYTES, "indices[%d, %d] = %d %s", r, i, indices[i],
                         fault);
                return;
            }
        }
    }
}
