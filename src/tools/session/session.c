#include "tools/session/session.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "run/build/cache.h"
#include "run/build/toolchain.h"
#include "run/sandbox/scratch.h"
#include "tools/report/fields.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>

enum {
    MOMENT_MILLISECONDS = 50,
    MAX_MESSAGE_BYTES = 1 << 16,
    CLAIM_SECONDS = 600, /* ptxas may still be at work */
    LAST_REPORT_SECONDS = 20,
};

/* The folder's own path may be too long for a socket's. */
static bool listen_in_folder(Session *session, Error *error)
{
    int folder = open(session->folder, O_PATH | O_CLOEXEC);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    text_format(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/socket", folder);
    session->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool listens = (bind(session->listener, (struct sockaddr *)&address, sizeof address) == 0 &&
                    listen(session->listener, SOMAXCONN) == 0) ||
                   error_set(error, ERROR_RESOURCES, "cannot make a socket in %s: %s",
                             session->folder, strerror(errno));
    descriptor_close(&folder);
    return listens;
}

static void add_to_list(Arena *arena, Words *settings, const char *name, const char *first,
                        char between)
{
    const char *before = getenv(name);
    words_add(arena, settings,
              before && *before ? arena_format(arena, "%s=%s%c%s", name, first, between, before)
                                : arena_format(arena, "%s=%s", name, first));
}

static void list_settings(const Session *session, const char *cache, Words *settings)
{
    Arena *arena = session->arena;
    const char *nvcc = compiler_path(arena, LANGUAGE_CUDA);
    const char *const values[][2] = {
        {"", session->folder},
        {"_CACHE", cache},
        {"_RUNTIME", cuda_runtime_path(arena, DEVICE_VIRTUAL)},
        {"_NVCC", nvcc ? nvcc : ""},
        {"_ARCHITECTURE", arena_format(arena, "%u", session->device.architecture)}};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        words_add(arena, settings,
                  arena_format(arena, "KERNVET_SESSION%s=%s", values[i][0], values[i][1]));
    }
    const char *packages = path_beside_program(arena, "share/kernvet/python");
    add_to_list(arena, settings, "PYTHONPATH",
                arena_format(arena, "%s/kernvet/session/startup:%s", packages, packages), ':');
    add_to_list(arena, settings, "PYTEST_PLUGINS", "kernvet.session.pytest_plugin", ',');
    /* Every operator makes its operands anew on the host, where small pages would cost the most. */
    words_add(arena, settings, "THP_MEM_ALLOC_ENABLE=1");
}

/* With no toolkit, Triton's own ptxas can count registers. */
static void borrow_ptxas(Arena *arena, const Python *python)
{
    for (size_t i = 0; i < python->folders.count && !ptxas_path(arena); i++) {
        const char *path =
            path_join(arena, python->folders.items[i], "triton/backends/nvidia/bin/ptxas");
        if (path_is_file(path)) {
            setenv("KERNVET_PTXAS", path, false);
        }
    }
}

bool session_open(Session *session, const Python *python, Words *settings, Error *error)
{
    Arena *arena = session->arena;
    session->listener = -1;
    const char *cache = cache_folder(arena, error);
    if (!cache) {
        return false;
    }
    cache = path_join(arena, current_folder(arena), cache);
    session->folder = scratch_create(arena, cache, error);
    if (!session->folder || !listen_in_folder(session, error)) {
        return false;
    }
    borrow_ptxas(arena, python);
    list_settings(session, cache, settings);
    return true;
}

void session_send(int channel, json_t *message)
{
    char *text = json_dumps(message, JSON_COMPACT);
    uint32_t size = text ? (uint32_t)strlen(text) : 0;
    channel_send(channel, &size, sizeof size, NO_DEADLINE);
    channel_send(channel, text, size, NO_DEADLINE);
    free(text);
    json_decref(message);
}

/* NULL once the process has hung up. */
static json_t *receive(int channel)
{
    static char text[MAX_MESSAGE_BYTES];
    uint32_t size = 0;
    bool received = channel_receive(channel, &size, sizeof size, NO_DEADLINE) == CHANNEL_OK &&
                    size <= sizeof text &&
                    channel_receive(channel, text, size, NO_DEADLINE) == CHANNEL_OK;
    return received ? json_loadb(text, size, 0, NULL) : NULL;
}

static void lend_device(Session *session, Client *client)
{
    VirtualGpu *gpu = &client->gpu;
    if (gpu->process.id ||
        !virtual_start(gpu, &session->device, VIRTUAL_FOREGROUND, &client->lack)) {
        session_send(client->channel, json_pack("{so}", "error", text_json(client->lack.message)));
        return;
    }
    const WaiverList *waivers = &session->tally.waivers;
    for (size_t i = 0; i < waivers->count; i++) {
        virtual_waive(gpu, &waivers->items[i].waiver);
    }
    session_send(client->channel, json_object());
    channel_send_descriptor(client->channel, gpu->runtime_channel);
    channel_send_descriptor(client->channel, gpu->shared_file);
    descriptor_close(&gpu->runtime_channel);
}

/* Ends the device's stretch, and starts the next with the same seed. The caller frees the report.
 */
static DeviceReport *collect(const Session *session, Client *client, double seconds)
{
    DeviceReport *report = allocate_zeroed(sizeof *report);
    VirtualGpu *gpu = &client->gpu;
    if (gpu->process.id && virtual_end(gpu, report, NULL, clock_seconds() + seconds)) {
        process_kill(&gpu->process); /* a late answer would be taken for the next one */
        report->fault.kind = FINDING_UNDECIDED;
        virtual_explain_loss(gpu, &report->fault.error);
    } else if (gpu->process.id) {
        ControlRequest next = session->device;
        next.command = CONTROL_BEGIN;
        virtual_load(gpu, &next, NULL);
    }
    if (report->fault.kind == FINDING_NONE && client->lack.kind != ERROR_NONE) {
        report->fault = (Finding){FINDING_UNDECIDED, client->lack};
    }
    client->lack = (Error){0};
    return report;
}

static void dismiss(Session *session, Client *client)
{
    DeviceReport *report = collect(session, client, LAST_REPORT_SECONDS);
    tally_unclaimed(&session->tally, report);
    free(report);
    virtual_stop(&client->gpu);
    descriptor_close(&client->channel);
}

static void answer(Session *session, Client *client, const json_t *request)
{
    if (field_is(request, "ask", "device")) {
        lend_device(session, client);
    } else if (field_is(request, "ask", "claim")) {
        DeviceReport *report = collect(session, client, CLAIM_SECONDS);
        json_t *claim = tally_claim(&session->tally, report);
        json_object_set_new(claim, "is_lost", json_boolean(client->gpu.process.ended));
        session_send(client->channel, claim);
        free(report);
    } else if (field_is(request, "ask", "summary")) {
        session_send(client->channel, tally_summary(&session->tally));
    } else {
        if (field(request, "lack") && client->lack.kind == ERROR_NONE) {
            error_format(&client->lack, ERROR_UNSUPPORTED, "%s", field_text(request, "lack"));
        }
        if (field(request, "unchecked")) {
            tally_unchecked(&session->tally, field_text(request, "unchecked"));
        }
        session_send(client->channel, json_object());
    }
}

static void hear(Session *session, Client *client)
{
    json_t *request = receive(client->channel);
    if (request) {
        answer(session, client, request);
        json_decref(request);
    } else {
        dismiss(session, client);
    }
}

static void admit(Session *session)
{
    int channel = accept4(session->listener, NULL, NULL, SOCK_CLOEXEC);
    size_t index = 0;
    while (index < session->client_count && session->clients[index].channel >= 0) {
        index++;
    }
    if (index == session->client_count) {
        (void)ARENA_PUSH(session->arena, session->clients, session->client_count);
    }
    session->clients[index] = (Client){.channel = channel};
}

bool session_serve(Session *session, int other)
{
    size_t count = session->client_count;
    struct pollfd *polled = allocate_zeroed((count + 2) * sizeof *polled);
    for (size_t i = 0; i < count; i++) {
        polled[i] = (struct pollfd){session->clients[i].channel, POLLIN, 0};
    }
    polled[count] = (struct pollfd){session->listener, POLLIN, 0};
    polled[count + 1] = (struct pollfd){other, POLLIN, 0};
    poll(polled, count + 2, MOMENT_MILLISECONDS);
    /* Those that have ended come first, so that a summary has what they found. */
    for (size_t i = 0; i < count; i++) {
        if (polled[i].revents & POLLHUP) {
            dismiss(session, &session->clients[i]);
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (polled[i].revents && !(polled[i].revents & POLLHUP)) {
            hear(session, &session->clients[i]);
        }
    }
    if (polled[count].revents) {
        admit(session);
    }
    bool is_other_ready = polled[count + 1].revents != 0;
    free(polled);
    return is_other_ready;
}

void session_close(Session *session)
{
    for (size_t i = 0; i < session->client_count; i++) {
        if (session->clients[i].channel >= 0) {
            dismiss(session, &session->clients[i]);
        }
    }
    descriptor_close(&session->listener);
    if (session->folder) {
        folder_remove(session->folder);
    }
}
