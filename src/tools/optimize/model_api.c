#include "tools/optimize/model_api.h"

#include "base/text.h"
#include "tools/history/record.h"

#include <math.h>
#include <string.h>

/* A string, or a list of blocks of which those that are not text hold a model's thinking. */
static const char *join_text(Arena *arena, const json_t *content)
{
    if (json_is_string(content)) {
        return arena_format(arena, "%s", json_string_value(content));
    }
    size_t size = 1;
    for (size_t i = 0; i < json_array_size(content); i++) {
        size += strlen(field_text(json_array_get(content, i), "text"));
    }
    char *text = arena_allocate(arena, size);
    char *end = text;
    for (size_t i = 0; i < json_array_size(content); i++) {
        const json_t *block = json_array_get(content, i);
        if (text_equal(field_text(block, "type"), "text")) {
            end = stpcpy(end, field_text(block, "text"));
        }
    }
    return text;
}

static int64_t count_at(const json_t *body, const char *path)
{
    return (int64_t)fmin(fmax(record_number(body, path), 0), INT32_MAX);
}

static bool read_chat_completion(Arena *arena, const json_t *body, Answer *answer)
{
    const json_t *choice = json_array_get(json_object_get(body, "choices"), 0);
    const char *reason = field_text(choice, "finish_reason");
    bool refused = *field_text(choice, "message.refusal") || text_equal(reason, "content_filter");
    *answer = (Answer){.text = join_text(arena, field(choice, "message.content")),
                       .failure = refused ? "the model refused to answer" : NULL,
                       .truncated = text_equal(reason, "length"),
                       .input_tokens = count_at(body, "usage.prompt_tokens"),
                       .output_tokens = count_at(body, "usage.completion_tokens")};
    answer->has_usage = answer->input_tokens + answer->output_tokens > 0;
    return json_is_object(json_object_get(choice, "message"));
}

static bool read_message(Arena *arena, const json_t *body, Answer *answer)
{
    const char *reason = field_text(body, "stop_reason");
    *answer =
        (Answer){.text = join_text(arena, json_object_get(body, "content")),
                 .failure = text_equal(reason, "refusal") ? "the model refused to answer" : NULL,
                 .truncated = text_equal(reason, "max_tokens") ||
                              text_equal(reason, "model_context_window_exceeded"),
                 .input_tokens = count_at(body, "usage.input_tokens") +
                                 count_at(body, "usage.cache_creation_input_tokens") +
                                 count_at(body, "usage.cache_read_input_tokens"),
                 .output_tokens = count_at(body, "usage.output_tokens")};
    answer->has_usage = answer->input_tokens + answer->output_tokens > 0;
    return json_is_array(json_object_get(body, "content"));
}

static const ModelApi apis[] = {
    {.name = "openai",
     .key_variable = "OPENAI_API_KEY",
     .url_variable = "OPENAI_BASE_URL",
     .default_url = "https://api.openai.com/v1",
     .path = "/chat/completions",
     .base_has_version = true,
     .key_header = "Authorization: Bearer ",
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
    return field_is(body, "error.type", "insufficient_quota") ||
           text_equal(code, "insufficient_quota") || text_equal(code, "credit_balance_exhausted") ||
           text_ends_with(code, "_spend_limit_exceeded") ||
           text_ends_with(code, "_usage_limit_exceeded") ||
           text_ends_with(field_text(body, "error.details.error_code"), "_spend_limit_reached");
}
