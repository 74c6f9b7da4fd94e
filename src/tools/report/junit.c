/* JUnit XML: a test case for each result. What is neither accepted nor rejected is an error. */
#include "tools/report/documents.h"

#include "tools/report/fields.h"
#include "tools/report/markup.h"
#include "tools/report/stated.h"

static size_t count_verdicts(const json_t *results, const char *verdict)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(results); i++) {
        count += field_is(json_array_get(results, i), "verdict", verdict);
    }
    return count;
}

static void add_output(Markup *xml, const json_t *result)
{
    markup_add(xml, "      <system-out>%s\n", describe_verdict(&xml->arena, result));
    const char *stated = stated_lines(&xml->arena, result);
    markup_add(xml, "%s%s", stated, *stated ? "\n" : "");
    const json_t *checks = field(result, "checks");
    for (size_t i = 0; i < json_array_size(checks); i++) {
        const json_t *check = json_array_get(checks, i);
        markup_add(xml, "%s %s: %s\n", field_text(check, "status"), field_text(check, "name"),
                   field_text(check, "message"));
    }
    markup_add(xml, "%s</system-out>\n", describe_command(&xml->arena, result));
}

static void add_case(Markup *xml, const json_t *result)
{
    Arena *arena = &xml->arena;
    const char *problem = describe_problem(arena, result);
    markup_add(xml, "    <testcase classname=\"%s\" name=\"%s\"", *problem ? problem : "kernvet",
               describe_name(arena, result));
    if (field(result, "candidate")) {
        markup_add(xml, " file=\"%s\"", field_text(result, "candidate"));
    }
    markup_add(xml, ">\n");
    if (!field_is(result, "verdict", "accepted")) {
        bool rejected = field_is(result, "verdict", "rejected");
        const char *element = rejected ? "failure" : "error";
        const char *cause = field_text(result, rejected ? "failure.check" : "undecided.cause");
        markup_add(xml, "      <%s type=\"%s\" message=\"%s\">%s</%s>\n", element,
                   field(result, "error") ? "error" : cause, describe_verdict(arena, result),
                   describe_cause(arena, result), element);
    }
    add_output(xml, result);
    markup_add(xml, "    </testcase>\n");
}

char *report_junit(const json_t *results)
{
    Markup xml;
    if (!markup_open(&xml)) {
        return NULL;
    }
    size_t tests = json_array_size(results);
    size_t failures = count_verdicts(results, "rejected");
    size_t errors = tests - failures - count_verdicts(results, "accepted");
    markup_add(&xml,
               "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
               "<testsuites tests=\"%zu\" failures=\"%zu\" errors=\"%zu\">\n"
               "  <testsuite name=\"kernvet\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\">\n",
               tests, failures, errors, tests, failures, errors);
    for (size_t i = 0; i < tests; i++) {
        add_case(&xml, json_array_get(results, i));
    }
    markup_add(&xml, "  </testsuite>\n</testsuites>\n");
    return markup_close(&xml);
}
