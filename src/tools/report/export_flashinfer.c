/* FlashInfer-Bench's traces: what became of one solution on one workload. */
#include "tools/report/export.h"

#include "base/file.h"
#include "base/text.h"
#include "contract/finding.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What the traces of one result share. */
typedef struct {
    Arena *arena;
    FILE *stream;
    const Record *result;
    const char *definition;
    const char *solution;
    Records workloads;
} Tracer;

/* A path in a result starts at the folder of its call, unless the files have moved here since. */
static const char *locate(Arena *arena, const json_t *result, const char *key)
{
    const char *path = field_text(result, key);
    const char *recorded = path_join(arena, field_text(result, "replay.folder"), path);
    return path_is_file(recorded) || path_is_folder(recorded) ? recorded : path;
}

/* The `name` of a definition or a solution; "" if it has none, and NULL if it cannot be read. */
static const char *read_name(Arena *arena, const char *path, Error *error)
{
    Records records = {0};
    bool read = records_read(arena, path, &records, error);
    const char *name = records.count > 0 ? field_text(records.items[0].json, "name") : "";
    name = read ? arena_format(arena, "%s", name) : NULL;
    records_free(&records);
    return name;
}

/* The layouts are those of python/kernvet/formats/flashinfer/files.py. */
static const char *find_workloads(Arena *arena, const char *definition, const char *name)
{
    static const char folder[] = "/definitions/";
    const char *path = path_join(arena, current_folder(arena), definition);
    if (text_equal(path_name(path), "definition.json")) {
        return path_join(arena, path_folder(arena, path), "workload.jsonl");
    }
    for (const char *at = strstr(path, folder); at; at = strstr(at + 1, folder)) {
        const char *inner = path_folder(arena, at + strlen(folder));
        const char *file =
            arena_format(arena, "%.*s/workloads/%s/%s.jsonl", (int)(at - path), path, inner, name);
        if (path_is_file(file)) {
            return file;
        }
    }
    return arena_format(arena, "%sl", path);
}

const char *export_workloads_of(Arena *arena, const char *definition)
{
    const char *name = read_name(arena, definition, &(Error){0});
    return find_workloads(arena, definition, name ? name : "");
}

static const char *name_solution(Arena *arena, const json_t *result)
{
    const char *path = locate(arena, result, "candidate");
    const char *name = text_ends_with(path, ".json") ? read_name(arena, path, &(Error){0}) : NULL;
    if (name && *name) {
        return name;
    }
    name = field_text(result, "id");
    return *name ? name : path_name(path);
}

static json_t *workload_at(const Tracer *tracer, size_t index)
{
    json_t *line = tracer->workloads.items[index].json;
    json_t *inner = json_object_get(line, "workload");
    return inner ? inner : line;
}

static bool read_workloads(Tracer *tracer, const char *path, Error *error)
{
    if (!path_is_file(path)) {
        return error_set(error, ERROR_INPUT, "there is no %s; --workloads names the file", path);
    }
    bool read = records_read(tracer->arena, path, &tracer->workloads, error);
    for (size_t i = 0; read && i < tracer->workloads.count; i++) {
        const json_t *workload = workload_at(tracer, i);
        read = (*field_text(workload, "uuid") && json_is_object(field(workload, "axes"))) ||
               error_set(error, ERROR_INPUT, "%s is not a workload, with a uuid and axes",
                         tracer->workloads.items[i].place);
    }
    return read && (tracer->workloads.count > 0 ||
                    error_set(error, ERROR_INPUT, "%s has no workloads", path));
}

static bool open_definition(Tracer *tracer, const char *workloads, Error *error)
{
    Arena *arena = tracer->arena;
    const char *path = locate(arena, tracer->result->json, "problem");
    path = path_is_folder(path) ? path_join(arena, path, "definition.json") : path;
    tracer->definition = text_ends_with(path, ".json") ? read_name(arena, path, error) : "";
    if (!tracer->definition) {
        return false;
    }
    if (!*tracer->definition) {
        return error_set(error, ERROR_INPUT, "its problem, %s, is not a definition", path);
    }
    tracer->solution = name_solution(arena, tracer->result->json);
    return read_workloads(
        tracer, workloads ? workloads : find_workloads(arena, path, tracer->definition), error);
}

static const char *status_of_kind(const json_t *result)
{
    static const struct {
        FindingKind kind;
        const char *status;
    } statuses[] = {
        {FINDING_HANG, "TIMEOUT"},
        {FINDING_WRONG_SHAPE, "INCORRECT_SHAPE"},
        {FINDING_WRONG_DTYPE, "INCORRECT_DTYPE"},
        {FINDING_WRONG_VALUE, "INCORRECT_NUMERICAL"},
        {FINDING_IMPRECISE, "INCORRECT_NUMERICAL"},
        {FINDING_UNWRITTEN, "INCORRECT_NUMERICAL"},
    };
    for (size_t i = 0; i < COUNT_OF(statuses); i++) {
        if (field_is(result, "failure.kind", finding_kind_name(statuses[i].kind))) {
            return statuses[i].status;
        }
    }
    return "RUNTIME_ERROR";
}

static const char *failure_status(const json_t *result)
{
    if (field_is(result, "failure.check", "build")) {
        return "COMPILE_ERROR";
    }
    if (field(result, "failure.kind")) {
        return status_of_kind(result);
    }
    /* A stored result may have no kind. Any check can meet a crash or a hang, so only a map of
     * wrong elements shows that values were compared. */
    return field(result, "failure.map") ? "INCORRECT_NUMERICAL" : "RUNTIME_ERROR";
}

static json_t *evaluation_json(const Tracer *tracer, const char *status)
{
    const json_t *result = tracer->result->json;
    const char *hardware = field_text(result, "device.name");
    char timestamp[32] = "";
    strftime(timestamp, sizeof timestamp, "%Y-%m-%dT%H:%M:%SZ",
             gmtime_r(&tracer->result->written, &(struct tm){0}));
    json_t *summary = result_summary(result);
    char *log = json_dumps(summary, 0);
    json_t *evaluation =
        json_pack("{s:s, s:{s:s, s:{s:s}}, s:s, s:s, s:n, s:n}", "status", status, "environment",
                  "hardware", *hardware ? hardware : "unknown", "libs", "kernvet",
                  field_text(result, "provenance.kernvet"), "timestamp", timestamp, "log",
                  log ? log : "", "correctness", "performance");
    if (text_equal(status, "PASSED") || text_equal(status, "INCORRECT_NUMERICAL")) {
        /* Each element has a bound of its own, so no largest error is known; 0 would be made up. */
        json_object_set_new(evaluation, "correctness",
                            json_pack("{s:s, s:s, s:{s:O}}", "max_relative_error", "NaN",
                                      "max_absolute_error", "NaN", "extra", "kernvet", summary));
    }
    free(log);
    json_decref(summary);
    return evaluation;
}

/* Takes the reference to `evaluation`. */
static void write_trace(const Tracer *tracer, json_t *workload, json_t *evaluation, Export *export)
{
    json_t *trace = json_pack("{s:s, s:O, s:s, s:o}", "definition", tracer->definition, "workload",
                              workload, "solution", tracer->solution, "evaluation", evaluation);
    json_dumpf(trace, tracer->stream, 0);
    fputc('\n', tracer->stream);
    json_decref(trace);
    export->entries++;
}

/* The first with these sizes is the one whose scalars and recorded inputs were used. */
static json_t *find_timed_workload(const Tracer *tracer, json_t *axes)
{
    for (size_t i = 0; json_is_object(axes) && i < tracer->workloads.count; i++) {
        const json_t *stated = field(workload_at(tracer, i), "axes");
        bool same = true;
        for (void *at = json_object_iter(axes); at; at = json_object_iter_next(axes, at)) {
            const char *name = json_object_iter_key(at);
            same &= json_equal(json_object_get(stated, name), json_object_iter_value(at)) ||
                    text_equal(name, "variant");
        }
        if (same) {
            return workload_at(tracer, i);
        }
    }
    return NULL;
}

/* PASSED must come with the times of the solution and of the definition's own reference. */
static void write_passes(const Tracer *tracer, Export *export)
{
    const json_t *result = tracer->result->json;
    bool is_altered = result_has_flag(result, "--baseline") || result_has_flag(result, "--dtype");
    const json_t *shapes = is_altered ? NULL : result_timings(result);
    size_t before = export->entries;
    for (size_t i = 0; i < json_array_size(shapes); i++) {
        const json_t *shape = json_array_get(shapes, i);
        json_t *workload = find_timed_workload(tracer, json_object_get(shape, "axes"));
        double seconds = json_number_value(field(shape, "candidate_seconds"));
        double reference = json_number_value(field(shape, "baseline_seconds"));
        if (workload && reference > 0) {
            json_t *evaluation = evaluation_json(tracer, "PASSED");
            json_object_set_new(evaluation, "performance",
                                json_pack("{s:f, s:f, s:f}", "latency_ms", 1e3 * seconds,
                                          "reference_latency_ms", 1e3 * reference, "speedup_factor",
                                          json_number_value(field(shape, "speedup"))));
            write_trace(tracer, workload, evaluation, export);
        }
    }
    export->untimed += export->entries == before;
}

static bool write_result(Tracer *tracer, const char *workloads, Export *export, Error *error)
{
    const json_t *result = tracer->result->json;
    bool rejected = result_has_verdict(result, "rejected");
    if (!rejected && !result_has_verdict(result, "accepted")) {
        export->undecided++;
        return true;
    }
    if (!open_definition(tracer, workloads, error)) {
        error_prefix(error, "%s: ", tracer->result->place);
        return false;
    }
    for (size_t i = 0; rejected && i < tracer->workloads.count; i++) {
        write_trace(tracer, workload_at(tracer, i), evaluation_json(tracer, failure_status(result)),
                    export);
    }
    if (!rejected) {
        write_passes(tracer, export);
    }
    return true;
}

bool export_flashinfer(Arena *arena, const Records *results, const char *workloads, Export *export,
                       Error *error)
{
    size_t size = 0;
    FILE *stream = open_memstream(&export->text, &size);
    if (!stream) {
        return error_set(error, ERROR_RESOURCES, "out of memory");
    }
    bool written = true;
    for (size_t i = 0; written && i < results->count; i++) {
        Tracer tracer = {.arena = arena, .stream = stream, .result = &results->items[i]};
        written = write_result(&tracer, workloads, export, error);
        records_free(&tracer.workloads);
    }
    bool complete = !ferror(stream);
    complete &= fclose(stream) == 0;
    return written && (complete || error_set(error, ERROR_RESOURCES, "out of memory"));
}
