#include "tools/optimize/search.h"

#include "base/clock.h"
#include "base/text.h"
#include "tools/optimize/feedback.h"
#include "tools/optimize/fence.h"
#include "tools/optimize/prompt.h"
#include "tools/report/profile.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

SearchCost search_cost(const RunRecord *run)
{
    SearchCost cost = {0};
    for (size_t i = 0; i < run->attempt_count; i++) {
        cost.tokens += run->attempts[i].input_tokens + run->attempts[i].output_tokens;
        cost.estimated |= run->attempts[i].tokens_estimated;
        cost.seconds += run->attempts[i].seconds;
    }
    return cost;
}

static bool settle(Search *search, size_t number, AttemptOutcome outcome, const char *note,
                   Error *error)
{
    Attempt *attempt = &search->run->attempts[number - 1];
    attempt->outcome = outcome;
    attempt->note =
        secrets_hide(search->arena, search->secrets, verifier_shorten(search->verifier, note));
    attempt->speedup = outcome == ATTEMPT_REJECTED ? 0 : attempt->speedup;
    if (!history_save_attempt(search->history, search->run, number, error)) {
        return false;
    }
    if (search->judged) {
        search->judged(search->watch.context, search->run, number);
    }
    return true;
}

static size_t length_without_trailing_space(const char *text)
{
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1])) {
        length--;
    }
    return length;
}

/* A code block ends in a newline whether or not the file did. */
static bool is_same_source(const char *left, const char *right)
{
    size_t length = length_without_trailing_space(left);
    return length == length_without_trailing_space(right) && memcmp(left, right, length) == 0;
}

/* Another try would only give the same code another chance to be lucky. */
static bool find_repetition(const RunRecord *run, size_t number, size_t *original)
{
    for (*original = 0; *original < number; ++*original) {
        AttemptOutcome outcome = *original ? run->attempts[*original - 1].outcome : ATTEMPT_KEPT;
        bool has_verdict = outcome == ATTEMPT_KEPT || outcome == ATTEMPT_VERIFIED ||
                           outcome == ATTEMPT_NOT_FASTER || outcome == ATTEMPT_REJECTED;
        if (has_verdict &&
            is_same_source(record_source(run, *original), record_source(run, number))) {
            return true;
        }
    }
    return false;
}

static bool settle_repetition(Search *search, size_t number, size_t original, Error *error)
{
    if (original == 0) {
        return settle(search, number, ATTEMPT_NOT_FASTER, "the same code as the start", error);
    }
    const Attempt *earlier = &search->run->attempts[original - 1];
    bool rejected = earlier->outcome == ATTEMPT_REJECTED;
    const char *note = arena_format(search->arena, "the same code as attempt %zu%s%s", original,
                                    rejected ? ", rejected " : "", rejected ? earlier->note : "");
    return settle(search, number, rejected ? ATTEMPT_REJECTED : ATTEMPT_NOT_FASTER, note, error);
}

static AttemptOutcome outcome_of(const json_t *result)
{
    if (!result) {
        return ATTEMPT_ERROR;
    }
    if (field_is(result, "verdict", "rejected")) {
        return ATTEMPT_REJECTED;
    }
    if (!field_is(result, "verdict", "accepted")) {
        return ATTEMPT_UNDECIDED;
    }
    if (field_is(result, "speed.decision", "faster")) {
        return ATTEMPT_KEPT;
    }
    return field_is(result, "speed.decision", "not_timed") ? ATTEMPT_VERIFIED : ATTEMPT_NOT_FASTER;
}

static const char *note_on(Search *search, const Judgement *judgement)
{
    if (!judgement->result) {
        return feedback_without_sizes(search->arena, judgement->trouble);
    }
    const char *note = feedback_on_result(search->arena, judgement->result);
    const json_t *profile = field(judgement->result, "profile");
    return profile
               ? arena_format(search->arena, "%s\n%s: %s", note, field_text(profile, "card.name"),
                              describe_estimate(search->arena, profile))
               : note;
}

/* The baseline meets the gate again on every new seed, and may fail one that it had not met. */
static bool drop_baseline(Search *search, size_t leader, const Judgement *judgement, Error *error)
{
    if (leader == 0) {
        return error_set(error, ERROR_INPUT, "the start is wrong on another seed: %s",
                         judgement->trouble);
    }
    return settle(search, leader, ATTEMPT_REJECTED, "by the gate, on a later seed", error);
}

static bool judge_attempt(Search *search, size_t number, Error *error)
{
    RunRecord *run = search->run;
    Attempt *attempt = &run->attempts[number - 1];
    size_t original = 0;
    if (find_repetition(run, number, &original)) {
        return settle_repetition(search, number, original, error);
    }
    size_t leader = run_leader(run, run->attempt_count);
    double began = clock_seconds();
    Judgement judgement;
    if (!verifier_judge(search->verifier, attempt->source, record_source(run, leader), false,
                        &judgement, error)) {
        return false;
    }
    attempt->seconds += clock_seconds() - began;
    if (judgement.baseline_failed) {
        return drop_baseline(search, leader, &judgement, error) &&
               judge_attempt(search, number, error);
    }
    attempt->result = judgement.text;
    attempt->speedup = record_number(judgement.result, "speed.speedup") *
                       (leader ? run->attempts[leader - 1].speedup : 1);
    AttemptOutcome outcome = outcome_of(judgement.result);
    const char *note = note_on(search, &judgement);
    json_decref(judgement.result);
    return settle(search, number, outcome, note, error);
}

/* Through no fault of its own, as when the machine ran out of memory. */
static bool went_unjudged(const Attempt *attempt)
{
    bool undecided = attempt->outcome == ATTEMPT_UNDECIDED && attempt->result;
    json_t *result = undecided ? json_loads(attempt->result, 0, NULL) : NULL;
    bool retryable = json_is_true(field(result, "undecided.retryable"));
    json_decref(result);
    return retryable || (attempt->outcome == ATTEMPT_ERROR && attempt->source);
}

typedef struct {
    size_t number;
    double seconds; /* estimated; INFINITY if they cannot be */
} Due;

/* A copy has its original's estimate, and so comes after it. */
static bool estimate_due(Search *search, Due *due, size_t index, Error *error)
{
    const char *source = record_source(search->run, due[index].number);
    for (size_t i = 0; i < index; i++) {
        if (is_same_source(record_source(search->run, due[i].number), source)) {
            due[index].seconds = due[i].seconds;
            return true;
        }
    }
    json_t *profile = record_profile(search->run, due[index].number);
    if (!profile && !verifier_profile(search->verifier, source, &profile, error)) {
        return false;
    }
    due[index].seconds = fmin(field_number(profile, "estimate.seconds"), INFINITY);
    json_decref(profile);
    return true;
}

static int compare_due(const void *left, const void *right)
{
    const Due *first = left;
    const Due *second = right;
    int order = (first->seconds > second->seconds) - (first->seconds < second->seconds);
    return order ? order : (first->number > second->number) - (first->number < second->number);
}

/* Once the likeliest has been timed, the others meet a strong leader, and most lose quickly. */
static bool times_by_estimate(const Search *search)
{
    return search->verifier->can_time && search->verifier->can_estimate;
}

/* With `again`, also what an earlier process could not judge or time. */
static bool judge_what_is_left(Search *search, bool again, Error *error)
{
    const RunRecord *run = search->run;
    Due *due = NULL;
    size_t count = 0;
    for (size_t i = 0; i < run->attempt_count; i++) {
        AttemptOutcome outcome = run->attempts[i].outcome;
        bool is_untimed = outcome == ATTEMPT_VERIFIED && search->verifier->can_time;
        if (outcome == ATTEMPT_PENDING ||
            (again && (is_untimed || went_unjudged(&run->attempts[i])))) {
            *ARENA_PUSH(search->arena, due, count) = (Due){.number = i + 1};
        }
    }
    if (count > 1 && times_by_estimate(search)) {
        for (size_t i = 0; i < count; i++) {
            if (!estimate_due(search, due, i, error)) {
                return false;
            }
        }
        qsort(due, count, sizeof *due, compare_due);
    }
    for (size_t i = 0; i < count; i++) {
        if (!judge_attempt(search, due[i].number, error)) {
            return false;
        }
    }
    return true;
}

/* An answer with no text stands for requests that brought none, and keeps what they cost. */
static bool take_answer(Search *search, const Question *question, const Answer *answer,
                        double seconds, Error *error)
{
    RunRecord *run = search->run;
    Attempt *attempt = ARENA_PUSH(search->arena, run->attempts, run->attempt_count);
    *attempt = (Attempt){.round = question->round,
                         .note = "",
                         .input_tokens = answer->tokens.input,
                         .output_tokens = answer->tokens.output,
                         .tokens_estimated = answer->tokens.estimated,
                         .seconds = seconds};
    size_t number = run->attempt_count;
    if (answer->text) {
        attempt->reply = secrets_hide(search->arena, search->secrets, answer->text);
        attempt->source =
            answer->unfinished ? NULL : fence_last_block(search->arena, attempt->reply);
    }
    if (attempt->source) {
        return history_save_attempt(search->history, run, number, error);
    }
    if (answer->failure) {
        return settle(search, number, ATTEMPT_ERROR, answer->failure, error);
    }
    return settle(search, number, ATTEMPT_NO_CODE,
                  answer->unfinished ? answer->unfinished : "the reply has no fenced code block",
                  error);
}

static Question next_question(const Search *search)
{
    const RunRecord *run = search->run;
    int round = run->attempt_count ? run->attempts[run->attempt_count - 1].round : 1;
    int asked = 0;
    for (size_t i = run->attempt_count; i > 0 && run->attempts[i - 1].round == round; i--) {
        asked += run->attempts[i - 1].reply != NULL;
    }
    bool full = asked >= search->budget.proposals;
    SearchCost cost = search_cost(run);
    double left = search->budget.seconds - cost.seconds;
    return (Question){.round = round + full,
                      .proposal = full ? 1 : asked + 1,
                      .deadline = search->budget.seconds > 0 ? clock_seconds() + left : NO_DEADLINE,
                      .tokens_left = search->budget.tokens > 0 ? search->budget.tokens - cost.tokens
                                                               : INT64_MAX,
                      .watch = search->watch};
}

/* `error` says why no answer came. The tokens that were spent count, but the round does not. */
static SearchEnd end_unanswered(Search *search, const Question *question, Tokens tokens,
                                double seconds, Error *error)
{
    int64_t spent = tokens.input + tokens.output;
    Answer answer = {.failure = arena_format(search->arena, "%s", error->message),
                     .tokens = tokens};
    if (spent > 0 && !take_answer(search, question, &answer, seconds, error)) {
        return SEARCH_BROKEN;
    }
    if (clock_seconds() >= question->deadline) {
        return SEARCH_OUT_OF_TIME;
    }
    return spent >= question->tokens_left ? SEARCH_OUT_OF_TOKENS : SEARCH_PROPOSER_FAILED;
}

/* False, with the reason in `end`, when there is to be no other. */
static bool take_turn(Search *search, Arena *scratch, SearchEnd *end, Error *error)
{
    const SearchBudget *budget = &search->budget;
    Question question = next_question(search);
    double began = clock_seconds();
    if (!search->proposer || question.round > budget->rounds) {
        *end = SEARCH_OUT_OF_ROUNDS;
        return false;
    }
    if (began >= question.deadline) {
        *end = SEARCH_OUT_OF_TIME;
        return false;
    }
    if (question.tokens_left <= 0) {
        *end = SEARCH_OUT_OF_TOKENS;
        return false;
    }
    *end = SEARCH_BROKEN;
    const char *prompt = prompt_for_round(scratch, search->run, question.round,
                                          search->verifier->problem_text, search->advice);
    if (!prompt) {
        return error_set(error, ERROR_RESOURCES, "out of memory");
    }
    question.prompt = secrets_hide(scratch, search->secrets, prompt);
    Answer answer = {0};
    if (!search->proposer->ask(search->proposer->state, search->arena, &question, &answer, error)) {
        *end = end_unanswered(search, &question, answer.tokens, clock_seconds() - began, error);
        return false;
    }
    return take_answer(search, &question, &answer, clock_seconds() - began, error);
}

SearchEnd search_rounds(Search *search, Error *error)
{
    SearchEnd end = SEARCH_BROKEN;
    for (bool goes_on = judge_what_is_left(search, true, error); goes_on;) {
        Arena scratch = {0};
        goes_on = take_turn(search, &scratch, &end, error);
        arena_free(&scratch);
        if (!goes_on && end == SEARCH_BROKEN) {
            break;
        }
        bool awaits_round =
            goes_on && times_by_estimate(search) && next_question(search).proposal > 1;
        Error later;
        if (!awaits_round && !judge_what_is_left(search, false, &later)) {
            *error = later;
            return SEARCH_BROKEN;
        }
    }
    return end;
}

/*
 * The winner was picked for a high reading, so that reading flatters it, and only this one counts.
 * A winner that proves wrong gives way to the one before it. One that is merely not faster does
 * not: trying until something wins would bring the flattery back.
 */
bool search_confirm(Search *search, Error *error)
{
    RunRecord *run = search->run;
    size_t leader = run_leader(run, run->attempt_count);
    run->best = 0;
    run->final_result = NULL;
    if (leader == 0) {
        return history_save_run(search->history, search->arena, run, error);
    }
    Judgement judgement;
    if (!verifier_judge(search->verifier, record_source(run, leader), run->start_source, true,
                        &judgement, error)) {
        return false;
    }
    if (!judgement.result) {
        return judgement.baseline_failed
                   ? drop_baseline(search, 0, &judgement, error)
                   : error_set(error, ERROR_RESOURCES, "the winner could not be verified again: %s",
                               judgement.trouble);
    }
    AttemptOutcome outcome = outcome_of(judgement.result);
    const char *note = note_on(search, &judgement);
    json_decref(judgement.result);
    if (outcome == ATTEMPT_REJECTED) {
        run->attempts[leader - 1].result = judgement.text;
        return settle(search, leader, outcome, note, error) && search_confirm(search, error);
    }
    run->best = outcome == ATTEMPT_KEPT ? leader : 0;
    run->final_result = judgement.text;
    return history_save_run(search->history, search->arena, run, error);
}
