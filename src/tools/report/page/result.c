/* One result. */
#include "tools/report/page/page.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "tools/report/documents.h"
#include "tools/report/stated.h"

#include <string.h>

enum { MAX_SOURCE_BYTES = 1 << 22 };

const char *verdict_tone(const json_t *result)
{
    if (field_is(result, "verdict", "accepted")) {
        return "good";
    }
    return field_is(result, "verdict", "rejected") ? "bad" : "doubt";
}

static void add_excerpt(Markup *page, const json_t *failure)
{
    const json_t *lines = field(failure, "excerpt.lines");
    if (json_array_size(lines) == 0) {
        return;
    }
    markup_add(page, "<table class=\"code excerpt\">\n");
    for (size_t i = 0; i < json_array_size(lines); i++) {
        double number = field_number(failure, "excerpt.first_line") + (double)i;
        markup_add(page, "<tr class=\"%s\"><td>%.0f<td>%s\n",
                   number == field_number(failure, "line") ? "failing" : "", number,
                   field_text(json_array_get(lines, i), ""));
    }
    markup_add(page, "</table>\n");
}

void page_failure(Markup *page, const json_t *result)
{
    if (field_is(result, "verdict", "accepted")) {
        return;
    }
    const json_t *failure = field(result, "failure");
    const char *cause = describe_cause(&page->arena, result);
    size_t length = strcspn(cause, "\n");
    markup_add(page, "<section class=\"failure\"><h2>%s</h2><pre>%s</pre>\n",
               arena_copy_text(&page->arena, cause, length),
               cause + length + (cause[length] == '\n'));
    add_excerpt(page, failure);
    const json_t *first = field(failure, "first_map");
    const json_t *smallest = field(failure, "map");
    markup_add(page, "<div class=\"figures\">");
    if (!json_equal(first, smallest)) {
        page_map(page, first, "The first failing case");
    }
    page_map(page, smallest, first ? "The smallest case" : "The failing case");
    markup_add(page, "</div></section>\n");
}

static void add_check(Markup *page, const json_t *check, const char *name, const char *message)
{
    static const struct {
        const char *status;
        const char *symbol;
        const char *tone;
    } looks[] = {
        {"pass", "✓", "good"}, {"fail", "✗", "bad"}, {"warn", "!", "doubt"}, {"", "–", "quiet"}};
    size_t look = 0;
    while (look + 1 < COUNT_OF(looks) && !field_is(check, "status", looks[look].status)) {
        look++;
    }
    double cases = field_number(check, "cases");
    const char *count = "";
    if (cases > 0) {
        count = arena_format(&page->arena, "%.0f case%s", cases, cases > 1 ? "s" : "");
    }
    markup_add(page,
               "<tr><td class=\"%s\">%s %s<th>%s<td class=\"quiet\">%s<td class=\"%s\">%s</tr>\n",
               looks[look].tone, looks[look].symbol, field_text(check, "status"), name, count,
               *looks[look].status ? "" : "quiet", message);
}

void page_checks(Markup *page, const json_t *result)
{
    const json_t *checks = field(result, "checks");
    const json_t *lints = field(result, "lint");
    if (json_array_size(checks) == 0) {
        return;
    }
    markup_add(page, "<section><h2>Checks</h2><table class=\"list checks\">\n");
    for (size_t i = 0; i < json_array_size(lints); i++) {
        const json_t *lint = json_array_get(lints, i);
        if (field_is(lint, "status", "warn")) {
            add_check(page, lint, "problem", field_text(lint, "message"));
        }
    }
    for (size_t i = 0; i < json_array_size(checks); i++) {
        const json_t *check = json_array_get(checks, i);
        const char *name = field_text(check, "name");
        const char *message = field_text(check, "message");
        bool shown_above = field_is(result, "failure.check", name);
        size_t length = shown_above ? strcspn(message, "\n") : strlen(message);
        add_check(page, check, name, arena_copy_text(&page->arena, message, length));
    }
    markup_add(page, "</table></section>\n");
}

static void add_fact(Markup *page, const char *name, const char *value)
{
    if (*value) {
        markup_add(page, "<tr><th>%s<td>%s</tr>\n", name, value);
    }
}

static void add_measurements(Markup *page, const json_t *result)
{
    Arena *arena = &page->arena;
    const json_t *work = field(result, "work");
    if (json_is_true(field(work, "measured"))) {
        add_fact(page, "work",
                 arena_format(arena,
                              "%.0f FLOP (the least is %.0f); %.0f bytes read and %.0f written "
                              "(the least is %.0f in all), at %s",
                              field_number(work, "flops"), field_number(work, "min_flops"),
                              field_number(work, "bytes_read"), field_number(work, "bytes_written"),
                              field_number(work, "min_bytes"),
                              describe_axes(arena, field(work, "axes"))));
    }
    if (json_is_true(field(result, "coverage.measured"))) {
        add_fact(page, "coverage",
                 arena_format(arena, "%.0f of %.0f statements ran",
                              field_number(result, "coverage.statements_run"),
                              field_number(result, "coverage.statements")));
    }
    if (field_is(result, "bound.kind", "tolerance")) {
        add_fact(page, "bound",
                 arena_format(arena, "not derived, but given: atol %g, rtol %g",
                              field_number(result, "bound.atol"),
                              field_number(result, "bound.rtol")));
    }
}

void page_record(Markup *page, const json_t *result)
{
    Arena *arena = &page->arena;
    markup_add(page, "<section><h2>Record</h2><table class=\"list\">\n");
    add_fact(page, "problem", field_text(result, "problem"));
    add_fact(page, "given", field_join(arena, field(result, "declarations"), "\n"));
    add_fact(page, "try --declare",
             field_join(arena, field(result, "failure.counterexample.declare"), "\n"));
    add_fact(page, "baseline", field_text(result, "speed.baseline"));
    add_measurements(page, result);
    add_fact(page, "compiler", field_text(result, "provenance.compiler"));
    add_fact(page, "sandbox lacked", field_join(arena, field(result, "sandbox.missing"), ", "));
    add_fact(page, "source SHA-256", field_text(result, "provenance.source_sha256"));
    add_fact(page, "again", describe_command(arena, result));
    markup_add(page, "</table></section>\n");
}

/* By its hash: the file may have changed since, and a stranger's result may name any file. */
static const char *read_unchanged(Arena *arena, const json_t *result, const char *path_field,
                                  const char *hash_field)
{
    const char *folders[] = {field_text(result, "replay.folder"), "."};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        size_t size = 0;
        const char *bytes =
            file_read(arena, path_join(arena, folders[i], field_text(result, path_field)),
                      MAX_SOURCE_BYTES, &size, &(Error){0});
        Hash hash = bytes ? hash_bytes(bytes, size) : (Hash){""};
        if (bytes && field_is(result, hash_field, hash.text)) {
            return text_for_display(arena, bytes, size);
        }
    }
    return NULL;
}

static void add_change(Markup *page, const json_t *result)
{
    if (!field(result, "speed.baseline_sha256")) {
        return;
    }
    Arena arena = {0};
    const char *before = read_unchanged(&arena, result, "speed.baseline", "speed.baseline_sha256");
    const char *after = read_unchanged(&arena, result, "candidate", "provenance.source_sha256");
    markup_add(page, "<section><h2>From %s to %s</h2>\n",
               path_name(field_text(result, "speed.baseline")),
               path_name(field_text(result, "candidate")));
    if (before && after) {
        page_diff(page, before, after);
    } else {
        markup_add(page, "<p class=\"quiet\">No diff: the %s has changed or moved since.</p>\n",
                   after ? "baseline" : "candidate");
    }
    markup_add(page, "</section>\n");
    arena_free(&arena);
}

static void add_stated_shapes(Markup *page, const json_t *result)
{
    const char *tone = *stated_remark(&page->arena, result) ? "doubt" : "quiet";
    for (const char *line = stated_lines(&page->arena, result); *line;) {
        size_t length = strcspn(line, "\n");
        markup_add(page, "<p class=\"%s\">%s</p>", tone,
                   arena_copy_text(&page->arena, line, length));
        line += length + (line[length] == '\n');
    }
}

/* Only a gain shares the colour of an acceptance. */
static void add_header(Markup *page, const json_t *result)
{
    Arena *arena = &page->arena;
    const char *device = field_text(result, "device.name");
    const char *unchecked = field_join(arena, field(result, "unchecked"), ", ");
    const char *candidate = field_text(result, "candidate");
    const char *problem = describe_problem(arena, result);
    markup_add(page, "<header class=\"%s\"><p>%s%s%s%s%s</p>", verdict_tone(result),
               *candidate ? candidate : describe_name(arena, result), *problem ? " against " : "",
               problem, *device ? ", on " : "", device);
    if (field_is(result, "verdict", "accepted")) {
        markup_add(page,
                   "<h1>accepted, <span class=\"%s\">%s</span></h1><p class=\"doubt\">%s%s</p>",
                   field_is(result, "speed.decision", "faster") ? "good" : "quiet",
                   describe_speed(arena, field(result, "speed")), *unchecked ? "unchecked: " : "",
                   unchecked);
        add_stated_shapes(page, result);
    } else {
        markup_add(page, "<h1>%s</h1>", describe_verdict(arena, result));
    }
    markup_add(page, "</header>\n");
}

void page_result(Markup *page, const json_t *result)
{
    add_header(page, result);
    page_failure(page, result);
    page_speed(page, field(result, "speed"));
    page_checks(page, result);
    add_change(page, result);
    if (!field(result, "error")) {
        page_record(page, result);
    }
}
