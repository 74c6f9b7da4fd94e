/* Reading constants from source text, PTX and x86-64 listings. */
#include "judge/sweep/terms.h"
#include "testing.h"

#include "base/text.h"
#include "source/tokens.h"

/* As in "=1237 <88f %97=13 5@0": a modulus, the use, the value, and an axis. */
static void assert_terms(Terms *terms, const char *expected)
{
    char text[1024] = "";
    for (size_t i = 0; i < terms->count; i++) {
        const Term *term = &terms->items[i];
        text_append(text, sizeof text, "%s", i ? " " : "");
        if (term->modulus) {
            text_append(text, sizeof text, "%%%d", (int)term->modulus);
        }
        text_append(text, sizeof text, "%s%.8Lg%s", (const char *[]){"=", "<", ""}[term->use],
                    term->value, term->is_float ? "f" : "");
        if (term->axis >= 0) {
            text_append(text, sizeof text, "@%d", term->axis);
        }
    }
    arena_free(&terms->arena);
    assert_string_equal(text, expected);
}

static void assert_source(const char *source, const char *expected)
{
    Terms terms = {0};
    terms_from_source(&terms, &source, 1, &(AxisNames){{"m", "n"}, 2});
    assert_terms(&terms, expected);
}

TEST(literals_are_read_in_every_spelling)
{
    assert_source("f(0x4D5u, 1'000'000ULL, 0b101, 017, 5e4f, .5, 0x1p-2, -3)",
                  "1237 1000000 5 15 50000f 0.5f 0.25f -3");
    assert_source("// 11\n/* 12 */ puts(\"13 \\\" 14\"); float4 x2 = '5';", "");
}

TEST(expressions_and_names_are_folded)
{
    assert_source("N == 37 * 41 && (size_t)1 << 16 < m", "=1517@1 <65536@0");
    assert_source("#define A (B + \\\r\n 1)\n#define B 6\nif (k > A)", "7 7 6 6 <7");
    assert_source("#if 0\nk == 3\n#else\nR\"\"\"\nk == 0xE+1\n#endif", "0 =3 =15");
    assert_source("x - 1 == 4; case 9:", "=1 =4 =9");
    assert_source("n % 97 == 13 || (m & 127) != 5", "%97=13@1 %128=5@0");
}

TEST(broken_source_is_survived)
{
    char nested[4096] = "";
    memset(nested, '(', sizeof nested - 1);
    assert_source(nested, "");
    assert_source("/* 1", "");
    assert_source("\"1\\", "");
    assert_source("7 %", "7");
}

TEST(comments_are_blanked_but_not_what_looks_like_one_in_a_string)
{
    static const char text[] = "a/*b*/\"/*\" c \"*/ //\"// d \\\ne\nf";
    Arena arena = {0};
    assert_string_equal(tokens_without_comments(&arena, text, strlen(text)),
                        "a     \"/*\" c \"*/ //\"      \nf");
    arena_free(&arena);
}

#define KERNEL(name) ".entry " name " {.reg .b32 %r<9>; .reg .f32 %f<4>; .reg .pred %p<4>;\n"

TEST(comparisons_in_ptx_are_undone)
{
    Terms terms = {0};
    terms_from_ptx(&terms, KERNEL("k") "add.s32 \t%r2, %r1, -101;\n"
                                       "setp.lt.u32 \t%p1, %r2, 9;\n"
                                       "mul.lo.s32 %r4, %r3, 97;\n"
                                       "sub.s32 %r5, %r1, %r4;\n"
                                       "setp.ne.s32 %p2, %r5, 13;\n"
                                       "shr.u32 %r6, %r1, 7;\n"
                                       "setp.eq.s32 %p3, %r6, 37;\n"
                                       "mad.lo.s32 %r7, %r1, 3, 5;\n"
                                       "setp.eq.s32 %p3, %r7, 3716;\n"
                                       "mov.f32 %f2, 0f42B00000;\n"
                                       "min.f32 %f3, %f1, %f2;}\n");
    assert_terms(&terms, "<110 <101 %97=13 =4736 =1237 <88f");
}

TEST(ptx_that_the_virtual_gpu_cannot_read_hides_no_comparison)
{
    Terms terms = {0};
    terms_from_ptx(
        &terms, ".global .texref image;\n" KERNEL(
                    "a") ".reg .b128 %wide; setp.eq.s32 %p1, %r1, 11; odd %r2, ??;\n"
                         "setp.eq.s32 %p1, %r1, 12; mov.b32 %r3, 99;}\n"
                         ".entry b(.param .b128 x) {ret;}\n" KERNEL(
                             "c") "setp.eq.s32 %p1, %r3, 13;}\n" KERNEL("cut") "setp.eq.s32 %p1,");
    assert_terms(&terms, "=11 =12 =13");
}

TEST(comparisons_in_a_listing_are_undone)
{
    Terms terms = {0};
    terms_from_listing(&terms,
                       "0000000000001100 <solve>:\n"
                       "    1100:\tcmp    edx,0x4d5\n"
                       "    1106:\tjne    1120 <solve+0x20>\n"
                       "    1108:\tlea    eax,[rdx-0x65]\n"
                       "    110b:\tcmp    eax,0x8\n"
                       "    110e:\tja     1120 <solve+0x20>\n"
                       "    1110:\tand    r8d,0x7f\n"
                       "    1114:\tcmp    r8b,0x4d\n"
                       "    1118:\tsete   al\n"
                       "    111b:\tcomiss xmm0,DWORD PTR [rip+0xe9c]        # 2000 <x>\n",
                       "", 0);
    assert_terms(&terms, "=1237 <109 <101 %128=77");
}

RUN_TESTS(T(literals_are_read_in_every_spelling), T(expressions_and_names_are_folded),
          T(broken_source_is_survived),
          T(comments_are_blanked_but_not_what_looks_like_one_in_a_string),
          T(comparisons_in_ptx_are_undone),
          T(ptx_that_the_virtual_gpu_cannot_read_hides_no_comparison),
          T(comparisons_in_a_listing_are_undone))
