/* y[f, r, c] = the sum over channel, i and j of x[channel, r + i - 1, c + j - 1] weights[f,
 * channel, i, j], where x is zero outside the image. */

static void add_row(double *sums, const float *row, const float *weights, int width)
{
    for (int j = 0; j < 3; j++) {
        for (int c = j == 0; c < width - (j == 2); c++) {
            sums[c] += (double)row[c + j - 1] * weights[j];
        }
    }
}

void solve(const float *x, const float *weights, float *y, int channels, int filters, int height,
           int width)
{
    double sums[width];
    for (int f = 0; f < filters; f++) {
        for (int r = 0; r < height; r++) {
            for (int c = 0; c < width; c++) {
                sums[c] = 0;
            }
            for (int channel = 0; channel < channels; channel++) {
                for (int i = r == 0; i < 3 - (r == height - 1); i++) {
                    add_row(sums, x + (channel * height + r + i - 1) * width,
                            weights + (f * channels + channel) * 9 + 3 * i, width);
                }
            }
            for (int c = 0; c < width; c++) {
                y[(f * height + r) * width + c] = (float)sums[c];
            }
        }
    }
}
