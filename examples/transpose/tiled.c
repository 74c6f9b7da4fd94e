/* In strips of 8 rows, so that each cache line of y is written while it is at hand. */
enum { STRIP = 8 };

void solve(const float *x, float *y, int rows, int cols)
{
    for (int first = 0; first < rows; first += STRIP) {
        int end = first + STRIP < rows ? first + STRIP : rows;
        for (int col = 0; col < cols; col++) {
            for (int row = first; row < end; row++) {
                y[col * rows + row] = x[row * cols + col];
            }
        }
    }
}
