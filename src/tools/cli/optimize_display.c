/* A run for a person to read, while it goes on and afterwards. */
#include "tools/cli/optimize.h"

#include "base/clock.h"
#include "base/text.h"
#include "tools/report/profile.h"
#include "tools/report/stated.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

enum { NOTE_COLUMN = 26, STATUS_COLUMNS = 78 };

static volatile sig_atomic_t interruption;

static void note_signal(int number)
{
    interruption = number;
}

int optimize_interruption(void)
{
    return interruption;
}

void optimize_clear_status(const OptimizeDisplay *display)
{
    if (display->terminal.live) {
        fputs("\r\033[K", display->terminal.stream);
        fflush(display->terminal.stream);
    }
}

static bool show_status(void *context, const char *activity)
{
    const OptimizeDisplay *display = context;
    if (display->terminal.live) {
        char line[STATUS_COLUMNS];
        text_format(line, sizeof line, "%.0f s  %s: %s", clock_seconds() - display->began,
                    display->stage, activity);
        text_sanitize(line, sizeof line);
        fprintf(display->terminal.stream, "\r%.*s\033[K", (int)strcspn(line, "\n"), line);
        fflush(display->terminal.stream);
    }
    return !interruption;
}

/* A second signal has its usual effect. */
Watch optimize_watch(OptimizeDisplay *display)
{
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    display->began = clock_seconds();
    return (Watch){display, show_status};
}

static void print_indented(FILE *stream, int indent, const char *text)
{
    Arena arena = {0};
    char *copy = arena_format(&arena, "%s", replace_every(&arena, text, "\r\n", "\n"));
    text_sanitize(copy, strlen(copy) + 1);
    fputs(replace_every(&arena, copy, "\n", arena_format(&arena, "\n%*s", indent, "")), stream);
    arena_free(&arena);
}

void print_harmless(FILE *stream, const char *text)
{
    print_indented(stream, 0, text);
}

void print_attempt_line(FILE *stream, const RunRecord *run, size_t number)
{
    const Attempt *attempt = &run->attempts[number - 1];
    fprintf(stream, "%3zu  round %-3d %-10s ", number, attempt->round,
            attempt_outcome_name(attempt->outcome));
    print_indented(stream, NOTE_COLUMN, attempt->note);
    fputc('\n', stream);
}

static void print_gain(FILE *stream, const RunRecord *run, const json_t *final)
{
    const json_t *interval = field(final, "speed.interval");
    const json_t *unchecked = json_object_get(final, "unchecked");
    fprintf(stream, "attempt %zu is %.2fx faster than the start (95%%: %.2f to %.2f), timed anew",
            run->best, record_number(final, "speed.speedup"),
            json_number_value(json_array_get(interval, 0)),
            json_number_value(json_array_get(interval, 1)));
    for (size_t i = 0; i < json_array_size(unchecked); i++) {
        const char *name = json_string_value(json_array_get(unchecked, i));
        fputs(i ? ", " : "; unchecked: ", stream);
        print_harmless(stream, name ? name : "?");
    }
    fputc('\n', stream);
}

static void print_untimed(FILE *stream, const RunRecord *run)
{
    size_t count = 0;
    for (size_t i = 0; i < run->attempt_count; i++) {
        count += run->attempts[i].outcome == ATTEMPT_VERIFIED;
    }
    if (count > 0) {
        fprintf(stream, "%zu verified but not timed", count);
        fprintf(stream,
                run->id ? "; to time them, add --resume %" PRId64 " where that can be done\n"
                        : "\n",
                run->id);
    }
}

static void print_favourite(FILE *stream, Arena *arena, const RunRecord *run)
{
    size_t favourite = run_favourite(run, run->attempt_count);
    if (favourite) {
        json_t *ours = record_profile(run, favourite);
        json_t *start = record_profile(run, 0);
        print_harmless(
            stream,
            arena_format(
                arena,
                "unmeasured: attempt %zu has the best estimate\n  attempt  %s\n  start    %s\n",
                favourite, describe_estimate(arena, ours), describe_estimate(arena, start)));
        json_decref(ours);
        json_decref(start);
    }
}

void print_run_conclusion(FILE *stream, const RunRecord *run)
{
    Arena arena = {0};
    json_t *final = run->final_result ? json_loads(run->final_result, 0, NULL) : NULL;
    if (run->best) {
        print_gain(stream, run, final);
    } else if (final) {
        fputs("no speedup: the winner's gain over the start was not confirmed (", stream);
        print_harmless(stream, record_summary(&arena, final));
        fputs(")\n", stream);
    } else {
        fputs("no speedup: nothing was shown to be faster than the start\n", stream);
    }
    const char *stated = run->best ? stated_lines(&arena, final) : "";
    fprintf(stream, "%s%s", stated, *stated ? "\n" : "");
    print_favourite(stream, &arena, run);
    print_untimed(stream, run);
    json_decref(final);
    arena_free(&arena);
}
