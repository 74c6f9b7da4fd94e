/* The loop against a verifier whose verdicts are scripted, and the texts that go in and out. */
#include "scratch.h"

#include "base/file.h"
#include "base/text.h"
#include "tools/optimize/feedback.h"
#include "tools/optimize/fence.h"
#include "tools/optimize/model_api.h"
#include "tools/optimize/search.h"

#include <sys/stat.h>

TEST(the_last_block_is_the_proposal)
{
    static const char *const cases[][2] = {
        {"no code, only `inline` and ```this```", NULL},
        {"```c\nfirst\n```\ntext\n```cuda\nsecond\n```\nthanks", "second\n"},
        {"\xef\xbb\xbf```c\r\none\r\n```\r\n", "one\r\n"},
        {"~~~\n```\ninner\n```\n~~~", "```\ninner\n```\n"},
        {"````py\n```\n````", "```\n"},
        {"```py\ndef f():\n    ```\n    pass\n```", "def f():\n    ```\n    pass\n"},
        {"1. So:\n   ```py\n   if a:\n       b\n\n   ```\n", "if a:\n    b\n\n"},
        {"```\ncode\n```\n```\n\n```\n```", "code\n"},
        {"```c\nnever closed", "never closed\n"},
        {"<think>\n```\ndraft\n```\n</think>\nNo idea.", NULL},
        {"<think>\n```\ndraft\n```\n", NULL},
        {"```\ndraft\n```\nSo far.</think>", NULL},
        {" <thinking>\n```\nopen draft</thinking>```c\nfinal\n```", "final\n"},
        {"No <think> here.\n```\n// </think>\n```", "// </think>\n"},
    };
    Arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *block = fence_last_block(&arena, cases[i][0]);
        assert_string_equal(block ? block : "none", cases[i][1] ? cases[i][1] : "none");
    }
    arena_free(&arena);
}

static const char *feedback(Arena *arena, const char *check, const char *message, bool shrunk)
{
    json_t *result = json_pack("{s:s, s:s, s:{s:s, s:s, s:{s:i}, s:{s:b}}}", "verdict", "rejected",
                               "seed", "987654321", "failure", "check", check, "message", message,
                               "axes", "n", shrunk ? 3 : 5959, "counterexample", "shrunk", shrunk);
    const char *text = feedback_on_result(arena, result);
    json_decref(result);
    return text;
}

static const char *feedback_after(Arena *arena, const char *first_seen, const char *context)
{
    json_t *result = json_pack("{s:s, s:{s:s, s:s, s:{s:i}, s:{s:b, s:s, s:s}}}", "verdict",
                               "rejected", "failure", "check", "edges", "message",
                               arena_format(arena, "y[2] is 0\nx = 1\n%s\nhint", first_seen),
                               "axes", "n", 3, "counterexample", "shrunk", true, "first_seen",
                               first_seen, "first_context", context);
    const char *text = feedback_on_result(arena, result);
    json_decref(result);
    return text;
}

TEST(feedback_has_only_the_shrunken_case)
{
    Arena arena = {0};
    assert_string_equal(
        feedback_after(&arena, "first seen at m=7 n=5959 with zeros", "with zeros"),
        "by edges: y[2] is 0\nx = 1\nfirst seen with zeros\nhint\nsmallest case: n=3");
    assert_string_equal(feedback_after(&arena, "first seen at n=5959", ""),
                        "by edges: y[2] is 0\nx = 1\nhint\nsmallest case: n=3");
    assert_string_equal(
        feedback_after(&arena, "at n=5959 after x[5958] changed", "after x[5958] changed"),
        "by edges: y[2] is 0\nx = 1\nfirst seen after x[?] changed\nhint\nsmallest case: n=3");
    assert_string_equal(feedback(&arena, "shapes", "y[6, 5958] at n=5959, 987654321", false),
                        "by shapes: y[?, ?] at n=?, ?");
    assert_string_equal(feedback(&arena, "poison", "59 of 5959 are 0, not 2.6e-16; a.cu:17", false),
                        "by poison: ? of ? are 0, not 2.6e-16; a.cu:17");
    assert_string_equal(feedback(&arena, "build", "i=0; x[1]", false), "by build: i=0; x[1]");
    json_t *undecided = json_pack("{s:s, s:{s:s}}", "verdict", "undecided", "undecided", "message",
                                  "no room for 23836 bytes on sm_80");
    assert_string_equal(feedback_on_result(&arena, undecided), "no room for ? bytes on sm_80");
    json_decref(undecided);
    arena_free(&arena);
}

TEST(feedback_keeps_what_is_no_secret_of_a_large_shape)
{
    Arena arena = {0};
    json_t *result = json_pack("{s:s, s:{s:s, s:s, s:{s:i}}, s:[{s:{s:i}}]}", "verdict", "rejected",
                               "failure", "check", "scale", "message",
                               "y[70000] is 0\nwith values that repeat those of n=1201", "axes",
                               "n", 90000, "stated_shapes", "axes", "n", 90000);
    assert_string_equal(feedback_on_result(&arena, result),
                        "by scale: y[70000] is 0\nwith values that repeat those of n=?\n"
                        "at the stated shape: n=90000");
    assert_string_equal(feedback(&arena, "memory", "a 32-bit index, 2^31, byte 77", false),
                        "by memory: a 32-bit index, 2^31, byte ?");
    json_decref(result);
    arena_free(&arena);
}

TEST(a_base_url_is_taken_as_people_write_it)
{
    static const char *const cases[][3] = {
        {"openai", "http://h:1", "http://h:1/v1/chat/completions"},
        {"openai", "http://h/v1/", "http://h/v1/chat/completions"},
        {"openai", "http://h/beta/openai?v=2", "http://h/beta/openai/chat/completions?v=2"},
        {"openai", "http://h/v1/chat/completions", "http://h/v1/chat/completions"},
        {"anthropic", "http://h/", "http://h/v1/messages"},
        {"anthropic", "http://h/gateway", "http://h/gateway/v1/messages"},
        {"anthropic", "http://h/v1", "http://h/v1/messages"},
    };
    Arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(model_api_url(&arena, model_api_named(cases[i][0]), cases[i][1]),
                            cases[i][2]);
    }
    arena_free(&arena);
}

/*
 * A source's first line is its result in a round, and its second the result on a fresh seed. A
 * baseline that has the word "fragile" fails the gate.
 */
static const char scripted_verify[] =
    "#!/bin/sh\n"
    "[ \"$1\" = problems ] && exit\n"
    "fresh=true; baseline=/dev/null\n"
    "for word; do case $word in --seed=*) fresh=false;; --baseline=*) baseline=${word#*=};; esac\n"
    "done\n"
    "{ read -r _; read -r _; read -r remark; } <\"$baseline\"\n"
    "[ \"$remark\" = fragile ] &&\n"
    "  { echo '{\"event\": \"baseline_rejected\"}' >\"$KERNVET_NEWS\"; exit 2; }\n"
    "{ read -r first; read -r second; } <\"$word\"\n"
    "if $fresh; then echo \"$second\"; else echo \"$first\"; fi\n";

#define TIMED(decision, speedup)                                                                   \
    "{\"verdict\": \"accepted\", \"speed\": {\"decision\": \"" decision                            \
    "\", \"speedup\": " #speedup ", \"interval\": [1, 2]}}\n"
#define WRONG "{\"verdict\": \"rejected\", \"failure\": {\"check\": \"edges\"}}\n"

typedef struct {
    const char *const *sources; /* taken in turn, over and over */
    size_t count;
    bool resumed;      /* once, on fresh seeds */
    bool is_one_round; /* of all the sources, on a GPU */
} Script;

static bool recite(void *state, Arena *arena, const Question *question, Answer *answer,
                   __attribute__((unused)) Error *error)
{
    const Script *script = state;
    const char *source =
        script->sources[(size_t)(question->round + question->proposal - 2) % script->count];
    *answer = (Answer){.text = arena_format(arena, "```\n%s%d\n```", source, question->round)};
    return true;
}

static RunRecord optimize(Scratch *scratch, Script script, int64_t rounds)
{
    Arena *arena = &scratch->arena;
    RunRecord run = {.start_source = TIMED("not_timed", 0)};
    run.command = run.folder = run.problem = run.flags = run.proposer = run.identity = "";
    run.start_file = scratch_text(scratch, "start.c", run.start_source);
    Verifier verifier = {.arena = arena,
                         .program = scratch_text(scratch, "verify", scripted_verify),
                         .problem = "problem",
                         .start_file = run.start_file,
                         .seeds = &(Random){1}};
    History history;
    Error error = {0};
    assert_int_equal(chmod(verifier.program, 0700), 0);
    assert_true(verifier_open(&verifier, run.start_source, &error));
    run.start_result = verifier.start_result;
    verifier.can_estimate = script.is_one_round;
    int64_t proposals = script.is_one_round ? (int64_t)script.count : 1;
    assert_true(history_open(&history, NULL, 0, &error));
    assert_true(history_save_run(&history, arena, &run, &error));
    Search search = {.arena = arena,
                     .history = &history,
                     .run = &run,
                     .verifier = &verifier,
                     .proposer = &(Proposer){"script", &script, recite},
                     .secrets = &(Secrets){0},
                     .budget = {.rounds = rounds, .proposals = proposals}};
    assert_int_equal(search_rounds(&search, &error), SEARCH_OUT_OF_ROUNDS);
    if (script.resumed) {
        verifier.seeds = NULL;
        assert_int_equal(search_rounds(&search, &error), SEARCH_OUT_OF_ROUNDS);
    }
    assert_true(search_confirm(&search, &error));
    RunRecord saved;
    assert_true(history_load(&history, arena, run.id, &saved, &error));
    assert_int_equal(saved.attempt_count, rounds * proposals);
    verifier_close(&verifier);
    history_close(&history);
    return saved;
}

TEST(two_hundred_copies_give_no_speedup_though_some_are_lucky)
{
    const char *copies[40];
    for (size_t i = 0; i < COUNT_OF(copies); i++) {
        copies[i] = i == 7 ? TIMED("faster", 1.05) TIMED("equivalent", 1.01)
                           : TIMED("inconclusive", 1.2) TIMED("faster", 9);
    }
    Scratch scratch = scratch_open();
    RunRecord run = optimize(&scratch, (Script){copies, COUNT_OF(copies), false, false}, 200);
    for (size_t i = 0; i < run.attempt_count; i++) {
        assert_int_equal(run.attempts[i].outcome, i % 40 == 7 ? ATTEMPT_KEPT : ATTEMPT_NOT_FASTER);
    }
    assert_int_equal(run.best, 0);
    assert_contains(run.final_result, "equivalent");
    scratch_close(&scratch);
}

TEST(only_the_new_timing_is_reported)
{
    static const char *const sources[] = {TIMED("faster", 2) TIMED("faster", 9),
                                          TIMED("faster", 3) TIMED("faster", 5.5),
                                          TIMED("slower", 0.5) TIMED("faster", 9)};
    Scratch scratch = scratch_open();
    RunRecord run = optimize(&scratch, (Script){sources, 3, false, false}, 3);
    assert_int_equal(run.best, 2);
    assert_true(run.attempts[1].speedup == 6 && run.attempts[2].speedup == 3);
    char *text = record_dump(&run);
    json_t *root = json_loads(text, 0, NULL);
    assert_true(record_number(root, "speedup") == 5.5 && record_number(root, "best.attempt") == 1);
    json_decref(root);
    free(text);
    scratch_close(&scratch);
}

TEST(a_winner_that_proves_wrong_gives_way)
{
    static const char *const sources[] = {TIMED("faster", 2) TIMED("faster", 2),
                                          TIMED("faster", 3) TIMED("faster", 6) "fragile\n",
                                          TIMED("faster", 4) WRONG};
    Scratch scratch = scratch_open();
    RunRecord run = optimize(&scratch, (Script){sources, 3, false, false}, 3);
    assert_int_equal(run.best, 1);
    assert_int_equal(run.attempts[1].outcome, ATTEMPT_REJECTED);
    assert_int_equal(run.attempts[2].outcome, ATTEMPT_REJECTED);
    assert_contains(run.attempts[2].result, "rejected");
    scratch_close(&scratch);
}

#define PROFILED(estimate)                                                                         \
    "{\"profile\": {\"card\": {\"name\": \"A100\"}, \"estimate\": " estimate "}}"

TEST(a_start_with_no_estimate_loses_only_to_what_beats_its_least_time)
{
    Attempt attempt = {.outcome = ATTEMPT_VERIFIED, .result = PROFILED("{\"seconds\": 2}")};
    RunRecord run = {.attempts = &attempt, .attempt_count = 1};
    run.start_result = PROFILED("{\"seconds\": null, \"range\": [1, null]}");
    assert_int_equal(run_favourite(&run, 1), 0);
    run.start_result = PROFILED("{\"seconds\": null, \"range\": [3, null]}");
    assert_int_equal(run_favourite(&run, 1), 1);
}

#define UNDECIDED(retryable)                                                                       \
    "{\"verdict\": \"undecided\", \"undecided\": {\"retryable\": " #retryable "}}\n"

TEST(a_resumed_run_judges_what_went_unjudged)
{
    static const char *const sources[] = {UNDECIDED(false) TIMED("faster", 9),
                                          UNDECIDED(true) TIMED("slower", 0.5),
                                          "no result\n" TIMED("faster", 2)};
    Scratch scratch = scratch_open();
    RunRecord run = optimize(&scratch, (Script){sources, 3, true, false}, 3);
    assert_int_equal(run.attempts[0].outcome, ATTEMPT_UNDECIDED);
    assert_int_equal(run.attempts[1].outcome, ATTEMPT_NOT_FASTER);
    assert_int_equal(run.best, 3);
    scratch_close(&scratch);
}

#define ESTIMATED(seconds, decision, speedup)                                                      \
    "{\"verdict\": \"accepted\", \"estimate\": {\"seconds\": " #seconds "}, "                      \
    "\"speed\": {\"decision\": \"" decision "\", \"speedup\": " #speedup "}}\n" TIMED("faster", 6)

/* Each is faster than whatever it meets, so its speedup over the start tells when it was timed. */
TEST(on_a_gpu_a_round_is_timed_in_the_order_of_its_estimates)
{
    static const char *const sources[] = {ESTIMATED(3, "faster", 5), ESTIMATED(1, "faster", 2),
                                          ESTIMATED(2, "faster", 3)};
    Scratch scratch = scratch_open();
    RunRecord run = optimize(&scratch, (Script){sources, 3, false, true}, 1);
    assert_true(run.attempts[1].speedup == 2 && run.attempts[2].speedup == 6);
    assert_true(run.attempts[0].speedup == 30);
    assert_int_equal(run.best, 1);
    scratch_close(&scratch);
}

RUN_TESTS(T(on_a_gpu_a_round_is_timed_in_the_order_of_its_estimates),
          T(the_last_block_is_the_proposal), T(feedback_has_only_the_shrunken_case),
          T(feedback_keeps_what_is_no_secret_of_a_large_shape),
          T(a_base_url_is_taken_as_people_write_it),
          T(two_hundred_copies_give_no_speedup_though_some_are_lucky),
          T(only_the_new_timing_is_reported), T(a_winner_that_proves_wrong_gives_way),
          T(a_start_with_no_estimate_loses_only_to_what_beats_its_least_time),
          T(a_resumed_run_judges_what_went_unjudged))
