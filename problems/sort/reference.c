/* Each row in rising order, by merging. A NaN counts as the largest value. */
#include <math.h>
#include <string.h>

static void sort(float *values, int count)
{
    if (count < 2) {
        return;
    }
    int half = count / 2;
    sort(values, half);
    sort(values + half, count - half);
    float left[half];
    memcpy(left, values, sizeof *values * half);
    for (int i = 0, j = half, to = 0; i < half; to++) {
        values[to] = j < count && (values[j] < left[i] || isnan(left[i])) ? values[j++] : left[i++];
    }
}

void solve(const float *x, float *y, int rows, int cols)
{
    memcpy(y, x, sizeof *y * rows * cols);
    for (int r = 0; r < rows; r++) {
        sort(y + r * cols, cols);
    }
}
