/*
 * Plays a hostile worker to the judge's side of one call: its four replies, and what it leaves in
 * the exchange file. The input is a list of edits to an honest exchange, so that short inputs reach
 * every field.
 */
#include "base/file.h"
#include "base/text.h"
#include "run/call/runner.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { LOADED, PREPARED, RETURNED, FETCHED, REPLY_COUNT };
enum { ELEMENTS = 5, POISON = 0xff, EDIT_HEADER = 4 };
enum { EDIT_REPLY, FILL_REPLY, CUT_REPLIES, EDIT_FILE, CUT_FILE, EDIT_KINDS };

typedef struct {
    unsigned kind;
    size_t reply;
    size_t offset;
    size_t length;
    const uint8_t *bytes;
} Edit;

typedef struct {
    const uint8_t *at;
    const uint8_t *end;
} Script;

static void require(bool condition)
{
    if (!condition) {
        abort();
    }
}

static bool next_edit(Script *script, Edit *edit)
{
    const uint8_t *at = script->at;
    if (script->end - at < EDIT_HEADER) {
        return false;
    }
    *edit = (Edit){at[0] % EDIT_KINDS, at[0] / EDIT_KINDS % REPLY_COUNT, at[1] | at[2] << 8,
                   MIN(at[3], (size_t)(script->end - at - EDIT_HEADER)), at + EDIT_HEADER};
    script->at = edit->bytes + edit->length;
    return true;
}

static void send_replies(int channel, Script script)
{
    uint8_t replies[REPLY_COUNT][sizeof(WorkerReply)] = {0};
    size_t size = sizeof replies;
    for (Edit edit; next_edit(&script, &edit);) {
        size_t offset = edit.offset % sizeof *replies;
        uint8_t *place = replies[edit.reply] + offset;
        if (edit.kind == EDIT_REPLY) {
            memcpy(place, edit.bytes, MIN(edit.length, sizeof *replies - offset));
        } else if (edit.kind == FILL_REPLY && edit.length > 0) {
            memset(place, edit.bytes[0], MIN(16 * edit.length, sizeof *replies - offset));
        } else if (edit.kind == CUT_REPLIES) {
            size = edit.offset % sizeof replies;
        }
    }
    require(write(channel, replies, size) == (ssize_t)size && shutdown(channel, SHUT_WR) == 0);
}

static void damage_file(int file, Script script)
{
    for (Edit edit; file >= 0 && next_edit(&script, &edit);) {
        if (edit.kind == EDIT_FILE) {
            require(file_write_at(file, edit.bytes, edit.length, edit.offset));
        } else if (edit.kind == CUT_FILE) {
            require(ftruncate(file, (off_t)edit.offset) == 0);
        }
    }
}

static void check_error(const Error *error)
{
    char clean[sizeof error->message];
    require(memchr(error->message, '\0', sizeof clean) != NULL);
    text_copy(clean, sizeof clean, error->message);
    text_sanitize(clean, sizeof clean);
    require(text_equal(clean, error->message) && !error->file[0] && error->line == 0);
    require(error->kind != ERROR_NONE && error->kind != ERROR_INPUT &&
            error->kind < ERROR_RESOURCES);
}

static void check_outcome(bool succeeded, const Outcome *outcome)
{
    require(succeeded == (outcome->fault.kind == FINDING_NONE));
    require(isfinite(outcome->claimed_seconds) && outcome->claimed_seconds >= 0);
    if (succeeded) {
        require(outcome->outputs.of[1].data && outcome->outputs.of[1].count == ELEMENTS);
        return;
    }
    check_error(&outcome->fault.error);
    require(outcome->fault.kind != FINDING_UNDECIDED || outcome->fault.error.kind == ERROR_LIMIT);
}

static void play_call(Runner *runner, Script script)
{
    float numbers[ELEMENTS] = {1, 2, 3, 4, 5};
    Tensor layout = {.type = TYPE_F32, .rank = 1, .extent = {ELEMENTS}, .count = ELEMENTS};
    Values inputs = {.of = (Tensor[]){layout, layout}, .count = 2};
    inputs.of[1].stride[0] = (script.end - script.at) % 2 ? 3 : 0;
    inputs.of[0].data = (void *)numbers;
    Outcome outcome = {0};
    PendingCall call;
    runner_begin(&call, runner, &inputs, &(CallOptions){.poison = POISON, .timeout = 1}, &outcome);
    damage_file(runner->worker.exchange, script);
    check_outcome(runner_finish(&call), &outcome);
    outcome_free(&outcome);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static Argument arguments[] = {{.name = "x", .role = ROLE_IN}, {.name = "y", .role = ROLE_OUT}};
    static const Problem problem = {.arguments = arguments, .argument_count = COUNT_OF(arguments)};
    Error error;
    int channel[2];
    require(channel_create(channel, &error));
    Script script = {data, data + size};
    send_replies(channel[1], script);
    /* The process has already ended, so nothing is signalled or awaited. */
    Runner runner = {
        .problem = &problem,
        .target = {.kind = DEVICE_CPU},
        .worker = {.process = {.id = getpid(), .ended = true, .log = -1},
                   .channel = channel[0],
                   .arguments = allocate_zeroed(COUNT_OF(arguments) * sizeof(WireArgument)),
                   .exchange = shared_file_create("exchange", 0, &error),
                   .stage = STAGE_LOADING}};
    WorkerReply reply;
    if (worker_await(&runner.worker, 1, &reply)) {
        play_call(&runner, script);
    } else {
        check_error(&reply.error);
    }
    runner_stop(&runner);
    close(channel[1]);
    return 0;
}
