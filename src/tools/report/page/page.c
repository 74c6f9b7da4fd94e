/* The page around one document, or a list of many. */
#include "tools/report/page/page.h"

#include "tools/report/documents.h"

static void add_document(Markup *page, const json_t *document)
{
    if (document_is_profile(document)) {
        page_profile(page, document);
    } else {
        (document_is_run(document) ? page_run : page_result)(page, document);
    }
    arena_free(&page->arena);
}

static void add_list(Markup *page, const json_t *documents, const json_t *results)
{
    size_t count = json_array_size(results);
    size_t accepted = 0;
    size_t rejected = 0;
    for (size_t i = 0; i < count; i++) {
        accepted += field_is(json_array_get(results, i), "verdict", "accepted");
        rejected += field_is(json_array_get(results, i), "verdict", "rejected");
    }
    const char *tone_otherwise = accepted == count ? "good" : "doubt";
    markup_add(page,
               "<header class=\"%s\"><p>%zu results</p>"
               "<h1>%zu accepted, %zu rejected, %zu not judged</h1></header>\n<section>\n",
               rejected > 0 ? "bad" : tone_otherwise, count, accepted, rejected,
               count - accepted - rejected);
    for (size_t i = 0; i < count; i++) {
        const json_t *result = json_array_get(results, i);
        markup_add(page,
                   "<details class=\"entry\"><summary><b>%s</b> <span class=\"quiet\">%s</span> "
                   "&nbsp; <span class=\"%s\">%s</span></summary>\n",
                   describe_name(&page->arena, result), describe_problem(&page->arena, result),
                   verdict_tone(result), describe_verdict(&page->arena, result));
        add_document(page, json_array_get(documents, i));
        markup_add(page, "</details>\n");
    }
    markup_add(page, "</section>\n");
}

char *report_page(const json_t *documents)
{
    Markup page;
    if (!markup_open(&page)) {
        return NULL;
    }
    json_t *results = documents_results(documents);
    bool single = json_array_size(documents) == 1;
    /* The policy is a second defence: should text ever get through as markup, it can do nothing. */
    markup_add(&page,
               "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
               "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
               "style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'\">\n"
               "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
               "<title>kernvet: %s</title>\n",
               single ? describe_name(&page.arena, json_array_get(results, 0)) : "results");
    page_style(&page);
    markup_add(&page, "</head><body><main>\n");
    if (single) {
        add_document(&page, json_array_get(documents, 0));
    } else {
        add_list(&page, documents, results);
    }
    markup_add(&page,
               "<footer>kernvet %s. An acceptance is evidence from the cases that ran, not a "
               "proof.</footer>\n</main></body></html>\n",
               KERNVET_VERSION);
    json_decref(results);
    return markup_close(&page);
}
