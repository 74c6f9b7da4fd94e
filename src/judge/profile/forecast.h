/*
 * `kernvet profile` says what a call would cost a GPU, without one. counting.h calls the candidate
 * once at a stated shape, on a virtual GPU that counts what a sample of each launch's blocks does.
 * All the rest is a function of those counts and a card: estimate.h prices each launch, forecast.c
 * adds them up and says whether the sample can be believed, and advice.c finds the dearest lines.
 *
 * Nothing here compares a value, and nothing here is a verdict or a measurement.
 */
#ifndef KERNVET_JUDGE_PROFILE_FORECAST_H
#define KERNVET_JUDGE_PROFILE_FORECAST_H

#include "base/arena.h"
#include "judge/profile/estimate.h"

/* One call. It lives in the arena that it was counted into. */
typedef struct {
    const Card *card;
    const LaunchCounts *launches;
    size_t launch_count;
    bool has_more_launches;
    const LineCounts *lines;
    size_t line_count;
    double host_bytes; /* to and from the host */
    bool host_guessed; /* see SampleReport */
    /* What the problem asks for. */
    double input_bytes;
    double needed_bytes; /* of those */
    double output_bytes;
    double min_flops;
} CallCounts;

/* Why the counts are not those of the whole call. */
typedef enum {
    WITHHELD_NOT,
    WITHHELD_CUT,         /* so the estimate is only a least time */
    WITHHELD_UNACCOUNTED, /* likewise */
    WITHHELD_HOST,        /* likewise */
    WITHHELD_DEPENDENT,   /* so it is not even that */
} Withheld;

/* The launches of one kernel with one grid, or the calls of one operator, taken together. */
typedef struct {
    const LaunchCounts *first;
    size_t launches;
    uint64_t sampled_blocks;
    Activity activity;
    Estimate estimate; /* sums, but for the occupancy and waves */
} KernelForecast;

typedef enum {
    ADVICE_UNCOALESCED,
    ADVICE_BANK_CONFLICTS,
    ADVICE_LOCAL_MEMORY,
    ADVICE_DIVERGENCE,
    ADVICE_RESOURCE, /* it has none of those faults, and only uses much of its resource */
} AdviceKind;

typedef struct {
    const LineCounts *line;
    double seconds;
    Resource resource; /* that takes the most of them */
    AdviceKind kind;
    AccessClass access; /* that the first two kinds are about */
} LineForecast;

typedef struct {
    CallCounts counts;
    Withheld withheld;
    double seconds;
    double blame[RESOURCE_COUNT];
    double library_seconds; /* of its operators, and of the kernels that it generated */
    KernelForecast *kernels;
    size_t kernel_count;
    LineForecast *lines; /* the dearest first */
} Forecast;

Forecast forecast_call(Arena *arena, const CallCounts *counts);

/* Where the true time is expected. The end is INFINITY if there is any doubt. */
double forecast_least(const Forecast *forecast);
double forecast_most(const Forecast *forecast);

typedef enum { FASTER_UNCLEAR, FASTER_CANDIDATE, FASTER_BASELINE } Faster;

Faster forecast_compare(const Forecast *candidate, const Forecast *baseline);

/* advice.c: shares each kernel's time out among its lines. */
LineForecast *advice_for_lines(Arena *arena, const Forecast *forecast);

#endif
