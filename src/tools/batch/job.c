#include "tools/batch/job.h"

#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static void add_flag(Job *job, const char *word)
{
    words_add(&job->arena, &job->flags, word);
}

static const char *spell(Job *job, const json_t *value)
{
    if (json_is_real(value)) { /* so that 7.0 is a seed */
        return arena_format(&job->arena, "%.15g", json_real_value(value));
    }
    char *dumped =
        json_is_string(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    const char *text = arena_format(&job->arena, "%s", dumped ? dumped : json_string_value(value));
    free(dumped);
    return text;
}

/* As in the Python API: {"no_shrink": true, "declare": {"precision": "tf32"}, "define": ["A"]}. */
static void read_option(Job *job, const char *name, json_t *value)
{
    char *flag = arena_format(&job->arena, "--%s", name + strspn(name, "-"));
    for (char *at = flag; (at = strchr(at, '_'));) {
        *at = '-';
    }
    const char *spelt = flag;
    if (text_equal(name, "include")) {
        spelt = "-I";
    } else if (text_equal(name, "define")) {
        spelt = "-D";
    }
    const char *key = NULL;
    json_t *item = NULL;
    if (json_is_false(value) && text_equal(flag, "--backward")) {
        add_flag(job, "--no-backward");
    } else if (json_is_true(value)) {
        add_flag(job, spelt);
    } else if (json_is_string(value) || json_is_number(value)) {
        add_flag(job, spelt);
        add_flag(job, spell(job, value));
    }
    json_object_foreach(value, key, item)
    {
        add_flag(job, spelt);
        add_flag(job, arena_format(&job->arena, "%s=%s", key, spell(job, item)));
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        add_flag(job, spelt);
        add_flag(job, spell(job, json_array_get(value, i)));
    }
}

static bool read_options(Job *job, json_t *options)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(options, name, value)
    {
        read_option(job, name, value);
    }
    for (size_t i = 0; i < json_array_size(options); i++) {
        add_flag(job, spell(job, json_array_get(options, i)));
    }
    return !options || json_is_null(options) || json_is_object(options) || json_is_array(options);
}

static const char *guess_name(const char *source)
{
    bool is_python = text_starts_with(source, "import ") || strstr(source, "\nimport ") ||
                     text_starts_with(source, "def ") || strstr(source, "\ndef ") ||
                     strstr(source, "\nclass ModelNew");
    if (is_python) {
        return "candidate.py";
    }
    if (strstr(source, "__global__") || strstr(source, "extern \"C\"")) {
        return "candidate.cu";
    }
    bool is_opencl = strstr(source, "__kernel") || strstr(source, "get_global_id");
    return is_opencl ? "candidate.cl" : "candidate.c";
}

static const char *read_text(Job *job, const json_t *line, const char *key)
{
    const json_t *value = json_object_get(line, key);
    return json_is_string(value) ? spell(job, value) : NULL;
}

/* What is wrong with the line, or NULL. */
static const char *read_fields(Job *job, json_t *line)
{
    job->problem = read_text(job, line, "problem");
    job->candidate = read_text(job, line, "candidate");
    job->source = read_text(job, line, "source");
    if (job->source) {
        job->candidate = job->candidate ? path_name(job->candidate) : guess_name(job->source);
    }
    const json_t *seed = json_object_get(line, "seed");
    if (seed && !json_is_null(seed)) {
        add_flag(job, "--seed");
        add_flag(job, spell(job, seed));
    }
    const json_t *files = json_object_get(line, "files");
    for (size_t i = 0; i < json_array_size(files); i++) {
        words_add(&job->arena, &job->files, spell(job, json_array_get(files, i)));
    }
    if (!job->problem) {
        return "it needs a \"problem\", as a string";
    }
    if (!job->candidate) {
        return "it needs a \"candidate\" or a \"source\", as a string";
    }
    if (!read_options(job, json_object_get(line, "options"))) {
        return "\"options\" must be a list of flags, or an object";
    }
    return NULL;
}

/* Jansson refuses integers from 2^63 on, and half of all seeds are such. */
static const char *with_quoted_seed(Arena *arena, const char *line)
{
    const char *key = strstr(line, "\"seed\"");
    const char *digits =
        key ? key + strlen("\"seed\"") + strspn(key + strlen("\"seed\""), ": \t") : "";
    int length = (int)strspn(digits, "0123456789");
    return length == 0 ? line
                       : arena_format(arena, "%.*s\"%.*s\"%s", (int)(digits - line), line, length,
                                      digits, digits + length);
}

Job *job_from_line(const char *line, size_t size, size_t number)
{
    Job *job = allocate_zeroed(sizeof *job);
    json_error_t error;
    json_t *root = json_loadb(line, size, 0, &error);
    if (!root && json_error_code(&error) == json_error_numeric_overflow) {
        root = json_loads(with_quoted_seed(&job->arena, line), 0, &error);
    }
    json_t *id = json_object_get(root, "id");
    if (!json_is_object(root)) {
        job_disown_id(job, number,
                      root ? "a manifest has one JSON object on each line" : error.text);
    } else if (!id || json_is_null(id)) {
        job_disown_id(job, number, "it has no \"id\"");
    } else {
        job->id = json_incref(id);
        const char *fault = read_fields(job, root);
        job->fault =
            fault ? arena_format(&job->arena, "line %zu of the manifest: %s", number, fault) : NULL;
    }
    json_decref(root);
    return job;
}

void job_disown_id(Job *job, size_t number, const char *fault)
{
    json_decref(job->id);
    job->id = json_sprintf("line %zu", number);
    job->fault = arena_format(&job->arena, "line %zu of the manifest: %s", number, fault);
}

void job_free(Job *job)
{
    if (job) {
        json_decref(job->id);
        json_decref(job->gate_result);
        arena_free(&job->arena);
    }
    free(job);
}

bool job_has_flag(const Job *job, const char *name)
{
    for (size_t i = 0; i < job->flags.count; i++) {
        const char *flag = job->flags.items[i];
        if (text_starts_with(flag, name) && strchr("=", flag[strlen(name)])) {
            return true;
        }
    }
    return false;
}
