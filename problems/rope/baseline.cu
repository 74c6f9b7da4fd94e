// A thread for each output, so every input is read twice.
__global__ void rope(const float *x, const float *cosines, const float *sines, float *y, int tokens,
                     int heads, int pairs)
{
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= tokens * heads * 2 * pairs) {
        return;
    }
    int angle = at / (heads * 2 * pairs) * pairs + at % pairs;
    float partner = at / pairs % 2 == 0 ? -x[at + pairs] : x[at - pairs];
    y[at] = x[at] * cosines[angle] + partner * sines[angle];
}

extern "C" void solve(const float *x, const float *cosines, const float *sines, float *y,
                      int tokens, int heads, int pairs)
{
    rope<<<(tokens * heads * 2 * pairs + 255) / 256, 256>>>(x, cosines, sines, y, tokens, heads,
                                                            pairs);
}
