#include "tools/history/record.h"
#include "tools/report/report.h"

#include "base/text.h"
#include "tools/report/stated.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *attempt_outcome_name(AttemptOutcome outcome)
{
    static const char *const names[ATTEMPT_OUTCOME_COUNT] = {
        [ATTEMPT_PENDING] = "pending",   [ATTEMPT_KEPT] = "kept",
        [ATTEMPT_VERIFIED] = "verified", [ATTEMPT_NOT_FASTER] = "not_faster",
        [ATTEMPT_REJECTED] = "rejected", [ATTEMPT_UNDECIDED] = "undecided",
        [ATTEMPT_NO_CODE] = "no_code",   [ATTEMPT_ERROR] = "error"};
    return names[outcome];
}

const char *record_source(const RunRecord *run, size_t number)
{
    return number > 0 ? run->attempts[number - 1].source : run->start_source;
}

size_t run_leader(const RunRecord *run, size_t count)
{
    size_t leader = 0;
    for (size_t i = 0; i < count; i++) {
        const Attempt *attempt = &run->attempts[i];
        if (attempt->outcome == ATTEMPT_KEPT &&
            (!leader || attempt->speedup >= run->attempts[leader - 1].speedup)) {
            leader = i + 1;
        }
    }
    return leader;
}

json_t *record_profile(const RunRecord *run, size_t number)
{
    const char *text = number ? run->attempts[number - 1].result : run->start_result;
    json_t *result = text ? json_loads(text, 0, NULL) : NULL;
    json_t *profile = json_incref(json_object_get(result, "profile"));
    json_decref(result);
    return profile;
}

size_t run_favourite(const RunRecord *run, size_t count)
{
    json_t *start = run_leader(run, count) ? NULL : record_profile(run, 0);
    double best = field_number(start, field(start, "estimate.seconds") ? "estimate.seconds"
                                                                       : "estimate.range.0");
    size_t favourite = 0;
    for (size_t i = 0; start && i < count; i++) {
        json_t *profile =
            run->attempts[i].outcome == ATTEMPT_VERIFIED ? record_profile(run, i + 1) : NULL;
        double seconds = field_number(profile, "estimate.seconds");
        if (seconds < best && field_is(profile, "card.name", field_text(start, "card.name"))) {
            best = seconds;
            favourite = i + 1;
        }
        json_decref(profile);
    }
    json_decref(start);
    return favourite;
}

json_t *record_text_json(const char *text)
{
    json_t *string = text ? json_string(text) : json_null();
    if (string || !text) {
        return string;
    }
    size_t size = strlen(text) + 1;
    char *copy = memcpy(allocate_zeroed(size), text, size);
    text_sanitize(copy, size);
    /* That keeps every byte in its place, so the layout of code can be put back. */
    for (size_t i = 0; i < size; i++) {
        copy[i] = text[i] == '\t' || text[i] == '\r' ? text[i] : copy[i];
    }
    string = json_string(copy);
    free(copy);
    return string;
}

double record_number(const json_t *root, const char *path)
{
    return json_number_value(field(root, path));
}

const char *record_summary(Arena *arena, const json_t *result)
{
    const char *verdict = field_text(result, "verdict");
    if (text_equal(verdict, "rejected")) {
        return arena_format(arena, "by %s: %s", field_text(result, "failure.check"),
                            field_text(result, "failure.message"));
    }
    if (!text_equal(verdict, "accepted")) {
        return arena_format(arena, "%s", field_text(result, "undecided.message"));
    }
    const json_t *interval = field(result, "speed.interval");
    const char *remark = stated_remark(arena, result);
    if (!interval) {
        return arena_format(arena, "accepted, not timed%s", remark);
    }
    return arena_format(
        arena, "accepted, %s: %.2fx (95%%: %.2f to %.2f)%s", field_text(result, "speed.decision"),
        record_number(result, "speed.speedup"), json_number_value(json_array_get(interval, 0)),
        json_number_value(json_array_get(interval, 1)), remark);
}

static json_t *result_json(const char *text)
{
    json_t *result = text ? json_loads(text, 0, NULL) : NULL;
    return result ? result : json_null();
}

static json_t *attempt_json(const Attempt *attempt, size_t number)
{
    return json_pack("{s:I, s:i, s:s, s:o, s:o, s:o, s:o, s:{s:I, s:I, s:b}, s:f, s:o}", "number",
                     (json_int_t)number, "round", attempt->round, "outcome",
                     attempt_outcome_name(attempt->outcome), "note",
                     record_text_json(attempt->note), "speedup_over_start",
                     attempt->speedup > 0 ? json_real(attempt->speedup) : json_null(), "source",
                     record_text_json(attempt->source), "reply", record_text_json(attempt->reply),
                     "tokens", "input", (json_int_t)attempt->input_tokens, "output",
                     (json_int_t)attempt->output_tokens, "estimated", attempt->tokens_estimated,
                     "seconds", attempt->seconds, "result", result_json(attempt->result));
}

static void add_attempts(json_t *root, const RunRecord *run)
{
    json_t *attempts = json_array();
    json_object_set_new(root, "pending", json_null());
    for (size_t i = 0; i < run->attempt_count; i++) {
        json_t *attempt = attempt_json(&run->attempts[i], i + 1);
        if (run->attempts[i].outcome == ATTEMPT_PENDING && i + 1 == run->attempt_count) {
            json_object_set_new(root, "pending", attempt);
        } else {
            json_array_append_new(attempts, attempt);
        }
    }
    json_object_set_new(root, "attempts", attempts);
}

static json_t *unmeasured_json(const RunRecord *run)
{
    size_t favourite = run_favourite(run, run->attempt_count);
    if (favourite == 0) {
        return json_null();
    }
    json_t *profile = record_profile(run, favourite);
    json_t *object = json_pack("{s:I, s:o, s:O}", "attempt", (json_int_t)favourite - 1, "source",
                               record_text_json(record_source(run, favourite)), "estimate",
                               json_object_get(profile, "estimate"));
    json_decref(profile);
    return object;
}

char *record_dump(const RunRecord *run)
{
    json_t *final = result_json(run->final_result);
    json_t *speedup = run->best ? json_real(record_number(final, "speed.speedup")) : json_null();
    json_t *root = json_pack(
        "{s:i, s:s, s:I, s:o, s:o, s:b, s:o, s:o, s:o, s:o, s:o, s:{s:o, s:o, s:o}, s:{s:o, s:o}, "
        "s:o}",
        "schema", 1, "kind", "run", "id", (json_int_t)run->id, "command",
        record_text_json(run->command), "created", record_text_json(run->created), "finished",
        run->finished, "folder", record_text_json(run->folder), "problem",
        record_text_json(run->problem), "flags", record_text_json(run->flags), "proposer",
        record_text_json(run->proposer), "speedup", speedup, "start", "file",
        record_text_json(run->start_file), "source", record_text_json(run->start_source), "result",
        result_json(run->start_result), "best", "source",
        record_text_json(record_source(run, run->best)), "attempt",
        run->best ? json_integer((json_int_t)run->best - 1) : json_null(), "final", final);
    json_object_set_new(root, "unmeasured", unmeasured_json(run));
    add_attempts(root, run);
    return report_dump(root);
}
