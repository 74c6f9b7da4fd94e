/* What never runs is blanked, and all else stays. */
#include "scratch.h"
#include "source/live_text.h"

#include <string.h>

typedef char *View(Arena *, const char *, size_t);

static int count(const char *text, const char *word)
{
    int found = 0;
    for (; (text = strstr(text, word)); text++) {
        found++;
    }
    return found;
}

static void check(View *view, const char *text)
{
    Arena arena = {0};
    const char *live = view(&arena, text, strlen(text));
    assert_int_equal(count(live, "DEAD"), 0);
    assert_int_equal(count(live, "LIVE"), count(text, "LIVE"));
    arena_free(&arena);
}

TEST(docstrings_and_comments_go_but_other_strings_stay)
{
    check(live_text_of_python, "r\"\"\"DEAD\n'DEAD'\"\"\"\nx = '''\n#define LIVE\n''' #DEAD's\n");
    check(live_text_of_python, "def f():\n    'DEAD'  # DEAD\n    g(\n  'LIVE'\n)\n");
    check(live_text_of_python, "x = \\\n'LIVE'\ny = a // LIVE\n'LIVE'.strip()\n");
    check(live_text_of_python, "x = 'a \\' # LIVE'\ny = '''LIVE");
}

TEST(cuda_in_a_string_loses_its_own)
{
    check(live_text_of_python, "x = '''a; // DEAD\nLIVE /* DEAD\n */\n#if 0\nDEAD\n#endif\n'''");
    check(live_text_of_python, "x = '// DEAD\\nLIVE'; y = 'lib/*.so'; z = 'LIVE */'");
}

TEST(constant_branches_go)
{
    check(live_text_of_python, "if False:\n    DEAD\n\n    if 0:\n\t\t\t\t\tDEAD\n    DEAD\n"
                               "else:\n    LIVE\nif __name__ == '__main__':\n    DEAD\nLIVE");
    check(live_text_of_c, "# if 0 // why\n#ifdef A\nDEAD\n#else\nDEAD\n#endif\nDEAD\n#else\nLIVE\n"
                          "#endif\n#if 0 || A\nLIVE\n#endif\n");
}

RUN_TESTS(T(docstrings_and_comments_go_but_other_strings_stay), T(cuda_in_a_string_loses_its_own),
          T(constant_branches_go))
