/* Plain C for each operation. A problem's `reference_call` picks one. */

void transpose(const float *x, float *y, int rows, int cols)
{
    for (int row = 0; row < rows; row++) {
        for (int col = 0; col < cols; col++) {
            y[col * rows + row] = x[row * cols + col];
        }
    }
}

float dot(const float *x, const float *y, int n)
{
    double sum = 0;
    for (int i = 0; i < n; i++) {
        sum += (double)x[i] * y[i];
    }
    return (float)sum;
}

void spmv(const int *offsets, const int *columns, const float *values, const float *x, float *y,
          int rows)
{
    for (int row = 0; row < rows; row++) {
        double sum = 0;
        for (int i = offsets[row]; i < offsets[row + 1]; i++) {
            sum += (double)values[i] * x[columns[i]];
        }
        y[row] = (float)sum;
    }
}
