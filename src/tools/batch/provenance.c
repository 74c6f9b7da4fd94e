#include "tools/batch/provenance.h"

#include "base/file.h"
#include "base/text.h"
#include "tools/batch/fingerprint.h"
#include "tools/report/fields.h"

#include <string.h>

json_t *provenance_of(const json_t *line)
{
    return json_pack(
        "{s:O?, s:O?, s:O?, s:O?, s:O?, s:O?, s:b}", "seed", field(line, "seed"), "arguments",
        field(line, "replay.arguments"), "source", field(line, "provenance.source_sha256"),
        "problem", field(line, "provenance.problem_sha256"), "reference",
        field(line, "provenance.reference_sha256"), "baseline",
        field(line, "speed.baseline_sha256"), "timed", field(line, "speed.speedup") != NULL);
}

/* The seed is recorded apart from the other flags, and the schedule's own come after them. */
static bool flags_match(const json_t *provenance, const Words *flags)
{
    const json_t *recorded = field(provenance, "arguments");
    const char *seed = NULL;
    size_t next = 0;
    for (size_t i = 0; i < flags->count; i++) {
        const char *flag = flags->items[i];
        if (text_starts_with(flag, "--seed=")) {
            seed = flag + strlen("--seed=");
        } else if (text_equal(flag, "--seed") && i + 1 < flags->count) {
            seed = flags->items[++i];
        } else if (!field_is(json_array_get(recorded, next++), "", flag)) {
            return false;
        }
    }
    return field_is(json_array_get(recorded, next), "", FIRST_SCHEDULED_FLAG) &&
           (!seed || field_is(provenance, "seed", seed));
}

static bool file_matches(const json_t *provenance, const char *key, const char *path)
{
    Hash hash;
    return hash_file(path, &hash, &(Error){0}) && field_is(provenance, key, hash.text);
}

static bool candidate_matches(const json_t *provenance, const Job *job)
{
    if (!job->source) {
        return file_matches(provenance, "source", job->candidate);
    }
    Hash hash = hash_bytes(job->source, strlen(job->source));
    return field_is(provenance, "source", hash.text);
}

static bool is_accounted_for(const json_t *provenance, const Problem *problem, const char *path)
{
    bool is_unused_baseline = problem->baseline && path_same_file(path, problem->baseline) &&
                              !json_is_true(field(provenance, "timed"));
    return path_same_file(path, problem->path) || path_same_file(path, problem->reference) ||
           is_unused_baseline || file_matches(provenance, "source", path) ||
           file_matches(provenance, "baseline", path);
}

static bool files_match(const json_t *provenance, const Job *job, const Problem *problem)
{
    Arena arena = {0};
    Words files = job_files(&arena, job);
    bool match = field_is(provenance, "problem", problem->hash.text) &&
                 file_matches(provenance, "reference", problem->reference);
    for (size_t i = 0; match && i < files.count; i++) {
        match = is_accounted_for(provenance, problem, files.items[i]);
    }
    arena_free(&arena);
    return match;
}

bool provenance_matches(const json_t *provenance, const Job *job)
{
    if (job->fault || !flags_match(provenance, &job->flags) ||
        !candidate_matches(provenance, job)) {
        return false;
    }
    Problem problem;
    bool matches = job_load_problem(&problem, job) && files_match(provenance, job, &problem);
    problem_free(&problem);
    return matches;
}
