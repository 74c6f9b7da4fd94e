#include "operands.h"

#include "base/text.h"
#include "rig.h"
#include "testing.h"
#include "vgpu/ops/scalar.h"

static uint64_t draw_float(Random *random, PtxType type)
{
    unsigned fraction_bits = type == PTX_F64 ? 52 : format_of(type).fraction_bits;
    unsigned exponent_bits = bits_of(type) - 1 - fraction_bits;
    uint64_t top = (1ULL << exponent_bits) - 1;
    uint64_t ones = low_bits(UINT64_MAX, fraction_bits);
    uint64_t any = random_bits(random);
    const uint64_t exponents[] = {0,
                                  1,
                                  top - 1,
                                  top,
                                  any % top,
                                  top / 2,
                                  top / 2 + any % 12,
                                  top / 2 - any % 12,
                                  (top / 2 + any % 70) % top};
    const uint64_t fractions[] = {
        0,         1,         ones,      ones / 2 + 1,
        any >> 12, any >> 12, any >> 12, any >> 12 << any % fraction_bits};
    return (random_bits(random) & 1) << (bits_of(type) - 1) |
           exponents[random_below(random, COUNT_OF(exponents))] << fraction_bits |
           (fractions[random_below(random, COUNT_OF(fractions))] & ones);
}

uint64_t draw_operand(Random *random, PtxType type, uint64_t near)
{
    PtxType half = ptx_types[type].half;
    uint64_t sign = 1ULL << (bits_of(type) - 1);
    if (half) {
        return draw_operand(random, half, near) | draw_operand(random, half, near >> bits_of(half))
                                                      << bits_of(half);
    }
    if (random_below(random, 5) == 0) {
        return low_bits((near + random_below(random, 3) - 1) ^ (random_bits(random) & sign),
                        bits_of(type));
    }
    if (is_float(type)) {
        return draw_float(random, type);
    }
    uint64_t any = random_bits(random);
    const uint64_t choices[] = {
        0, 1, UINT64_MAX, sign, sign - 1, any % 70, 0 - any % 70, any, any >> any % 64};
    return low_bits(choices[random_below(random, COUNT_OF(choices))], bits_of(type));
}

void draw_rows(Row rows[ROWS], PtxType type, uint64_t seed)
{
    Random random = {seed};
    for (size_t i = 0; i < ROWS; i++) {
        for (size_t j = 0; j < COUNT_OF(rows[i].in); j++) {
            rows[i].in[j] = draw_operand(&random, type, j ? rows[i].in[0] : 0);
        }
    }
}

void run_rows(const char *instruction, Row *rows, size_t count)
{
    char body[2048] =
        "mov.u32 %r9, %ntid.x; mad.lo.u32 %r9, %r9, %b, %t; mad.wide.u32 %d9, %r9, 32, %base;\n"
        "mov.b64 %d0, 0; mov.b32 %r0, 0; mov.b16 %h0, 0; mov.pred %p0, 0;\n";
    for (int i = 1; i <= 3; i++) {
        text_append(body, sizeof body,
                    "ld.u64 %%d%d, [%%d9+%d]; cvt.u32.u64 %%r%d, %%d%d; mov.b32 %%h%d, %%r%d;"
                    "and.b32 %%r8, %%r%d, 1; setp.ne.u32 %%p%d, %%r8, 0;\n",
                    i, 8 * i - 8, i, i, i, i, i, i);
    }
    text_append(body, sizeof body,
                "%s;\ncvt.u64.u32 %%d4, %%r0; cvt.u64.u16 %%d5, %%h0; selp.b64 %%d6, 1, 0, %%p0;"
                "or.b64 %%d0, %%d0, %%d4; or.b64 %%d0, %%d0, %%d5; or.b64 %%d0, %%d0, %%d6; st.u64 "
                "[%%d9+24], %%d0;",
                instruction);
    Rig *rig = rig_create(count * sizeof *rows, false, 0);
    memcpy(rig->bytes, rows, count * sizeof *rows);
    uint32_t threads = count < 64 ? (uint32_t)count : 64;
    const Finding *fault = rig_run(rig, "", body, (uint32_t)count / threads, threads);
    if (fault->kind != FINDING_NONE) {
        fail_msg("%s: %s", instruction, fault->error.message);
    }
    memcpy(rows, rig->bytes, count * sizeof *rows);
    rig_destroy(rig);
}
