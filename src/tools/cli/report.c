/* kernvet report */
#include "tools/cli/cli.h"

#include "base/file.h"
#include "base/text.h"
#include "tools/report/documents.h"
#include "tools/report/page/page.h"

#include <stdio.h>
#include <stdlib.h>

typedef enum { FORM_PAGE, FORM_JUNIT, FORM_SARIF, FORM_COUNT } Form;

typedef struct {
    const char *paths[FORM_COUNT];
} Settings;

static const Flag flags[FORM_COUNT] = {
    {"--out", "FILE", "write the HTML page (default: report.html, if nothing else is asked for)",
     read_text, offsetof(Settings, paths[FORM_PAGE])},
    {"--junit", "FILE", "write JUnit XML", read_text, offsetof(Settings, paths[FORM_JUNIT])},
    {"--sarif", "FILE", "write SARIF 2.1.0, with paths from the current folder", read_text,
     offsetof(Settings, paths[FORM_SARIF])},
};

static const Syntax syntax = {
    "usage: kernvet report INPUT... [flags]\n\n"
    "An INPUT holds a result of 'verify --json', a result on each line, a run of 'optimize',\n"
    "or a profile.\n"
    "A FILE of - is standard output. Exits 0 once all is written, whatever the verdicts.",
    flags, COUNT_OF(flags)};

static bool check_path(const Settings *settings, Form form, const Parsed *parsed, Error *error)
{
    const char *path = settings->paths[form];
    for (size_t i = 0; path && i < parsed->word_count; i++) {
        if (path_same_file(path, parsed->words[i])) {
            return error_set(error, ERROR_INPUT, "%s would overwrite %s", flags[form].name, path);
        }
    }
    for (Form other = 0; path && other < form; other++) {
        const char *taken = settings->paths[other];
        if (taken && (text_equal(path, taken) || path_same_file(path, taken))) {
            return error_set(error, ERROR_INPUT, "%s and %s both name %s", flags[other].name,
                             flags[form].name, path);
        }
    }
    return true;
}

static bool write_form(Form form, const char *path, const json_t *documents, Error *error)
{
    json_t *results = documents_results(documents);
    char *text = NULL;
    switch (form) {
    case FORM_PAGE: text = report_page(documents); break;
    case FORM_JUNIT: text = report_junit(results); break;
    default: text = report_sarif(results); break;
    }
    json_decref(results);
    if (!write_output(path, text, error)) {
        return false;
    }
    if (!is_standard_output(path)) {
        fprintf(stderr, "wrote %s\n", path);
    }
    return true;
}

int command_report(Arena *arena, char **arguments)
{
    Settings settings = {0};
    Parsed parsed;
    if (!flags_parse(arena, &syntax, arguments, &settings, &parsed)) {
        return parsed.exit_code;
    }
    for (char **word = parsed.rest; word && *word; word++) {
        *ARENA_PUSH(arena, parsed.words, parsed.word_count) = *word;
    }
    if (parsed.word_count == 0) {
        return cli_wrong_call("expected a result or a run: kernvet report INPUT...");
    }
    const char **paths = settings.paths;
    if (!paths[FORM_PAGE] && !paths[FORM_JUNIT] && !paths[FORM_SARIF]) {
        paths[FORM_PAGE] = "report.html";
    }
    json_t *documents = json_array();
    Error error;
    bool done = true;
    for (Form form = 0; done && form < FORM_COUNT; form++) {
        done = check_path(&settings, form, &parsed, &error);
    }
    for (size_t i = 0; done && i < parsed.word_count; i++) {
        done = documents_read(documents, parsed.words[i], &error);
    }
    for (Form form = 0; done && form < FORM_COUNT; form++) {
        done = !paths[form] || write_form(form, paths[form], documents, &error);
    }
    json_decref(documents);
    return done ? EXIT_SUCCESS : cli_fail(&error);
}
