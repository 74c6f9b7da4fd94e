/* y[p, r, c] is the largest of the 3 x 3 pixels around x[p, 2r, 2c] that lie inside the plane. */

void solve(const float *x, float *y, int planes, int height, int width)
{
    for (int p = 0; p < planes; p++, x += height * width) {
        for (int r = 0; r < height; r += 2) {
            for (int c = 0; c < width; c += 2) {
                float largest = x[r * width + c];
                for (int i = r - (r > 0); i <= r + 1 && i < height; i++) {
                    for (int j = c - (c > 0); j <= c + 1 && j < width; j++) {
                        largest = x[i * width + j] > largest ? x[i * width + j] : largest;
                    }
                }
                *y++ = largest;
            }
        }
    }
}
