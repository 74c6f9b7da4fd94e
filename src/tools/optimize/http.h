/* One POST through libcurl, which is loaded only when a model is asked for. */
#ifndef KERNVET_TOOLS_OPTIMIZE_HTTP_H
#define KERNVET_TOOLS_OPTIMIZE_HTTP_H

#include "base/arena.h"
#include "tools/optimize/watch.h"

typedef struct HttpClient HttpClient;

/* NULL, with an error, where kernvet was built without libcurl or the system lacks it. */
HttpClient *http_open(Arena *arena, Error *error);

typedef struct {
    const char *url;
    const char *const *headers; /* NULL last */
    const char *body;
    double seconds;
} HttpRequest;

typedef struct {
    long status;         /* 0 if no whole response came */
    const char *body;    /* or, with status 0, why */
    bool hopeless;       /* status 0, and no later try would differ: a bad address or certificate */
    double retry_after;  /* seconds; negative if the server names none */
    int server_retry;    /* x-should-retry: 1 for true, -1 for false, 0 if absent */
    char request_id[80]; /* or empty */
} HttpResponse;

/* False only if the watch gave up. Redirects are not followed: they would take the key along. */
bool http_post(HttpClient *client, Arena *arena, const HttpRequest *request, const Watch *watch,
               HttpResponse *response, Error *error);

#endif
