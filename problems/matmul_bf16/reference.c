/* c = a b^T, rounded to bf16 once. Not every C compiler has the type, so it is held as its bits. */
#include <math.h>
#include <stdint.h>

/* A bf16 is the upper half of an f32. */
typedef union {
    float value;
    uint32_t bits;
} Single;

static double widen(uint16_t bits)
{
    return (Single){.bits = (uint32_t)bits << 16}.value;
}

/* To nearest, ties to even. Going by way of f32 would round twice. */
static uint16_t narrow(double value)
{
    if (isnan(value)) {
        return 0x7fc0;
    }
    int exponent = 0;
    frexp(value, &exponent);
    int last_place = exponent < -125 ? -133 : exponent - 8;
    return (Single){.value = (float)ldexp(rint(ldexp(value, -last_place)), last_place)}.bits >> 16;
}

void solve(const uint16_t *a, const uint16_t *b, uint16_t *c, int m, int n, int k)
{
    for (int i = 0; i < m; i++) {
        for (int j = 0; j < n; j++) {
            double sums[8] = {0}; /* independent, so that the compiler can use vectors */
            for (int p = 0; p < k; p += 8) {
                for (int q = 0; q < 8; q++) {
                    sums[q] += widen(a[i * k + p + q]) * widen(b[j * k + p + q]);
                }
            }
            double sum = 0;
            for (int q = 0; q < 8; q++) {
                sum += sums[q];
            }
            c[i * n + j] = narrow(sum);
        }
    }
}
