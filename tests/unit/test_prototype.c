/* Prototypes that disagree with a problem are named, and no valid one is refused. */
#include "scratch.h"
#include "source/draft.h"
#include "source/prototype.h"

#define PARAMETERS "const float *x, half *y, int rows, int cols, float eps"
#define SOLVE(parameters) "extern \"C\" void solve(" parameters ") {}\n"
#define WITH_X(x) SOLVE(x ", half *y, int rows, int cols, float eps")
#define WITH_Y(y) SOLVE("const float *x, " y ", int rows, int cols, float eps")
#define WITH_SCALARS(scalars) SOLVE("const float *x, half *y, " scalars)
#define WRONG SOLVE("int n")

typedef bool Comparison(const Problem *, const char *, Error *);

static Error compare(Comparison *comparison, const char *file, const char *text)
{
    Scratch scratch = scratch_open();
    Problem problem;
    Error error = {0};
    const char *source = scratch_text(&scratch, file, text);
    scratch_text(
        &scratch, "problem.yaml",
        arena_format(&scratch.arena,
                     "axes: {rows: 2, cols: 3}\nargs: ['in f32 x[rows]', 'out f16 y[cols]', "
                     "i32 rows, i32 cols, f32 eps = 1]\nreference: %s",
                     file));
    assert_true(problem_load(&problem, scratch.folder, &error));
    bool agrees = comparison(&problem, source, &error);
    assert_int_equal(error.kind, agrees ? ERROR_NONE : ERROR_CANDIDATE);
    assert_string_equal(error.file, agrees ? "" : source);
    problem_free(&problem);
    scratch_close(&scratch);
    return error;
}

static void assert_passes(Comparison *comparison, const char *file, const char *text)
{
    Error error = compare(comparison, file, text);
    if (error.kind != ERROR_NONE) {
        fail_msg("%s\nwas refused: %s", text, error.message);
    }
}

TEST(valid_sources_pass)
{
    static const char *const sources[] = {
        SOLVE(PARAMETERS),
        SOLVE("const float *, __half *, int, int, float"),
        WITH_X("void *x"),
        WITH_X("const float4 *__restrict__ x"),
        WITH_X("const unsigned char *x"),
        WITH_X("const uint32_t *x"),
        WITH_X("const float (*x)[4]"),
        WITH_X("uintptr_t x"),
        WITH_X("const DTYPE *x"),
        WITH_X("INPUT(x)"),
        WITH_X("const Pack<float, 4> *x"),
        WITH_Y("half *const y"),
        WITH_Y("uint16_t *y"),
        WITH_Y("half2 *y"),
        WITH_Y("half &y"),
        "typedef half *Out;" WITH_Y("const Out y"),
        WITH_SCALARS("unsigned rows, size_t cols, const float eps = 1e-5f"),
        WITH_SCALARS("long long unsigned int rows, std::int32_t cols, [[maybe_unused]] float eps"),
        WITH_SCALARS("SIZES, float eps"),
        WITH_SCALARS("int rows MORE"),
        WITH_SCALARS("..."),
        "#define SIZES int rows, int cols\n" WITH_SCALARS("SIZES, float eps"),
        "#define double float\n" WITH_X("const double *x"),
        "#define T double\n#undef T\nusing T = float;" WITH_X("const T *x"),
        "#ifndef T\n#define T double\n#endif\n" WITH_X("const T *x"),
        "#ifdef A\ntypedef double T;\n#else\ntypedef float T;\n#endif\n" WITH_X("const T *x"),
        "#ifdef A\n#define MORE\n#else\n#define MORE , float eps\n#endif\n" WITH_SCALARS(
            "int rows, int cols MORE"),
        "namespace a { typedef double T; }\n#include \"t.h\"\n" WITH_X("const T *x"),
        WITH_SCALARS("int rows, int cols\n#ifdef A\n#else\n, float eps\n#endif\n"),
        "#ifdef OLD\n" WRONG "#else\n" SOLVE(PARAMETERS) "#endif\n",
        "#if 0\nit's (\n" WRONG "#endif\n" SOLVE(PARAMETERS),
        "/* " WRONG "*/ // \\\n" WRONG,
        "auto s = R\"x()\";" WRONG ")x\";",
        "void solve(int n) {}\n" SOLVE(PARAMETERS),
        "template <class T, int N = 1> void solve(T) {}\n" SOLVE(PARAMETERS),
        "void solve(int) {} extern \"C\" void (solve)(" PARAMETERS ") {}",
        "extern \"C\" void solve(" PARAMETERS "); void solve(int) {}",
        "struct A { void solve(int) {} void f(); }; void B::solve(int) {}",
        "extern \"C\" void solve(" PARAMETERS ");\nvoid solve(" PARAMETERS ") {}",
        "#ifdef __cplusplus\nextern \"C\"\n#endif\nvoid solve(" PARAMETERS ") {}",
        "#ifndef __cplusplus\n#else\nextern \"C\" void solve(" PARAMETERS
        ");\n#endif\nint a; void solve(" PARAMETERS ") {}",
        "#include <solve.h>\nint a; void solve(" PARAMETERS ") {}",
        "#define API(type) extern \"C\" type\nAPI(void) solve(" PARAMETERS ") {}",
        "#define solve(...) other(__VA_ARGS__)\n" WRONG,
        "#define A A A\n#define B A ( A\nB",
    };
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        assert_passes(prototype_check, "a.cu", sources[i]);
    }
    assert_passes(
        prototype_check, "a.c",
        "void solve(const float x[static 1], _Float16 y[restrict], int m, int n, float e) {}");
    assert_passes(prototype_check, "a.c", "void solve(x, y) float *x, *y; {}");
}

TEST(mismatches_are_named_with_their_line)
{
    static const struct {
        const char *source;
        int line;
        const char *cause;
    } faults[] = {
        {WRONG, 1, "takes 1 argument, but the problem has 5: x, y, rows, cols, eps"},
        {SOLVE("void"), 1, "takes 0 arguments"},
        {SOLVE(PARAMETERS ", int more = f(1, 2)"), 1, "takes 6 arguments"},
        {WITH_X("float x"), 1,
         "argument 1 of solve is 'float x', but the problem's 'x' is a buffer of f32"},
        {WITH_X("\ndouble const *__restrict__ x"), 2, "'double const *__restrict__ x'"},
        {WITH_X("const int x[]"), 1, "a buffer of f32"},
        {WITH_Y("nv_bfloat16 *y"), 1, "a buffer of f16"},
        {WITH_Y("const half *y"), 1, "'y' is an output"},
        {"using Out = const half *;" WITH_Y("Out y"), 1, "'y' is an output"},
        {WITH_SCALARS("int *rows, int cols, float eps"), 1, "a scalar of i32"},
        {WITH_SCALARS("float eps, int rows, int cols"), 1, "a scalar of i32"},
        {WITH_SCALARS("int rows, int cols, double eps"), 1, "a scalar of f32"},
        {WITH_SCALARS("int rows, int cols, unsigned long long"), 1, "a scalar of f32"},
        {"typedef double real;\n#define T real\n" WITH_X("const T *x"), 3, "a buffer of f32"},
        {"\xef\xbb\xbf#define A \\\r\n 1\r\n/*\r\n*/ char c = '\"', *s = \"{\\\"\";\r\n" WRONG, 5,
         "takes 1"},
        {"namespace n { extern \"C\" {\nvoid solve(int n) noexcept {} } }", 2, "takes 1"},
        {"template <int N> __global__ void __launch_bounds__(N) k() { 1'0; }\n" WRONG, 2,
         "takes 1"},
        {"#include <cuda_runtime.h>\nvoid solve(" PARAMETERS ") {}", 2,
         "must be declared extern \"C\""},
        {"__global__ void __launch_bounds__(64) solve(" PARAMETERS ") {}", 1, "is a kernel"},
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        Error error = compare(prototype_check, "a.cu", faults[i].source);
        assert_contains(error.message, faults[i].cause);
        assert_int_equal(error.line, faults[i].line);
    }
}

TEST(only_a_permutation_of_names_is_out_of_order)
{
    assert_passes(prototype_check_order, "a.cu", SOLVE(PARAMETERS));
    assert_passes(prototype_check_order, "a.cu", WITH_SCALARS("int n, int rows, float"));
    assert_passes(prototype_check, "a.cu", WITH_SCALARS("int cols, int rows, float e"));
    Error error =
        compare(prototype_check_order, "a.cu", WITH_SCALARS("int cols, int rows, float e"));
    assert_contains(error.message, "argument 3 is named 'cols', but receives 'rows'");
}

/* `count` inputs, which a host function hands on to a kernel that adds them up. */
static const char *source_of_a_sum(Arena *arena, size_t count)
{
    Words declared = {0};
    Words passed = {0};
    Words added = {0};
    for (size_t i = 0; i < count; i++) {
        words_add(arena, &declared, arena_format(arena, "const float *weights_of_layer_%zu", i));
        words_add(arena, &passed, arena_format(arena, "weights_of_layer_%zu", i));
        words_add(arena, &added, arena_format(arena, "y[i] += weights_of_layer_%zu[i];", i));
    }
    const char *list =
        arena_format(arena, "%s, float *y, int m, int n", words_join(arena, declared, ", "));
    return arena_format(arena,
                        "__global__ void add(%s) { int i = threadIdx.x; if (i < n) {%s} }\n"
                        "extern \"C\" void solve(%s) { add<<<1, 64>>>(%s, y, m, n); }",
                        list, words_join(arena, added, "\n"), list,
                        words_join(arena, passed, ", "));
}

static const char *draft_a_sum(Scratch *scratch, size_t count)
{
    const char *path = scratch_text(scratch, "sum.cu", source_of_a_sum(&scratch->arena, count));
    Source source;
    Draft draft;
    Error error;
    assert_true(source_read(&source, &scratch->arena, path, &error));
    assert_true(draft_guess(&draft, &source, source_find(&source, "solve"), &error));
    return draft_text(&scratch->arena, &draft, "sum", "sum.cu");
}

TEST(thousands_of_parameters_are_followed_into_a_kernel)
{
    Scratch scratch = scratch_open();
    const char *text = draft_a_sum(&scratch, 4093);
    assert_contains(text, "- in f32 weights_of_layer_4092[n] ");
    assert_contains(text, "- inout f32 y[n] ");
    scratch_close(&scratch);
}

TEST(a_long_list_of_arguments_is_cut_short)
{
    Scratch scratch = scratch_open();
    Problem problem;
    Error error;
    scratch_text(&scratch, "problem.yaml", draft_a_sum(&scratch, 27));
    assert_true(problem_load(&problem, scratch.folder, &error));
    assert_true(prototype_check(&problem, problem.reference, &error));
    assert_true(prototype_check_order(&problem, problem.reference, &error));
    assert_false(prototype_check(&problem, scratch_text(&scratch, "a.cu", WRONG), &error));
    assert_contains(error.message, "the problem has 30: weights_of_layer_0, ");
    assert_contains(error.message, ", weights_of_layer_9 and 20 more");
    problem_free(&problem);
    scratch_close(&scratch);
}

RUN_TESTS(T(valid_sources_pass), T(mismatches_are_named_with_their_line),
          T(only_a_permutation_of_names_is_out_of_order),
          T(thousands_of_parameters_are_followed_into_a_kernel),
          T(a_long_list_of_arguments_is_cut_short))
