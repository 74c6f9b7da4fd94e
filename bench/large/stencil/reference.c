/* y = x + the elements above, below, to the left and to the right. */

void solve(const float *x, float *y, int rows, int cols)
{
    for (int r = 0; r < rows; r++, x += cols, y += cols) {
        for (int c = 0; c < cols; c++) {
            double sum = x[c];
            sum += r > 0 ? x[c - cols] : 0;
            sum += r + 1 < rows ? x[c + cols] : 0;
            sum += c > 0 ? x[c - 1] : 0;
            sum += c + 1 < cols ? x[c + 1] : 0;
            y[c] = (float)sum;
        }
    }
}
