/* The column of each row's largest element; of equal ones, the first. */

void solve(const float *x, int *indices, int rows, int cols)
{
    for (int r = 0; r < rows; r++) {
        int best = 0;
        for (int c = 1; c < cols; c++) {
            if (x[r * cols + c] > x[r * cols + best]) {
                best = c;
            }
        }
        indices[r] = best;
    }
}
