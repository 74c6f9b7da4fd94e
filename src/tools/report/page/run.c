/* A run of the optimiser: its result, the speedup by round, and every attempt. */
#include "tools/report/page/page.h"

#include "base/file.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

/* Attempts that have no time lie in a lane below the axis, and the final figure to the right. */
enum { WIDTH = 940, LANE = CHART_BOTTOM - 9, FLOOR = CHART_BOTTOM - 24, FINAL = WIDTH - 60 };
enum { LAST_ROUND = FINAL - 50, MOST_LABELS = 20 };

typedef struct {
    const char *name;
    const char *words;
    const char *tone;
    const char *symbol;
} Outcome;

static const Outcome outcomes[] = {
    {"kept", "kept", "good", "●"},
    {"verified", "verified", "mark", "◆"},
    {"not_faster", "not faster", "quiet", "○"},
    {"rejected", "rejected", "bad", "✗"},
    {"undecided", "undecided", "doubt", "?"},
    {"no_code", "no code", "quiet", "–"},
    {"error", "error", "doubt", "!"},
};

static const Outcome *outcome_of(const json_t *attempt)
{
    size_t i = 0;
    while (i + 1 < COUNT_OF(outcomes) && !field_is(attempt, "outcome", outcomes[i].name)) {
        i++;
    }
    return &outcomes[i];
}

/* The attempts of one round stand side by side. */
static double place_attempt(const json_t *attempts, size_t index, double rounds)
{
    double round = field_number(json_array_get(attempts, index), "round");
    size_t first = index;
    size_t end = index + 1;
    while (first > 0 && field_number(json_array_get(attempts, first - 1), "round") == round) {
        first--;
    }
    while (field_number(json_array_get(attempts, end), "round") == round) {
        end++;
    }
    double within = ((double)(index - first) + 0.5) / (double)(end - first) - 0.5;
    return CHART_LEFT + (fmax(round, 1) - 0.5 + 0.6 * within) / rounds * (LAST_ROUND - CHART_LEFT);
}

static Scale speedup_scale(const json_t *run)
{
    const json_t *attempts = field(run, "attempts");
    double low = fmin(1, field_number(run, "final.speed.interval.0"));
    double high = fmax(1, field_number(run, "final.speed.interval.1"));
    for (size_t i = 0; i < json_array_size(attempts); i++) {
        double speedup = field_number(json_array_get(attempts, i), "speedup_over_start");
        low = speedup > 0 ? fmin(low, speedup) : low;
        high = fmax(high, speedup);
    }
    double margin = fmax(pow(high / low, 0.08), 1.03);
    return (Scale){low / margin, high * margin, FLOOR, CHART_TOP};
}

static void add_marks(Markup *page, const json_t *attempts, const Scale *scale, double rounds)
{
    markup_add(page, "<path class=\"best line good\" d=\"M%d %.1f", CHART_LEFT,
               scale_place(scale, 1));
    double best = 0; /* attempts need not have been timed in their order */
    for (size_t i = 0; i < json_array_size(attempts); i++) {
        const json_t *attempt = json_array_get(attempts, i);
        double speedup = field_number(attempt, "speedup_over_start");
        if (field_is(attempt, "outcome", "kept") && speedup > best) {
            best = speedup;
            markup_add(page, "H%.1fV%.1f", place_attempt(attempts, i, rounds),
                       scale_place(scale, speedup));
        }
    }
    markup_add(page, "H%d\"/>\n", LAST_ROUND);
    for (size_t i = 0; i < json_array_size(attempts); i++) {
        const json_t *attempt = json_array_get(attempts, i);
        const Outcome *outcome = outcome_of(attempt);
        double speedup = field_number(attempt, "speedup_over_start");
        markup_add(page,
                   "<text class=\"attempt %s\" x=\"%.1f\" y=\"%.1f\" dy=\"5\" "
                   "style=\"font-size:16px\">%s<title>%s</title></text>\n",
                   outcome->tone, place_attempt(attempts, i, rounds),
                   speedup > 0 ? scale_place(scale, speedup) : LANE, outcome->symbol,
                   speedup > 0 ? arena_format(&page->arena, "%s, %.3fx", outcome->words, speedup)
                               : outcome->words);
    }
}

static void add_final_mark(Markup *page, const json_t *speed, const Scale *scale)
{
    double speedup = field_number(speed, "speedup");
    if (speedup > 0) {
        double y = scale_place(scale, speedup);
        markup_add(page,
                   "<path class=\"line\" d=\"M%d %.1fV%.1f\"/>"
                   "<circle class=\"final\" cx=\"%d\" cy=\"%.1f\" r=\"4\"/>"
                   "<text class=\"start\" x=\"%d\" y=\"%.1f\">%.2fx</text>"
                   "<text x=\"%d\" y=\"%d\">final</text>\n",
                   FINAL, scale_place(scale, field_number(speed, "interval.0")),
                   scale_place(scale, field_number(speed, "interval.1")), FINAL, y, FINAL + 9,
                   y + 4, speedup, FINAL, CHART_BOTTOM + 17);
    }
}

static void add_legend(Markup *page, const json_t *attempts)
{
    for (size_t kind = 0; kind < COUNT_OF(outcomes); kind++) {
        size_t count = 0;
        for (size_t i = 0; i < json_array_size(attempts); i++) {
            count += outcome_of(json_array_get(attempts, i)) == &outcomes[kind];
        }
        if (count > 0) {
            markup_add(page, "<span><b class=\"%s\">%s</b> %zu %s</span> &nbsp; ",
                       outcomes[kind].tone, outcomes[kind].symbol, count, outcomes[kind].words);
        }
    }
}

static void add_rounds(Markup *page, const json_t *run)
{
    const json_t *attempts = field(run, "attempts");
    Scale scale = speedup_scale(run);
    double rounds = 1;
    bool timed = false;
    for (size_t i = 0; i < json_array_size(attempts); i++) {
        rounds = fmax(rounds, field_number(json_array_get(attempts, i), "round"));
        timed |= field_number(json_array_get(attempts, i), "speedup_over_start") > 0;
    }
    if (!timed || !scale_is_valid(&scale)) {
        return;
    }
    markup_add(page, "<section>");
    chart_begin(page, "rounds", "Speedup over the start, by round", WIDTH);
    chart_axis_up(page, &scale, "x", WIDTH);
    markup_add(page,
               "<rect class=\"field\" x=\"%d\" y=\"%d\" width=\"%d\" height=\"20\" rx=\"4\"/>"
               "<text class=\"quiet end\" x=\"%d\" y=\"%d\">no time</text>"
               "<path class=\"line dashed quiet\" d=\"M%d %.1fH%d\"/>\n",
               CHART_LEFT, LANE - 10, LAST_ROUND - CHART_LEFT, CHART_LEFT - 3, LANE + 4, CHART_LEFT,
               scale_place(&scale, 1), WIDTH - CHART_RIGHT);
    double step = ceil(rounds / MOST_LABELS);
    for (int i = 1; i * step <= rounds; i++) {
        markup_add(page, "<text class=\"quiet\" x=\"%.1f\" y=\"%d\">%.0f</text>",
                   CHART_LEFT + (i * step - 0.5) / rounds * (LAST_ROUND - CHART_LEFT),
                   CHART_BOTTOM + 17, i * step);
    }
    add_marks(page, attempts, &scale, rounds);
    add_final_mark(page, field(run, "final.speed"), &scale);
    chart_end(page, WIDTH, "round");
    markup_add(page, "<figcaption>");
    add_legend(page, attempts);
    markup_add(page,
               "<br>The best of many noisy times flatters itself, so only the final one, timed "
               "afresh, is claimed.</figcaption></figure></section>\n");
}

static void add_attempt(Markup *page, const json_t *attempt, const char *start)
{
    Arena *arena = &page->arena;
    const Outcome *outcome = outcome_of(attempt);
    const json_t *result = field(attempt, "result");
    double speedup = field_number(attempt, "speedup_over_start");
    markup_add(page, "<details><summary>Round %.0f &nbsp; <b class=\"%s\">%s %s</b> &nbsp; ",
               field_number(attempt, "round"), outcome->tone, outcome->symbol, outcome->words);
    if (speedup > 0) {
        markup_add(page, "read %.2fx the start's speed, provisionally", speedup);
    } else if (result && !field_is(result, "verdict", "accepted")) {
        const char *cause = describe_cause(arena, result);
        markup_add(page, "<span class=\"quiet\">%s</span>",
                   arena_copy_text(arena, cause, strcspn(cause, "\n")));
    }
    markup_add(page, "</summary>\n");
    /* The result of one that failed later, as a baseline, is still that of its own round. */
    bool is_overruled =
        field_is(attempt, "outcome", "rejected") && field_is(result, "verdict", "accepted");
    if (result && !is_overruled) {
        markup_add(page, "<p>%s</p>\n", describe_verdict(arena, result));
        page_failure(page, result);
    } else {
        markup_add(page, "<p>%s</p>\n", field_text(attempt, "note"));
    }
    if (field(attempt, "source")) {
        page_diff(page, start, field_text(attempt, "source"));
    } else {
        markup_add(page, "<p class=\"quiet\">There was no proposal.</p>\n");
    }
    markup_add(page, "</details>\n");
}

/* No figure from the search itself goes here. */
static void add_header(Markup *page, const json_t *run)
{
    Arena *arena = &page->arena;
    const json_t *final = field(run, "final");
    bool replaced = field(run, "best.attempt") != NULL;
    bool gained = replaced && field_is(final, "verdict", "accepted") &&
                  field_is(final, "speed.decision", "faster");
    markup_add(page, "<header class=\"%s\"><p>Run %.0f: %s against %s, %zu attempts</p><h1>%s</h1>",
               gained ? "good" : "doubt", field_number(run, "id"),
               path_name(field_text(run, "start.file")), describe_problem(arena, run),
               json_array_size(field(run, "attempts")),
               gained ? describe_speed(arena, field(final, "speed")) : "no speedup is claimed");
    if (json_is_false(field(run, "finished"))) {
        markup_add(page, "<p>The run is unfinished, and can be resumed.</p>");
    }
    if (!replaced) {
        markup_add(page, "<p>The start is still the best.</p>");
    }
    if (final) {
        markup_add(page, "<p>Verified again on %s: %s</p>", field_text(final, "device.name"),
                   describe_verdict(arena, final));
    } else if (replaced) {
        markup_add(page, "<p>The best has not been verified and timed again.</p>");
    }
    markup_add(page, "</header>\n");
}

void page_run(Markup *page, const json_t *run)
{
    const json_t *attempts = field(run, "attempts");
    const json_t *final = field(run, "final");
    const char *start = field_text(run, "start.source");
    add_header(page, run);
    add_rounds(page, run);
    if (final) {
        page_failure(page, final);
        page_speed(page, field(final, "speed"));
    }
    if (field(run, "best.attempt")) {
        markup_add(page, "<section class=\"change\"><h2>From the start to the best</h2>\n");
        page_diff(page, start, field_text(run, "best.source"));
        markup_add(page, "</section>\n");
    }
    markup_add(page, "<section class=\"attempts\"><h2>Attempts, each beside the start</h2><p "
                     "class=\"quiet\">");
    add_legend(page, attempts);
    markup_add(page, "</p>\n");
    for (size_t i = 0; i < json_array_size(attempts); i++) {
        add_attempt(page, json_array_get(attempts, i), start);
    }
    markup_add(page, "</section>\n");
    if (final) {
        page_checks(page, final);
        page_record(page, final);
    }
    const char *favourite = arena_format(&page->arena, "attempts.%.0f.result.profile",
                                         field_number(run, "unmeasured.attempt"));
    if (field(run, "unmeasured.attempt") && field(run, favourite)) {
        page_profile(page, field(run, favourite));
    }
}
