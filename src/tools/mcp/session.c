#include "tools/mcp/session.h"

#include "base/text.h"
#include "tools/report/fields.h"

#include <stdlib.h>
#include <string.h>

#define RESERVED "io.modelcontextprotocol/"

enum {
    PARSE_ERROR = -32700,
    INVALID_REQUEST = -32600,
    METHOD_NOT_FOUND = -32601,
    INVALID_PARAMS = -32602,
    UNSUPPORTED_VERSION = -32022,
};

enum { MOST_CALLS = 256, CACHE_MILLISECONDS = 3600 * 1000 };

/* The first is stateless, and the others begin with `initialize`. */
static const char *const versions[] = {"2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26",
                                       "2024-11-05"};

static const char instructions[] =
    "kernvet judges rewrites of GPU and CPU kernels. Use verify after each change, and compare "
    "before claiming a speedup. Only 'accepted' is a pass and only 'faster' is a gain. Every call "
    "draws new shapes and values, so fix the cause of a rejection and not the case shown. "
    "With no GPU, profile estimates which kernel is faster, and says what to change.";

/* The only revision that has batches. */
static const char batching_version[] = "2025-03-26";

/* The responses to a batch go out together, when the last of its calls has ended. */
struct Replies {
    json_t *list;
    size_t holders;
};

/* Each function that sends takes over the reference to its last argument. */
static void write_line(Session *session, json_t *value)
{
    json_dumpf(value, session->output, JSON_COMPACT | JSON_REAL_PRECISION(15));
    fputc('\n', session->output);
    fflush(session->output);
    json_decref(value);
}

static void send(Session *session, json_t *message)
{
    json_object_set_new(message, "jsonrpc", json_string("2.0"));
    if (session->gathering) {
        json_array_append_new(session->gathering->list, message);
    } else {
        write_line(session, message);
    }
}

static Replies *hold_replies(Replies *replies)
{
    if (replies) {
        replies->holders++;
    }
    return replies;
}

/* A batch of notifications, or of cancelled calls, gets no answer at all. */
static void release_replies(Session *session, Replies *replies)
{
    if (!replies || --replies->holders > 0) {
        return;
    }
    if (json_array_size(replies->list) > 0) {
        write_line(session, json_incref(replies->list));
    }
    json_decref(replies->list);
    free(replies);
}

static void send_error(Session *session, const json_t *id, int code, const char *message,
                       json_t *data)
{
    char text[256];
    text_copy(text, sizeof text, message);
    text_sanitize(text, sizeof text);
    if (!id && session->takes_batches) {
        id = json_null(); /* as in plain JSON-RPC; later revisions leave it out */
    }
    send(session, json_pack("{s:O*, s:{s:i, s:s, s:o*}}", "id", id, "error", "code", code,
                            "message", text, "data", data));
}

static json_t *identity_json(void)
{
    return json_pack("{s:s, s:s}", "name", "kernvet", "version", KERNVET_VERSION);
}

static const json_t *reserved_field(const json_t *request, const char *key)
{
    return json_object_get(field(request, "params._meta"), key);
}

static bool is_stateless(const json_t *request)
{
    return field_is(reserved_field(request, RESERVED "protocolVersion"), "", versions[0]);
}

static void send_result(Session *session, const json_t *request, json_t *result)
{
    if (is_stateless(request)) {
        json_object_update_new(result, json_pack("{s:s, s:{s:o}}", "resultType", "complete",
                                                 "_meta", RESERVED "serverInfo", identity_json()));
    }
    send(session, json_pack("{s:O, s:o}", "id", field(request, "id"), "result", result));
}

static void send_cacheable(Session *session, const json_t *request, json_t *result)
{
    if (is_stateless(request)) {
        json_object_update_new(
            result, json_pack("{s:i, s:s}", "ttlMs", CACHE_MILLISECONDS, "cacheScope", "public"));
    }
    send_result(session, request, result);
}

static json_t *versions_json(void)
{
    json_t *list = json_array();
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        json_array_append_new(list, json_string(versions[i]));
    }
    return list;
}

static void initialize(Session *session, json_t *request)
{
    if (session->gathering) {
        send_error(session, field(request, "id"), INVALID_REQUEST,
                   "initialize cannot be part of a batch", NULL);
        return;
    }
    const char *version = versions[1];
    for (size_t i = 1; i < COUNT_OF(versions); i++) {
        version = field_is(request, "params.protocolVersion", versions[i]) ? versions[i] : version;
    }
    session->initialized = true;
    session->takes_batches = text_equal(version, batching_version);
    send_result(session, request,
                json_pack("{s:s, s:{s:{}}, s:o, s:s}", "protocolVersion", version, "capabilities",
                          "tools", "serverInfo", identity_json(), "instructions", instructions));
}

static void ping(Session *session, json_t *request)
{
    send_result(session, request, json_object());
}

static void discover(Session *session, json_t *request)
{
    send_cacheable(session, request,
                   json_pack("{s:o, s:{s:{}}, s:s}", "supportedVersions", versions_json(),
                             "capabilities", "tools", "instructions", instructions));
}

static void list_tools(Session *session, json_t *request)
{
    if (field(request, "params.cursor")) {
        send_error(session, field(request, "id"), INVALID_PARAMS, "there is only one page", NULL);
    } else {
        send_cacheable(session, request, json_pack("{s:o}", "tools", tools_json()));
    }
}

/* The link to the call that has this id, or else the last link, which is NULL. */
static Call **find_call(Session *session, const json_t *id, size_t *place)
{
    Call **link = &session->calls;
    for (*place = 0; *link && !json_equal(field((*link)->request, "id"), id); ++*place) {
        link = &(*link)->next;
    }
    return link;
}

/* `result` is NULL for a call that is never answered. */
static void end_call(Session *session, Call **link, json_t *result)
{
    Call *call = *link;
    json_t *request = json_incref(call->request);
    Replies *replies = call->replies;
    *link = call->next;
    call_free(call); /* first, since a client may end the server as soon as it has the answer */
    if (result) {
        session->gathering = replies;
        send_result(session, request, result);
        session->gathering = NULL;
    }
    release_replies(session, replies);
    json_decref(request);
}

static void call_tool(Session *session, json_t *request)
{
    const json_t *id = field(request, "id");
    const json_t *arguments = field(request, "params.arguments");
    Tool tool = tool_find(field_text(request, "params.name"));
    size_t waiting = 0;
    Call **link = find_call(session, id, &waiting);
    Error error;
    if (*link) {
        send_error(session, id, INVALID_REQUEST, "a call with this id is still running", NULL);
    } else if (tool == TOOL_COUNT) {
        send_error(session, id, INVALID_PARAMS,
                   "unknown tool; there are problems, lint, verify, compare and profile", NULL);
    } else if (arguments && !json_is_object(arguments)) {
        send_error(session, id, INVALID_PARAMS, "arguments must be an object", NULL);
    } else if (!tool_check(tool, arguments, &error)) {
        send_result(session, request, call_failure(&error));
    } else if (waiting >= MOST_CALLS) {
        error_format(&error, ERROR_RESOURCES, "%zu calls are waiting; try again later", waiting);
        send_result(session, request, call_failure(&error));
    } else {
        *link = allocate_zeroed(sizeof **link);
        **link = (Call){.request = json_incref(request),
                        .tool = tool,
                        .replies = hold_replies(session->gathering)};
    }
}

/* Answers the request itself if it is not to be served. */
static bool check_version(Session *session, const json_t *request)
{
    const json_t *id = field(request, "id");
    const json_t *version = reserved_field(request, RESERVED "protocolVersion");
    bool known = false;
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        known |= field_is(version, "", versions[i]);
    }
    if (json_is_string(version) && !known) {
        send_error(session, id, UNSUPPORTED_VERSION, "Unsupported protocol version",
                   json_pack("{s:o, s:O}", "supported", versions_json(), "requested", version));
        return false;
    }
    bool complete = is_stateless(request)
                        ? json_is_object(reserved_field(request, RESERVED "clientCapabilities"))
                        : session->initialized;
    if (!complete) {
        send_error(session, id, INVALID_PARAMS,
                   "_meta needs " RESERVED "protocolVersion and " RESERVED
                   "clientCapabilities; an earlier version begins with initialize",
                   NULL);
    }
    return complete;
}

static void handle_request(Session *session, json_t *request)
{
    static const struct {
        const char *name;
        void (*handle)(Session *, json_t *);
        bool versioned;
    } methods[] = {
        {"initialize", initialize, false},   {"ping", ping, false},
        {"server/discover", discover, true}, {"tools/list", list_tools, true},
        {"tools/call", call_tool, true},
    };
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        if (field_is(request, "method", methods[i].name)) {
            if (!methods[i].versioned || check_version(session, request)) {
                methods[i].handle(session, request);
            }
            return;
        }
    }
    send_error(session, field(request, "id"), METHOD_NOT_FOUND, "Method not found", NULL);
}

static void handle_notification(Session *session, const json_t *message)
{
    Call **link = find_call(session, field(message, "params.requestId"), &(size_t){0});
    if (*link && field_is(message, "method", "notifications/cancelled")) {
        end_call(session, link, NULL);
    }
}

static void handle_message(Session *session, json_t *message)
{
    const json_t *id = json_object_get(message, "id");
    bool has_valid_id = json_is_string(id) || json_is_integer(id);
    bool has_method = json_is_string(json_object_get(message, "method"));
    if (!has_method && (json_object_get(message, "result") || json_object_get(message, "error"))) {
        return; /* a response, though nothing was asked */
    }
    if (!has_method || !field_is(message, "jsonrpc", "2.0") || (id && !has_valid_id)) {
        send_error(session, has_valid_id ? id : NULL, INVALID_REQUEST, "not a JSON-RPC 2.0 request",
                   NULL);
    } else if (id) {
        handle_request(session, message);
    } else {
        handle_notification(session, message);
    }
}

static void handle_batch(Session *session, const json_t *batch)
{
    if (!session->takes_batches) {
        send_error(session, NULL, INVALID_REQUEST,
                   "a batch needs a session that was initialized as 2025-03-26", NULL);
        return;
    }
    Replies *replies = allocate_zeroed(sizeof *replies);
    replies->list = json_array();
    session->gathering = hold_replies(replies);
    for (size_t i = 0; i < json_array_size(batch); i++) {
        handle_message(session, json_array_get(batch, i));
    }
    session->gathering = NULL;
    release_replies(session, replies);
}

static void handle_line(Session *session, const char *line, size_t length)
{
    size_t start = 0;
    while (start < length && (line[start] == ' ' || line[start] == '\r')) {
        start++;
    }
    if (start == length) {
        return;
    }
    json_error_t syntax;
    json_t *message =
        json_loadb(line + start, length - start, JSON_DECODE_ANY | JSON_ALLOW_NUL, &syntax);
    if (json_array_size(message) > 0) {
        handle_batch(session, message);
    } else if (message) {
        handle_message(session, message);
    } else {
        send_error(session, NULL, PARSE_ERROR, syntax.text, NULL);
    }
    json_decref(message);
}

void session_receive(Session *session, const char *line, size_t length)
{
    Arena arena = {0};
    const char *text = text_decode(&arena, line, &length);
    handle_line(session, text, length);
    arena_free(&arena);
}

void session_refuse(Session *session, const char *reason)
{
    send_error(session, NULL, INVALID_REQUEST, reason, NULL);
}

/* Its result, or NULL if it is still waiting or running. */
static json_t *advance_call(Session *session, Call *call, bool may_start)
{
    Error error;
    if (may_start && call->process.id == 0 && !call_start(call, session->verify_flags, &error)) {
        return call_failure(&error);
    }
    bool ended = call->process.id != 0 && process_wait(&call->process, 0);
    json_t *progress = call_progress(call);
    if (progress) {
        send(session,
             json_pack("{s:s, s:o}", "method", "notifications/progress", "params", progress));
    }
    return ended ? call_result(call) : NULL;
}

/* Kernels are judged one at a time, so that no call disturbs another's timing. */
void session_advance(Session *session)
{
    bool busy = false;
    for (Call **link = &session->calls; *link;) {
        Call *call = *link;
        json_t *result = advance_call(session, call, !busy || call->tool == TOOL_PROBLEMS);
        if (result) {
            end_call(session, link, result);
        } else {
            busy |= call->tool != TOOL_PROBLEMS;
            link = &call->next;
        }
    }
}

void session_end(Session *session)
{
    while (session->calls) {
        end_call(session, &session->calls, NULL);
    }
}
