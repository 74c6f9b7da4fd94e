/*
 * timing-driver estimate ROPE   the estimate from the log speedups on standard input
 * timing-driver probe BUDGET    how finely this machine's CPU can be timed
 */
#include "base/text.h"
#include "judge/probe.h"

#include <stdio.h>
#include <stdlib.h>

static int estimate(double rope)
{
    double values[MAX_BLOCKS];
    size_t count = 0;
    char line[64];
    while (count < MAX_BLOCKS && fgets(line, sizeof line, stdin)) {
        values[count++] = strtod(line, NULL);
    }
    if (count < 2) {
        return EXIT_FAILURE;
    }
    SpeedEstimate found = speed_estimate(values, count, rope, &(Random){1});
    printf("{\"decision\": \"%s\", \"speedup\": %.9g, \"interval\": [%.9g, %.9g], "
           "\"p_faster\": %g, \"p_equivalent\": %g, \"p_slower\": %g}\n",
           speed_decision_name(found.decision), found.speedup, found.interval[0], found.interval[1],
           found.p_faster, found.p_equivalent, found.p_slower);
    return EXIT_SUCCESS;
}

static int probe(double budget)
{
    TimedShape found;
    Error error;
    if (!probe_timing(&(Target){.kind = DEVICE_CPU}, budget, &found, &error)) {
        fprintf(stderr, "%s\n", error.message);
        return EXIT_FAILURE;
    }
    printf("{\"seconds\": %g, \"resolvable\": %g, \"resolution\": %g, \"flops_per_second\": %g}\n",
           found.ruling.seconds[SIDE_BASELINE], found.ruling.resolvable, found.ruling.resolution,
           found.peaks.flops_per_second);
    return EXIT_SUCCESS;
}

int main(int count, char **arguments)
{
    if (count != 3) {
        return EXIT_FAILURE;
    }
    double number = strtod(arguments[2], NULL);
    return text_equal(arguments[1], "probe") ? probe(number) : estimate(number);
}
