/* y[c, r] = x[r, c] */

void solve(const float *x, float *y, int rows, int cols)
{
    for (int r = 0; r < rows; r++) {
        for (int c = 0; c < cols; c++) {
            y[c * rows + r] = x[r * cols + c];
        }
    }
}
