/* Problem files: what they mean, and where their faults are reported. */
#include "base/file.h"
#include "base/text.h"
#include "problem/shape.h"
#include "testing.h"

#include <stdlib.h>

static bool load(const char *text, Problem *problem, Error *error)
{
    char folder[] = "/tmp/kernvet-test-XXXXXX";
    Arena arena = {0};
    assert_non_null(mkdtemp(folder));
    assert_true(file_write(path_join(&arena, folder, "problem.yaml"), text, strlen(text), error));
    assert_true(file_write(path_join(&arena, folder, "r.c"), "", 0, error));
    bool loaded = problem_load(problem, folder, error);
    folder_remove(folder);
    arena_free(&arena);
    return loaded;
}

static void load_valid(const char *text, Problem *problem)
{
    Error error = {0};
    load(text, problem, &error);
    assert_string_equal(error.message, "");
}

#define AXES "axes:\n  n: {timed: 8, max: 64}\n"
#define REFERENCE "reference: r.c\n"
#define WITH_ARGUMENT(line) AXES "args:\n  - out f32 y[n]\n  - " line "\n" REFERENCE

TEST(faults_have_a_line_a_column_and_a_cause)
{
    static const struct {
        const char *text;
        int line;
        int column;
        const char *cause;
    } faults[] = {
        {"", 1, 1, "empty"},
        {AXES "arg: []\n", 3, 1, "unknown key 'arg'; did you mean 'args'?"},
        {AXES "args: [\"out f32 y[n]\"]\n", 1, 1, "'reference' is missing"},
        {AXES "args: [\"out f32 y[n]\"]\nreference: gone.c", 4, 12, "there is no file"},
        {AXES AXES, 3, 1, "'axes' is given twice"},
        {"axes: {n: [1}\n", 1, 13, "not valid YAML"},
        {"axes: {n: {timed: 9, max: 8}}\n", 1, 19, "timed must lie"},
        {"axes: {n: {timed: 9, multiple: 4}}\n", 1, 19, "multiple of 4"},
        {"axes: {n: 0}\n", 1, 11, "from 1 to"},
        {WITH_ARGUMENT("in f33 x[n]"), 5, 8, "unknown type 'f33'; did you mean 'f32'?"},
        {WITH_ARGUMENT("input f32 x[n]"), 5, 5, "unknown role 'input'"},
        {WITH_ARGUMENT("in f32 x[m]"), 5, 14, "unknown axis 'm'"},
        {WITH_ARGUMENT("in f32 x[n"), 5, 15, "expected ']'"},
        {WITH_ARGUMENT("in f32 x[n - 8]"), 5, 14,
         "'n - 8' is not a size of 1 or more at the timed shape (n=8)"},
        {WITH_ARGUMENT("in f32 x[n / 0]"), 5, 14, "is not a size"},
        {WITH_ARGUMENT("in f32 y[n]"), 5, 12, "two arguments are named 'y'"},
        {WITH_ARGUMENT("in f32 x[n] ~ gauss(0, 1)"), 5, 19, "unknown distribution"},
        {WITH_ARGUMENT("in i32 x[n] within [5, 4]"), 5, 28, "no value"},
        {WITH_ARGUMENT("f32 eps"), 5, 9, "a scalar needs"},
        {WITH_ARGUMENT("i8 k = 300"), 5, 12, "does not fit"},
        {WITH_ARGUMENT("i32 n") "constraints: [\"n > 8\"]", 7, 16, "'n > 8' does not hold"},
        {WITH_ARGUMENT("i32 n") "precision: fp16", 7, 12, "did you mean 'f16'?"},
        {"axes: {n: {timed: 12, pow2: true}}\n", 1, 19, "a size that 'values' or 'pow2' allows"},
        {"axes: {n: {values: [3, 5], multiple: 2}}\n", 1, 20, "left with no size"},
        {"axes: {m: {timed: [1, 2]}, n: {timed: [1, 2, 3]}}\n", 1, 39, "has 2 timed sizes"},
        {"extends: problem.yaml\n", 1, 10, "goes round in a circle"},
        {"extends: gone.yaml\n", 1, 10, "there is no problem"},
        {WITH_ARGUMENT("in f32 x[n, 4] strides [3, 1]"), 5, 29, "make elements overlap"},
        {WITH_ARGUMENT("in f32 x[n, 4] strides [4]"), 5, 30, "expected 2 strides"},
        {WITH_ARGUMENT("in f32 x[n] offset -1"), 5, 24, "is not an offset"},
        {WITH_ARGUMENT("in f32 x[n] ~ offsets(n)"), 5, 26, "offsets are a list of integers"},
        {WITH_ARGUMENT("in i32 x[n] centered"), 5, 25, "only a buffer of floats"},
        {WITH_ARGUMENT("in f32 x[n] ~ file(gone.npy)"), 5, 23, "there is no file"},
        {WITH_ARGUMENT("in dtype x[n]"), 5, 13, "needs the key 'dtypes'"},
        {WITH_ARGUMENT("i32 n") "check: {source: r.c, outputs: [n]}", 7, 32,
         "no output is named 'n'"},
        {AXES "args:\n  - in f32 x[n]\n" REFERENCE, 4, 3, "no argument is 'out'"},
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        Problem problem;
        Error error;
        assert_false(load(faults[i].text, &problem, &error));
        assert_contains(error.message, faults[i].cause);
        if (error.kind != ERROR_INPUT || error.line != faults[i].line ||
            error.column != faults[i].column) {
            fail_msg("'%s' is at %d:%d", error.message, error.line, error.column);
        }
        problem_free(&problem);
    }
}

TEST(files_as_people_save_them)
{
    Problem problem;
    load_valid("\xef\xbb\xbf# caf\xc3\xa9\r\n---\r\naxes:\r\n  n: &size {timed: 1_024, max: 1e6}  "
               "# comment\r\n  m: *size\r\nargs:\r\n"
               "  - out float y[n, m]\r\n  - int n\r\n  - float32 eps = 1e-5f\r\ndeterministic: "
               "False\r\nreference: r.c",
               &problem);
    assert_int_equal(problem.axes[1].timed, 1024);
    assert_int_equal(problem.axes[0].max, 1000000);
    assert_int_equal(problem.arguments[1].type, TYPE_I32);
    assert_false(problem.deterministic);
    problem_free(&problem);
}

TEST(types_by_their_names_in_c_and_pytorch)
{
    Problem problem;
    load_valid(AXES
               "args:\n  - out torch.bfloat16 y[n]\n  - in unsigned char mask[n]\n  - in unsigned "
               "long long keys[n]\n  - in unsigned counts[n]\n  - long long n\n" REFERENCE,
               &problem);
    static const Type types[] = {TYPE_BF16, TYPE_U8, TYPE_U64, TYPE_U32, TYPE_I64};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        assert_int_equal(problem.arguments[i].type, types[i]);
    }
    problem_free(&problem);
}

static double value_of(const char *text, Arithmetic arithmetic)
{
    Arena arena = {0};
    Error error = {0};
    Scanner scanner = {.arena = &arena, .error = &error, .file = "", .text = text, .at = text};
    const Expression *expression = expression_parse(&scanner, &(AxisNames){{"n"}, 1}, arithmetic);
    assert_string_equal(error.message, "");
    double value = (double)expression_value(expression, &(Shape){{7}});
    arena_free(&arena);
    return value;
}

TEST(expressions_follow_c)
{
    assert_true(value_of("1 + 2 * n - 3 - 4", ARITHMETIC_WHOLE) == 8);
    assert_true(value_of("-n / 2", ARITHMETIC_WHOLE) == -3);
    assert_true(value_of("n / 2", ARITHMETIC_REAL) == 3.5);
    assert_true(value_of("ceil_div(n, 2) + min(n, 5, 6) + max(1, n % 4)", ARITHMETIC_WHOLE) == 12);
    assert_true(value_of("n < 3 && 1 / 0 || n >= 7 && n != 8", ARITHMETIC_WHOLE) == 1);
}

TEST(fitted_shapes_keep_constraints_and_the_chosen_axis)
{
    Problem problem;
    load_valid("axes: {heads: {timed: 8, max: 64}, groups: {timed: 2, max: 64}, n: {timed: 64, "
               "max: 4096, multiple: 8}}\n"
               "args: [\"out f32 y[heads, n]\"]\nconstraints: [heads % groups == 0, heads * n <= "
               "8192]\n" REFERENCE,
               &problem);
    Random random = {1};
    for (int64_t groups = 1; groups <= 64; groups++) {
        Shape shape = {{random_between(&random, 1, 64), groups, random_between(&random, 1, 4096)}};
        assert_true(shape_fit(&problem, &shape, 1, 1e9, &random));
        assert_int_equal(shape.size[1], groups);
        assert_true(shape.size[0] % groups == 0 && shape.size[2] % 8 == 0 &&
                    shape.size[0] * shape.size[2] <= 8192);
    }
    problem_free(&problem);
}

TEST(no_family_or_change_ever_leaves_a_promise)
{
    Problem problem;
    load_valid(AXES "args:\n  - out f32 y[n]\n  - in f32 a[n, 9] within [0.1, 0.7]\n  - in f16 "
                    "b[n, 9] within [-0.3, 1e9]\n"
                    "  - in bf16 c[n] within [1e-3, 3.01]\n  - in i64 d[n] within [3, n - 1]\n  - "
                    "in f64 e[n] within [-inf, -2]\n" REFERENCE,
               &problem);
    static const double promises[][2] = {{0},          {0.1, 0.7}, {-0.3, 65504},
                                         {1e-3, 3.01}, {3, 7},     {-1e300, -2}};
    Shape shape = shape_timed(&problem);
    Random random = {2};
    for (size_t i = 1; i < problem.argument_count; i++) {
        Domain domain = argument_domain(&problem.arguments[i], &shape);
        Tensor tensor = argument_layout(&problem.arguments[i], &shape);
        assert_true(tensor_allocate(&tensor, &(Error){0}));
        for (int round = 0; round < 20 * FAMILY_COUNT; round++) {
            generate(&tensor, &domain, (Family)(round % FAMILY_COUNT), &random);
            Number old = tensor_get(&tensor, 0);
            generate_change(&tensor, &domain, 0, 1, &random);
            assert_true(tensor_get(&tensor, 0) != old);
            if (type_is_float(tensor.type) && round % 2) {
                generate_jitter(&tensor, &tensor, &domain, 0.25, 0, &random);
            }
            for (size_t index = 0; index < tensor.count; index++) {
                assert_true(tensor_get(&tensor, index) >= promises[i][0] &&
                            tensor_get(&tensor, index) <= promises[i][1]);
            }
        }
        tensor_free(&tensor);
    }
    problem_free(&problem);
}

RUN_TESTS(T(faults_have_a_line_a_column_and_a_cause), T(files_as_people_save_them),
          T(types_by_their_names_in_c_and_pytorch), T(expressions_follow_c),
          T(fitted_shapes_keep_constraints_and_the_chosen_axis),
          T(no_family_or_change_ever_leaves_a_promise))
