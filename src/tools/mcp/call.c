#include "tools/mcp/call.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "judge/result/result.h"
#include "tools/child/child.h"
#include "tools/report/fields.h"

#include <stdlib.h>
#include <string.h>

/* A problem with thousands of arguments would fill a model's context, so listings are abridged. */
enum { LOG_BYTES = 1 << 22, LISTING_BYTES = 1 << 15, ERROR_BYTES = 2048 };

/* A client may take silence for a hang, and one check can run for minutes. */
#define HEARTBEAT_SECONDS 5.0

bool call_start(Call *call, char **verify_flags, Error *error)
{
    Arena *arena = &call->arena;
    Words command = {0};
    /* Not by its name: after a rebuild or an upgrade, that is another program or none. */
    words_add(arena, &command, "/proc/self/exe");
    call->folder = child_folder_create(arena, "mcp", error);
    if (!call->folder || !tool_command(arena, call->tool, field(call->request, "params.arguments"),
                                       verify_flags, call->folder, &command, error)) {
        return false;
    }
    words_add(arena, &command, NULL);
    call->reported_at = 0;
    const char *settings[] = {child_news_setting(arena, call->folder), NULL};
    ProcessOptions options = {.arguments = command.items, .environment = settings};
    return process_start(&call->process, &options, error);
}

static const char *describe_activity(const Call *call)
{
    if (call->process.id == 0) {
        return "waiting for an earlier call";
    }
    if (call->tool < TOOL_VERIFY || call->tool == TOOL_PROFILE) {
        return "running";
    }
    if (call->checks_done < CHECK_TIMED_OUTPUTS) {
        return check_name((CheckId)call->checks_done);
    }
    return call->checks_done < CHECK_COUNT && call->tool == TOOL_COMPARE ? "timing" : "finishing";
}

json_t *call_progress(Call *call)
{
    const json_t *token = field(call->request, "params._meta.progressToken");
    if (!json_is_string(token) && !json_is_integer(token)) {
        return NULL;
    }
    bool counted = call->process.id != 0 && call->tool >= TOOL_VERIFY;
    size_t done = counted ? child_news(call->folder).checks_done : 0;
    if (done == call->checks_done && clock_seconds() < call->reported_at + HEARTBEAT_SECONDS) {
        return NULL;
    }
    call->reports = done == call->checks_done ? call->reports : 0;
    call->checks_done = done;
    call->reported_at = clock_seconds();
    /* It has to rise every time, yet stay short of the next check. */
    double progress = (double)done + call->reports / (call->reports + 10.0);
    call->reports++;
    return json_pack("{s:O, s:f, s:i, s:s}", "progressToken", token, "progress", progress, "total",
                     CHECK_COUNT + 1, "message", describe_activity(call));
}

static json_t *text_result(const char *text, bool failed)
{
    return json_pack("{s:[{s:s, s:o}], s:b}", "content", "type", "text", "text", text_json(text),
                     "isError", failed);
}

json_t *call_failure(const Error *error)
{
    return text_result(error->message, true);
}

/* The folder will be gone, and means nothing to the model. */
static char *without_folder(Call *call, const char *answer)
{
    const char *prefix = arena_format(&call->arena, "%s/", call->folder);
    size_t length = strlen(prefix);
    char *text = arena_format(&call->arena, "%s", answer);
    for (char *at = text; (at = strstr(at, prefix));) {
        memmove(at, at + length, strlen(at + length) + 1);
    }
    return text;
}

static const char *explain_end(Call *call)
{
    ChildNews news = child_news(call->folder);
    if (news.error.kind != ERROR_NONE) {
        return child_describe_error(&call->arena, &news.error);
    }
    char log[ERROR_BYTES];
    char end[128];
    process_output(&call->process, true, log, sizeof log);
    process_describe_end(&call->process, end, sizeof end);
    return arena_format(&call->arena, "no verdict: kernvet %s\n%s", end, log);
}

json_t *call_result(Call *call)
{
    Arena *arena = &call->arena;
    if (call->tool == TOOL_PROBLEMS && process_succeeded(&call->process)) {
        char *listing = arena_allocate(arena, LOG_BYTES);
        process_output(&call->process, false, listing, LOG_BYTES);
        return text_result(text_abridge(arena, listing, LISTING_BYTES), false);
    }
    json_t *result = json_load_file(path_join(arena, call->folder, RESULT_FILE), 0, NULL);
    bool failed = !field(result, call->tool == TOOL_PROFILE ? "estimate" : "verdict");
    const char *answer = NULL;
    if (failed) {
        answer = explain_end(call);
    } else if (call->tool == TOOL_PROFILE) {
        answer = answer_profile(arena, result);
    } else if (call->tool == TOOL_LINT) {
        answer = answer_lint(arena, result);
    } else {
        answer = answer_verification(arena, result);
    }
    json_decref(result);
    return text_result(without_folder(call, answer), failed);
}

void call_free(Call *call)
{
    process_stop(&call->process);
    if (call->folder) {
        folder_remove(call->folder);
    }
    json_decref(call->request);
    arena_free(&call->arena);
    free(call);
}
