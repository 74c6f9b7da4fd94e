/* docs/reference/profile.md describes these fields. */
#include "base/file.h"
#include "base/text.h"
#include "tools/report/documents.h"
#include "tools/report/fields.h"
#include "tools/report/profile.h"
#include "tools/report/report.h"

#include <inttypes.h>
#include <math.h>

enum { ADVISED_LINES = 3, MOST_SOURCE_BYTES = 1 << 18 };

/* A line that takes less of the time is not worth a word. */
#define ADVISED_SHARE 0.01

static json_t *ratio_json(double part, double whole)
{
    return whole > 0 ? json_real(part / whole) : json_null();
}

static json_t *size_json(const uint32_t size[3])
{
    return json_pack("[I, I, I]", (json_int_t)size[0], (json_int_t)size[1], (json_int_t)size[2]);
}

static json_t *demands_json(const Estimate *estimate)
{
    json_t *demands = json_object();
    for (Resource resource = 0; resource < RESOURCE_LIBRARY; resource++) {
        json_object_set_new(demands, resource_name(resource),
                            json_real(estimate->demands[resource]));
    }
    return demands;
}

/* By Nsight Compute's names. */
static json_t *metrics_json(const KernelForecast *kernel)
{
    const Activity *activity = &kernel->activity;
    const AccessCounts *accesses = activity->accesses;
    const Traffic *traffic = &kernel->estimate.traffic;
    const struct {
        const char *name;
        double value;
    } metrics[] = {
        {"launch__registers_per_thread", kernel->first->registers},
        {"launch__waves_per_multiprocessor", kernel->estimate.waves},
        {"sm__maximum_warps_per_active_cycle_pct", 100 * kernel->estimate.occupancy},
        {"dram__bytes_read.sum", traffic->dram_read},
        {"dram__bytes_write.sum", traffic->dram_written},
        {"lts__t_sectors_op_read.sum", traffic->l2_read / SECTOR_BYTES},
        {"lts__t_sectors_op_write.sum", traffic->l2_written / SECTOR_BYTES},
        {"l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum", accesses[GLOBAL_LOAD].requests},
        {"l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum", accesses[GLOBAL_LOAD].sectors},
        {"l1tex__t_requests_pipe_lsu_mem_global_op_st.sum", accesses[GLOBAL_STORE].requests},
        {"l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum", accesses[GLOBAL_STORE].sectors},
        {"l1tex__data_pipe_lsu_wavefronts_mem_shared.sum",
         activity_sum(activity, SHARED_LOAD).wavefronts},
        {"l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum", activity_bank_conflicts(activity)},
        {"smsp__inst_executed.sum", activity->pipes[PIPE_ISSUE]},
        {"smsp__inst_executed_pipe_fma.sum", activity->pipes[PIPE_FMA]},
        {"smsp__inst_executed_pipe_alu.sum", activity->pipes[PIPE_ALU]},
        {"smsp__inst_executed_pipe_fp16.sum", activity->pipes[PIPE_FP16]},
        {"smsp__inst_executed_pipe_fp64.sum", activity->pipes[PIPE_FP64]},
        {"smsp__inst_executed_pipe_xu.sum", activity->pipes[PIPE_XU]},
        {"smsp__inst_executed_pipe_lsu.sum", activity->pipes[PIPE_LSU]},
        {"smsp__sass_branch_targets_threads_divergent.sum", activity->divergent_branches},
        {"smsp__thread_inst_executed_per_inst_executed.ratio",
         activity->threads / fmax(activity->instructions, 1)},
    };
    json_t *object = json_object();
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        json_object_set_new(object, metrics[i].name, json_real(metrics[i].value));
    }
    return object;
}

static json_t *kernel_json(const Forecast *forecast, const KernelForecast *kernel)
{
    const Card *card = forecast->counts.card;
    const LaunchCounts *launch = kernel->first;
    const Estimate *estimate = &kernel->estimate;
    const Traffic *traffic = &estimate->traffic;
    json_t *object = json_pack(
        "{s:o, s:I, s:o, s:o, s:I, s:o, s:I, s:I, s:i, s:f, s:s, s:f, s:o, s:o, s:f}", "name",
        text_json(launch->name), "launches", (json_int_t)kernel->launches, "grid",
        size_json(launch->grid), "block", size_json(launch->block), "sampled_blocks",
        (json_int_t)kernel->sampled_blocks, "registers",
        launch->registers ? json_integer(launch->registers) : json_null(), "spilled_bytes",
        (json_int_t)launch->spilled_bytes, "shared_bytes", (json_int_t)launch->shared_bytes,
        "resident_blocks", estimate->resident_blocks, "occupancy", estimate->occupancy,
        "occupancy_limit", occupancy_limit(card, kernel), "waves", estimate->waves, "dram_bytes",
        count_json(traffic->dram_read + traffic->dram_written), "l2_bytes",
        count_json(traffic->l2_read + traffic->l2_written), "peak_flops",
        estimate_peak_flops(card, &kernel->activity));
    activity_add_json(object, &kernel->activity);
    json_object_set_new(object, "estimate",
                        json_pack("{s:o, s:s}", "seconds",
                                  forecast->withheld ? json_null() : json_real(estimate->seconds),
                                  "limit", resource_name(estimate_limit(estimate->blame))));
    json_object_set_new(object, "demand", demands_json(estimate));
    json_object_set_new(object, "metrics", metrics_json(kernel));
    json_object_set_new(object, "advice", kernel_advice_json(card, kernel));
    return object;
}

static json_t *operator_json(const KernelForecast *kernel)
{
    const Activity *activity = &kernel->activity;
    return json_pack("{s:o, s:I, s:o, s:o, s:f}", "name", text_json(kernel->first->name), "calls",
                     (json_int_t)kernel->launches, "flops", count_json(activity->flops), "bytes",
                     count_json(activity->bytes_read + activity->bytes_written), "seconds",
                     kernel->estimate.seconds);
}

static json_t *withheld_json(Withheld withheld)
{
    static const char *const reasons[][2] = {
        [WITHHELD_CUT] = {"too_long",
                          "a block is too long to run to its end, or there are too many launches"},
        [WITHHELD_UNACCOUNTED] =
            {"unaccounted", "the sampled blocks account for too little of the problem's work"},
        [WITHHELD_HOST] = {"host", "data passes through the host, whose work is not counted"},
        [WITHHELD_DEPENDENT] = {
            "dependent", "how much it does may depend on blocks or operators that did not run"}};
    return withheld ? json_pack("{s:s, s:s}", "kind", reasons[withheld][0], "message",
                                reasons[withheld][1])
                    : json_null();
}

static json_t *estimate_json(const Forecast *forecast)
{
    bool is_given = forecast->withheld == WITHHELD_NOT;
    return json_pack("{s:o, s:[f, o], s:s?, s:o}", "seconds",
                     is_given ? json_real(forecast->seconds) : json_null(), "range",
                     forecast_least(forecast),
                     is_given ? json_real(forecast_most(forecast)) : json_null(), "limit",
                     is_given ? resource_name(estimate_limit(forecast->blame)) : NULL, "withheld",
                     withheld_json(forecast->withheld));
}

static void add_kernels(json_t *side, const Forecast *forecast)
{
    json_t *kernels = json_array();
    json_t *operators = json_array();
    size_t launches = 0;
    for (size_t i = 0; i < forecast->kernel_count; i++) {
        const KernelForecast *kernel = &forecast->kernels[i];
        if (kernel->first->kind == WORK_KERNEL) {
            json_array_append_new(kernels, kernel_json(forecast, kernel));
            launches += kernel->launches;
        } else {
            json_array_append_new(operators, operator_json(kernel));
        }
    }
    json_object_set_new(side, "launches", json_integer((json_int_t)launches));
    json_object_set_new(side, "library_share",
                        ratio_json(forecast->library_seconds, forecast->seconds));
    json_object_set_new(side, "kernels", kernels);
    json_object_set_new(side, "operators", operators);
}

static void add_lines(json_t *side, const Forecast *forecast)
{
    json_t *lines = json_array();
    json_t *advice = json_array();
    for (size_t i = 0; i < forecast->counts.line_count; i++) {
        const LineForecast *line = &forecast->lines[i];
        json_t *counts = line_counts_json(line->line);
        json_object_set_new(counts, "share", ratio_json(line->seconds, forecast->seconds));
        json_array_append_new(lines, counts);
        if (i < ADVISED_LINES && line->seconds >= ADVISED_SHARE * forecast->seconds) {
            json_t *entry =
                json_pack("{s:O, s:O, s:i, s:O}", "kernel", json_object_get(counts, "kernel"),
                          "file", json_object_get(counts, "file"), "line", line->line->line,
                          "share", json_object_get(counts, "share"));
            json_object_update_new(entry, line_advice_json(forecast, line));
            json_array_append_new(advice, entry);
        }
    }
    json_object_set_new(side, "advice", advice);
    json_object_set_new(side, "lines", lines);
}

static json_t *side_json(const ProfiledSide *side)
{
    Arena arena = {0};
    size_t size = 0;
    const char *source = file_read(&arena, side->file, MOST_SOURCE_BYTES, &size, &(Error){0});
    json_t *object = json_pack("{s:o, s:o}", "candidate", text_json(side->label), "estimate",
                               estimate_json(&side->forecast));
    add_kernels(object, &side->forecast);
    add_lines(object, &side->forecast);
    json_object_set_new(
        object, "source",
        json_pack("{s:o, s:o}", "file", text_json(path_name(side->file)), "text",
                  text_json(source ? text_for_display(&arena, source, size) : NULL)));
    arena_free(&arena);
    return object;
}

json_t *profile_json(const Problem *problem, const Shape *shape, uint64_t seed,
                     const ProfiledSide *candidate, const ProfiledSide *baseline)
{
    static const char *const faster[] = {"unclear", "candidate", "baseline"};
    const Card *card = candidate->forecast.counts.card;
    json_t *root = json_pack(
        "{s:i, s:s, s:s, s:b, s:o, s:o, s:o, s:{s:s, s:o, s:i, s:f}, s:s?}", "schema", 1, "kind",
        "profile", "version", KERNVET_VERSION, "measured", false, "problem",
        text_json(problem->path), "axes", axes_json(problem, shape), "seed",
        json_sprintf("%" PRIu64, seed), "card", "name", card->name, "architecture",
        json_sprintf("sm_%d", card->architecture), "multiprocessors",
        gpu_model(card->architecture)->multiprocessors, "peak_bytes", card->dram_gigabytes * 1e9,
        "likely_faster",
        baseline ? faster[forecast_compare(&candidate->forecast, &baseline->forecast)] : NULL);
    json_object_update_new(root, side_json(candidate));
    json_object_set_new(root, "baseline", baseline ? side_json(baseline) : json_null());
    return root;
}
