/* A model behind an HTTP API as the proposer: the request, and when to send it again. */
#include "tools/optimize/proposer.h"

#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "tools/history/record.h"
#include "tools/optimize/fence.h"
#include "tools/optimize/http.h"
#include "tools/optimize/model_api.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* The delays of both providers' own clients. */
#define FIRST_DELAY_SECONDS 0.5
#define LONGEST_DELAY_SECONDS 8.0

enum { TICK_MICROSECONDS = 50000 };

/* What a limit of our own choosing may rise to. */
enum { HIGHEST_LIMIT = 64000 };

typedef struct {
    const ProposerOptions *options;
    const Secrets *secrets;
    const ModelApi *api;
    HttpClient *client;
    const char *url;
    const char *key_variable;
    const char *headers[4];
    const char *limit_field;
    int64_t limit;         /* on a reply's tokens; 0 for the server's own */
    int64_t proven_limit;  /* the last that the server took */
    int64_t highest_limit; /* to which it may be raised */
    bool streams;
    Random jitter;
} Model;

static const char *request_body(Arena *arena, const Model *model, const char *prompt)
{
    const ProposerOptions *options = model->options;
    json_t *body = json_pack("{s:o, s:[{s:s, s:o}]}", "model", record_text_json(options->model),
                             "messages", "role", "user", "content", record_text_json(prompt));
    if (model->limit > 0) {
        json_object_set_new(body, model->limit_field, json_integer(model->limit));
    }
    if (model->streams) {
        json_object_set_new(body, "stream", json_true());
    }
    if (model->streams && model->api->streams_usage_if_asked) {
        json_object_set_new(body, "stream_options", json_pack("{s:b}", "include_usage", true));
    }
    if (options->temperature >= 0) {
        json_object_set_new(body, "temperature", json_real(options->temperature));
    }
    size_t flags = JSON_COMPACT | JSON_REAL_PRECISION(8);
    size_t size = json_dumpb(body, NULL, 0, flags);
    char *text = arena_allocate(arena, size + 1);
    json_dumpb(body, text, size, flags);
    json_decref(body);
    return text;
}

typedef enum { TRY_ANSWERED, TRY_AGAIN, TRY_ANOTHER_WAY, TRY_NO_MORE } TryOutcome;

static bool is_transient(const HttpResponse *response, const json_t *body)
{
    long status = response->status;
    if (response->hopeless || model_error_is_quota(body)) {
        return false;
    }
    /* A success that holds no reply is a gateway's doing. */
    return response->server_retry
               ? response->server_retry > 0
               : status < 300 || status == 408 || status == 409 || status == 429 || status >= 500;
}

static void describe_failure(Arena *arena, const Model *model, const HttpResponse *response,
                             const json_t *body, ReplyEnd end, Error *error)
{
    long status = response->status;
    const char *said = response->trouble ? response->trouble : response->body;
    const char *what = "no answer from the model's server";
    if (status >= 300) {
        what = arena_format(arena, "the model's server says %ld", status);
    } else if (status != 0 && (end == REPLY_FAILED || response->is_stream)) {
        what = "the model's server broke its reply off";
        said = "it gives no reason";
    } else if (status != 0) {
        what = arena_format(arena, "not a reply of the %s API", model->api->name);
    }
    said = model_error_message(body) ? model_error_message(body) : said;
    bool is_mistake = !is_transient(response, body) && !model_error_is_quota(body) &&
                      status < 500 && status != 402 && status != 429;
    error_format(error, is_mistake ? ERROR_INPUT : ERROR_RESOURCES, "%s: %.500s", what,
                 secrets_hide(arena, model->secrets, said));
    if (*response->request_id) {
        text_append(error->message, sizeof error->message, " (request %s)",
                    secrets_hide(arena, model->secrets, response->request_id));
    }
    if (status == 401) {
        text_append(error->message, sizeof error->message, "; the key comes from %s",
                    model->key_variable);
    }
    text_sanitize(error->message, sizeof error->message);
}

/* Whether the server refuses something that was our own choice, and which we now do without. */
static bool changes_request(Model *model, const HttpResponse *response, const json_t *body)
{
    enum { BAD_REQUEST = 400, UNKNOWN_FIELD = 422 };
    static const char successor[] = "max_completion_tokens";
    /* OpenAI's newer models refuse max_tokens, and some other servers ignore its successor. */
    if (field_is(body, "error.code", "unsupported_parameter") &&
        field_is(body, "error.param", "max_tokens") && !text_equal(model->limit_field, successor)) {
        model->limit_field = successor;
        return true;
    }
    if (model->streams && (text_starts_with(field_text(body, "error.param"), "stream") ||
                           response->status == UNKNOWN_FIELD)) {
        model->streams = false;
        return true;
    }
    if (response->status == BAD_REQUEST && model->limit > model->proven_limit) {
        model->limit = model->highest_limit = model->proven_limit;
        return true;
    }
    return false;
}

/* Returns the part that tells of an error, if any does, for the caller to free. */
static json_t *read_part(Arena *arena, const Model *model, const char *text, Reply *reply)
{
    json_t *part = json_loads(text, JSON_ALLOW_NUL, NULL);
    model->api->read(arena, part, reply);
    json_t *holder = json_incref((json_t *)model_error_holder(part));
    reply->end = holder ? REPLY_FAILED : reply->end;
    json_decref(part);
    return holder;
}

/* A server may send one body though it was asked for a stream. Returns as read_part does. */
static json_t *read_response(Arena *arena, const Model *model, const HttpResponse *response,
                             Reply *reply)
{
    if (response->status >= 300) {
        return json_loads(response->body, JSON_ALLOW_NUL, NULL);
    }
    if (!response->is_stream) {
        return read_part(arena, model, response->body, reply);
    }
    json_t *failure = NULL;
    const char *rest = response->body;
    for (const char *data = NULL; !failure && (data = http_next_event(arena, &rest));) {
        if (text_equal(data, "[DONE]")) {
            reply->end = MAX(reply->end, REPLY_WHOLE);
        }
        failure = read_part(arena, model, data, reply);
    }
    return failure;
}

/* A server goes on with a reply that nobody waits for, and may have thought in silence. */
static void count_tokens(const Model *model, const Question *question, const HttpResponse *response,
                         const Reply *reply, Answer *answer)
{
    size_t bytes = strlen(answer->text) + reply->thinking_bytes;
    Tokens used = reply->tokens;
    bool has_worked = bytes > 0 || response->timed_out ||
                      (reply->end != REPLY_OPEN && reply->end != REPLY_FAILED);
    if (has_worked && !reply->has_counted) {
        Tokens guess = tokens_estimate(strlen(question->prompt), bytes);
        used.input = used.input ? used.input : guess.input;
        used.output = response->timed_out && bytes == 0 ? model->limit : guess.output;
        answer->tokens.estimated = true;
    }
    answer->tokens.input += used.input;
    answer->tokens.output += used.output;
}

/* For a reply that has ended. One that was all thinking is asked for again, with more room. */
static TryOutcome conclude(Model *model, const Reply *reply, Answer *answer, Error *error)
{
    const char *said = fence_after_thinking(answer->text);
    bool is_silent = !said[strspn(said, " \t\r\n")];
    model->proven_limit = model->limit;
    if (reply->end == REPLY_REFUSED) {
        answer->failure = answer->unfinished = "the model refused to answer";
    } else if (reply->end == REPLY_TRUNCATED && is_silent && model->limit < model->highest_limit) {
        model->limit = model->limit < HIGHEST_LIMIT / 2 ? HIGHEST_LIMIT / 2 : HIGHEST_LIMIT;
        error_format(error, ERROR_RESOURCES, "the model spent its limit of tokens on thinking");
        return TRY_ANOTHER_WAY;
    } else if (reply->end == REPLY_TRUNCATED) {
        answer->unfinished =
            is_silent ? "the model spent its limit of tokens on thinking; raise --max-tokens"
                      : "the reply was cut off at its limit of tokens; raise --max-tokens";
    } else if (is_silent && (*answer->text || reply->thinking_bytes > 0)) {
        answer->unfinished = "the reply has only thinking; ask for the code after it with --advice";
    }
    return TRY_ANSWERED;
}

static TryOutcome try_once(Model *model, Arena *arena, const Question *question, Answer *answer,
                           HttpResponse *response, Error *error)
{
    Arena scratch = {0}; /* a stream is a hundred times as long as its text */
    HttpRequest request = {model->url, model->headers,
                           request_body(&scratch, model, question->prompt),
                           fmin(model->options->timeout, question->deadline - clock_seconds())};
    if (!http_post(model->client, &scratch, &request, &question->watch, response, error)) {
        arena_free(&scratch);
        return TRY_NO_MORE;
    }
    Reply reply = {0};
    json_t *failure = read_response(&scratch, model, response, &reply);
    answer->text = words_join(arena, reply.text, "");
    count_tokens(model, question, response, &reply, answer);
    TryOutcome outcome = TRY_ANOTHER_WAY;
    if (reply.end != REPLY_OPEN && reply.end != REPLY_FAILED) {
        outcome = conclude(model, &reply, answer, error);
    } else {
        describe_failure(&scratch, model, response, failure, reply.end, error);
        if (!changes_request(model, response, failure)) {
            outcome = is_transient(response, failure) ? TRY_AGAIN : TRY_NO_MORE;
        }
    }
    json_decref(failure);
    arena_free(&scratch);
    response->body = response->trouble = NULL;
    return outcome;
}

/* `error` holds the failure that is being waited out. */
static bool wait_to_retry(Model *model, const Question *question, const HttpResponse *response,
                          int64_t retry, Error *error)
{
    double backoff = fmin(FIRST_DELAY_SECONDS * exp2((double)retry), LONGEST_DELAY_SECONDS);
    /* A date may be past only by our clock, and no wait at all would use up the tries at once. */
    double delay = response->retry_after > 0 ? response->retry_after
                                             : backoff * (1 - random_unit(&model->jitter) / 4);
    double until = clock_seconds() + delay;
    if (response->retry_after > fmin(model->options->timeout, HTTP_SILENT_SECONDS) ||
        until > question->deadline) {
        text_append(error->message, sizeof error->message,
                    "; the next try is due in %.0f s, which is longer than the time allowed",
                    ceil(delay));
        return false;
    }
    char activity[96];
    text_format(activity, sizeof activity, "trying again after %.1f s (%.60s)", delay,
                error->message);
    while (clock_seconds() < until) {
        if (!watch_goes_on(&question->watch, activity, error)) {
            return false;
        }
        usleep(TICK_MICROSECONDS);
    }
    return true;
}

static bool ask_model(void *state, Arena *arena, const Question *question, Answer *answer,
                      Error *error)
{
    Model *model = state;
    for (int64_t retries = 0;;) {
        HttpResponse response;
        TryOutcome outcome = try_once(model, arena, question, answer, &response, error);
        if (outcome == TRY_ANSWERED || outcome == TRY_NO_MORE) {
            return outcome == TRY_ANSWERED;
        }
        if (answer->tokens.input + answer->tokens.output >= question->tokens_left) {
            return false;
        }
        if (outcome == TRY_AGAIN && retries == model->options->retries) {
            text_append(error->message, sizeof error->message, " (try %" PRId64 " of %" PRId64 ")",
                        retries + 1, retries + 1);
            return false;
        }
        if (outcome == TRY_AGAIN && !wait_to_retry(model, question, &response, retries++, error)) {
            return false;
        }
    }
}

static bool is_printable(const char *key)
{
    while (*key > ' ' && *key < 0x7f) {
        key++;
    }
    return !*key;
}

/* A server of the user's own may need no key. */
static bool set_headers(Arena *arena, Model *model, bool needs_key, Error *error)
{
    const char *key = secrets_find(arena, model->secrets, model->key_variable);
    if (!key && needs_key) {
        return error_set(error, ERROR_INPUT,
                         "set %s to your key, or give the --base-url of a server that needs none",
                         model->options->key_variable ? "the variable that --api-key-env names"
                                                      : model->key_variable);
    }
    if (key && !is_printable(key)) {
        return error_set(error, ERROR_INPUT, "%s holds a character that no key has",
                         model->key_variable);
    }
    const char **header = model->headers;
    *header++ = "Content-Type: application/json";
    if (key) {
        *header++ = arena_format(arena, "%s%s", model->api->key_header, key);
    }
    *header = model->api->version_header;
    return true;
}

bool model_proposer(Arena *arena, const ProposerOptions *options, const Secrets *secrets,
                    Proposer *proposer, Error *error)
{
    const char *likely = text_starts_with(options->model, "claude") ? "anthropic" : "openai";
    const ModelApi *api = model_api_named(options->api ? options->api : likely);
    if (!api) {
        return error_set(error, ERROR_INPUT, "--api is openai or anthropic, not '%s'",
                         options->api);
    }
    const char *base = options->base_url ? options->base_url : getenv(api->url_variable);
    bool is_default = !base || !*base;
    base = is_default ? api->default_url : base;
    if (!text_starts_with(base, "http://") && !text_starts_with(base, "https://")) {
        return error_set(error, ERROR_INPUT, "%s must start with http:// or https://",
                         options->base_url ? "--base-url" : api->url_variable);
    }
    int64_t limit = options->max_tokens ? options->max_tokens : api->default_max_tokens;
    Model *model = ARENA_NEW(arena, Model, 1);
    *model =
        (Model){.options = options,
                .secrets = secrets,
                .api = api,
                .url = model_api_url(arena, api, base),
                .key_variable = options->key_variable ? options->key_variable : api->key_variable,
                .limit_field = "max_tokens",
                .limit = limit,
                .proven_limit = limit,
                .highest_limit = limit > 0 && !options->max_tokens ? HIGHEST_LIMIT : limit,
                .streams = true,
                .jitter = {random_seed_from_system()}};
    if (!set_headers(arena, model, is_default || options->key_variable, error)) {
        return false;
    }
    model->client = http_open(arena, error);
    *proposer = (Proposer){options->model, model, ask_model};
    return model->client != NULL;
}
