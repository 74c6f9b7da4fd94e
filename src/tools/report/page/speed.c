/* For each timed shape: the times, the posterior against the ROPE, and the roofline. */
#include "tools/report/page/page.h"

#include <math.h>

enum { WIDTH = 460, RIGHT = WIDTH - CHART_RIGHT, HEADROOM = 26 };

static void add_bars(Markup *page, const json_t *shares, const Scale *scale, double rope)
{
    size_t count = json_array_size(shares);
    double tallest = 1e-9;
    for (size_t i = 0; i < count; i++) {
        tallest = fmax(tallest, json_number_value(json_array_get(shares, i)));
    }
    for (size_t i = 0; i < count; i++) {
        double width = (scale->to - scale->from) / (double)count;
        double x = scale->from + (double)i * width;
        double height = json_number_value(json_array_get(shares, i)) / tallest *
                        (CHART_BOTTOM - CHART_TOP - HEADROOM);
        const char *tone = "quiet";
        if (x + width / 2 > scale_place(scale, 1 + rope)) {
            tone = "good";
        } else if (x + width / 2 < scale_place(scale, 1 / (1 + rope))) {
            tone = "bad";
        }
        if (height > 0) {
            markup_add(page,
                       "<rect class=\"bar %s\" x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" "
                       "height=\"%.1f\"/>\n",
                       tone, x, CHART_BOTTOM - height, 0.88 * width, height);
        }
    }
}

static void add_posterior(Markup *page, const json_t *shape, double rope)
{
    Scale scale = {field_number(shape, "posterior.range.0"),
                   field_number(shape, "posterior.range.1"), CHART_RIGHT, RIGHT};
    if (!scale_is_valid(&scale) || !(rope >= 0)) {
        return;
    }
    chart_begin(page, "posterior", "Posterior of the speedup", WIDTH);
    chart_axis_across(page, &scale, "x");
    double left = scale_place(&scale, 1 / (1 + rope));
    double right = scale_place(&scale, 1 + rope);
    markup_add(page,
               "<rect class=\"rope mark faint\" x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\"/>"
               "<text class=\"mark\" x=\"%.1f\" y=\"%d\">ROPE ±%.3g%%</text>\n",
               left, CHART_TOP, fmax(right - left, 1), CHART_BOTTOM - CHART_TOP,
               fmin(fmax((left + right) / 2, 45), WIDTH - 45), CHART_TOP - 6, 100 * rope);
    add_bars(page, field(shape, "posterior.shares"), &scale, rope);
    markup_add(page,
               "<path class=\"line\" d=\"M%.1f %dH%.1f\"/><circle cx=\"%.1f\" cy=\"%d\" r=\"3.5\"/>"
               "<path class=\"grid\" d=\"M%d %dH%d\"/>",
               scale_place(&scale, field_number(shape, "interval.0")), CHART_TOP + HEADROOM / 2,
               scale_place(&scale, field_number(shape, "interval.1")),
               scale_place(&scale, field_number(shape, "speedup")), CHART_TOP + HEADROOM / 2,
               CHART_RIGHT, CHART_BOTTOM, RIGHT);
    chart_end(page, WIDTH, "baseline time over candidate time");
    markup_add(page,
               "<figcaption>P(faster) %.3f, P(equivalent) %.3f, P(slower) %.3f. The line holds "
               "95%%. Speeds within the ROPE count as equivalent.</figcaption></figure>\n",
               field_number(shape, "p_faster"), field_number(shape, "p_equivalent"),
               field_number(shape, "p_slower"));
}

static void add_point(Markup *page, const char *name, const char *tone, double x, double y,
                      double label_y)
{
    bool leftwards = x > WIDTH - 110;
    markup_add(page,
               "<circle class=\"%s %s\" cx=\"%.1f\" cy=\"%.1f\" r=\"5\"/>"
               "<text class=\"%s %s\" x=\"%.1f\" y=\"%.1f\">%s</text>\n",
               name, tone, x, y, tone, leftwards ? "end" : "start", leftwards ? x - 10 : x + 10,
               label_y + 4, name);
}

static bool add_roofline(Markup *page, const Rates *rates)
{
    double intensity = rates->flops / rates->bytes;
    double ridge = rates->peak_flops / rates->peak_bytes;
    double baseline = rates->flops * rates->baseline_share;
    Scale across = {fmin(intensity, ridge) / 4, fmax(intensity, ridge) * 4, CHART_LEFT, RIGHT};
    Scale up = {fmin(fmin(rates->flops, baseline) / 2, across.low * rates->peak_bytes),
                2 * fmax(fmax(rates->flops, baseline), rates->peak_flops), CHART_BOTTOM, CHART_TOP};
    if (!(intensity > 0 && ridge > 0) || !scale_is_valid(&across) || !scale_is_valid(&up)) {
        return false;
    }
    chart_begin(page, "roofline", "Roofline", WIDTH);
    chart_axis_across(page, &across, "");
    chart_axis_up(page, &up, "", WIDTH);
    double roof = scale_place(&up, rates->peak_flops);
    markup_add(page,
               "<text class=\"quiet start\" x=\"4\" y=\"%d\">GFLOP/s</text>"
               "<path class=\"roof line\" d=\"M%d %.1fL%.1f %.1fH%d\"/>\n",
               CHART_TOP - 6, CHART_LEFT, scale_place(&up, across.low * rates->peak_bytes),
               scale_place(&across, ridge), roof, RIGHT);
    double x = scale_place(&across, intensity);
    double ours = scale_place(&up, rates->flops);
    double theirs = scale_place(&up, baseline);
    double parting = copysign(fmax(0, 14 - fabs(ours - theirs)) / 2, theirs - ours);
    if (!isnan(baseline)) {
        add_point(page, "baseline", "quiet", x, theirs, theirs + parting);
    }
    add_point(page, rates->is_estimated ? "estimate" : "candidate", "mark", x, ours,
              ours - parting);
    chart_end(page, WIDTH, "FLOP for each byte");
    markup_add(page,
               "<figcaption>%.4g GFLOP/s and %.4g GB/s: %.1f%% of the roof. The %s peaks "
               "are %.0f GFLOP/s%s and %.0f GB/s%s.</figcaption></figure>\n",
               rates->flops, rates->bytes,
               100 * fmax(rates->flops / rates->peak_flops, rates->bytes / rates->peak_bytes),
               rates->is_estimated ? "card's" : "measured", rates->peak_flops,
               rates->is_estimated ? "" : " (f32)", rates->peak_bytes,
               rates->is_estimated ? "" : " (a copy)");
    return true;
}

/* With no FLOP to count, the only roof is the memory's. */
static void add_bandwidth(Markup *page, const Rates *rates)
{
    const struct {
        const char *name;
        const char *tone;
        double rate;
    } bars[] = {{"baseline", "quiet", rates->bytes * rates->baseline_share},
                {rates->is_estimated ? "estimate" : "candidate", "mark", rates->bytes},
                {rates->is_estimated ? "the card's peak" : "measured peak (a copy)", "some",
                 rates->peak_bytes}};
    double longest = fmax(fmax(bars[0].rate, bars[1].rate), bars[2].rate);
    if (!(rates->bytes > 0) || !isfinite(longest)) {
        return;
    }
    chart_begin(page, "bandwidth", rates->is_estimated ? "Roofline, with no FLOP" : "Memory roof",
                WIDTH);
    for (int i = rates->is_estimated; i < (int)COUNT_OF(bars) && bars[i].rate > 0; i++) {
        int y = CHART_TOP + 20 + 56 * i;
        markup_add(page,
                   "<text class=\"start\" x=\"0\" y=\"%d\">%s: %.4g GB/s</text>"
                   "<rect class=\"%s\" y=\"%d\" width=\"%.1f\" height=\"22\" rx=\"3\"/>\n",
                   y - 6, bars[i].name, bars[i].rate, bars[i].tone, y,
                   bars[i].rate / longest * RIGHT);
    }
    chart_end(page, WIDTH, "");
    markup_add(page, "<figcaption>%s</figcaption></figure>\n",
               rates->is_estimated
                   ? "It only moves data, so the only roof is DRAM's."
                   : "A roofline needs min_flops in the problem, and measured peaks.");
}

void page_roof(Markup *page, const Rates *rates)
{
    if (!add_roofline(page, rates)) {
        add_bandwidth(page, rates);
    }
}

static void add_shape(Markup *page, const json_t *speed, const json_t *shape)
{
    Arena *arena = &page->arena;
    double ours = field_number(shape, "candidate_seconds");
    double theirs = field_number(shape, "baseline_seconds");
    markup_add(page, "<section class=\"speed\"><h2>%s <span class=\"quiet\">%s</span></h2>\n",
               describe_speed(arena, shape), describe_axes(arena, field(shape, "axes")));
    if (field(shape, "inconclusive")) {
        markup_add(page, "<p class=\"doubt\">%s</p>\n", describe_doubt(arena, shape));
    }
    markup_add(page,
               "<div class=\"tiles\"><div><b>%s</b><span>candidate</span></div>"
               "<div><b>%s</b><span>baseline</span></div>"
               "<div><b>%.0f</b><span>paired blocks, %s cache</span></div>"
               "<div><b>%.3fx</b><span>the baseline against itself</span></div></div>\n"
               "<div class=\"figures\">",
               describe_seconds(arena, ours), describe_seconds(arena, theirs),
               field_number(shape, "blocks"), field_text(speed, "cache"),
               field_number(shape, "control.speedup"));
    add_posterior(page, shape, field_number(speed, "rope"));
    Rates rates = {field_number(shape, "bytes.per_second") / 1e9,
                   field_number(shape, "flops.per_second") / 1e9,
                   field_number(shape, "bytes.peak") / 1e9,
                   field_number(shape, "flops.peak") / 1e9,
                   ours / theirs,
                   false};
    page_roof(page, &rates);
    markup_add(page, "</div></section>\n");
}

void page_speed(Markup *page, const json_t *speed)
{
    const json_t *shapes = field(speed, "shapes");
    for (size_t i = 0; i < json_array_size(shapes); i++) {
        add_shape(page, speed, json_array_get(shapes, i));
    }
}
