/* One POST through libcurl, which is loaded only when a model is asked for. */
#ifndef KERNVET_TOOLS_OPTIMIZE_HTTP_H
#define KERNVET_TOOLS_OPTIMIZE_HTTP_H

#include "base/arena.h"
#include "tools/optimize/watch.h"

enum { HTTP_SILENT_SECONDS = 600 };

typedef struct HttpClient HttpClient;

/* NULL, with an error, where kernvet was built without libcurl or the system lacks it. */
HttpClient *http_open(Arena *arena, Error *error);

typedef struct {
    const char *url;
    const char *const *headers; /* NULL last */
    const char *body;
    double seconds; /* in all; the server may be silent for HTTP_SILENT_SECONDS of them on end */
} HttpRequest;

typedef struct {
    long status;         /* 0 if no whole response came */
    const char *body;    /* as much as came */
    const char *trouble; /* with status 0, why */
    bool timed_out;      /* status 0, after the request was sent */
    bool is_stream;      /* of server-sent events */
    bool hopeless;       /* status 0, and no later try would differ: a bad address or certificate */
    double retry_after;  /* seconds; negative if the server names none */
    int server_retry;    /* x-should-retry: 1 for true, -1 for false, 0 if absent */
    char request_id[80]; /* or empty */
} HttpResponse;

/* False only if the watch gave up. Redirects are not followed: they would take the key along. */
bool http_post(HttpClient *client, Arena *arena, const HttpRequest *request, const Watch *watch,
               HttpResponse *response, Error *error);

/* The data of a stream's next event, or NULL after the last. Moves `rest` past it. */
const char *http_next_event(Arena *arena, const char **rest);

#endif
