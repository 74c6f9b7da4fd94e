/* A profile: the estimate, each kernel under its roof, the advice, and the source with its costs.
 */
#include "tools/report/profile.h"
#include "base/text.h"
#include "tools/report/page/page.h"

#include <math.h>

enum { WIDTH = 460, RIGHT = WIDTH - CHART_RIGHT, MOST_KERNELS = 16 };

static void add_demands(Markup *page, const json_t *demands)
{
    enum { LABELS = 70, FIGURES = 70, MOST_BARS = 8, STEP = 22 };
    double most = 0;
    for (Resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        most = fmax(most, field_number(demands, resource_name(resource)));
    }
    chart_begin(page, "demand", "How long each resource is needed", WIDTH);
    int bars = 0;
    for (Resource resource = 0; resource < RESOURCE_COUNT && bars < MOST_BARS; resource++) {
        double seconds = field_number(demands, resource_name(resource));
        if (seconds > most / 10) {
            int y = CHART_TOP + STEP * bars++;
            double length = seconds / most * (WIDTH - LABELS - FIGURES);
            markup_add(
                page,
                "<text class=\"start\" y=\"%d\">%s</text>"
                "<rect class=\"mark\" x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"15\" rx=\"3\"/>"
                "<text class=\"quiet start\" x=\"%.1f\" y=\"%d\">%s</text>\n",
                y + 12, resource_name(resource), LABELS, y, length, LABELS + length + 6, y + 12,
                describe_seconds(&page->arena, seconds));
        }
    }
    chart_end(page, WIDTH, "");
    markup_add(page, "</figure>\n");
}

static void add_roof(Markup *page, const json_t *kernel, double peak_bytes)
{
    double seconds = field_number(kernel, "estimate.seconds") * 1e9;
    Rates rates = {.bytes = field_number(kernel, "dram_bytes") / seconds,
                   .flops = field_number(kernel, "flops") / seconds,
                   .peak_bytes = peak_bytes / 1e9,
                   .peak_flops = field_number(kernel, "peak_flops") / 1e9,
                   .baseline_share = NAN,
                   .is_estimated = true};
    page_roof(page, &rates);
}

static void add_advice(Markup *page, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *advice = json_array_get(list, i);
        markup_add(page, "<p class=\"advice\">");
        if (field(advice, "line")) {
            markup_add(page, "<b>%s:%.0f, %.0f%% of the time:</b> ", field_text(advice, "file"),
                       field_number(advice, "line"), 100 * field_number(advice, "share"));
        }
        markup_add(page, "%s. <span class=\"quiet\">Try this: %s.</span></p>\n",
                   field_text(advice, "seen"), field_text(advice, "try"));
    }
}

static void add_kernel(Markup *page, const json_t *kernel, double peak_bytes)
{
    Arena *arena = &page->arena;
    const struct {
        const char *figure;
        const char *name;
    } tiles[] = {
        {arena_format(arena, "%.0f", field_number(kernel, "launches")), "launches"},
        {field(kernel, "registers") ? arena_format(arena, "%.0f", field_number(kernel, "registers"))
                                    : "?",
         "registers"},
        {describe_bytes(arena, field_number(kernel, "shared_bytes")), "shared memory"},
        {arena_format(arena, "%.0f%%", 100 * field_number(kernel, "occupancy")), "occupancy"},
        {arena_format(arena, "%.2f", field_number(kernel, "waves")), "waves"},
        {describe_bytes(arena, field_number(kernel, "dram_bytes")), "DRAM"},
        {describe_bytes(arena, field_number(kernel, "l2_bytes")), "L2"}};
    markup_add(page,
               "<section class=\"kernel\"><h2>%s <span class=\"quiet\">limited by "
               "%s</span></h2><div class=\"tiles\">",
               field_text(kernel, "name"), resource_words(field_text(kernel, "estimate.limit")));
    for (size_t i = 0; i < COUNT_OF(tiles); i++) {
        markup_add(page, "<div><b>%s</b><span>%s</span></div>", tiles[i].figure, tiles[i].name);
    }
    markup_add(page, "</div>\n<div class=\"figures\">");
    add_roof(page, kernel, peak_bytes);
    add_demands(page, field(kernel, "demand"));
    markup_add(page, "</div>\n");
    add_advice(page, field(kernel, "advice"));
    markup_add(page, "</section>\n");
}

/* A line that several kernels share has the time of all, and the accesses of the dearest. */
static void add_line(Markup *page, const json_t *side, int number, const char *text)
{
    const json_t *lines = field(side, "lines");
    const json_t *accesses = NULL;
    double share = 0;
    for (size_t i = 0; i < json_array_size(lines); i++) {
        const json_t *line = json_array_get(lines, i);
        if (field_number(line, "line") == number &&
            field_is(side, "source.file", field_text(line, "file"))) {
            share += field_number(line, "share");
            accesses = accesses ? accesses : field(line, "accesses");
        }
    }
    markup_add(page, "<tr style=\"background:rgb(240 64 64/%.2f)\"><td>%s</td><td>%d</td><td>%s",
               fmin(fmax(share, 0), 1) / 2,
               share >= 0.005 ? arena_format(&page->arena, "%.0f%%", 100 * share) : "", number,
               text);
    if (json_array_size(accesses) > 0) {
        markup_add(page, "  <span class=\"mark\">%s</span>",
                   describe_accesses(&page->arena, accesses));
    }
    markup_add(page, "</td></tr>\n");
}

static void add_source(Markup *page, const json_t *side)
{
    markup_add(page, "<section class=\"annotated\"><h2>Where the time of %s goes</h2>\n",
               field_text(side, "source.file"));
    add_advice(page, field(side, "advice"));
    markup_add(page, "<table class=\"code\">\n");
    int number = 1;
    for (const char *text = field_text(side, "source.text"); *text; number++) {
        size_t length = strcspn(text, "\n");
        add_line(page, side, number, arena_copy_text(&page->arena, text, length));
        text += length + (text[length] == '\n');
    }
    markup_add(page, "</table></section>\n");
}

static void add_side(Markup *page, const json_t *side, double peak_bytes)
{
    const json_t *kernels = field(side, "kernels");
    for (size_t i = 0; i < json_array_size(kernels) && i < MOST_KERNELS; i++) {
        add_kernel(page, json_array_get(kernels, i), peak_bytes);
    }
    add_source(page, side);
}

void page_profile(Markup *page, const json_t *profile)
{
    Arena *arena = &page->arena;
    const json_t *baseline = field(profile, "baseline");
    double peak_bytes = field_number(profile, "card.peak_bytes");
    markup_add(
        page,
        "<header class=\"quiet\"><p>%s against %s at %s, as on the %s</p><h1>%s</h1><p>%s</p>"
        "<p class=\"doubt\">Nothing was timed, and the profile checks no value.</p></header>\n",
        field_text(profile, "candidate"), describe_problem(arena, profile),
        describe_axes(arena, field(profile, "axes")), field_text(profile, "card.name"),
        describe_estimate(arena, profile), describe_likely(arena, profile));
    add_side(page, profile, peak_bytes);
    if (baseline) {
        markup_add(page, "<header class=\"quiet\"><p>The baseline, %s</p><h1>%s</h1></header>\n",
                   field_text(baseline, "candidate"), describe_estimate(arena, baseline));
        add_side(page, baseline, peak_bytes);
    }
}
