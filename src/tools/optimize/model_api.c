#include "tools/optimize/model_api.h"

#include "base/text.h"
#include "tools/history/record.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

static void add_text(Arena *arena, const char *text, Reply *reply)
{
    if (*text) {
        words_add(arena, &reply->text, arena_copy_text(arena, text, strlen(text)));
    }
}

/* A block of content, or a stream's addition to one. */
static void add_block(Arena *arena, const json_t *block, Reply *reply)
{
    if (field_is(block, "type", "text") || field_is(block, "type", "text_delta")) {
        add_text(arena, field_text(block, "text"), reply);
    }
    reply->thinking_bytes += strlen(field_text(block, "thinking"));
}

/* A string, or a list of blocks. */
static void add_content(Arena *arena, const json_t *content, Reply *reply)
{
    add_text(arena, field_text(content, ""), reply);
    for (size_t i = 0; i < json_array_size(content); i++) {
        add_block(arena, json_array_get(content, i), reply);
    }
}

/* Of two ends, the worse one stands. */
static void note_end(Reply *reply, const char *reason)
{
    static const struct {
        const char *reason;
        ReplyEnd end;
    } ends[] = {{"", REPLY_OPEN},
                {"length", REPLY_TRUNCATED},
                {"max_tokens", REPLY_TRUNCATED},
                {"model_length", REPLY_TRUNCATED},
                {"model_context_window_exceeded", REPLY_TRUNCATED},
                {"content_filter", REPLY_REFUSED},
                {"refusal", REPLY_REFUSED},
                {"error", REPLY_FAILED},
                {"abort", REPLY_FAILED},
                {"insufficient_system_resource", REPLY_FAILED}};
    ReplyEnd end = REPLY_WHOLE;
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        end = text_equal(reason, ends[i].reason) ? ends[i].end : end;
    }
    reply->end = MAX(reply->end, end);
}

static int64_t count_at(const json_t *body, const char *path)
{
    return (int64_t)fmin(fmax(record_number(body, path), 0), INT32_MAX);
}

/* A stream's counts are totals so far. */
static void note_tokens(Reply *reply, int64_t input, int64_t output)
{
    reply->tokens.input = MAX(reply->tokens.input, input);
    reply->tokens.output = MAX(reply->tokens.output, output);
    reply->has_counted |= reply->end != REPLY_OPEN && input + output > 0;
}

static void read_chat_completion(Arena *arena, const json_t *part, Reply *reply)
{
    const json_t *choice = field(part, "choices.0");
    const json_t *whole = field(choice, "message");
    const json_t *message = whole ? whole : field(choice, "delta");
    add_content(arena, field(message, "content"), reply);
    reply->thinking_bytes += MAX(strlen(field_text(message, "reasoning_content")),
                                 strlen(field_text(message, "reasoning")));
    note_end(reply, field_text(choice, "finish_reason"));
    note_end(reply, json_is_object(whole) ? "stop" : "");
    note_end(reply, *field_text(message, "refusal") ? "refusal" : "");
    note_tokens(reply, count_at(part, "usage.prompt_tokens"),
                count_at(part, "usage.completion_tokens"));
}

/* A stream begins with an empty message, and its other events add to that. */
static void read_message(Arena *arena, const json_t *part, Reply *reply)
{
    const json_t *content = json_object_get(part, "content");
    add_content(arena, content, reply);
    add_block(arena, field(part, "content_block"), reply);
    add_block(arena, field(part, "delta"), reply);
    note_end(reply, field_text(part, "stop_reason"));
    note_end(reply, field_text(part, "delta.stop_reason"));
    note_end(reply, json_is_array(content) ? "end_turn" : "");
    const json_t *usage =
        field(part, field_is(part, "type", "message_start") ? "message.usage" : "usage");
    note_tokens(reply,
                count_at(usage, "input_tokens") + count_at(usage, "cache_creation_input_tokens") +
                    count_at(usage, "cache_read_input_tokens"),
                count_at(usage, "output_tokens"));
}

static const ModelApi apis[] = {
    {.name = "openai",
     .key_variable = "OPENAI_API_KEY",
     .url_variable = "OPENAI_BASE_URL",
     .default_url = "https://api.openai.com/v1",
     .path = "/chat/completions",
     .base_has_version = true,
     .key_header = "Authorization: Bearer ",
     .streams_usage_if_asked = true,
     .read = read_chat_completion},
    {.name = "anthropic",
     .key_variable = "ANTHROPIC_API_KEY",
     .url_variable = "ANTHROPIC_BASE_URL",
     .default_url = "https://api.anthropic.com",
     .path = "/messages",
     .key_header = "x-api-key: ",
     .version_header = "anthropic-version: 2023-06-01",
     .default_max_tokens = 16384,
     .read = read_message},
};

const ModelApi *model_api_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(apis); i++) {
        if (text_equal(name, apis[i].name)) {
            return &apis[i];
        }
    }
    return NULL;
}

const char *model_api_url(Arena *arena, const ModelApi *api, const char *base)
{
    size_t length = strcspn(base, "?");
    const char *query = base + length;
    while (length > 0 && base[length - 1] == '/') {
        length--;
    }
    base = arena_copy_text(arena, base, length);
    if (text_ends_with(base, api->path)) {
        return arena_format(arena, "%s%s", base, query);
    }
    const char *host = strstr(base, "://");
    bool has_path = host && strchr(host + strlen("://"), '/');
    bool has_version = text_ends_with(base, "/v1") || (api->base_has_version && has_path);
    return arena_format(arena, "%s%s%s%s", base, has_version ? "" : "/v1", api->path, query);
}

const json_t *model_error_holder(const json_t *body)
{
    if (field(body, "choices.0.error")) {
        return field(body, "choices.0");
    }
    return json_is_object(body) && field(body, "error") ? body : NULL;
}

const char *model_error_message(const json_t *body)
{
    static const char *const places[] = {"error.message", "error", "message", "detail"};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (*field_text(body, places[i])) {
            return field_text(body, places[i]);
        }
    }
    return NULL;
}

/* OpenAI has a code for each kind of limit, and does not promise the type along with it. */
bool model_error_is_quota(const json_t *body)
{
    const char *code = field_text(body, "error.code");
    return field_number(body, "error.code") == 402 ||
           field_is(body, "error.type", "insufficient_quota") ||
           text_equal(code, "insufficient_quota") || text_equal(code, "credit_balance_exhausted") ||
           text_ends_with(code, "_spend_limit_exceeded") ||
           text_ends_with(code, "_usage_limit_exceeded") ||
           text_ends_with(field_text(body, "error.details.error_code"), "_spend_limit_reached");
}
