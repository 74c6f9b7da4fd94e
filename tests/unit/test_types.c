/* The quantised types, against the tables of the OCP's 8-bit and Microscaling specifications. */
#include "tensor/contents.h"
#include "testing.h"

#include <math.h>

static uint8_t bits_of(Type type, double value)
{
    uint8_t element = 0;
    type_store(type, &element, value);
    return element;
}

TEST(every_value_keeps_its_bits_within_the_stated_range)
{
    for (Type type = TYPE_F8E4M3; type <= TYPE_E8M0; type++) {
        Number least = INFINITY;
        Number greatest = -INFINITY;
        for (unsigned bits = 0; bits < 256; bits += type_is_packed(type) ? 0x11 : 1) {
            Number value = type_load(type, &(uint8_t){(uint8_t)bits});
            assert_true(isnan(value) || bits_of(type, (double)value) == bits);
            least = isfinite(value) ? fminl(least, value) : least;
            greatest = isfinite(value) ? fmaxl(greatest, value) : greatest;
        }
        assert_true(least == type_info(type)->lowest && greatest == type_info(type)->highest);
    }
}

/* Each value of the type, and those halfway to the next and just either side of that. */
TEST(many_halves_convert_as_single_ones_do)
{
    for (Type type = 0; type < TYPE_COUNT; type++) {
        for (uint32_t bits = 0; (type == TYPE_F16 || type == TYPE_BF16) && bits <= 0xffff; bits++) {
            uint16_t pair[2] = {(uint16_t)bits, (uint16_t)(bits + 1)};
            double ends[2];
            type_load_many(type, pair, ends, 2);
            double single = (double)type_load(type, pair);
            assert_true(isnan(single) ? isnan(ends[0]) : ends[0] == single);
            assert_true(isnan(single) || signbit(ends[0]) == signbit(single));
            double half = isinf(ends[1]) ? ends[0] * 1.002 : (ends[0] + ends[1]) / 2;
            double values[] = {ends[0], half, nextafter(half, 0), nextafter(half, 2 * half)};
            uint16_t stored[COUNT_OF(values)];
            type_store_many(type, stored, values, COUNT_OF(values));
            for (size_t i = 0; i < COUNT_OF(values); i++) {
                uint16_t expected = 0;
                type_store(type, &expected, values[i]);
                assert_int_equal(stored[i], expected);
            }
        }
    }
}

TEST(fp4_rounds_ties_to_even_and_saturates)
{
    static const double points[][2] = {{0.25, 0},  {0.26, 0.5},  {0.75, 1}, {1.25, 1},
                                       {1.75, 2},  {2.5, 2},     {3.5, 4},  {5, 4},
                                       {-100, -6}, {INFINITY, 6}};
    for (size_t i = 0; i < COUNT_OF(points); i++) {
        assert_true(type_round(TYPE_F4E2M1, points[i][0], ROUND_NEAREST) == points[i][1]);
    }
}

TEST(a_scale_has_no_zero_and_no_sign)
{
    assert_int_equal(bits_of(TYPE_E8M0, 1), 127);
    assert_int_equal(bits_of(TYPE_E8M0, -2), 128);
    assert_int_equal(bits_of(TYPE_E8M0, 0), 0);
    assert_int_equal(bits_of(TYPE_E8M0, NAN), 255);
    assert_true(type_round(TYPE_E8M0, 5, ROUND_UP) == 8);
    assert_true(type_round(TYPE_E8M0, 7, ROUND_DOWN) == 4);
}

TEST(any_stretch_of_drawn_fp4_is_packed_low_half_first)
{
    enum { COUNT = 10000, FIRST = 301 };
    Domain domain = {.parameters = {0, 3}, .low = -6, .high = 6};
    Contents contents = {
        .kind = CONTENTS_DRAWN,
        .layout = {.type = TYPE_F4E2M1, .rank = 1, .extent = {COUNT}, .count = COUNT},
        .draw = draw_choose(&domain, FAMILY_TYPICAL, &(Random){1})};
    uint8_t elements[COUNT];
    uint8_t bytes[COUNT / 2 - FIRST];
    contents_make_unpacked(&contents, NULL, 0, sizeof elements, (char *)elements);
    contents_make(&contents, NULL, FIRST, sizeof bytes, (char *)bytes);
    for (size_t i = 0; i < sizeof bytes; i++) {
        const uint8_t *pair = &elements[2 * (FIRST + i)];
        assert_int_equal(bytes[i], (pair[0] & 15) + 16 * (pair[1] & 15));
    }
}

RUN_TESTS(T(every_value_keeps_its_bits_within_the_stated_range),
          T(many_halves_convert_as_single_ones_do), T(fp4_rounds_ties_to_even_and_saturates),
          T(a_scale_has_no_zero_and_no_sign), T(any_stretch_of_drawn_fp4_is_packed_low_half_first))
