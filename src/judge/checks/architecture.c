#include "judge/checks/architecture.h"

#include "base/text.h"
#include "contract/gpu_model.h"
#include "judge/sweep/files.h"

#include <regex.h>

/* A bit for each of the models, in their order. */
enum {
    SM_80 = 1 << 0,
    SM_89 = 1 << 1,
    SM_90 = 1 << 2,
    SM_100 = 1 << 3,
    SM_120 = 1 << 4,
    BLACKWELL = SM_100 | SM_120,
    FROM_SM_90 = SM_90 | BLACKWELL,
    FROM_SM_89 = SM_89 | FROM_SM_90,
    ANY = SM_80 | FROM_SM_89,
};

#define MODIFIERS "[A-Za-z0-9.:_]*"
#define TARGET "(compute_|-arch[\"', =]+sm_)"
#define ARCH_LIST "TORCH_CUDA_ARCH_LIST[]\"', =]+"
#define HARDWARE "\"target_hardware\"[^]]*"

/*
 * Messages name instructions too, so each pattern is something that only code has. The rows that
 * leave the least choice come first.
 */
static const struct {
    unsigned likeliest;
    unsigned possible;
    const char *pattern;
} marks[] = {
    {SM_100, SM_100,
     "tcgen05\\.[a-z:_]+\\.(cta_group|sync)|tcgen05_[a-z]+\\(|\\bSM100_[A-Z]|arch::Sm100\\b|"
     "tcgen05\\.(Mma|CtaGroup|Ld[0-9]|make_)|allocate_tensor_memory\\(|alloc_tmem\\(|"
     "redux\\.sync" MODIFIERS "\\.f32|\\.cta_group::"},
    {SM_120, SM_120, "\\bSM120(_[0-9]|::)|arch::Sm12[01]\\b|warp\\.Mma(MXF|SM120)"},
    {SM_90, SM_90,
     "wgmma\\.[a-z_]+\\.(sp\\.)?sync|\\bSM90_64x|GMMA::[rs]s_op|arch::Sm90\\b|"
     "warpgroup_mma\\(|warpgroup\\.(Mma|commit_group)|wgmma_gemm\\("},
    /* Among several targets the oldest wins, which also has more shared memory than sm_120. */
    {SM_80, ANY, TARGET "80|" ARCH_LIST "8\\.0"},
    {SM_90, ANY, TARGET "90|" ARCH_LIST "9\\.0|" HARDWARE "H[12]00"},
    {SM_100, ANY, TARGET "10[03]|" ARCH_LIST "10\\.|" HARDWARE "B200"},
    {SM_120, ANY, TARGET "12[01]|" ARCH_LIST "12\\.|" HARDWARE "RTX"},
    {SM_120, BLACKWELL, "\\.kind::(f8f6f4|mxf)"},
    {SM_100, BLACKWELL,
     "cvt" MODIFIERS "\\.(e2m1|e2m3|e3m2|ue8m0)x|(add|sub|mul|fma)" MODIFIERS "\\.f32x2|"
     "__f(add|mul|fma)2_r|clusterlaunchcontrol[._]|tile::(gather|scatter)4|dot_scaled\\(|"
     "\\b(ld|st)\\." MODIFIERS "\\.(v8\\.[bfsu]32|v4\\.[bfsu]64)|st\\.bulk|\\.b8x16\\.|"
     "nvidia(\\.| import )blackwell|(ld|st)matrix" MODIFIERS "\\.m16n(8|16)"},
    {SM_90, FROM_SM_90,
     "async\\.bulk\\.|cp_async_bulk|cuTensorMapEncode|\\bCUtensorMap\\b|\\bSM90_(TMA|BULK|U32)|"
     "__cluster_dims__|this_cluster\\(|ATTRIBUTE_CLUSTER_DIM|AttributeClusterDimension|"
     "barrier\\.cluster\\.|shared::cluster|%cluster|stmatrix\\.sync|setmaxnreg\\.|"
     "griddepcontrol\\.|cudaGridDependencySynchronize\\(|cudaTriggerProgrammaticLaunch|"
     "mbarrier\\.(try_wait\\.|(arrive\\.)?expect_tx\\.)|fence\\.proxy\\.async|"
     "\\b(atom|red)\\." MODIFIERS "\\.(v[248]\\.|bf16)|atomicAdd\\([^;,]*float[24]\\b|"
     "\\b(add|sub|mul|ex2|tanh)\\.(rn\\.|approx\\.)?(ftz\\.)?bf16|"
     "TensorDescriptor[.(]|make_tensor_descriptor\\(|num_ctas *= "
     "*[2-9]|gdc_wait\\(|nvidia(\\.| import )hopper|"
     "CopyBulk[A-Za-z0-9]*Op\\(|tma_copy\\(|[\"']tensor_descriptor[\"']"},
    /* sm_89 has less shared memory than the default, and sm_90 has more. */
    {SM_90, FROM_SM_89,
     "(mma|cvt)\\." MODIFIERS "\\.e(4m3|5m2)|\\bSM89_|arch::Sm89\\b|float8e4nv|float8_e4m3fn|"
     "_scaled_mm\\("},
};

/* What the marks that have been found agree on. */
typedef struct {
    unsigned possible;
    unsigned likeliest; /* 0 until one is found */
    char witness[48];
    unsigned overruled; /* the likeliest of the rows that disagree */
} Evidence;

/* An earlier row that disagrees stands, since a source may have code for several GPUs. */
static void weigh(Evidence *evidence, size_t row, const char *text, regmatch_t match)
{
    unsigned possible = evidence->possible & marks[row].possible;
    if (!possible) {
        evidence->overruled |= marks[row].likeliest;
        return;
    }
    evidence->possible = possible;
    if (!(evidence->likeliest & possible)) {
        evidence->likeliest =
            marks[row].likeliest & possible ? marks[row].likeliest : possible & -possible;
        text_format(evidence->witness, sizeof evidence->witness, "%.*s",
                    (int)(match.rm_eo - match.rm_so), text + match.rm_so);
    }
}

static void search(Evidence *evidence, size_t row, Words texts)
{
    regex_t compiled;
    if (regcomp(&compiled, marks[row].pattern, REG_EXTENDED) != 0) {
        return;
    }
    for (size_t i = 0; i < texts.count; i++) {
        regmatch_t match;
        if (regexec(&compiled, texts.items[i], 1, &match, 0) == 0) {
            weigh(evidence, row, texts.items[i], match);
            break;
        }
    }
    regfree(&compiled);
}

static ArchitectureChoice choose(int architecture, const char *verb, const char *witness)
{
    ArchitectureChoice choice = {.architecture = architecture};
    text_format(choice.reason, sizeof choice.reason, "sm_%d, since %s%s", architecture, verb,
                witness);
    for (char *at = choice.reason; *at; at++) {
        *at = *at >= ' ' && *at <= '~' ? *at : ' ';
    }
    return choice;
}

ArchitectureChoice architecture_choose(const Problem *problem, const char *source)
{
    if (problem && problem->architecture) {
        return choose(problem->architecture, "the problem names it", "");
    }
    Arena arena = {0};
    Words texts = files_code_of_source(&arena, source, problem ? &problem->recipe : &(Recipe){0});
    Evidence evidence = {.possible = UINT32_MAX};
    for (size_t row = 0; row < COUNT_OF(marks); row++) {
        search(&evidence, row, texts);
    }
    arena_free(&arena);
    if (evidence.likeliest > SM_80) {
        const GpuModel *model = gpu_model_at((size_t)__builtin_ctz(evidence.likeliest));
        ArchitectureChoice choice =
            choose(model->architecture, "the source has ", evidence.witness);
        choice.others = evidence.overruled;
        return choice;
    }
    /* Triton cannot so much as load fp8 on an A100. */
    if (problem && problem->has_fp8_operand && path_is_python(source)) {
        return choose(90, "the problem has fp8", "");
    }
    return (ArchitectureChoice){.architecture = DEFAULT_ARCHITECTURE};
}

bool architecture_choose_another(ArchitectureChoice *choice)
{
    if (!choice->others) {
        return false;
    }
    unsigned others = choice->others;
    char failed[16];
    text_format(failed, sizeof failed, "sm_%d", choice->architecture);
    const GpuModel *model = gpu_model_at((size_t)__builtin_ctz(others));
    *choice = choose(model->architecture, "it does not build for ", failed);
    choice->others = others & (others - 1);
    return true;
}
