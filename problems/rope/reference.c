/* In each head, elements i and i + pairs are turned as a point, by the token's angle i. */

void solve(const float *x, const float *cosines, const float *sines, float *y, int tokens,
           int heads, int pairs)
{
    for (int t = 0; t < tokens; t++) {
        for (int h = 0; h < heads; h++, x += 2 * pairs, y += 2 * pairs) {
            for (int i = 0; i < pairs; i++) {
                double cosine = cosines[t * pairs + i];
                double sine = sines[t * pairs + i];
                y[i] = (float)(x[i] * cosine - x[i + pairs] * sine);
                y[i + pairs] = (float)(x[i] * sine + x[i + pairs] * cosine);
            }
        }
    }
}
