enum { COLS = 128 };

void solve(const float *x, float *y, int rows)
{
    for (int row = 0; row < rows; row++) {
        for (int col = 0; col < COLS; col++) {
            y[row * COLS + col] = 2 * x[row * COLS + COLS - 1 - col];
        }
    }
}
