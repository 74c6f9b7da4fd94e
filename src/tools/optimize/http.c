#include "tools/optimize/http.h"

#include "base/text.h"
#include "base/words.h"

#include <string.h>

/* An event ends at an empty line. Comments and the fields that name it are passed over. */
const char *http_next_event(Arena *arena, const char **rest)
{
    static const char data_field[] = "data:";
    Words data = {0};
    while (**rest) {
        const char *line = *rest;
        size_t length = strcspn(line, "\r\n");
        *rest += length;
        *rest += **rest == '\r';
        *rest += **rest == '\n';
        if (length == 0 && data.count > 0) {
            break;
        }
        if (text_starts_with(line, data_field)) {
            size_t start = strlen(data_field) + (line[strlen(data_field)] == ' ');
            words_add(arena, &data, arena_copy_text(arena, line + start, length - start));
        }
    }
    return data.count > 0 ? words_join(arena, data, "\n") : NULL;
}

#ifdef KERNVET_HAS_CURL

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

/* A stream wraps each token in some hundreds of bytes. */
enum { MAX_BODY_BYTES = 1 << 27, CONNECT_SECONDS = 20 };

#define CURL_FUNCTIONS(X)                                                                          \
    X(curl_easy_init)                                                                              \
    X(curl_easy_setopt)                                                                            \
    X(curl_easy_perform)                                                                           \
    X(curl_easy_getinfo)                                                                           \
    X(curl_easy_strerror)                                                                          \
    X(curl_easy_cleanup)                                                                           \
    X(curl_slist_append)                                                                           \
    X(curl_slist_free_all)                                                                         \
    X(curl_getdate)

struct HttpClient {
#define AS_MEMBER(name) __typeof__(name) *(name);
    CURL_FUNCTIONS(AS_MEMBER)
#undef AS_MEMBER
};

HttpClient *http_open(Arena *arena, Error *error)
{
    void *library = dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL);
    library = library ? library : dlopen("libcurl-gnutls.so.4", RTLD_NOW | RTLD_LOCAL);
    HttpClient *client = ARENA_NEW(arena, HttpClient, 1);
    bool whole = library != NULL;
#define LOAD(name) whole = whole && (*(void **)&client->name = dlsym(library, #name)) != NULL;
    CURL_FUNCTIONS(LOAD)
#undef LOAD
    if (!whole) {
        error_format(error, ERROR_TOOLCHAIN,
                     "--model needs libcurl.so.4 (Debian's libcurl4); --agent works without it");
    }
    return whole ? client : NULL;
}

typedef struct {
    HttpClient *client;
    const Watch *watch;
    Error *error;
    HttpResponse *response;
    char *body;
    size_t size;
    bool has_milliseconds;
    bool was_sent;
    char complaint[CURL_ERROR_SIZE];
} Transfer;

static size_t take_body(const char *bytes, size_t one, size_t size, void *context)
{
    Transfer *transfer = context;
    size *= one;
    char *grown = transfer->size + size <= MAX_BODY_BYTES
                      ? realloc(transfer->body, transfer->size + size + 1)
                      : NULL;
    if (!grown) {
        return 0;
    }
    memcpy(grown + transfer->size, bytes, size);
    transfer->body = grown;
    transfer->size += size;
    return size;
}

/* Seconds, or an HTTP date. */
static double read_delay(const HttpClient *client, const char *value)
{
    char *end = NULL;
    double seconds = strtod(value, &end);
    if (end != value && !*end) {
        return isfinite(seconds) ? seconds : -1;
    }
    time_t date = client->curl_getdate(value, NULL);
    return date < 0 ? -1 : fmax(difftime(date, time(NULL)), 0);
}

static size_t take_header(const char *bytes, size_t one, size_t size, void *context)
{
    Transfer *transfer = context;
    HttpResponse *response = transfer->response;
    char line[256];
    text_format(line, sizeof line, "%.*s", (int)(one * size), bytes);
    line[strcspn(line, "\r\n")] = '\0';
    char *value = line;
    const char *name = strsep(&value, ":");
    value = value ? value + strspn(value, " \t") : "";
    if (strcasecmp(name, "retry-after-ms") == 0) {
        response->retry_after = read_delay(transfer->client, value) / 1000;
        transfer->has_milliseconds = response->retry_after >= 0;
    } else if (strcasecmp(name, "retry-after") == 0 && !transfer->has_milliseconds) {
        response->retry_after = read_delay(transfer->client, value);
    } else if (strcasecmp(name, "content-type") == 0) {
        response->is_stream = strcasestr(value, "text/event-stream") != NULL;
    } else if (strcasecmp(name, "x-should-retry") == 0) {
        response->server_retry = text_equal(value, "true") - text_equal(value, "false");
    } else if (strcasecmp(name, "request-id") == 0 || strcasecmp(name, "x-request-id") == 0) {
        text_copy(response->request_id, sizeof response->request_id, value);
    }
    return one * size;
}

static int tick(void *context, curl_off_t to_receive, curl_off_t received, curl_off_t to_send,
                curl_off_t sent)
{
    (void)to_receive;
    (void)received;
    (void)to_send;
    Transfer *transfer = context;
    transfer->was_sent |= sent > 0;
    return !watch_goes_on(transfer->watch, "waiting for the model", transfer->error);
}

static void configure(CURL *handle, const HttpRequest *request, Transfer *transfer)
{
    __typeof__(curl_easy_setopt) *set = transfer->client->curl_easy_setopt;
    set(handle, CURLOPT_URL, request->url);
    set(handle, CURLOPT_POSTFIELDS, request->body);
    set(handle, CURLOPT_USERAGENT, "kernvet/" KERNVET_VERSION);
    set(handle, CURLOPT_ACCEPT_ENCODING, "");
    set(handle, CURLOPT_TIMEOUT_MS, (long)fmin(fmax(ceil(1000 * request->seconds), 1), 2e9));
    set(handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    set(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(handle, CURLOPT_LOW_SPEED_TIME, (long)HTTP_SILENT_SECONDS);
    /* A reply can take minutes, and routers drop connections that are silent for so long. */
    set(handle, CURLOPT_TCP_KEEPALIVE, 1L);
    set(handle, CURLOPT_ERRORBUFFER, transfer->complaint);
    set(handle, CURLOPT_WRITEFUNCTION, take_body);
    set(handle, CURLOPT_WRITEDATA, transfer);
    set(handle, CURLOPT_HEADERFUNCTION, take_header);
    set(handle, CURLOPT_HEADERDATA, transfer);
    set(handle, CURLOPT_XFERINFOFUNCTION, tick);
    set(handle, CURLOPT_XFERINFODATA, transfer);
    set(handle, CURLOPT_NOPROGRESS, 0L);
    /* As the curl program does, for a company's own certificate authority. */
    const char *bundle = getenv("SSL_CERT_FILE");
    if (bundle && *bundle) {
        set(handle, CURLOPT_CAINFO, bundle);
    }
}

static CURLcode perform(const HttpRequest *request, Transfer *transfer)
{
    const HttpClient *client = transfer->client;
    CURL *handle = client->curl_easy_init();
    if (!handle) {
        return CURLE_FAILED_INIT;
    }
    struct curl_slist *headers = client->curl_slist_append(NULL, "Expect:");
    for (const char *const *header = request->headers; headers && *header; header++) {
        client->curl_slist_append(headers, *header);
    }
    configure(handle, request, transfer);
    client->curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
    CURLcode code = client->curl_easy_perform(handle);
    if (code == CURLE_OK) {
        client->curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &transfer->response->status);
    }
    client->curl_easy_cleanup(handle);
    client->curl_slist_free_all(headers);
    return code;
}

bool http_post(HttpClient *client, Arena *arena, const HttpRequest *request, const Watch *watch,
               HttpResponse *response, Error *error)
{
    *response = (HttpResponse){.retry_after = -1};
    Transfer transfer = {.client = client, .watch = watch, .error = error, .response = response};
    CURLcode code = perform(request, &transfer);
    response->body = arena_copy_text(arena, transfer.body ? transfer.body : "", transfer.size);
    if (code == CURLE_WRITE_ERROR) {
        response->trouble = arena_format(arena, "the response exceeds %d bytes", MAX_BODY_BYTES);
    } else if (code != CURLE_OK) {
        response->trouble = arena_format(arena, "%s",
                                         *transfer.complaint ? transfer.complaint
                                                             : client->curl_easy_strerror(code));
    }
    response->timed_out = code == CURLE_OPERATION_TIMEDOUT && transfer.was_sent;
    response->hopeless = code == CURLE_URL_MALFORMAT || code == CURLE_PEER_FAILED_VERIFICATION ||
                         code == CURLE_SSL_CACERT_BADFILE || code == CURLE_WRITE_ERROR;
    free(transfer.body);
    return code != CURLE_ABORTED_BY_CALLBACK;
}

#else

static bool refuse(Error *error)
{
    return error_set(error, ERROR_TOOLCHAIN,
                     "--model needs a kernvet built with libcurl's headers (Debian's "
                     "libcurl4-openssl-dev); --agent works without them");
}

HttpClient *http_open(__attribute__((unused)) Arena *arena, Error *error)
{
    refuse(error);
    return NULL;
}

bool http_post(__attribute__((unused)) HttpClient *client, __attribute__((unused)) Arena *arena,
               __attribute__((unused)) const HttpRequest *request,
               __attribute__((unused)) const Watch *watch,
               __attribute__((unused)) HttpResponse *response, Error *error)
{
    return refuse(error);
}

#endif
