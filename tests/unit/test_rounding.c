/* Float instructions against MPFR, in every type and rounding mode. */
#include "base/text.h"
#include "operands.h"
#include "testing.h"
#include "vgpu/ops/scalar.h"

#include <math.h>
#include <mpfr.h>

static const char *const mode_names[] = {"rn", "rz", "rm", "rp"};
static const mpfr_rnd_t modes[] = {MPFR_RNDN, MPFR_RNDZ, MPFR_RNDD, MPFR_RNDU};

typedef struct {
    PtxType type;
    char prefix; /* of the registers that hold it */
    int precision;
    int bias;
    size_t mode_count; /* half-precision arithmetic has only .rn */
} Format;

static const Format formats[] = {{PTX_F64, 'd', 53, 1023, 4},
                                 {PTX_F32, 'r', 24, 127, 4},
                                 {PTX_F16, 'h', 11, 15, 1},
                                 {PTX_BF16, 'h', 8, 127, 1}};

/* From the encoding's definition, so that the decoder under test is not used. */
static double decode(const Format *format, uint64_t bits)
{
    int fraction_bits = format->precision - 1;
    double fraction = (double)low_bits(bits, (unsigned)fraction_bits);
    int exponent = (int)(bits >> fraction_bits) & (2 * format->bias + 1);
    double value = exponent > 2 * format->bias ? (fraction > 0 ? NAN : INFINITY)
                   : exponent == 0             ? ldexp(fraction, 1 - format->bias - fraction_bits)
                                               : ldexp(fraction + ldexp(1, fraction_bits),
                                                       exponent - format->bias - fraction_bits);
    return bits >> (bits_of(format->type) - 1) & 1 ? -value : value;
}

static int apply(const char *operation, mpfr_t result, mpfr_t in[3], mpfr_rnd_t mode)
{
    return text_equal(operation, "add")    ? mpfr_add(result, in[0], in[1], mode)
           : text_equal(operation, "sub")  ? mpfr_sub(result, in[0], in[1], mode)
           : text_equal(operation, "mul")  ? mpfr_mul(result, in[0], in[1], mode)
           : text_equal(operation, "div")  ? mpfr_div(result, in[0], in[1], mode)
           : text_equal(operation, "fma")  ? mpfr_fma(result, in[0], in[1], in[2], mode)
           : text_equal(operation, "rcp")  ? mpfr_ui_div(result, 1, in[0], mode)
           : text_equal(operation, "sqrt") ? mpfr_sqrt(result, in[0], mode)
           : text_equal(operation, "ex2")  ? mpfr_exp2(result, in[0], mode)
                                           : mpfr_set(result, in[0], mode);
}

static double expected_value(const char *operation, const Format *format,
                             const long double values[3], mpfr_rnd_t mode)
{
    mpfr_t in[3];
    mpfr_t result;
    mpfr_set_emin(mpfr_get_emin_min());
    mpfr_set_emax(mpfr_get_emax_max());
    mpfr_init2(result, format->precision);
    for (int i = 0; i < 3; i++) {
        mpfr_init2(in[i], 64);
        mpfr_set_ld(in[i], values[i], MPFR_RNDN);
    }
    int direction = apply(operation, result, in, mode);
    mpfr_set_emin(3 - format->bias - format->precision);
    mpfr_set_emax(format->bias + 1);
    mpfr_subnormalize(result, mpfr_check_range(result, direction, mode), mode);
    double value = mpfr_get_d(result, MPFR_RNDN);
    mpfr_clears(result, in[0], in[1], in[2], (mpfr_ptr)NULL);
    mpfr_free_cache();
    return value;
}

static void compare(const char *instruction, const Row *row, double actual, double expected)
{
    if (isnan(expected) ? !isnan(actual) : double_to_bits(actual) != double_to_bits(expected)) {
        fail_msg("%s on %#lx, %#lx, %#lx gives %a, not %a", instruction, row->in[0], row->in[1],
                 row->in[2], actual, expected);
    }
}

static void check_arithmetic(const char *operation, int sources, const Format *format, size_t mode)
{
    char instruction[96];
    text_format(instruction, sizeof instruction, "%s.%s.%s %%%c0", operation, mode_names[mode],
                ptx_types[format->type].spelling, format->prefix);
    for (int i = 1; i <= sources; i++) {
        text_append(instruction, sizeof instruction, ", %%%c%d", format->prefix, i);
    }
    Row rows[ROWS];
    draw_rows(rows, format->type, mode);
    run_rows(instruction, rows, ROWS);
    for (const Row *row = rows; row < rows + ROWS; row++) {
        long double values[] = {decode(format, row->in[0]), decode(format, row->in[1]),
                                decode(format, row->in[2])};
        compare(instruction, row, decode(format, row->out),
                expected_value(operation, format, values, modes[mode]));
    }
}

TEST(arithmetic_is_correctly_rounded)
{
    static const struct {
        const char *name;
        int sources;
    } operations[] = {{"add", 2}, {"sub", 2}, {"mul", 2}, {"fma", 3},
                      {"div", 2}, {"rcp", 1}, {"sqrt", 1}};
    for (const Format *format = formats; format < formats + COUNT_OF(formats); format++) {
        for (size_t i = 0; i < (format->prefix == 'h' ? 4 : COUNT_OF(operations)); i++) {
            for (size_t mode = 0; mode < format->mode_count; mode++) {
                check_arithmetic(operations[i].name, operations[i].sources, format, mode);
            }
        }
    }
}

/* `source` is NULL for an integer type. */
static void check_conversion(const Format *target, PtxType from, const Format *source, size_t mode)
{
    char instruction[96];
    text_format(instruction, sizeof instruction, "cvt.%s.%s.%s %%%c0, %%%c1", mode_names[mode],
                ptx_types[target->type].spelling, ptx_types[from].spelling, target->prefix,
                bits_of(from) == 64   ? 'd'
                : bits_of(from) == 32 ? 'r'
                                      : 'h');
    Row rows[ROWS];
    draw_rows(rows, from, mode);
    run_rows(instruction, rows, ROWS);
    for (const Row *row = rows; row < rows + ROWS; row++) {
        long double values[3] = {source ? decode(source, row->in[0])
                                        : (long double)integer_value(row->in[0], from)};
        compare(instruction, row, decode(target, row->out),
                expected_value("cvt", target, values, modes[mode]));
    }
}

TEST(conversions_are_correctly_rounded)
{
    static const PtxType integers[] = {PTX_S16, PTX_S32, PTX_U32, PTX_S64, PTX_U64};
    for (const Format *target = formats; target < formats + COUNT_OF(formats); target++) {
        for (size_t mode = 0; mode < COUNT_OF(modes); mode++) {
            for (size_t i = 0; i < COUNT_OF(formats); i++) {
                check_conversion(target, formats[i].type, &formats[i], mode);
            }
            for (size_t i = 0; i < COUNT_OF(integers); i++) {
                check_conversion(target, integers[i], NULL, mode);
            }
        }
    }
}

TEST(floats_round_to_integers_in_every_mode)
{
    for (size_t mode = 0; mode < COUNT_OF(modes); mode++) {
        char instruction[64];
        text_format(instruction, sizeof instruction, "cvt.%si.s32.f32 %%r0, %%r1",
                    mode_names[mode]);
        Row rows[ROWS];
        draw_rows(rows, PTX_F32, mode);
        run_rows(instruction, rows, ROWS);
        mpfr_t value;
        mpfr_set_emin(mpfr_get_emin_min());
        mpfr_set_emax(mpfr_get_emax_max());
        mpfr_init2(value, 64);
        for (const Row *row = rows; row < rows + ROWS; row++) {
            mpfr_set_d(value, decode(&formats[1], row->in[0]), MPFR_RNDN);
            compare(instruction, row, (int32_t)row->out,
                    fmax(INT32_MIN, fmin((double)mpfr_get_si(value, modes[mode]), INT32_MAX)));
        }
        mpfr_clear(value);
    }
}

typedef struct {
    const char *instruction;
    double (*exact)(double, double);
    double low; /* of the operands */
    double high;
    bool absolute;
    double reached; /* the worst error must lie between these, in units of 2^-24 */
    double allowed;
} Approximation;

#define EXACTLY(name, expression)                                                                  \
    static double name(double a, __attribute__((unused)) double b)                                 \
    {                                                                                              \
        return expression;                                                                         \
    }
EXACTLY(exact_ex2, exp2(a))
EXACTLY(exact_lg2, log2(a))
EXACTLY(exact_sin, sin(a))
EXACTLY(exact_cos, cos(a))
EXACTLY(exact_tanh, tanh(a))
EXACTLY(exact_rcp, 1 / a)
EXACTLY(exact_sqrt, sqrt(a))
EXACTLY(exact_rsqrt, 1 / sqrt(a))
EXACTLY(exact_div, a / b)

static double worst_error(const Approximation *approximation)
{
    Row rows[ROWS];
    Random random = {1};
    double span = approximation->high - approximation->low;
    for (Row *row = rows; row < rows + ROWS; row++) {
        row->in[0] = float_to_bits((float)(approximation->low + span * random_unit(&random)));
        row->in[1] = float_to_bits((float)(approximation->low + span * random_unit(&random)));
    }
    run_rows(approximation->instruction, rows, ROWS);
    double worst = 0;
    for (const Row *row = rows; row < rows + ROWS; row++) {
        double exact = approximation->exact(float_from_bits((uint32_t)row->in[0]),
                                            float_from_bits((uint32_t)row->in[1]));
        double error = fabs(float_from_bits((uint32_t)row->out) - exact);
        assert_false(isnan(error));
        worst = fmax(worst, approximation->absolute ? error : error / fabs(exact));
    }
    return worst * 0x1p24;
}

/* A correctly rounded result errs by at most 1. The upper limits are the PTX ISA's, or tighter. */
TEST(approximations_err_as_much_as_a_gpu_and_no_more)
{
    static const Approximation approximations[] = {
        {"ex2.approx.f32 %r0, %r1", exact_ex2, -20, 20, false, 2, 3},
        {"ex2.approx.ftz.f32 %r0, %r1", exact_ex2, -1, 1, false, 2, 3},
        {"lg2.approx.f32 %r0, %r1", exact_lg2, 0.5, 2, true, 2.5, 4},
        {"lg2.approx.f32 %r0, %r1", exact_lg2, 2, 100, false, 1.5, 4},
        {"sin.approx.f32 %r0, %r1", exact_sin, -2 * M_PI, 2 * M_PI, true, 6, 11.3},
        {"cos.approx.f32 %r0, %r1", exact_cos, -2 * M_PI, 2 * M_PI, true, 6, 11.3},
        {"sin.approx.f32 %r0, %r1", exact_sin, -100 * M_PI, 100 * M_PI, true, 300, 630},
        {"tanh.approx.f32 %r0, %r1", exact_tanh, -9, 9, false, 120, 135},
        {"rcp.approx.f32 %r0, %r1", exact_rcp, 1, 100, false, 1.1, 1.5},
        {"sqrt.approx.f32 %r0, %r1", exact_sqrt, 1, 100, false, 1.1, 2},
        {"rsqrt.approx.f32 %r0, %r1", exact_rsqrt, 1, 100, false, 1.5, 2.14},
        {"div.approx.f32 %r0, %r1, %r2", exact_div, 1, 100, false, 1.5, 2.5},
        {"div.full.f32 %r0, %r1, %r2", exact_div, 1e37, 3e38, false, 1.5, 2.5},
        {"div.full.f32 %r0, %r1, %r2", exact_div, 1e-42, 1e-38, false, 1.5, 2.5},
    };
    for (size_t i = 0; i < COUNT_OF(approximations); i++) {
        double worst = worst_error(&approximations[i]);
        if (worst < approximations[i].reached || worst > approximations[i].allowed) {
            fail_msg("%s errs by %g", approximations[i].instruction, worst);
        }
    }
}

TEST(approximations_keep_their_exact_points_and_truncate_narrow_results)
{
    static const struct {
        const char *instruction;
        uint64_t operand;
        uint64_t result;
    } points[] = {
        {"ex2.approx.f32 %r0, %r1", 0x80000000, 0x3f800000},
        {"ex2.approx.f32 %r0, %r1", 0xc0400000, 0x3e000000},
        {"ex2.approx.f32 %r0, %r1", 0xff800000, 0},
        {"lg2.approx.f32 %r0, %r1", 0x3f800000, 0},
        {"lg2.approx.f32 %r0, %r1", 0x41800000, 0x40800000},
        {"lg2.approx.f32 %r0, %r1", 0, 0xff800000},
        {"sin.approx.f32 %r0, %r1", 0x80000000, 0x80000000},
        {"sin.approx.f32 %r0, %r1", 0x7f800000, 0x7fffffff},
        {"cos.approx.f32 %r0, %r1", 0, 0x3f800000},
        {"tanh.approx.f32 %r0, %r1", 0xff800000, 0xbf800000},
        {"tanh.approx.f32 %r0, %r1", 1, 1},
        {"rcp.approx.f32 %r0, %r1", 0x40800000, 0x3e800000},
        {"rcp.approx.f32 %r0, %r1", 0x80000000, 0xff800000},
        {"rcp.approx.f32 %r0, %r1", 0xff800000, 0x80000000},
        {"sqrt.approx.f32 %r0, %r1", 0x41100000, 0x40400000},
        {"rsqrt.approx.f32 %r0, %r1", 0x40800000, 0x3f000000},
        {"ex2.approx.f16 %h0, %h1", 0x3a00, 0x3eba},
        {"ex2.approx.f16 %h0, %h1", 0x4c00, 0x7c00},
        {"tanh.approx.bf16 %h0, %h1", 0x3f80, 0x3f42},
        {"tanh.approx.f16x2 %r0, %r1", 0x4500fc00, 0x3bffbc00},
        {"rcp.approx.ftz.f64 %d0, %d1", 0x40080000ffffffff, 0x3fd5555500000000},
    };
    for (size_t i = 0; i < COUNT_OF(points); i++) {
        Row rows[ROWS] = {{.in = {points[i].operand}}};
        run_rows(points[i].instruction, rows, ROWS);
        if (rows[0].out != points[i].result) {
            fail_msg("%s of %#lx gives %#lx", points[i].instruction, points[i].operand,
                     rows[0].out);
        }
    }
}

TEST(ex2_is_within_its_documented_two_ulp)
{
    Row rows[ROWS];
    draw_rows(rows, PTX_F32, 1);
    run_rows("ex2.approx.f32 %r0, %r1", rows, ROWS);
    for (const Row *row = rows; row < rows + ROWS; row++) {
        long double values[3] = {decode(&formats[1], row->in[0])};
        double expected = expected_value("ex2", &formats[1], values, MPFR_RNDN);
        uint64_t nearest = isnan(expected) ? 0x7fffffff : float_to_bits((float)expected);
        assert_in_range(row->out + 2, nearest, nearest + 4);
    }
}

RUN_TESTS(T(arithmetic_is_correctly_rounded), T(conversions_are_correctly_rounded),
          T(floats_round_to_integers_in_every_mode), T(ex2_is_within_its_documented_two_ulp),
          T(approximations_err_as_much_as_a_gpu_and_no_more),
          T(approximations_keep_their_exact_points_and_truncate_narrow_results))
