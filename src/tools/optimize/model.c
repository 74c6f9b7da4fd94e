/* A model behind an HTTP API as the proposer: the request, and when to send it again. */
#include "tools/optimize/proposer.h"

#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "tools/history/record.h"
#include "tools/optimize/http.h"
#include "tools/optimize/model_api.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The delays of both providers' own clients. */
#define FIRST_DELAY_SECONDS 0.5
#define LONGEST_DELAY_SECONDS 8.0

enum { TICK_MICROSECONDS = 50000 };

typedef struct {
    const ProposerOptions *options;
    const Secrets *secrets;
    const ModelApi *api;
    HttpClient *client;
    const char *url;
    const char *key_variable;
    const char *headers[4];
    const char *limit_field;
    Random jitter;
} Model;

static const char *request_body(Arena *arena, const Model *model, const char *prompt)
{
    const ProposerOptions *options = model->options;
    json_t *body = json_pack("{s:o, s:[{s:s, s:o}]}", "model", record_text_json(options->model),
                             "messages", "role", "user", "content", record_text_json(prompt));
    int64_t limit = options->max_tokens ? options->max_tokens : model->api->default_max_tokens;
    if (limit > 0) {
        json_object_set_new(body, model->limit_field, json_integer(limit));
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
                             const json_t *body, Error *error)
{
    long status = response->status;
    const char *said = model_error_message(body) ? model_error_message(body) : response->body;
    const char *what = "no answer from the model's server";
    if (status >= 300) {
        what = arena_format(arena, "the model's server says %ld", status);
    } else if (status != 0) {
        what = arena_format(arena, "not a reply of the %s API", model->api->name);
    }
    bool is_mistake =
        !is_transient(response, body) && status < 500 && status != 402 && status != 429;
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

/* OpenAI's newer models refuse max_tokens, and some other servers ignore its successor. */
static bool renames_limit(Model *model, const json_t *body)
{
    static const char successor[] = "max_completion_tokens";
    bool renames = field_is(body, "error.code", "unsupported_parameter") &&
                   field_is(body, "error.param", "max_tokens") &&
                   !text_equal(model->limit_field, successor);
    model->limit_field = renames ? successor : model->limit_field;
    return renames;
}

static TryOutcome try_once(Model *model, Arena *arena, const Question *question, Answer *answer,
                           HttpResponse *response, Error *error)
{
    HttpRequest request = {model->url, model->headers, request_body(arena, model, question->prompt),
                           fmin(model->options->timeout, question->deadline - clock_seconds())};
    if (!http_post(model->client, arena, &request, &question->watch, response, error)) {
        return TRY_NO_MORE;
    }
    json_t *body = response->status ? json_loads(response->body, JSON_ALLOW_NUL, NULL) : NULL;
    TryOutcome outcome = TRY_ANSWERED;
    if (response->status / 100 != 2 || !model->api->read(arena, body, answer)) {
        describe_failure(arena, model, response, body, error);
        outcome = is_transient(response, body) ? TRY_AGAIN : TRY_NO_MORE;
        if (renames_limit(model, body)) {
            outcome = TRY_ANOTHER_WAY;
        }
    }
    json_decref(body);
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
    if (response->retry_after > model->options->timeout || until > question->deadline) {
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
    Model *model = ARENA_NEW(arena, Model, 1);
    *model =
        (Model){.options = options,
                .secrets = secrets,
                .api = api,
                .url = model_api_url(arena, api, base),
                .key_variable = options->key_variable ? options->key_variable : api->key_variable,
                .limit_field = "max_tokens",
                .jitter = {random_seed_from_system()}};
    if (!set_headers(arena, model, is_default || options->key_variable, error)) {
        return false;
    }
    model->client = http_open(arena, error);
    *proposer = (Proposer){options->model, model, ask_model};
    return model->client != NULL;
}
