/* The sum of each row. */

void solve(const float *x, float *y, int rows, int cols)
{
    for (int r = 0; r < rows; r++) {
        double sum = 0;
        for (int c = 0; c < cols; c++) {
            sum += x[r * cols + c];
        }
        y[r] = (float)sum;
    }
}
