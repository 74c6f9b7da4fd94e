#include "run/call/target.h"

#include "base/text.h"
#include "contract/gpu_model.h"
#include "run/build/opencl_build.h"
#include "run/call/worker.h"

#include <stdlib.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 120 };

/* Starts a worker that has our own kernels, which only OpenCL needs built. */
static bool start_own(WorkerProcess *worker, const Target *target, bool probe, WorkerReply *reply)
{
    WorkerOptions options = {.target = target, .probe = probe};
    if (target->kind != DEVICE_OPENCL) {
        return worker_start(worker, &options, reply);
    }
    Build build = {0};
    bool started = opencl_build_own(&build, target, &reply->error);
    options.library = build.binary;
    started = started && worker_start(worker, &options, reply);
    build_free(&build);
    if (started && !worker_await(worker, PATIENCE_SECONDS, reply)) {
        worker_stop(worker);
        reply->error.kind =
            reply->error.kind == ERROR_RESOURCES ? ERROR_RESOURCES : ERROR_TOOLCHAIN;
        error_prefix(&reply->error, "a probe kernel fails: ");
        return false;
    }
    return started;
}

bool target_measure(const Target *target, uint64_t bytes, Peaks *peaks, Error *error)
{
    WorkerProcess worker = {0};
    WorkerReply reply;
    bool measured = start_own(&worker, target, false, &reply);
    if (measured) {
        worker_send(&worker, &(WorkerRequest){.command = WORKER_MEASURE, .exchange_bytes = bytes});
        measured = worker_await(&worker, PATIENCE_SECONDS, &reply);
    }
    *peaks = measured ? reply.peaks : (Peaks){0};
    /* Last, and with no candidate to be blamed, in case the tracer brings its process down. */
    if (measured && target->kind == DEVICE_CUDA) {
        worker_send(&worker, &(WorkerRequest){.command = WORKER_TRY_TRACE});
        peaks->can_trace = worker_await(&worker, PATIENCE_SECONDS, &reply) && reply.seconds > 0;
    }
    worker_stop(&worker);
    return measured || error_set(error, reply.error.kind, "%s", reply.error.message);
}

static bool describe(Target *target, bool probe, Error *error)
{
    WorkerProcess worker = {0};
    WorkerReply reply;
    bool later = target->kind == DEVICE_OPENCL; /* the probe's build goes by the description */
    bool works =
        worker_start(&worker, &(WorkerOptions){.target = target, .probe = probe && !later}, &reply);
    worker_stop(&worker);
    if (works) {
        text_copy(target->name, sizeof target->name, reply.device_name);
        text_copy(target->uuid, sizeof target->uuid, reply.device_uuid);
        text_copy(target->driver, sizeof target->driver, reply.driver);
        target->architecture = reply.architecture;
        target->alignment = reply.alignment;
        target->is_exclusive = reply.is_exclusive;
    }
    works = works && (!probe || !later || start_own(&worker, target, true, &reply));
    worker_stop(&worker);
    if (!works) {
        *error = reply.error;
    }
    return works;
}

typedef enum { DEVICE_WORKS, DEVICE_ABSENT, DEVICE_SHUT_OUT } DeviceState;

/* Our own kernel goes first, so that a fault of the sandbox is not taken for the candidate's. */
static DeviceState try_device(Target *target, Error *error)
{
    Error failure;
    if (describe(target, true, &failure)) {
        return DEVICE_WORKS;
    }
    bool cuda = target->kind == DEVICE_CUDA;
    Target outside = *target;
    outside.unconfined = true;
    if (target->unconfined || !describe(&outside, true, &failure)) {
        /* A driver that cannot compile PTX fails the probe anywhere, and may still run kernels. */
        if (cuda && describe(target, false, &failure)) {
            return DEVICE_WORKS;
        }
        *error = failure;
        return DEVICE_ABSENT;
    }
    /* Outside, the driver may have made device files that were missing. */
    if (describe(target, true, &failure)) {
        return DEVICE_WORKS;
    }
    error_format(error, failure.kind,
                 "the %s works, but not in the sandbox (try " SANDBOX_READ_VARIABLE
                 "%s, or --no-sandbox for code that you trust): %s",
                 cuda ? "GPU" : "OpenCL device", cuda ? ", --device virtual" : "", failure.message);
    return DEVICE_SHUT_OUT;
}

static bool may_have_gpu(void)
{
    return access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0 ||
           getenv("KERNVET_CUDART");
}

int target_count_gpus(int *architecture)
{
    enum { MOST_GPUS = 64 };
    Target target = {.kind = DEVICE_CUDA};
    *architecture = 0;
    while (may_have_gpu() && target.index < MOST_GPUS && describe(&target, false, &(Error){0})) {
        bool is_alike = target.index == 0 || *architecture == target.architecture;
        *architecture = is_alike ? target.architecture : 0;
        target.index++;
    }
    return target.index;
}

/*
 * The toolkit's runtime may have the same name as PyTorch's, and would then take its place; or it
 * may be too new for a driver that PyTorch's works with. False if no PyTorch is a CUDA build.
 */
static bool adopt_runtime(Target *target, Language language)
{
    Arena arena = {0};
    Python python = {0};
    bool is_python = language == LANGUAGE_PYTHON;
    bool found = is_python && python_find(&arena, PYTHON_CUDA_BUILD, &python, &(Error){0});
    text_copy(target->runtime, sizeof target->runtime, found ? python.cuda_runtime : "");
    arena_free(&arena);
    return found || !is_python;
}

/* Leaves the choice open, and says why, if the GPU is of no use. */
static bool prefer_gpu(Target *target, Language language, Error *error)
{
    Target real = {.kind = DEVICE_CUDA, .unconfined = target->unconfined};
    Error failure;
    DeviceState state = DEVICE_ABSENT;
    if (adopt_runtime(&real, language)) {
        state = try_device(&real, &failure);
    } else {
        error_format(&failure, ERROR_TOOLCHAIN,
                     "no Python has a CUDA build of PyTorch; name one in KERNVET_PYTHON");
    }
    if (state == DEVICE_ABSENT) {
        text_format(target->passed_over, sizeof target->passed_over,
                    "the virtual GPU stands in for the real one: %s", failure.message);
        return true;
    }
    *target = real;
    return state == DEVICE_WORKS || error_set(error, failure.kind, "%s", failure.message);
}

bool target_resolve(Target *target, Language language, Error *error)
{
    static const char *const names[] = {"C", "CUDA", "Python", "OpenCL"};
    static const DeviceKind usual[] = {DEVICE_CPU, DEVICE_VIRTUAL, DEVICE_VIRTUAL, DEVICE_OPENCL};
    if (target->kind == DEVICE_CUDA) {
        adopt_runtime(target, language);
    } else if (target->kind == DEVICE_AUTO && usual[language] == DEVICE_VIRTUAL && may_have_gpu()) {
        bool works = prefer_gpu(target, language, error);
        if (target->kind == DEVICE_CUDA) {
            return works;
        }
    }
    target->kind = target->kind == DEVICE_AUTO ? usual[language] : target->kind;
    if (!device_runs(target->kind, language)) {
        return error_set(error, ERROR_INPUT, "%s code cannot run on --device %s", names[language],
                         device_kind_name(target->kind));
    }
    if (target->kind != DEVICE_VIRTUAL) {
        return target->kind == DEVICE_CPU ? describe(target, false, error)
                                          : try_device(target, error) == DEVICE_WORKS;
    }
    target->architecture = target->architecture ? target->architecture : DEFAULT_ARCHITECTURE;
    text_format(target->name, sizeof target->name, VGPU_NAME_PREFIX " sm_%d", target->architecture);
    return true;
}
