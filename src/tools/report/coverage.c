#include "tools/report/coverage.h"

#include <sys/param.h>

static json_t *gaps_json(const Coverage *coverage, bool of_kernels)
{
    json_t *gaps = json_array();
    for (size_t i = 0; i < MIN(coverage->gap_count, MAX_GAPS); i++) {
        const Gap *gap = &coverage->gaps[i];
        if (gap->whole_kernel == of_kernels) {
            json_array_append_new(gaps, json_pack("{s:s, s:s, s:i, s:i}", "kernel", gap->function,
                                                  "file", gap->file, "line", gap->first_line,
                                                  "last_line", gap->last_line));
        }
    }
    return gaps;
}

json_t *coverage_json(const Coverage *coverage)
{
    return json_pack("{s:b, s:i, s:i, s:i, s:o, s:o, s:b, s:{s:i, s:i, s:i, s:b}}", "measured",
                     coverage->statements > 0, "statements", coverage->statements, "statements_run",
                     coverage->statements_run, "statements_observed", coverage->statements_observed,
                     "kernels_never_launched", gaps_json(coverage, true), "lines_never_run",
                     gaps_json(coverage, false), "truncated", coverage->gap_count > MAX_GAPS,
                     "constants", "found", coverage->constants, "untried", coverage->untried,
                     "untried_compared", coverage->untried_compared, "host_code_read",
                     coverage->host_code_read);
}
