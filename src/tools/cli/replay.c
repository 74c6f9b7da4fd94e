/* kernvet replay: the recorded call again, with its seed and its choice of shapes. */
#include "tools/cli/cli.h"

#include "base/file.h"
#include "base/text.h"
#include "tensor/generate.h"
#include "tools/report/recorded.h"

#include <stdio.h>
#include <unistd.h>

typedef struct {
    const char *json;
    const char *save;
    bool no_sandbox;
} Settings;

static const Flag flags[] = {
    {"--json", "FILE", "write the new result as JSON; - is standard output", read_text,
     offsetof(Settings, json)},
    {"--save", "FOLDER", "write the failing case's tensors there, as .npy files", read_text,
     offsetof(Settings, save)},
    {"--no-sandbox", NULL, "run the code with all your rights; a result cannot ask for that",
     read_switch, offsetof(Settings, no_sandbox)},
};

static const Syntax syntax = {
    "usage: kernvet replay RESULT.json [flags]\n\n"
    "Repeats the verification that a result records, and says whether it fails on the same bytes.\n"
    "Exits as verify does.",
    flags, COUNT_OF(flags)};

/* The call runs in the folder where it was recorded, so paths given here must not depend on this
 * one. */
static void add_path_flag(Arena *arena, Words *arguments, const char *flag, const char *path)
{
    if (path) {
        const char *absolute =
            is_standard_output(path) ? path : path_join(arena, current_folder(arena), path);
        words_add(arena, arguments, arena_format(arena, "%s=%s", flag, absolute));
    }
}

static const char *find_change(const Recorded *recorded, const Provenance *now)
{
    const struct {
        const char *name;
        const char *then;
        const char *now;
    } parts[] = {{"the candidate", recorded->source_hash, now->source.text},
                 {"the problem", recorded->problem_hash, now->problem.text},
                 {"the reference", recorded->reference_hash, now->reference.text},
                 {"kernvet's version", recorded->version, KERNVET_VERSION},
                 {"the compiler", recorded->compiler, now->compiler}};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (!text_equal(parts[i].then, parts[i].now)) {
            return parts[i].name;
        }
    }
    return NULL;
}

static bool draws_alike(const Recorded *recorded)
{
    return recorded->draws == DRAWS_VERSION;
}

static const char *compare_failures(Arena *arena, const Recorded *recorded, const Result *result)
{
    if (!*recorded->failed_check) {
        return "the record has no failure";
    }
    if (result->verdict == VERDICT_UNDECIDED) {
        return "undecided, so the recorded failure is neither confirmed nor ruled out";
    }
    if (result->verdict == VERDICT_ACCEPTED) {
        return draws_alike(recorded)
                   ? "the recorded failure did not recur"
                   : "no check fails on these values, but the recorded case was not run";
    }
    const char *check = check_name(result->failed);
    bool same_check = text_equal(recorded->failed_check, check);
    if (!draws_alike(recorded)) {
        return same_check ? arena_format(arena, "the same check fails, %s", check)
                          : arena_format(arena, "%s fails, where the record has %s", check,
                                         recorded->failed_check);
    }
    if (!same_check || !text_equal(recorded->inputs_hash, result->counterexample.inputs.text)) {
        return "not the recorded failure";
    }
    return *recorded->inputs_hash ? "the same failure, on the same bytes" : "the same failure";
}

static void compare_with_record(Arena *arena, FILE *stream, const Recorded *recorded,
                                const Result *result)
{
    if (!draws_alike(recorded)) {
        fputs("replay: this version of kernvet draws other values from the seed, so the cases "
              "are not the recorded ones\n",
              stream);
    }
    const char *change = find_change(recorded, &result->provenance);
    fprintf(stream, "replay: %s", compare_failures(arena, recorded, result));
    fprintf(stream, change ? "; %s has changed since\n" : "\n", change);
}

int command_replay(Arena *arena, char **arguments)
{
    Settings settings = {0};
    Parsed parsed;
    if (!flags_parse(arena, &syntax, arguments, &settings, &parsed)) {
        return parsed.exit_code;
    }
    if (parsed.word_count != 1) {
        return cli_wrong_call(
            "expected one result, as verify --json writes it: kernvet replay RESULT.json");
    }
    if (settings.json && path_same_file(settings.json, parsed.words[0])) {
        return cli_wrong_call("--json would overwrite %s", parsed.words[0]);
    }
    Recorded *recorded = ARENA_NEW(arena, Recorded, 1);
    Error error;
    if (!recorded_read(arena, parsed.words[0], recorded, &error)) {
        return cli_fail(&error);
    }
    for (size_t i = 0; !settings.no_sandbox && i < recorded->arguments.count; i++) {
        if (text_equal(recorded->arguments.items[i], "--no-sandbox")) {
            return cli_wrong_call("%s was recorded with --no-sandbox, which a file cannot ask for; "
                                  "give that flag yourself if you trust the code",
                                  parsed.words[0]);
        }
    }
    Words call = {0};
    if (settings.no_sandbox) {
        words_add(arena, &call, "--no-sandbox");
    }
    words_add(arena, &call, arena_format(arena, "--seed=%s", recorded->seed));
    add_path_flag(arena, &call, "--json", settings.json);
    add_path_flag(arena, &call, "--save", settings.save);
    for (size_t i = 0; i <= recorded->arguments.count; i++) {
        words_add(arena, &call,
                  i < recorded->arguments.count ? recorded->arguments.items[i] : NULL);
    }
    FILE *stream = is_standard_output(settings.json) ? stderr : stdout;
    if (*recorded->folder && chdir(recorded->folder) != 0) {
        fprintf(stream, "replay: %s is not here, so paths start at the current folder\n",
                recorded->folder);
    }
    Result *result = ARENA_NEW(arena, Result, 1);
    /* A plan names shapes by the order in which they were drawn, so it fits only the same draws. */
    const Plan *plan = draws_alike(recorded) ? &recorded->plan : NULL;
    int code = verify_as_called(arena, (char **)call.items, plan, result);
    if (code != EXIT_WRONG_CALL) {
        compare_with_record(arena, stream, recorded, result);
    }
    return code;
}
