#include "vgpu/fast/select.h"

#include "base/text.h"

#include <stdlib.h>

static InstructionSet best_instruction_set(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq")) {
        return SET_AVX512;
    }
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("bmi2")) {
        return SET_AVX2;
    }
#endif
    return SET_BASELINE;
}

InstructionSet fast_instruction_set(void)
{
    static const char *const names[] = {"none", "baseline", "avx2", "avx512"};
    const char *ceiling = getenv("KERNVET_SIMD");
    InstructionSet set = SET_NONE;
    while (set < best_instruction_set() && !(ceiling && text_equal(ceiling, names[set]))) {
        set++;
    }
    return set;
}

Handler fast_select(const Instruction *instruction)
{
    switch (fast_instruction_set()) {
#ifdef __x86_64__
    case SET_AVX512: return fast_select_avx512(instruction);
    case SET_AVX2: return fast_select_avx2(instruction);
#endif
    case SET_BASELINE: return fast_select_baseline(instruction);
    default: return NULL;
    }
}

BandSum band_sum_select(void)
{
    switch (fast_instruction_set()) {
#ifdef __x86_64__
    case SET_AVX512: return band_sum_avx512;
    case SET_AVX2: return band_sum_avx2;
#endif
    case SET_BASELINE: return band_sum_baseline;
    default: return NULL;
    }
}
