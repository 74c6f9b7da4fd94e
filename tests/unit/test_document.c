/* Problem files as people save and paste them, and files that are made to be slow. */
#include "problem/problem.h"
#include "scratch.h"

#define REFERENCE                                                                                  \
    "r\xc3\xa9"                                                                                    \
    "f 1.c"
#define PROBLEM(indent, space, end)                                                                \
    "axes:" end indent "n:" space "{timed:" space "1_024, max: 1e6}" space "# sizes" end           \
    "args:" end indent "-" space "out" space "float32 y[n]" end "reference:" space REFERENCE end
#define PLAIN PROBLEM("  ", " ", "\n")
#define UNBREAKABLE "\xc2\xa0"

static Error load(const char *bytes, size_t size)
{
    Scratch scratch = scratch_open();
    Problem problem;
    Error error = {0};
    scratch_text(&scratch, REFERENCE, "");
    if (problem_load(&problem, scratch_bytes(&scratch, "my problem.yml", bytes, size), &error)) {
        assert_int_equal(problem.axes[0].timed, 1024);
        assert_int_equal(problem.axes[0].max, 1000000);
        assert_string_equal(problem.arguments[0].name, "y");
        assert_string_equal(path_name(problem.reference), REFERENCE);
    }
    problem_free(&problem);
    scratch_close(&scratch);
    return error;
}

TEST(every_way_of_saving_means_the_same)
{
    static const char *const texts[] = {
        PLAIN,
        PROBLEM("  ", " ", "\r\n"),
        PROBLEM("  ", " ", "\r"),
        PROBLEM("  ", " ", " \n\t\n\t# note\n"),
        "\xef\xbb\xbf" PLAIN,
        PROBLEM("\t", " ", "\n"),
        PROBLEM(UNBREAKABLE UNBREAKABLE, UNBREAKABLE, "\n"),
        "\xef\xbb\xbf```yaml\r\n" PLAIN "```",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        Error error = load(texts[i], strlen(texts[i]));
        assert_string_equal(error.message, "");
    }
}

TEST(utf16_as_powershell_writes_it)
{
    for (size_t big = 0; big < 2; big++) {
        char bytes[2 * sizeof PLAIN] = {0};
        bytes[big] = '\xff';
        bytes[!big] = '\xfe';
        size_t size = 2;
        for (const char *at = PLAIN; *at; at++, size += 2) {
            bytes[size + big] = *at == '\xc3' ? '\xe9' : *at;
            at += *at == '\xc3';
        }
        Error error = load(bytes, size);
        assert_string_equal(error.message, "");
    }
}

TEST(slips_are_named_on_their_own_line)
{
    static const struct {
        const char *text;
        int line;
        const char *cause;
    } faults[] = {
        {"```\n" PLAIN "basline: a.c\n```", 7, "did you mean 'baseline'?"},
        {"axes: {n: {timed: 1, maxx: 2}}", 1, "did you mean 'max'?"},
        {PLAIN "args: []", 6, "'args' is given twice"},
        {"axes:\n  n: 1\n  n: 2", 3, "'n' is given twice"},
        {"axes:\n  n: 1\n\tm: 2", 3, "indented with a tab"},
        {PLAIN "name: \"a\\0b\"", 6, "NUL"},
        {PLAIN "# caf\xe9 au lait", 6, "UTF-8"},
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        Error error = load(faults[i].text, strlen(faults[i].text));
        assert_contains(error.message, faults[i].cause);
        assert_int_equal(error.line, faults[i].line);
    }
}

static void assert_repeated_refused(const char *start, const char *part, size_t times,
                                    const char *cause)
{
    char *text = allocate_zeroed(strlen(start) + strlen(part) * times + 1);
    char *end = stpcpy(text, start);
    for (size_t i = 0; i < times; i++) {
        end = stpcpy(end, part);
    }
    Error error = load(text, (size_t)(end - text));
    assert_contains(error.message, cause);
    free(text);
}

TEST(limits_refuse_what_would_be_slow)
{
    assert_repeated_refused(PLAIN, "# padding\n", 110000, "larger than the limit");
    assert_repeated_refused("args: ", "[", 1000000, "16 levels");
    assert_repeated_refused("args:\n", "- ", 500000, "16 levels");
    assert_repeated_refused("args:\n", "- x\n", 9000, "8192 items each");
    assert_repeated_refused("args:\n", "- [&a 1,*a,*a,*a,*a,*a,*a,*a,*a,*a,*a,*a,*a,*a,*a,*a,*a]\n",
                            2000, "items in all");
    assert_repeated_refused("", "%TAG !a! b\n", 1000, "directives");
    assert_repeated_refused(PLAIN "min_flops: ", "(", 500000, "expression");
    /* Each line has four times the leaves of the last: 4^500 if aliases were copied. */
    assert_repeated_refused(PLAIN "constraints:\n- &a [1]\n", "- &a [*a, *a, *a, *a]\n", 500,
                            "expected an expression");
}

RUN_TESTS(T(every_way_of_saving_means_the_same), T(utf16_as_powershell_writes_it),
          T(slips_are_named_on_their_own_line), T(limits_refuse_what_would_be_slow))
