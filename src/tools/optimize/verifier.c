#include "tools/optimize/verifier.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "run/sandbox/includes.h"
#include "tools/child/child.h"
#include "tools/history/database.h"
#include "tools/history/record.h"
#include "tools/optimize/capture.h"
#include "tools/optimize/secrets.h"
#include "tools/report/report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_OUTPUT_BYTES = 1 << 28, MAX_PROBLEM_BYTES = 1 << 20, STATUS_WRONG_CALL = 2 };

/* Of the problem's text. One with thousands of arguments would crowd out the kernel. */
enum { MOST_PROMPT_BYTES = 1 << 15 };

/* Written anew for each verdict, so nothing that an agent did to the folder meanwhile counts. */
static const char *place(Verifier *verifier, const char *side, const char *source, Error *error)
{
    const char *folder = path_join(verifier->arena, verifier->folder, side);
    const char *path = path_join(verifier->arena, folder, path_name(verifier->start_file));
    return folder_create(folder, error) && file_write(path, source, strlen(source), error) ? path
                                                                                           : NULL;
}

const char *verifier_shorten(const Verifier *verifier, const char *message)
{
    Arena *arena = verifier->arena;
    message = replace_every(arena, message, path_join(arena, verifier->folder, "candidate/"), "");
    return replace_every(arena, message, path_join(arena, verifier->folder, "baseline/"), "");
}

/* The attempt is saved with its run, so the child must not save it too. */
static bool run_child(Verifier *verifier, Words arguments, bool with_nursery, Captured *captured,
                      Error *error)
{
    words_add(verifier->arena, &arguments, NULL);
    const char *news = child_news_setting(verifier->arena, verifier->folder);
    CaptureRequest request = {.arguments = arguments.items,
                              .environment =
                                  (const char *const[]){HISTORY_VARIABLE "=off", news, NULL},
                              .input = "",
                              .deadline = NO_DEADLINE,
                              .limit = MAX_OUTPUT_BYTES,
                              .activity = "verifying",
                              .nursery = with_nursery ? &verifier->nursery : NULL};
    return capture_program(verifier->arena, &request, &verifier->watch, captured, error);
}

static const char *trouble_of(Verifier *verifier, const Captured *captured)
{
    Error error = child_news(verifier->folder).error;
    if (error.kind == ERROR_NONE) {
        return arena_format(verifier->arena, "kernvet verify %s", captured->ending);
    }
    return verifier_shorten(verifier, *error.file ? child_describe_error(verifier->arena, &error)
                                                  : error.message);
}

/* `call` has the command and its own flags. */
static bool run_on_candidate(Verifier *verifier, Words call, const char *candidate, bool fresh,
                             Captured *captured, Error *error)
{
    Arena *arena = verifier->arena;
    if (verifier->seeds && !fresh) {
        words_add(arena, &call,
                  arena_format(arena, "--seed=%" PRIu64, random_fork(verifier->seeds).state));
    }
    words_add(arena, &call, "--");
    words_add(arena, &call, verifier->problem);
    words_add(arena, &call, candidate);
    bool ran = run_child(verifier, call, true, captured, error);
    if (child_news(verifier->folder).started_nursery) {
        nursery_open(&verifier->nursery);
    }
    return ran;
}

/* Without a baseline, it is the start, and nothing is timed. */
static bool run_verify(Verifier *verifier, const char *candidate, const char *baseline, bool fresh,
                       Captured *captured, Error *error)
{
    Arena *arena = verifier->arena;
    const char *against = baseline ? arena_format(arena, "--baseline=%s", baseline) : "--no-time";
    const char *own[] = {verifier->program, "verify", "--json=-", "--counts", against};
    Words call = {0};
    words_add_all(arena, &call, (Words){own, COUNT_OF(own)});
    words_add_all(arena, &call, verifier->flags);
    words_add_all(arena, &call, baseline ? (Words){0} : verifier->start_flags);
    return run_on_candidate(verifier, call, candidate, fresh, captured, error);
}

bool verifier_profile(Verifier *verifier, const char *source, json_t **profile, Error *error)
{
    const char *own[] = {verifier->program, "profile", "--json=-"};
    const char *path = place(verifier, "candidate", source, error);
    Words call = {0};
    words_add_all(verifier->arena, &call, (Words){own, COUNT_OF(own)});
    words_add_all(verifier->arena, &call, verifier->flags);
    Captured captured;
    if (!path || !run_on_candidate(verifier, call, path, false, &captured, error)) {
        return false;
    }
    *profile = json_loads(captured.output, 0, NULL);
    json_object_set_new(*profile, "candidate", text_json(path_name(verifier->start_file)));
    return true;
}

static bool add_profile(Verifier *verifier, const char *source, Judgement *judgement, Error *error)
{
    json_t *profile = NULL;
    if (verifier->can_time || !verifier->can_estimate ||
        !field_is(judgement->result, "verdict", "accepted")) {
        return true;
    }
    if (!verifier_profile(verifier, source, &profile, error)) {
        return false;
    }
    json_object_set_new(judgement->result, "profile", profile);
    char *text = report_dump(json_incref(judgement->result));
    judgement->text = text ? arena_format(verifier->arena, "%s", text) : judgement->text;
    free(text);
    return true;
}

static Judgement read_judgement(Verifier *verifier, const Captured *captured)
{
    json_t *result = json_loads(captured->output, 0, NULL);
    if (*field_text(result, "verdict")) {
        return (Judgement){.result = result, .text = captured->output};
    }
    json_decref(result);
    return (Judgement){.trouble = trouble_of(verifier, captured)};
}

const char *verifier_fingerprint(Arena *arena, const json_t *result)
{
    return arena_format(arena, "%s %s", field_text(result, "provenance.problem_sha256"),
                        field_text(result, "provenance.reference_sha256"));
}

bool verifier_judge(Verifier *verifier, const char *candidate, const char *baseline, bool fresh,
                    Judgement *judgement, Error *error)
{
    Arena *arena = verifier->arena;
    const char *ours = place(verifier, "candidate", candidate, error);
    const char *theirs = ours ? place(verifier, "baseline", baseline, error) : NULL;
    Captured captured;
    if (!theirs || !run_verify(verifier, ours, theirs, fresh, &captured, error)) {
        return false;
    }
    *judgement = read_judgement(verifier, &captured);
    judgement->baseline_failed = child_news(verifier->folder).baseline_rejected;
    /* An agent with the user's rights may have made the problem fit its kernel. */
    if (text_equal(field_text(judgement->result, "verdict"), "accepted") &&
        !text_equal(verifier_fingerprint(arena, judgement->result), verifier->fingerprint)) {
        json_decref(judgement->result);
        return error_set(error, ERROR_INPUT, "the problem or its reference changed during the run");
    }
    if (!add_profile(verifier, candidate, judgement, error)) {
        json_decref(judgement->result);
        return false;
    }
    return true;
}

/* -I shows the compiler all of a folder, so it is given only to a start that has files there. */
static void include_neighbours(Verifier *verifier)
{
    Arena *arena = verifier->arena;
    Words files =
        includes_find(&(Sandbox){.arena = arena}, verifier->start_file, false, &(Recipe){0});
    Words flags = {0};
    if (files.count > 1) {
        words_add(arena, &flags,
                  arena_format(arena, "-I%s", path_folder(arena, verifier->start_file)));
    }
    words_add_all(arena, &flags, verifier->flags);
    verifier->flags = flags;
}

/* If the sides were called differently, a copy of the start could be faster than the start. */
static bool call_sides_alike(Verifier *verifier, const json_t *result, Error *error)
{
    const char *call = field_text(result, "build.call");
    if (*call) {
        words_add(verifier->arena, &verifier->flags,
                  arena_format(verifier->arena, "--baseline-call=%s", call));
    }
    return *call || !*field_text(result, "build.baseline_call") ||
           error_set(error, ERROR_INPUT,
                     "the problem has a baseline_call but no call; give --call, so that the start "
                     "and the proposals are called alike");
}

static bool fetch_problem_text(Verifier *verifier, const json_t *result, Error *error)
{
    Words call = {0};
    words_add(verifier->arena, &call, verifier->program);
    words_add(verifier->arena, &call, "problems");
    words_add(verifier->arena, &call, verifier->problem);
    words_add_all(verifier->arena, &call, verifier->problem_flags);
    Captured captured;
    if (!run_child(verifier, call, false, &captured, error)) {
        return false;
    }
    /* The file as it stands will do for one that this command cannot show. */
    const char *text = captured.status == 0
                           ? captured.output
                           : file_read_text(verifier->arena, field_text(result, "problem"),
                                            MAX_PROBLEM_BYTES, NULL, error);
    verifier->problem_text = text ? text_abridge(verifier->arena, text, MOST_PROMPT_BYTES) : NULL;
    return text != NULL;
}

static bool can_time(const Verifier *verifier, const json_t *result)
{
    bool allowed = !text_equal(field_text(result, "device.kind"), "virtual");
    for (size_t i = 0; i < verifier->flags.count; i++) {
        allowed &= !text_equal(verifier->flags.items[i], "--no-time");
    }
    return allowed;
}

static bool check_start(Verifier *verifier, const Judgement *start, int status, Error *error)
{
    const char *verdict = field_text(start->result, "verdict");
    if (!start->result) {
        return error_set(error, status == STATUS_WRONG_CALL ? ERROR_INPUT : ERROR_RESOURCES, "%s",
                         start->trouble);
    }
    bool rejected = text_equal(verdict, "rejected");
    return text_equal(verdict, "accepted") ||
           error_set(error, rejected ? ERROR_INPUT : ERROR_UNSUPPORTED,
                     "the start must be accepted, but %s is %s %s", verifier->start_file,
                     rejected ? "rejected" : "undecided:",
                     verifier_shorten(verifier, record_summary(verifier->arena, start->result)));
}

bool verifier_open(Verifier *verifier, const char *start_source, Error *error)
{
    include_neighbours(verifier);
    verifier->folder = child_folder_create(verifier->arena, "optimize", error);
    const char *path = verifier->folder ? place(verifier, "baseline", start_source, error) : NULL;
    Captured captured;
    if (!path || !run_verify(verifier, path, NULL, false, &captured, error)) {
        return false;
    }
    Judgement start = read_judgement(verifier, &captured);
    verifier->fingerprint = verifier_fingerprint(verifier->arena, start.result);
    verifier->can_time = can_time(verifier, start.result);
    verifier->can_estimate = field_is(start.result, "device.kind", "virtual") ||
                             field_is(start.result, "device.kind", "cuda");
    bool opened = check_start(verifier, &start, captured.status, error) &&
                  call_sides_alike(verifier, start.result, error) &&
                  fetch_problem_text(verifier, start.result, error) &&
                  add_profile(verifier, start_source, &start, error);
    verifier->start_result = start.text;
    json_decref(start.result);
    return opened;
}

void verifier_close(Verifier *verifier)
{
    if (verifier->folder) {
        folder_remove(verifier->folder);
    }
    verifier->folder = NULL;
    nursery_close(&verifier->nursery);
}
