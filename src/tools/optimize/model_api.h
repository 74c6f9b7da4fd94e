/* What differs between the APIs of models. */
#ifndef KERNVET_TOOLS_OPTIMIZE_MODEL_API_H
#define KERNVET_TOOLS_OPTIMIZE_MODEL_API_H

#include "tools/optimize/proposer.h"

#include <jansson.h>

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
    /* False if the body is not a reply of this API. */
    bool (*read)(Arena *arena, const json_t *body, Answer *answer);
} ModelApi;

/* NULL if there is none of that name. */
const ModelApi *model_api_named(const char *name);

/* From a base as people give it: with or without /v1, a last slash, or the endpoint's own path. */
const char *model_api_url(Arena *arena, const ModelApi *api, const char *base);

/* What the body of an error says, whichever server wrote it; NULL if it is no error's. */
const char *model_error_message(const json_t *body);

/* Whether an error means that the money has run out, which no wait will mend. */
bool model_error_is_quota(const json_t *body);

#endif
