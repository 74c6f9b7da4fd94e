/* SARIF 2.1.0: a rule for each check that found something, and a result for each finding. */
#include "tools/report/documents.h"

#include "base/file.h"
#include "base/text.h"
#include "tools/report/fields.h"
#include "tools/report/stated.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SCHEMA                                                                                     \
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"

typedef struct {
    Arena arena;
    const char *root; /* the current folder, with a slash at its end */
    json_t *rules;
    json_t *findings;
} Log;

static const char *percent_encode(Arena *arena, const char *path)
{
    char *uri = arena_allocate(arena, 3 * strlen(path) + 1);
    for (char *end = uri; *path; path++) {
        unsigned char byte = (unsigned char)*path;
        end += snprintf(end, 4, isalnum(byte) || strchr("/-._~", byte) ? "%c" : "%%%02X", byte);
    }
    return uri;
}

/* From the root, or absolute if it lies outside. */
static const char *locate(Log *log, const json_t *result, const char *file)
{
    const char *folder = field_text(result, "replay.folder");
    const char *path = path_join(&log->arena, *folder ? folder : ".", file);
    char real[PATH_MAX];
    /* A file that is not there was verified on another machine, most likely from the same root. */
    path = realpath(path, real) ? arena_format(&log->arena, "%s", real) : file;
    return text_starts_with(path, log->root) ? path + strlen(log->root) : path;
}

/*
 * A line in a toolkit's header cannot be shown in the repository, so the candidate stands in. With
 * no candidate the result's own line does, since GitHub refuses a file that has a finding nowhere.
 */
static json_t *locations_json(Log *log, const json_t *result, const json_t *cause)
{
    json_int_t line = json_integer_value(field(cause, "line"));
    const char *file = field_text(cause, "file");
    const char *candidate = field_text(result, "candidate");
    if (line < 1 || !*file || (*locate(log, result, file) == '/' && !text_equal(file, candidate))) {
        file = candidate;
        line = 1;
    }
    if (!*file) {
        file = field_text(result, DOCUMENT_ORIGIN ".file");
        line = json_integer_value(field(result, DOCUMENT_ORIGIN ".line"));
    }
    const char *uri = percent_encode(&log->arena, locate(log, result, file));
    json_t *artifact = *uri == '/' ? json_pack("{s:s+}", "uri", "file://", uri)
                                   : json_pack("{s:s, s:s}", "uri", uri, "uriBaseId", "SRCROOT");
    return json_pack("[{s:{s:o, s:{s:I}}}]", "physicalLocation", "artifactLocation", artifact,
                     "region", "startLine", line);
}

/* In a message, brackets make a link and braces a placeholder. */
static const char *plain_message(Arena *arena, const char *text)
{
    char *plain = arena_allocate(arena, 2 * strlen(text) + 1);
    for (char *end = plain; *text; text++) {
        if (strchr("[]{}", *text)) {
            *end++ = strchr("[]", *text) ? '\\' : *text;
        }
        *end++ = *text;
    }
    return plain;
}

static const char *describe_rule(Arena *arena, const char *rule)
{
    if (text_equal(rule, "undecided")) {
        return "The kernel could not be judged";
    }
    if (text_equal(rule, "unchecked")) {
        return "The kernel was accepted without some checks";
    }
    return arena_format(arena, "A finding of the check '%s'", rule);
}

static size_t rule_index(Log *log, const char *rule)
{
    size_t index = 0;
    while (index < json_array_size(log->rules) &&
           !field_is(json_array_get(log->rules, index), "id", rule)) {
        index++;
    }
    if (index == json_array_size(log->rules)) {
        const char *description = describe_rule(&log->arena, rule);
        json_array_append_new(log->rules,
                              json_pack("{s:s, s:{s:s}}", "id", rule, "shortDescription", "text",
                                        plain_message(&log->arena, description)));
    }
    return index;
}

/* `cause` has the file and the line, or is NULL. */
static void add_finding(Log *log, const json_t *result, const json_t *cause, const char *rule,
                        const char *level, const char *message)
{
    Arena *arena = &log->arena;
    const char *text = arena_format(arena, "%s: %s", describe_name(arena, result), message);
    const char *seed = field(result, "error") ? "" : field_text(result, "seed");
    json_array_append_new(log->findings,
                          json_pack("{s:s, s:i, s:s, s:{s:s}, s:o, s:{s:s, s:s}}", "ruleId", rule,
                                    "ruleIndex", (int)rule_index(log, rule), "level", level,
                                    "message", "text", plain_message(arena, text), "locations",
                                    locations_json(log, result, cause), "properties", "problem",
                                    field_text(result, "problem"), "seed", seed));
}

static void add_result(Log *log, const json_t *result)
{
    Arena *arena = &log->arena;
    const char *failed = field_text(result, "failure.check");
    if (field_is(result, "verdict", "rejected")) {
        add_finding(log, result, field(result, "failure"), *failed ? failed : "rejected", "error",
                    describe_cause(arena, result));
    } else if (!field_is(result, "verdict", "accepted")) {
        add_finding(log, result, field(result, "undecided"), "undecided", "error",
                    describe_cause(arena, result));
    } else if (json_array_size(field(result, "unchecked")) > 0 || *stated_remark(arena, result)) {
        const char *stated = stated_lines(arena, result);
        add_finding(log, result, NULL, "unchecked", "note",
                    arena_format(arena, "%s%s%s", describe_verdict(arena, result),
                                 *stated ? "\n" : "", stated));
    }
    const json_t *checks = field(result, "checks");
    for (size_t i = 0; i < json_array_size(checks); i++) {
        const json_t *check = json_array_get(checks, i);
        bool fails_too = field_is(check, "status", "fail") && !field_is(check, "name", failed);
        if (fails_too || field_is(check, "status", "warn")) {
            add_finding(log, result, NULL, field_text(check, "name"),
                        fails_too ? "error" : "warning", field_text(check, "message"));
        }
    }
}

char *report_sarif(const json_t *results)
{
    Log log = {.rules = json_array(), .findings = json_array()};
    log.root = path_join(&log.arena, current_folder(&log.arena), "");
    for (size_t i = 0; i < json_array_size(results); i++) {
        add_result(&log, json_array_get(results, i));
    }
    json_t *run =
        json_pack("{s:{s:{s:s, s:s, s:o}}, s:{s:{s:s+}}, s:o}", "tool", "driver", "name", "kernvet",
                  "version", KERNVET_VERSION, "rules", log.rules, "originalUriBaseIds", "SRCROOT",
                  "uri", "file://", percent_encode(&log.arena, log.root), "results", log.findings);
    json_t *root =
        json_pack("{s:s, s:s, s:[o]}", "$schema", SCHEMA, "version", "2.1.0", "runs", run);
    char *text = json_dumps(root, JSON_INDENT(2));
    json_decref(root);
    arena_free(&log.arena);
    return text;
}
