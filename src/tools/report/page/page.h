/*
 * `kernvet report` makes one HTML file from results or from a run of the optimiser. It has no
 * scripts and loads nothing, so it can be mailed or kept by CI; its charts are inline SVG.
 *
 * Each file here draws one part of the page from the JSON alone, and adds nothing if the JSON lacks
 * what it shows. All of them write through markup.h, which escapes every string, since a candidate
 * chooses much of the text.
 */
#ifndef KERNVET_TOOLS_REPORT_PAGE_PAGE_H
#define KERNVET_TOOLS_REPORT_PAGE_PAGE_H

#include "tools/report/fields.h"
#include "tools/report/markup.h"

/* For what documents_read gave. The caller frees it. NULL when out of memory. */
char *report_page(const json_t *documents);

/* style.c */
void page_style(Markup *page);

/* result.c. A tone is the class that colours something: good, bad, doubt or quiet. */
const char *verdict_tone(const json_t *result);
void page_result(Markup *page, const json_t *result);
void page_failure(Markup *page, const json_t *result);
void page_checks(Markup *page, const json_t *result);
void page_record(Markup *page, const json_t *result);

/* run.c */
void page_run(Markup *page, const json_t *run);

/* map.c */
void page_map(Markup *page, const json_t *map, const char *title);

/* speed.c */
void page_speed(Markup *page, const json_t *speed);

/* In GB/s and GFLOP/s. Both sides are given the same work, so only their times differ. */
typedef struct {
    double bytes;
    double flops;
    double peak_bytes;
    double peak_flops;
    double baseline_share; /* of the candidate's rates; NaN if there is none */
    bool is_estimated;
} Rates;

/* A roofline, or the memory's roof alone. */
void page_roof(Markup *page, const Rates *rates);

/* profile.c */
void page_profile(Markup *page, const json_t *profile);

/* diff.c */
void page_diff(Markup *page, const char *before, const char *after);

/* chart.c: in the units of the SVG's view box. */
enum { CHART_HEIGHT = 230, CHART_TOP = 22, CHART_BOTTOM = 190, CHART_LEFT = 50, CHART_RIGHT = 14 };

/* A logarithmic axis, on which `low` lies at `from` and `high` at `to`. */
typedef struct {
    double low;
    double high;
    double from;
    double to;
} Scale;

bool scale_is_valid(const Scale *scale);
double scale_place(const Scale *scale, double value);

/* Opens a figure and its SVG, and chart_end closes the SVG; a caption may follow. */
void chart_begin(Markup *page, const char *kind, const char *title, int width);
void chart_end(Markup *page, int width, const char *axis_title);

/* Grid lines and labels at round values. */
void chart_axis_across(Markup *page, const Scale *scale, const char *unit);
void chart_axis_up(Markup *page, const Scale *scale, const char *unit, int width);

#endif
