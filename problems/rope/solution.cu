// A block for each token. A thread loads its angles once and turns both elements of a pair in head
// after head, 16 bytes at a time where the sizes allow.
constexpr int THREADS = 128;

template <int WIDTH> struct alignas(4 * WIDTH) Pack {
    float at[WIDTH];
};

template <int WIDTH>
__global__ void rope(const float *__restrict__ x, const float *__restrict__ cosines,
                     const float *__restrict__ sines, float *__restrict__ y, int heads, int pairs)
{
    using Vector = Pack<WIDTH>;
    int token = blockIdx.x;
    int pair = WIDTH * threadIdx.x;
    Vector cosine = *(const Vector *)(cosines + token * pairs + pair);
    Vector sine = *(const Vector *)(sines + token * pairs + pair);
    for (int head = threadIdx.y; head < heads; head += blockDim.y) {
        int at = (token * heads + head) * 2 * pairs + pair;
        Vector low = *(const Vector *)(x + at);
        Vector high = *(const Vector *)(x + at + pairs);
        Vector new_low;
        Vector new_high;
        for (int i = 0; i < WIDTH; i++) {
            new_low.at[i] = low.at[i] * cosine.at[i] - high.at[i] * sine.at[i];
            new_high.at[i] = low.at[i] * sine.at[i] + high.at[i] * cosine.at[i];
        }
        *(Vector *)(y + at) = new_low;
        *(Vector *)(y + at + pairs) = new_high;
    }
}

extern "C" void solve(const float *x, const float *cosines, const float *sines, float *y,
                      int tokens, int heads, int pairs)
{
    bool wide = pairs % 4 == 0;
    int across = wide ? pairs / 4 : pairs;
    dim3 block(across, min(heads, THREADS / across));
    auto kernel = wide ? rope<4> : rope<1>;
    kernel<<<tokens, block>>>(x, cosines, sines, y, heads, pairs);
}
