/* KernelBench's eval_results.json: for each problem's number, a list of its samples. */
#include "tools/report/export.h"

#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { UNKNOWN = -1 };

/* What KernelBench writes for a time that it did not measure. */
#define UNMEASURED (-1.0)

typedef struct {
    long level;
    long problem;
    long sample;
    const Record *record;
} Sample;

static long number_after(const char *text, const char *word)
{
    for (const char *at = strstr(text, word); at; at = strstr(at + 1, word)) {
        const char *digits = at + strlen(word);
        digits += *digits == '_';
        if (isdigit((unsigned char)*digits)) {
            return strtol(digits, NULL, 10);
        }
    }
    return UNKNOWN;
}

static bool identify(const Record *record, Sample *sample, Error *error)
{
    const json_t *id = field(record->json, "id");
    const char *names[] = {field_text(record->json, "id"),
                           path_name(field_text(record->json, "candidate"))};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        *sample = (Sample){number_after(names[i], "level"), number_after(names[i], "problem"),
                           MAX(number_after(names[i], "sample"), 0), record};
        if (sample->problem != UNKNOWN) {
            return true;
        }
    }
    sample->problem = json_is_integer(id) ? (long)json_integer_value(id) : UNKNOWN;
    return sample->problem >= 0 ||
           error_set(error, ERROR_INPUT,
                     "%s: neither its id nor its candidate's name says which problem it is, as "
                     "level_1_problem_19_sample_0_kernel.py does",
                     record->place);
}

static int compare_samples(const void *left, const void *right)
{
    const Sample *first = left;
    const Sample *second = right;
    return first->problem != second->problem
               ? (first->problem > second->problem) - (first->problem < second->problem)
               : (first->sample > second->sample) - (first->sample < second->sample);
}

/* The file has no place for a level, and its reader takes each sample to be there once. */
static bool check_samples(const Sample *samples, size_t count, Error *error)
{
    const Sample *levelled = NULL;
    for (size_t i = 0; i < count; i++) {
        const Sample *sample = &samples[i];
        if (levelled && sample->level != UNKNOWN && sample->level != levelled->level) {
            return error_set(error, ERROR_INPUT,
                             "%s is of level %ld and %s of level %ld; a file holds one level",
                             levelled->record->place, levelled->level, sample->record->place,
                             sample->level);
        }
        levelled = sample->level == UNKNOWN ? levelled : sample;
        if (i > 0 && compare_samples(sample - 1, sample) == 0) {
            return error_set(error, ERROR_INPUT, "%s and %s are both sample %ld of problem %ld",
                             sample[-1].record->place, sample->record->place, sample->sample,
                             sample->problem);
        }
    }
    return true;
}

/* In milliseconds, over the time that was counted for each block. NULL if there is none. */
static json_t *statistics_json(const json_t *result)
{
    const json_t *shape = json_array_get(result_timings(result), 0);
    const json_t *blocks = field(shape, "samples.candidate.blocks");
    size_t count = json_array_size(blocks);
    double mean = 0;
    double squares = 0;
    double least = INFINITY;
    double most = 0;
    for (size_t i = 0; i < count; i++) {
        double time = 1e3 * json_number_value(json_array_get(blocks, i));
        double step = time - mean;
        mean += step / (double)(i + 1);
        squares += step * (time - mean);
        least = fmin(least, time);
        most = fmax(most, time);
    }
    return count == 0 || least <= 0
               ? NULL
               : json_pack("{s:f, s:f, s:f, s:f, s:I, s:s, s:s}", "mean", mean, "std",
                           sqrt(squares / (double)count), "min", least, "max", most, "num_trials",
                           (json_int_t)count, "hardware", field_text(result, "device.name"),
                           "device", field_text(result, "device.kind"));
}

static json_t *entry_json(const Sample *sample, Export *export)
{
    const json_t *result = sample->record->json;
    bool accepted = result_has_verdict(result, "accepted");
    json_t *statistics = statistics_json(result);
    export->untimed += accepted && !statistics;
    export->undecided += !accepted && !result_has_verdict(result, "rejected");
    return json_pack(
        "{s:I, s:b, s:b, s:{s:s, s:o}, s:f, s:o}", "sample_id", (json_int_t)sample->sample,
        "compiled", result_passed_check(result, "build"), "correctness", accepted, "metadata",
        "hardware", field_text(result, "device.name"), "kernvet", result_summary(result), "runtime",
        statistics ? json_number_value(field(statistics, "mean")) : UNMEASURED, "runtime_stats",
        statistics ? statistics : json_object());
}

bool export_kernelbench(Arena *arena, const Records *results, Export *export, Error *error)
{
    Sample *samples = ARENA_NEW(arena, Sample, results->count);
    for (size_t i = 0; i < results->count; i++) {
        if (!identify(&results->items[i], &samples[i], error)) {
            return false;
        }
    }
    qsort(samples, results->count, sizeof *samples, compare_samples);
    if (!check_samples(samples, results->count, error)) {
        return false;
    }
    json_t *root = json_object();
    for (size_t i = 0; i < results->count; i++) {
        const char *key = arena_format(arena, "%ld", samples[i].problem);
        if (!json_object_get(root, key)) {
            json_object_set_new(root, key, json_array());
        }
        json_array_append_new(json_object_get(root, key), entry_json(&samples[i], export));
    }
    export->entries = results->count;
    char *body = json_dumps(root, JSON_INDENT(4) | JSON_REAL_PRECISION(8));
    if (!body || asprintf(&export->text, "%s\n", body) < 0) {
        export->text = NULL;
    }
    free(body);
    json_decref(root);
    return true;
}
