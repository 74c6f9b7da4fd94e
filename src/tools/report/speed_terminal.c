#include "tools/report/speed.h"

#include "base/file.h"

#include <math.h>

static void print_duration(FILE *stream, double seconds)
{
    static const char *const units[] = {"s", "ms", "µs", "ns"};
    size_t unit = 0;
    for (; seconds < 0.9995 && unit + 1 < COUNT_OF(units); unit++) {
        seconds *= 1e3;
    }
    fprintf(stream, seconds < 999.5 ? "%.3g %s" : "%.0f %s", seconds, units[unit]);
}

static void print_estimate(FILE *stream, const SpeedEstimate *estimate)
{
    const double *interval = estimate->interval;
    if (estimate->decision == SPEED_FASTER) {
        fprintf(stream, "%.2fx faster (95%%: %.2f to %.2f)", estimate->speedup, interval[0],
                interval[1]);
    } else if (estimate->decision == SPEED_SLOWER) {
        fprintf(stream, "%.2fx slower (95%%: %.2f to %.2f)", 1 / estimate->speedup, 1 / interval[1],
                1 / interval[0]);
    } else {
        fprintf(stream, "speed %s: %.3fx (95%%: %.3f to %.3f)",
                speed_decision_name(estimate->decision), estimate->speedup, interval[0],
                interval[1]);
    }
}

void speed_print_headline(FILE *stream, const Problem *problem, const Speed *speed)
{
    if (speed->estimate.decision == SPEED_NOT_TIMED) {
        fputs(", not timed", stream);
        return;
    }
    fputs(", ", stream);
    print_estimate(stream, &speed->estimate);
    if (speed->shape_count > 1) {
        char sizes[256];
        shape_describe(problem, &speed->shapes[speed->deciding].shape, sizes, sizeof sizes);
        fprintf(stream, " at %s, of %zu timed shapes", sizes, speed->shape_count);
    }
}

static void print_doubt(FILE *stream, const Ruling *ruling)
{
    if (ruling->doubt == DOUBT_RESOLUTION) {
        fputs("  below resolution: a gain of under ", stream);
        print_duration(stream, ruling->resolution);
        fputs(" cannot be confirmed here; time a larger shape\n", stream);
    } else if (ruling->doubt == DOUBT_CONTROL) {
        fprintf(stream,
                "  the control failed: the baseline ran at %.3fx its own speed; try again when "
                "the device is quiet\n",
                ruling->control.speedup);
    } else if (ruling->doubt != DOUBT_NONE) {
        fputs(ruling->doubt == DOUBT_NOISE ? "  too noisy to tell"
                                           : "  the speedup is near the ROPE's edge",
              stream);
        if (ruling->seconds_to_settle > 0) {
            fprintf(stream, ": about %.0f s more of --budget should settle it\n",
                    ceil(ruling->seconds_to_settle));
        } else {
            fputs(": no --budget would settle it, but another --rope may\n", stream);
        }
    }
}

static int column_of(const SpeedEstimate *estimate, double log_speedup)
{
    const double *range = estimate->plot_range;
    return (int)((log_speedup - range[0]) / (range[1] - range[0]) * PLOT_BINS);
}

/* The posterior's density, over an axis on which the ROPE is a double line. */
static void print_plot(FILE *stream, const SpeedEstimate *estimate, double rope)
{
    static const char *const bars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    enum { HIGHEST_BAR = COUNT_OF(bars) - 1 };
    float tallest = 0;
    for (int i = 0; i < PLOT_BINS; i++) {
        tallest = fmaxf(tallest, estimate->plot[i]);
    }
    int end = PLOT_BINS;
    while (end > 0 && 2 * HIGHEST_BAR * estimate->plot[end - 1] < tallest) {
        end--;
    }
    fprintf(stream, "%10s", "");
    for (int i = 0; i < end; i++) {
        fputs(bars[lroundf(estimate->plot[i] / tallest * HIGHEST_BAR)], stream);
    }
    fprintf(stream, "\n%8.2fx ", exp(estimate->plot_range[0]));
    int first = column_of(estimate, -log1p(rope));
    int last = column_of(estimate, log1p(rope));
    for (int i = 0; i < PLOT_BINS; i++) {
        fputs(i >= first && i <= last ? "═" : "─", stream);
    }
    fprintf(stream, " %.2fx   ═ ROPE ±%g%%\n", exp(estimate->plot_range[1]), 100 * rope);
}

static void print_rate(FILE *stream, const char *unit, double rate, double peak, bool of_one_core)
{
    fprintf(stream, rate < 999.5e9 ? "  %.3g %s" : "  %.0f %s", rate / 1e9, unit);
    if (peak > 0) {
        fprintf(stream, ", %.1f%% of %s measured peak of %.0f", 100 * rate / peak,
                of_one_core ? "one core's" : "the", peak / 1e9);
    }
    fputc('\n', stream);
}

static void print_shape(FILE *stream, const Speed *speed, const TimedShape *timed)
{
    const Ruling *ruling = &timed->ruling;
    const Peaks *peaks = &timed->peaks;
    double seconds = ruling->seconds[SIDE_CANDIDATE];
    print_doubt(stream, ruling);
    fputs("  ", stream);
    print_duration(stream, seconds);
    fprintf(stream, " against %s's ", path_name(speed->baseline));
    print_duration(stream, ruling->seconds[SIDE_BASELINE]);
    fprintf(stream, " over %zu paired blocks%s; the baseline against itself: %.3fx\n",
            timed->block_count, speed->warm_cache ? ", warm" : "", ruling->control.speedup);
    if (timed->volley > 1 || peaks->can_trace) {
        fprintf(stream, "  timed by %s, in volleys of %u\n", peaks->can_trace ? "CUPTI" : "events",
                timed->volley);
    }
    fprintf(stream, "  P(faster) %.3f, P(equivalent) %.3f, P(slower) %.3f\n",
            ruling->estimate.p_faster, ruling->estimate.p_equivalent, ruling->estimate.p_slower);
    print_plot(stream, &ruling->estimate, speed->rope);
    print_rate(stream, "GB/s", timed->bytes / seconds, peaks->bytes_per_second, peaks->units > 1);
    if (timed->flops > 0) {
        print_rate(stream, "GFLOP/s", timed->flops / seconds, peaks->flops_per_second,
                   peaks->units > 1);
    }
}

static void print_clocks(FILE *stream, const Clocks *clocks)
{
    fprintf(stream, "GPU clock %u to %u MHz", clocks->core_mhz[0], clocks->core_mhz[1]);
    if (clocks->throttled > 0) {
        fprintf(stream, "; held back in %u of %u blocks", clocks->throttled, clocks->readings);
    }
    const char *names[MAX_THROTTLE_REASONS];
    size_t count = clocks_reason_names(clocks, names);
    for (size_t i = 0; i < count; i++) {
        fprintf(stream, "%s%s", i ? ", " : " by ", names[i]);
    }
    fputc('\n', stream);
}

void speed_print_details(FILE *stream, const Problem *problem, const Speed *speed)
{
    for (size_t i = 0; i < speed->shape_count; i++) {
        const TimedShape *timed = &speed->shapes[i];
        if (speed->shape_count > 1) {
            char sizes[256];
            shape_describe(problem, &timed->shape, sizes, sizeof sizes);
            fprintf(stream, "%s: ", sizes);
            print_estimate(stream, &timed->ruling.estimate);
            fputc('\n', stream);
        }
        print_shape(stream, speed, timed);
    }
    if (speed->clocks.readings > 0) {
        print_clocks(stream, &speed->clocks);
    }
}
