#include "vgpu/ops/approximate.h"

enum { QUARTER_PERIOD = 1 << 30 };

/* The error is absolute, so it swamps the logarithm of a number near 1. */
float approximate_log2(float x)
{
    double error = triangle_wave(ripple_phase(x) + QUARTER_PERIOD) * (2.62 * 0x1p-24);
    double exact = log2((double)x);
    if (ripple_phase(x) == 0) {
        return (float)exact;
    }
    return (float)(exact + (x < 1 ? -error : error));
}

/* An angle is multiplied by 1 / 2π in f32, towards zero, and keeps 25 bits of its fraction. */
static double revolutions(float angle)
{
    double product = (double)angle * 0x1.45f306p-3;
    double rounded = double_from_bits(double_to_bits(product) >> 29 << 29);
    return isfinite(angle) ? trunc(fmod(rounded, 1) * 0x1p25) * 0x1p-25 : NAN;
}

static float interpolated_wave(double exact, double turn)
{
    double value = exact + ripple((float)turn) * copysign(0.75 * 0x1p-24, exact);
    return (float)(fabs(value) > 1 ? copysign(1, value) : value);
}

float approximate_sine(float x)
{
    double turn = revolutions(x);
    return turn == 0 ? (float)turn : interpolated_wave(sin(2 * M_PI * turn), turn);
}

float approximate_cosine(float x)
{
    double turn = revolutions(x);
    return interpolated_wave(cos(2 * M_PI * turn), turn);
}

float approximate_tanh(float x)
{
    float magnitude = fabsf(x);
    if (!(magnitude >= 0x1p-8F)) {
        return x;
    }
    double value = magnitude < 8 ? tanh((double)magnitude) * (1 + ripple(x) * (133 * 0x1p-24)) : 1;
    return copysignf((float)fmin(value, 1), x);
}
