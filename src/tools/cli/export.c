/* kernvet export: results in a peer's format. */
#include "tools/cli/cli.h"

#include "base/file.h"
#include "base/text.h"
#include "tools/report/export.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    const char *format;
    const char *out;
    const char *workloads;
} Settings;

static const Flag flags[] = {
    {"--format", "NAME", "kernelbench (eval_results.json) or flashinfer (traces)", read_text,
     offsetof(Settings, format)},
    {"--out", "FILE", "where to write; - is standard output", read_text, offsetof(Settings, out)},
    {"--workloads", "FILE", "the definition's workloads, if not where its layout has them",
     read_text, offsetof(Settings, workloads)},
};

static const Syntax syntax = {
    "usage: kernvet export RESULTS... --format kernelbench|flashinfer --out FILE\n\n"
    "Writes results of 'verify --json' or of 'batch' as another benchmark records its own.",
    flags, COUNT_OF(flags)};

static bool is_kernelbench(const Settings *settings)
{
    return text_equal(settings->format, "kernelbench");
}

static bool check_call(const Settings *settings, const Parsed *parsed, Error *error)
{
    if (parsed->word_count == 0 || !settings->format || !settings->out) {
        return error_set(error, ERROR_INPUT,
                         "export takes results, --format and --out; try 'kernvet export --help'");
    }
    if (!is_kernelbench(settings) && !text_equal(settings->format, "flashinfer")) {
        return error_set(error, ERROR_INPUT, "--format takes kernelbench or flashinfer, not '%s'",
                         settings->format);
    }
    if (settings->workloads && is_kernelbench(settings)) {
        return error_set(error, ERROR_INPUT, "--workloads is for --format flashinfer");
    }
    for (size_t i = 0; i <= parsed->word_count; i++) {
        const char *input = i < parsed->word_count ? parsed->words[i] : settings->workloads;
        if (input && path_same_file(settings->out, input)) {
            return error_set(error, ERROR_INPUT, "--out would overwrite %s", input);
        }
    }
    return true;
}

static bool convert(Arena *arena, const Settings *settings, const Parsed *parsed, Export *export,
                    Error *error)
{
    Records results = {0};
    bool read = true;
    for (size_t i = 0; read && i < parsed->word_count; i++) {
        read = records_read_input(arena, parsed->words[i], &results, error);
    }
    bool converted = read && records_check(&results, error) &&
                     (is_kernelbench(settings)
                          ? export_kernelbench(arena, &results, export, error)
                          : export_flashinfer(arena, &results, settings->workloads, export, error));
    records_free(&results);
    return converted;
}

static void print_summary(const Settings *settings, const Export *export)
{
    bool keeps_all = is_kernelbench(settings);
    fprintf(stderr, "%s written: %zu\n", keeps_all ? "samples" : "traces", export->entries);
    if (export->untimed > 0) {
        fprintf(stderr, "accepted, but not timed as stated: %zu (%s)\n", export->untimed,
                keeps_all ? "runtime is -1" : "left out, since PASSED needs a time");
    }
    if (export->undecided > 0) {
        fprintf(stderr, "undecided: %zu (%s)\n", export->undecided,
                keeps_all ? "correctness is false" : "left out, since no status says so");
    }
}

int command_export(Arena *arena, char **arguments)
{
    Settings settings = {0};
    Parsed parsed;
    if (!flags_parse(arena, &syntax, arguments, &settings, &parsed)) {
        return parsed.exit_code;
    }
    Error error;
    Export export = {0};
    if (!check_call(&settings, &parsed, &error) ||
        !convert(arena, &settings, &parsed, &export, &error)) {
        free(export.text);
        return cli_fail(&error);
    }
    if (!write_output(settings.out, export.text, &error)) {
        return cli_fail(&error);
    }
    print_summary(&settings, &export);
    return EXIT_SUCCESS;
}
