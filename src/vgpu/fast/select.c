#include "vgpu/fast/select.h"

#include "base/text.h"

#include <stdlib.h>

Handler fast_select(const Instruction *instruction)
{
    const char *ceiling = getenv("KERNVET_SIMD");
    ceiling = ceiling ? ceiling : "avx512";
    if (text_equal(ceiling, "none")) {
        return NULL;
    }
#ifdef __x86_64__
    bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi2");
    bool has_avx512 = __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq");
    if (has_avx512 && text_equal(ceiling, "avx512")) {
        return fast_select_avx512(instruction);
    }
    if (has_avx2 && !text_equal(ceiling, "baseline")) {
        return fast_select_avx2(instruction);
    }
#endif
    return fast_select_baseline(instruction);
}
