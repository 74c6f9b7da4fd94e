/* What the charts share. */
#include "tools/report/page/page.h"

#include <math.h>

enum { MOST_TICKS = 12 };

bool scale_is_valid(const Scale *scale)
{
    return scale->low > 1e-30 && scale->high > scale->low && scale->high < 1e30;
}

double scale_place(const Scale *scale, double value)
{
    double share = log(value / scale->low) / log(scale->high / scale->low);
    return scale->from + fmin(fmax(share, 0), 1) * (scale->to - scale->from);
}

static double round_step(double least)
{
    static const double steps[] = {1, 2, 5};
    double power = pow(10, floor(log10(least)));
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        if (least <= steps[i] * power) {
            return steps[i] * power;
        }
    }
    return 10 * power;
}

/* Even steps over a narrow range, and powers over a wide one. */
static size_t find_ticks(const Scale *scale, double ticks[MOST_TICKS])
{
    double ratio = scale->high / scale->low;
    double base = ratio < 100 ? 2 : pow(10, ceil(log10(ratio) / 6));
    double step = round_step((scale->high - scale->low) / 6);
    bool even = ratio < 6;
    double first = ceil(even ? scale->low / step : log(scale->low) / log(base));
    size_t count = 0;
    for (; count < MOST_TICKS; count++) {
        double index = first + (double)count;
        ticks[count] = even ? index * step : pow(base, index);
        if (ticks[count] > scale->high) {
            break;
        }
    }
    return count;
}

void chart_axis_across(Markup *page, const Scale *scale, const char *unit)
{
    double ticks[MOST_TICKS];
    size_t count = find_ticks(scale, ticks);
    for (size_t i = 0; i < count; i++) {
        double x = scale_place(scale, ticks[i]);
        markup_add(page,
                   "<path class=\"grid\" d=\"M%.1f %dV%d\"/>"
                   "<text class=\"quiet\" x=\"%.1f\" y=\"%d\">%.5g%s</text>\n",
                   x, CHART_TOP, CHART_BOTTOM + 4, x, CHART_BOTTOM + 17, ticks[i], unit);
    }
}

void chart_axis_up(Markup *page, const Scale *scale, const char *unit, int width)
{
    double ticks[MOST_TICKS];
    size_t count = find_ticks(scale, ticks);
    for (size_t i = 0; i < count; i++) {
        double y = scale_place(scale, ticks[i]);
        markup_add(page,
                   "<path class=\"grid\" d=\"M%d %.1fH%d\"/>"
                   "<text class=\"quiet end\" x=\"%d\" y=\"%.1f\">%.6g%s</text>\n",
                   CHART_LEFT, y, width - CHART_RIGHT, CHART_LEFT - 6, y + 4, ticks[i], unit);
    }
}

void chart_begin(Markup *page, const char *kind, const char *title, int width)
{
    markup_add(page,
               "<figure class=\"%s\"><h3>%s</h3>"
               "<svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"%s\">\n",
               kind, title, width, CHART_HEIGHT, title);
}

void chart_end(Markup *page, int width, const char *axis_title)
{
    markup_add(page, "<text class=\"quiet\" x=\"%d\" y=\"%d\">%s</text></svg>\n", width / 2,
               CHART_HEIGHT - 5, axis_title);
}
