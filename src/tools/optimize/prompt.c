#include "tools/optimize/prompt.h"

#include "base/file.h"
#include "base/text.h"
#include "tools/optimize/fence.h"
#include "tools/report/profile.h"

#include <stdlib.h>
#include <string.h>

/* These keep the prompt's size from growing with the run. */
enum { RECENT_ATTEMPTS = 8, MOST_COUNTED_LINES = 40, MOST_QUOTED_BYTES = 1 << 15 };

static const char instructions[] =
    "Rewrite the kernel below so that it runs faster and computes the same thing.\n\n"
    "Your rewrite will be checked on shapes and values that you cannot see, across everything "
    "that the problem allows: sizes of 1, sizes that are no multiple of anything, large and tiny "
    "values. It is rejected for a wrong or unwritten output, a write to an input, an access out of "
    "bounds, a data race, or a result kept from an earlier call. It is checked at the timed and "
    "the "
    "largest sizes too, where a 32-bit index or a grid's limit may not suffice. Only a rewrite "
    "that passes is timed, at the problem's timed sizes.\n\n"
    "Answer with the whole file in one fenced code block, in the same language and with the same "
    "entry point. The last code block of your answer is the one that counts.\n";

/* What a rewrite is to start from. */
static size_t best_so_far(const RunRecord *run, size_t count)
{
    size_t leader = run_leader(run, count);
    return leader ? leader : run_favourite(run, count);
}

static void print_setting(FILE *stream, const json_t *start, const char *problem)
{
    fputs("\n# The problem\n\n", stream);
    fence_print(stream, "", problem);
    const json_t *declarations = json_object_get(start, "declarations");
    for (size_t i = 0; i < json_array_size(declarations); i++) {
        fprintf(stream, "Given: %s\n", json_string_value(json_array_get(declarations, i)));
    }
    if (*field_text(start, "build.call")) {
        fprintf(stream, "The file is called like this, which cannot change: %s\n",
                field_text(start, "build.call"));
    }
    const char *kind = field_text(start, "device.kind");
    fprintf(stream, "\n# The device\n\n%s (%s). Compiler: %s\n", field_text(start, "device.name"),
            kind, field_text(start, "provenance.compiler"));
    if (text_equal(kind, "virtual")) {
        fputs("It is emulated, so rewrites are checked now and timed later on a real GPU. Until "
              "then, the best kernel is the right one with the lowest estimated time.\n",
              stream);
    }
}

static void print_attempt(FILE *stream, const Attempt *attempt, size_t number)
{
    /* The note of an error may quote an agent's own log, which is not for a model. */
    const char *note = attempt->outcome == ATTEMPT_ERROR ? "it could not be judged" : attempt->note;
    fprintf(stream, "- Attempt %zu, %s: ", number, attempt_outcome_name(attempt->outcome));
    for (; *note; note++) {
        fputc(*note, stream);
        fputs(*note == '\n' ? "  " : "", stream);
    }
    fputc('\n', stream);
}

static void print_attempts(FILE *stream, const RunRecord *run, size_t count, const char *language)
{
    if (count == 0) {
        return;
    }
    size_t first = count > RECENT_ATTEMPTS ? count - RECENT_ATTEMPTS : 0;
    size_t latest = 0;
    fputs("\n# The latest attempts\n\nEach speed is against the best kernel of its time.\n\n",
          stream);
    for (size_t i = first; i < count; i++) {
        print_attempt(stream, &run->attempts[i], i + 1);
        latest = run->attempts[i].source && run->attempts[i].result ? i + 1 : latest;
    }
    if (latest > best_so_far(run, count) &&
        strlen(record_source(run, latest)) <= MOST_QUOTED_BYTES) {
        fprintf(stream, "\nThis was attempt %zu:\n\n", latest);
        fence_print(stream, language, record_source(run, latest));
    }
}

static bool does_work(const json_t *line)
{
    return record_number(line, "flops") > 0 || record_number(line, "requests") > 0 ||
           record_number(line, "bank_conflicts") > 0 ||
           record_number(line, "divergent_branches") > 0;
}

static void print_counts(FILE *stream, const json_t *result)
{
    static const char *const columns[] = {
        "instructions", "flops",   "bytes_read",     "bytes_written",
        "requests",     "sectors", "bank_conflicts", "divergent_branches"};
    const json_t *lines = field(result, field(result, "profile") ? "profile.lines" : "work.lines");
    size_t shown = 0;
    for (size_t i = 0; i < json_array_size(lines) && shown < MOST_COUNTED_LINES; i++) {
        const json_t *line = json_array_get(lines, i);
        if (!does_work(line)) {
            continue;
        }
        if (shown++ == 0) {
            fputs("\nIts counts by source line in one typical call. A request is one warp's access "
                  "to global memory, and a sector is 32 bytes.\n\nline",
                  stream);
            for (size_t column = 0; column < COUNT_OF(columns); column++) {
                fprintf(stream, " | %s", columns[column]);
            }
            fputc('\n', stream);
        }
        fprintf(stream, "%s:%.0f", path_name(field_text(line, "file")),
                record_number(line, "line"));
        for (size_t column = 0; column < COUNT_OF(columns); column++) {
            fprintf(stream, " | %.0f", record_number(line, columns[column]));
        }
        fputc('\n', stream);
    }
}

static void print_leader(FILE *stream, const RunRecord *run, size_t leader, const char *language)
{
    const char *text = leader ? run->attempts[leader - 1].result : run->start_result;
    json_t *result = text ? json_loads(text, 0, NULL) : NULL;
    fprintf(stream, "\n# The best kernel so far, %s\n\n", path_name(run->start_file));
    fence_print(stream, language, record_source(run, leader));
    if (record_number(result, "speed.candidate_seconds") > 0) {
        fprintf(stream, "\nA call takes %.3g s.\n",
                record_number(result, "speed.candidate_seconds"));
    }
    if (field(result, "profile")) {
        Arena arena = {0};
        fputs("\nIts profile:\n\n", stream);
        fence_print(stream, "", describe_profile(&arena, field(result, "profile")));
        arena_free(&arena);
    }
    print_counts(stream, result);
    json_decref(result);
}

const char *prompt_for_round(Arena *arena, const RunRecord *run, int round, const char *problem,
                             const char *advice)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (!stream) {
        return NULL;
    }
    size_t count = run->attempt_count;
    while (count > 0 && run->attempts[count - 1].round >= round) {
        count--;
    }
    const char *dot = strrchr(path_name(run->start_file), '.');
    const char *language = dot ? dot + 1 : "";
    json_t *start = json_loads(run->start_result, 0, NULL);
    fputs(instructions, stream);
    if (advice) {
        fprintf(stream, "\n%s\n", advice);
    }
    print_setting(stream, start, problem);
    print_attempts(stream, run, count, language);
    print_leader(stream, run, best_so_far(run, count), language);
    json_decref(start);
    const char *prompt = fclose(stream) == 0 ? arena_copy_text(arena, text, size) : NULL;
    free(text);
    return prompt;
}
