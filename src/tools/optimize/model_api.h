/* What differs between the APIs of models. */
#ifndef KERNVET_TOOLS_OPTIMIZE_MODEL_API_H
#define KERNVET_TOOLS_OPTIMIZE_MODEL_API_H

#include "base/words.h"
#include "tools/optimize/proposer.h"

#include <jansson.h>

typedef enum { REPLY_OPEN, REPLY_WHOLE, REPLY_TRUNCATED, REPLY_REFUSED, REPLY_FAILED } ReplyEnd;

/* Gathered from one body, or from the events of a stream. Starts as all zeros. */
typedef struct {
    Words text; /* in pieces */
    size_t thinking_bytes;
    ReplyEnd end;
    Tokens tokens;    /* as far as the server has counted them */
    bool has_counted; /* all of them */
} Reply;

typedef struct {
    const char *name;
    const char *key_variable;
    const char *url_variable;
    const char *default_url;
    const char *path;           /* below /v1 */
    bool base_has_version;      /* by the custom of its own clients */
    const char *key_header;     /* up to the key */
    const char *version_header; /* or NULL */
    int64_t default_max_tokens; /* 0 if a request need not name any */
    bool streams_usage_if_asked;
    /* Adds a whole body, or one event, to the reply. What is neither adds nothing. */
    void (*read)(Arena *arena, const json_t *part, Reply *reply);
} ModelApi;

/* NULL if there is none of that name. */
const ModelApi *model_api_named(const char *name);

/* From a base as people give it: with or without /v1, a last slash, or the endpoint's own path. */
const char *model_api_url(Arena *arena, const ModelApi *api, const char *base);

/* The body, or the part of it, that has an `error`; NULL if it tells of none. */
const json_t *model_error_holder(const json_t *body);

/* What the body of an error says, whichever server wrote it; NULL if it is no error's. */
const char *model_error_message(const json_t *body);

/* Whether an error means that the money has run out, which no wait will mend. */
bool model_error_is_quota(const json_t *body);

#endif
