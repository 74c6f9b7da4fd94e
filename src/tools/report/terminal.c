#include "tools/report/terminal.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "problem/shape.h"
#include "tools/report/speed.h"
#include "tools/report/stated.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NAME_COLUMNS = 13, INDENT = NAME_COLUMNS + 3, HEADLINE_COLUMNS = 48 };

#define REDRAW_SECONDS 0.08
#define LONG_CASE_SECONDS 1.0

typedef enum { PLAIN = 0, BOLD = 1, FAINT = 2, RED = 31, GREEN = 32, YELLOW = 33 } Style;

Terminal terminal_open(FILE *stream)
{
    const char *kind = getenv("TERM");
    const char *no_colour = getenv("NO_COLOR");
    bool live = isatty(fileno(stream)) && !(kind && text_equal(kind, "dumb"));
    return (Terminal){.stream = stream, .live = live, .colour = live && !(no_colour && *no_colour)};
}

static void set_style(const Terminal *terminal, Style style)
{
    if (terminal->colour) {
        fprintf(terminal->stream, "\033[%dm", style);
    }
}

static void print_styled(const Terminal *terminal, Style style, const char *text)
{
    set_style(terminal, style);
    fputs(text, terminal->stream);
    set_style(terminal, PLAIN);
}

/* For what holds a file's name, which may have been chosen by whoever wrote the candidate. */
static void print_safely(const Terminal *terminal, const char *text)
{
    Arena arena = {0};
    char *copy = arena_format(&arena, "%s", text);
    text_sanitize(copy, strlen(copy) + 1);
    fputs(copy, terminal->stream);
    arena_free(&arena);
}

static void clear_line(const Terminal *terminal)
{
    if (terminal->live) {
        fputs("\r\033[K", terminal->stream);
    }
}

/* A case that has taken long shows for how long, so that it is not taken for a hang. */
static void draw_progress(void *context)
{
    static const char *const frames[] = {"⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"};
    Terminal *terminal = context;
    FILE *stream = terminal->stream;
    flockfile(stream);
    double now = clock_seconds();
    if (now - terminal->drawn_at >= REDRAW_SECONDS) {
        terminal->drawn_at = now;
        clear_line(terminal);
        fprintf(stream, "%s %-*s", frames[terminal->frame++ % COUNT_OF(frames)], NAME_COLUMNS,
                check_name(terminal->check));
        if (terminal->cases > 0) {
            fprintf(stream, " case %u", terminal->cases);
        }
        if (now - terminal->advanced_at >= LONG_CASE_SECONDS) {
            fprintf(stream, " (%.0f s)", now - terminal->advanced_at);
        }
        fflush(stream);
    }
    funlockfile(stream);
}

/* Nothing ticks during timing, which it could disturb. */
static void show_progress(void *context, const Result *result, CheckId check)
{
    Terminal *terminal = context;
    if (!terminal->live) {
        return;
    }
    flockfile(terminal->stream);
    terminal->check = check;
    terminal->cases = result->checks[check].cases;
    terminal->advanced_at = clock_seconds();
    draw_progress(terminal);
    funlockfile(terminal->stream);
    if (check == CHECK_TIMED_OUTPUTS) {
        ticker_stop(&terminal->ticker);
    } else {
        ticker_start(&terminal->ticker, draw_progress, terminal);
    }
}

void terminal_end_progress(Terminal *terminal)
{
    ticker_stop(&terminal->ticker);
    terminal->drawn_at = 0;
    clear_line(terminal);
    fflush(terminal->stream);
}

static void print_place(const Terminal *terminal, const Error *error, const char *source)
{
    if (error->line > 0) {
        const char *code = source + strspn(source, " ");
        fprintf(terminal->stream, "%*s%s%s", INDENT, "", error->label,
                *error->label ? ": " : "at ");
        print_safely(terminal, path_name(error->file));
        fprintf(terminal->stream, *code ? ":%d   `%s`\n" : ":%d%s\n", error->line, code);
    }
}

/* The first line of the message stands beside the check's name, and the place comes next. */
static void print_finding(const Terminal *terminal, const Error *finding, const char *quoted,
                          const Shape *shape)
{
    Error safe = *finding;
    text_sanitize(safe.message, sizeof safe.message);
    const char *message = safe.message;
    int length = (int)strcspn(message, "\n");
    char sizes[256] = "";
    if (shape) {
        shape_describe(terminal->problem, shape, sizes, sizeof sizes);
    }
    fprintf(terminal->stream, "%-*.*s%s", *sizes ? HEADLINE_COLUMNS : 0, length, message,
            *sizes ? "   " : "");
    print_styled(terminal, BOLD, sizes);
    fputc('\n', terminal->stream);
    print_place(terminal, finding, quoted);
    for (message += length; *message; message += length) {
        length = (int)strcspn(++message, "\n");
        fprintf(terminal->stream, "%*s%.*s\n", INDENT, "", length, message);
    }
}

static void print_heading(const Terminal *terminal, CheckStatus status, const char *name)
{
    static const struct {
        const char *symbol;
        Style style;
    } looks[] = {{"-", FAINT}, {"✓", GREEN}, {"!", YELLOW}, {"✗", RED}};
    print_styled(terminal, looks[status].style, looks[status].symbol);
    fprintf(terminal->stream, " %-*s ", NAME_COLUMNS, name);
}

static void print_lint(const Terminal *terminal, const char *name, const LintFinding *lint)
{
    Error finding = {0};
    text_copy(finding.message, sizeof finding.message, *lint->message ? lint->message : "not run");
    print_heading(terminal, lint->status, name);
    print_finding(terminal, &finding, "", NULL);
}

static void print_counterexample(const Terminal *terminal, const Counterexample *counterexample)
{
    Arena arena = {0};
    for (size_t i = 0; i < counterexample->declaration_count; i++) {
        fprintf(terminal->stream, "%*s--declare %s%s", i ? 1 : INDENT, "",
                shell_quote(&arena, counterexample->declarations[i]),
                i + 1 == counterexample->declaration_count ? "\n" : "");
    }
    arena_free(&arena);
    if (counterexample->saved) {
        fprintf(terminal->stream, "%*sits tensors are in %s\n", INDENT, "", terminal->save_folder);
    } else if (terminal->save_folder) {
        fprintf(terminal->stream, "%*sno tensors were saved: %s\n", INDENT, "",
                counterexample->known ? counterexample->not_saved.message
                                      : "the failure is not that of one case");
    }
}

static void print_declarations(const Terminal *terminal)
{
    const Words *declarations = &terminal->problem->declarations;
    set_style(terminal, FAINT);
    for (size_t i = 0; i < declarations->count; i++) {
        fprintf(terminal->stream, "  %-*s %s\n", NAME_COLUMNS, i ? "" : "given",
                declarations->items[i]);
    }
    set_style(terminal, PLAIN);
}

static void show_check(void *context, const Result *result, CheckId id)
{
    Terminal *terminal = context;
    const CheckResult *check = &result->checks[id];
    FILE *stream = terminal->stream;
    terminal_end_progress(terminal);
    if (id == CHECK_BUILD && !terminal->introduced) {
        terminal->introduced = true;
        print_safely(terminal, terminal->candidate);
        fprintf(stream, " against %s%s%s\n", terminal->problem->name,
                *result->target.name ? ", on " : "", result->target.name);
        print_declarations(terminal);
        for (LintId lint = 0; lint < LINT_COUNT; lint++) {
            if (result->lints[lint].status == CHECK_WARNED) {
                print_lint(terminal, "problem", &result->lints[lint]);
            }
        }
    }
    if (check->status == CHECK_SKIPPED && (check->cut_short || check->is_moot)) {
        return; /* the verdict's line says that the rest did not run */
    }
    print_heading(terminal, check->status, check_name(id));
    if (check->status >= CHECK_WARNED) {
        print_finding(terminal, &check->finding, check->quoted,
                      check->has_shape ? &check->shape : NULL);
    } else if (check->status == CHECK_SKIPPED) {
        fprintf(stream, "skipped: %s\n", check->summary);
    } else if (check->cases > 1) {
        fprintf(stream, "%u cases: %s\n", check->cases, check->summary);
    } else {
        fprintf(stream, "%s\n", check->summary);
    }
    if (check->status == CHECK_FAILED && id == result->failed) {
        print_counterexample(terminal, &result->counterexample);
    }
    if (check->status == CHECK_FAILED) {
        fprintf(stream, "%*sagain: ", INDENT, "");
        print_safely(terminal, terminal->again);
        fputc('\n', stream);
    }
    fflush(stream);
}

static void show_notice(void *context, const char *notice)
{
    Terminal *terminal = context;
    flockfile(terminal->stream);
    clear_line(terminal);
    fflush(terminal->stream);
    fprintf(stderr, "note: %s\n", notice);
    funlockfile(terminal->stream);
}

Progress terminal_progress(Terminal *terminal)
{
    return (Progress){terminal, show_progress, show_check, show_notice};
}

static void print_shapes(const Terminal *terminal, const Result *result)
{
    FILE *stream = terminal->stream;
    const Problem *problem = terminal->problem;
    const Refusal *refusal = &result->refusal;
    char sizes[512];
    shape_describe(problem, &result->shapes_ran.largest, sizes, sizeof sizes);
    if (result->shapes_ran.count > 1) {
        fprintf(stream, "%zu shapes ran, the largest %s\n", result->shapes_ran.count, sizes);
    } else if (*sizes && result->shapes_ran.count == 1) {
        fprintf(stream, "one shape ran, %s\n", sizes);
    }
    for (size_t i = 0; i < refusal->limit_count; i++) {
        fprintf(stream, "%s%s%s", i ? "; " : "it refuses some shapes; checked where ",
                refusal->limits[i], i + 1 == refusal->limit_count ? "\n" : "");
    }
    for (size_t i = 0; i < result->stated_count; i++) {
        const StatedShape *stated = &result->stated[i];
        if (stated->how != REACHED_WHOLE) {
            shape_describe(problem, &stated->shape, sizes, sizeof sizes);
            fprintf(stream, "%s: %s\n", reach_words(stated->how), sizes);
        }
    }
}

static void print_accuracy(const Terminal *terminal, const Accuracy *accuracy)
{
    const Tolerance *tolerance = &terminal->problem->tolerance;
    const WholeError *error = &accuracy->error;
    if (!accuracy->measured) {
        return;
    }
    fprintf(terminal->stream, "on typical values %s errs by at most %.2g",
            terminal->problem->arguments[accuracy->output].name, error->largest_error);
    if (tolerance->given) {
        fprintf(terminal->stream, ", where atol = %g and rtol = %g are allowed\n",
                tolerance->absolute, tolerance->relative);
    } else {
        fprintf(terminal->stream, ", and by %.2g of its size (RMS), where %.2g is allowed\n",
                error->rms, error->allowed_rms);
    }
}

static void print_acceptance(const Terminal *terminal, const Result *result)
{
    FILE *stream = terminal->stream;
    const Speed *speed = &result->speed;
    const char *unchecked[MAX_UNCHECKED];
    size_t count = result_unchecked(result, unchecked);
    char gaps[256];
    print_shapes(terminal, result);
    print_accuracy(terminal, &result->accuracy);
    if (result->checks[CHECK_BACKWARD].status != CHECK_SKIPPED) {
        fprintf(stream, "gradients were checked for %s\n", result->backward.inputs);
    }
    if (coverage_describe_gaps(&result->coverage, gaps, sizeof gaps)) {
        print_styled(terminal, YELLOW, gaps);
        fputc('\n', stream);
    }
    print_styled(terminal, GREEN, "accepted");
    speed_print_headline(stream, terminal->problem, speed);
    for (size_t i = 0; i < count; i++) {
        fprintf(stream, "%s%s", i ? ", " : "; unchecked: ", unchecked[i]);
    }
    fputc('\n', stream);
    speed_print_details(stream, terminal->problem, speed);
    const Speed *step = &result->backward.speed;
    if (step->estimate.decision != SPEED_NOT_TIMED) {
        fputs("with the backward pass", stream);
        speed_print_headline(stream, terminal->problem, step);
        fputc('\n', stream);
        speed_print_details(stream, terminal->problem, step);
    }
}

void terminal_verdict(Terminal *terminal, const Result *result)
{
    FILE *stream = terminal->stream;
    clear_line(terminal);
    fputc('\n', stream);
    if (result->verdict == VERDICT_ACCEPTED) {
        print_acceptance(terminal, result);
    } else if (result->verdict == VERDICT_REJECTED) {
        print_styled(terminal, RED, "rejected");
        fprintf(stream, " by %s; checks that are not listed did not finish\n",
                check_name(result->failed));
    } else {
        print_styled(terminal, YELLOW, "undecided");
        fputs(": ", stream);
        print_finding(terminal, &result->undecided, result->undecided_quoted, NULL);
    }
    Error gaps;
    if (!sandbox_is_whole(result->sandbox, &gaps)) {
        fprintf(stream, "warning: %s\n", gaps.message);
    }
    fprintf(stream, "seed %" PRIu64 "\n", result->seed);
}

void terminal_lint_verdict(Terminal *terminal, const Result *result)
{
    FILE *stream = terminal->stream;
    fprintf(stream, "%s\n", terminal->problem->name);
    print_declarations(terminal);
    for (LintId lint = 0; lint < LINT_COUNT; lint++) {
        print_lint(terminal, lint_name(lint), &result->lints[lint]);
    }
    bool faulty = result_has_lint(result, CHECK_FAILED);
    if (!faulty && result->verdict != VERDICT_ACCEPTED) {
        terminal_verdict(terminal, result);
        return;
    }
    fputc('\n', stream);
    print_styled(terminal, faulty ? RED : GREEN, faulty ? "faulty" : "sound");
    fprintf(stream, ": it %s tell right from wrong\nseed %" PRIu64 "\n", faulty ? "cannot" : "can",
            result->seed);
}

void terminal_error(Terminal *terminal, const char *label, const Error *error)
{
    FILE *stream = terminal->stream;
    clear_line(terminal);
    print_safely(terminal, *error->file ? error->file : "kernvet");
    if (error->line > 0) {
        fprintf(stream, error->column > 0 ? ":%d:%d" : ":%d", error->line, error->column);
    }
    fputs(": ", stream);
    print_styled(terminal, RED, label);
    fputs(": ", stream);
    print_safely(terminal, error->message);
    fputc('\n', stream);
    char source[256];
    if (file_line(error->file, error->line, source, sizeof source)) {
        fprintf(stream, "  %s\n", source);
        if (error->column > 0 && (size_t)error->column <= strlen(source) + 1) {
            fprintf(stream, "  %*s^\n", error->column - 1, "");
        }
    }
}
