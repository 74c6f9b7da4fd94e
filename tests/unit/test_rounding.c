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
          T(floats_round_to_integers_in_every_mode), T(ex2_is_within_its_documented_two_ulp))
