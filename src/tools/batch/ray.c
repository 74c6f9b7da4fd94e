/* Runs go to python/kernvet/cluster, and results come back, as lines of JSON. */
#include "tools/batch/executor.h"

#include "base/channel.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "tools/report/no_verdict.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

enum { PAUSE_MILLISECONDS = 200, RUNS_PER_CORE = 4, PIECE_BYTES = 1 << 16 };

typedef struct {
    Executor executor;
    Process process;
    int channel;
} Cluster;

/* Whatever is not JSON is the reason why it gave up. */
static json_t *receive(Cluster *cluster, Error *error)
{
    char *line = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&line, &size);
    char piece[PIECE_BYTES];
    const char *end = NULL;
    for (ssize_t got = 0;
         stream && !end && (got = recv(cluster->channel, piece, sizeof piece, MSG_PEEK)) > 0;) {
        end = memchr(piece, '\n', (size_t)got);
        got = recv(cluster->channel, piece, (size_t)(end ? end + 1 - piece : got), 0);
        fwrite(piece, 1, (size_t)MAX(got, 0), stream);
    }
    json_t *message = stream && fclose(stream) == 0 ? json_loadb(line, size, 0, NULL) : NULL;
    if (!message) {
        char output[800];
        process_wait(&cluster->process, clock_seconds() + 1);
        process_output(&cluster->process, true, output, sizeof output);
        error_format(error, ERROR_TOOLCHAIN, "Ray: %s", size > 0 ? line : output);
        error_sanitize(error);
    }
    free(line);
    return message;
}

static json_t *exact_words_json(const Words *words)
{
    json_t *list = json_array();
    for (size_t i = 0; i < words->count; i++) {
        json_array_append_new(list, json_string(words->items[i]));
    }
    return list;
}

static bool start(Executor *executor, size_t slot, const Job *job, const Words *flags, Error *error)
{
    static const char *const stages[] = {"gate", "gpu", "host"};
    Cluster *cluster = (Cluster *)executor;
    json_t *run = json_pack("{s:I, s:s, s:s, s:s, s:s?, s:o, s:o}", "slot", (json_int_t)slot,
                            "stage", stages[job->stage], "problem", job->problem, "candidate",
                            job->candidate, "source", job->source, "flags", exact_words_json(flags),
                            "files", exact_words_json(&job->files));
    char *text = json_dumps(run, JSON_COMPACT);
    bool sent = text &&
                channel_send(cluster->channel, text, strlen(text), NO_DEADLINE) == CHANNEL_OK &&
                channel_send(cluster->channel, "\n", 1, NO_DEADLINE) == CHANNEL_OK;
    free(text);
    json_decref(run);
    return sent || error_set(error, ERROR_RESOURCES, "the connection to Ray has ended");
}

static bool collect(Executor *executor, size_t *slot, json_t **result, Error *error)
{
    Cluster *cluster = (Cluster *)executor;
    if (poll(&(struct pollfd){cluster->channel, POLLIN, 0}, 1, PAUSE_MILLISECONDS) <= 0) {
        return true;
    }
    json_t *message = receive(cluster, error);
    if (!message) {
        return false;
    }
    const char *trouble = json_string_value(json_object_get(message, "error"));
    *slot = (size_t)json_integer_value(json_object_get(message, "slot"));
    if (trouble) {
        bool retryable = json_is_true(json_object_get(message, "retryable"));
        *result = result_without_verdict(trouble, retryable ? ERROR_RESOURCES : ERROR_INPUT);
    } else {
        *result = json_incref(json_object_get(message, "result"));
    }
    json_decref(message);
    return true;
}

static void close_cluster(Executor *executor)
{
    enum { GOODBYE_SECONDS = 5 };
    Cluster *cluster = (Cluster *)executor;
    descriptor_close(&cluster->channel);
    if (cluster->process.id) {
        process_wait(&cluster->process, clock_seconds() + GOODBYE_SECONDS);
    }
    process_stop(&cluster->process);
    free(cluster);
}

static bool start_bridge(Cluster *cluster, const char *address, Error *error)
{
    Arena arena = {0};
    const char *calling = getenv("KERNVET_CALLING_PYTHON");
    const char *python = path_find_program(&arena, calling && *calling ? calling : "python3");
    int channel[2] = {-1, -1};
    bool started = (python || error_set(error, ERROR_TOOLCHAIN, "--ray needs python3 on PATH")) &&
                   channel_create(channel, error);
    const char *const command[] = {
        python,
        "-B",
        path_beside_program(&arena, "share/kernvet/python/kernvet/answer.py"),
        "kernvet.cluster.bridge",
        address,
        NULL};
    ProcessOptions options = {.arguments = command, .passed = {channel[1]}, .passed_count = 1};
    started = started && process_start(&cluster->process, &options, error);
    cluster->channel = channel[0];
    descriptor_close(&channel[1]);
    arena_free(&arena);
    return started;
}

Executor *executor_open_ray(const char *address, size_t slots, Error *error)
{
    Cluster *cluster = allocate_zeroed(sizeof *cluster);
    json_t *greeting = start_bridge(cluster, address, error) ? receive(cluster, error) : NULL;
    if (!greeting) {
        close_cluster(&cluster->executor);
        return NULL;
    }
    size_t cores = (size_t)json_integer_value(json_object_get(greeting, "cpus"));
    int gpus = (int)json_integer_value(json_object_get(greeting, "gpus"));
    int architecture = (int)json_integer_value(json_object_get(greeting, "architecture"));
    json_decref(greeting);
    cluster->executor = (Executor){slots ? slots : RUNS_PER_CORE * MAX(cores, 1),
                                   gpus,
                                   architecture,
                                   true,
                                   start,
                                   collect,
                                   close_cluster};
    return &cluster->executor;
}
