#include "runner/worker.h"

#include "base/clock.h"
#include "base/text.h"
#include "vgpu/model.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

/* A real GPU's first use can take this long. */
enum { OPEN_SECONDS = 120 };

/* Bounds what a candidate can print. NVIDIA's driver sizes files of its own, so it gets no limit.
 */
enum { MAX_FILE_BYTES = 1 << 28 };

static bool spawn(WorkerProcess *worker, Arena *arena, const VirtualGpu *gpu, size_t memory_limit,
                  Error *error)
{
    int channel[2] = {-1, -1};
    const char *setting = arena_format(arena, VGPU_DESCRIPTORS_VARIABLE "=%d,%d",
                                       WORKER_RUNTIME_CHANNEL, WORKER_DEVICE_FILE);
    bool started = channel_create(channel, error);
    ProcessOptions options = {
        .arguments = (const char *const[]){component_path(arena, "kernvet-worker"), NULL},
        .environment = (const char *const[]){gpu ? setting : NULL, NULL},
        .passed = {channel[1], worker->exchange, gpu ? gpu->runtime_channel : -1,
                   gpu ? gpu->shared_file : -1},
        .passed_count = gpu ? 4 : 2,
        .memory_limit = memory_limit,
    };
    started = started && process_start(&worker->process, &options, error);
    worker->channel = channel[0];
    descriptor_close(&channel[1]);
    return started;
}

bool worker_start(WorkerProcess *worker, const Target *target, const VirtualGpu *gpu,
                  const char *library, const char *entry, size_t memory_limit, Error *error)
{
    *worker = (WorkerProcess){.channel = -1, .exchange = shared_file_create("exchange", 0, error)};
    Arena arena = {0};
    /* NVIDIA's driver reserves far more address space than it uses. */
    bool started =
        worker->exchange >= 0 &&
        spawn(worker, &arena, gpu, target->kind == DEVICE_CUDA ? 0 : memory_limit, error);
    if (started) {
        WorkerSetup setup = {.backend = target->kind == DEVICE_CPU ? BACKEND_CPU : BACKEND_CUDA,
                             .device = target->index};
        text_copy(setup.runtime, sizeof setup.runtime, cuda_runtime_path(&arena, target->kind));
        text_copy(setup.library, sizeof setup.library, library);
        text_copy(setup.entry, sizeof setup.entry, entry);
        setup.max_file_bytes = target->kind == DEVICE_CUDA ? 0 : MAX_FILE_BYTES;
        channel_send(worker->channel, &setup, sizeof setup, NO_DEADLINE);
    } else {
        descriptor_close(&worker->channel);
        descriptor_close(&worker->exchange);
    }
    arena_free(&arena);
    return started;
}

void worker_stop(WorkerProcess *worker)
{
    if (worker->process.id) {
        process_stop(&worker->process);
        descriptor_close(&worker->channel);
        descriptor_close(&worker->exchange);
    }
}

/* If it cannot be sent, no reply comes, and worker_await says why. */
void worker_send(WorkerProcess *worker, const WorkerRequest *request)
{
    channel_send(worker->channel, request, sizeof *request, clock_seconds() + 1);
}

static void explain_death(WorkerProcess *worker, Error *error)
{
    char end[128];
    char output[400];
    process_wait(&worker->process, clock_seconds() + 1);
    process_describe_end(&worker->process, end, sizeof end);
    process_output(&worker->process, true, output, sizeof output);
    error_format(error, ERROR_CANDIDATE, "the process %s instead of returning%s%s", end,
                 *output ? "\nits last output: " : "", output);
}

static void explain_crash(WorkerReply *reply)
{
    uint64_t address = reply->crash_address;
    bool on_device = address >= DEVICE_ADDRESS_START && address < DEVICE_ADDRESS_END;
    text_append(reply->error.message, sizeof reply->error.message, " at address %#" PRIx64 "%s",
                address, on_device ? ": it touches device memory from the host" : "");
}

bool worker_await(WorkerProcess *worker, double timeout, WorkerReply *reply)
{
    ChannelStatus status =
        channel_receive(worker->channel, reply, sizeof *reply, clock_seconds() + timeout);
    worker->timed_out = status == CHANNEL_TIMED_OUT;
    if (status != CHANNEL_OK) {
        *reply = (WorkerReply){0};
    }
    error_sanitize(&reply->error);
    text_sanitize(reply->device_name, sizeof reply->device_name);
    if (status == CHANNEL_CLOSED) {
        explain_death(worker, &reply->error);
    } else if (status == CHANNEL_TIMED_OUT) {
        error_format(&reply->error, ERROR_CANDIDATE,
                     "it hangs: no return within %.3g s (see --timeout)", timeout);
    } else if (reply->crash_address) {
        explain_crash(reply);
    }
    return reply->error.kind == ERROR_NONE;
}

static bool describe_real_device(Target *target, Error *error)
{
    WorkerProcess worker;
    WorkerReply reply;
    if (!worker_start(&worker, target, NULL, "", "", 0, error)) {
        return false;
    }
    bool answered = worker_await(&worker, OPEN_SECONDS, &reply);
    worker_stop(&worker);
    text_copy(target->name, sizeof target->name, reply.device_name);
    target->architecture = reply.architecture;
    return answered || error_set(error, ERROR_TOOLCHAIN, "%s", reply.error.message);
}

static bool may_have_gpu(void)
{
    return access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0 ||
           getenv("KERNVET_CUDART");
}

bool target_resolve(Target *target, Language language, Error *error)
{
    if (target->kind == DEVICE_AUTO && language == LANGUAGE_CUDA) {
        Target real = {.kind = DEVICE_CUDA};
        bool found = may_have_gpu() && describe_real_device(&real, &(Error){0});
        *target =
            found ? real : (Target){.kind = DEVICE_VIRTUAL, .architecture = target->architecture};
        if (found) {
            return true;
        }
    }
    target->kind = target->kind == DEVICE_AUTO ? DEVICE_CPU : target->kind;
    if (target->kind == DEVICE_OPENCL || (target->kind == DEVICE_CPU) != (language == LANGUAGE_C)) {
        return error_set(error, ERROR_INPUT, "%s code cannot run on --device %s",
                         language == LANGUAGE_C ? "C" : "CUDA", device_kind_name(target->kind));
    }
    if (target->kind != DEVICE_VIRTUAL) {
        return describe_real_device(target, error);
    }
    target->architecture = target->architecture ? target->architecture : DEFAULT_ARCHITECTURE;
    text_format(target->name, sizeof target->name, VGPU_NAME_PREFIX " sm_%d", target->architecture);
    return true;
}
