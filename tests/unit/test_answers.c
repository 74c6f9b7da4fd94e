/* Python's answers are kept for as long as what they rest on is untouched. */
#include "run/build/answers.h"
#include "scratch.h"

#include <unistd.h>

enum { LONG_AFTER = 60 };

typedef struct {
    Scratch scratch;
    const char *words[2];
    const char *basis;
} Question;

static Words command_of(Question *question)
{
    return (Words){question->words, COUNT_OF(question->words)};
}

static void open_question(Question *question)
{
    Scratch *scratch = &question->scratch;
    *scratch = scratch_open();
    setenv("KERNVET_CACHE", path_join(&scratch->arena, scratch->folder, "cache"), 1);
    unsetenv("PYTHONPATH");
    question->words[0] = scratch_text(scratch, "python", "");
    question->words[1] = "module";
    question->basis = scratch_text(scratch, "version.py", "1");
}

static void keep(Question *question, const char *interpreter, time_t asked)
{
    Arena *arena = &question->scratch.arena;
    char *reply = arena_format(arena, "yes|%s|%s|", interpreter, question->basis);
    size_t size = strlen(reply);
    for (char *rest = reply; strsep(&rest, "|");) {
    }
    answer_keep(arena, command_of(question), reply, size, asked);
}

static const char *recall(Question *question)
{
    return answer_recall(&question->scratch.arena, command_of(question));
}

TEST(an_answer_stands_until_its_basis_changes_goes_or_comes)
{
    Question question;
    open_question(&question);
    for (int change = 0; change < 3; change++) {
        keep(&question, question.words[0], time(NULL) + LONG_AFTER);
        assert_string_equal(recall(&question), "yes");
        if (change == 1) {
            unlink(question.basis);
        } else {
            scratch_text(&question.scratch, "version.py", "2");
        }
        assert_null(recall(&question));
    }
    scratch_close(&question.scratch);
}

TEST(an_answer_is_for_its_own_question_and_settings)
{
    Question question;
    open_question(&question);
    keep(&question, question.words[0], time(NULL) + LONG_AFTER);
    setenv("PYTHONPATH", "elsewhere", 1);
    assert_null(recall(&question));
    unsetenv("PYTHONPATH");
    assert_non_null(recall(&question));
    question.words[1] = "another";
    assert_null(recall(&question));
    scratch_close(&question.scratch);
}

TEST(nothing_is_kept_from_a_wrapper_or_amid_changes_or_with_no_basis)
{
    Question question;
    open_question(&question);
    keep(&question, scratch_text(&question.scratch, "chosen", ""), time(NULL) + LONG_AFTER);
    keep(&question, question.words[0], time(NULL) - 1);
    answer_keep(&question.scratch.arena, command_of(&question), "yes", 3, time(NULL) + LONG_AFTER);
    assert_null(recall(&question));
    scratch_close(&question.scratch);
}

RUN_TESTS(T(an_answer_stands_until_its_basis_changes_goes_or_comes),
          T(an_answer_is_for_its_own_question_and_settings),
          T(nothing_is_kept_from_a_wrapper_or_amid_changes_or_with_no_basis))
