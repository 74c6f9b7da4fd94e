/* Time as the GPU counts it, over every stream; and the GPU's peaks. */
#include "run/worker/cuda.h"

#include <dlfcn.h>
#include <math.h>
#include <sys/param.h>

enum {
    REPEATS = 8,
    COPIED_L2S = 64,
    MOST_COPIED_BYTES = 1 << 28,
    BLOCKS_PER_MULTIPROCESSOR = 8,
    BLOCK_THREADS = 256,
    FLOPS_PER_STEP = 16, /* of the kernel below, in each thread */
    MOST_STEPS = 1 << 22,
};

/* Long enough that a launch does not count, and that the repeats bring an idle GPU's clocks up. */
#define BURST_SECONDS 0.01

#define EIGHT(X) X("0") X("1") X("2") X("3") X("4") X("5") X("6") X("7")
#define START(n) "add.f32 %a" n ", %x, 0f3F" n "00000;\n"
#define STEP(n) "fma.rn.f32 %a" n ", %a" n ", %x, %x;\n"
#define SUM(n) "add.f32 %x, %x, %a" n ";\n"

/* clang-format off */
static const char arithmetic_ptx[] =
    ".version 7.0\n.target sm_60\n.address_size 64\n"
    ".visible .entry arithmetic(.param .u64 out, .param .u32 steps) {\n"
    ".reg .f32 %a<8>, %x; .reg .u32 %n; .reg .u64 %o; .reg .pred %p;\n"
    "mov.u32 %n, %tid.x; cvt.rn.f32.u32 %x, %n; mul.f32 %x, %x, 0f3A800000;\n"
    "ld.param.u32 %n, [steps];\n"
    EIGHT(START)
    "AGAIN:\n"
    EIGHT(STEP)
    "sub.u32 %n, %n, 1; setp.ne.u32 %p, %n, 0; @%p bra AGAIN;\n"
    EIGHT(SUM)
    /* Never true, but the compiler cannot know that. */
    "setp.lt.f32 %p, %x, 0f00000000; ld.param.u64 %o, [out]; @%p st.f32 [%o], %x;\n"
    "ret; }\n";
/* clang-format on */

static bool create_timer(Cuda *cuda, Error *error)
{
    CudaTimer *timer = &cuda->timer;
    timer->create_event = dlsym(RTLD_DEFAULT, "cudaEventCreate");
    timer->record = dlsym(RTLD_DEFAULT, "cudaEventRecord");
    timer->wait_for_event = dlsym(RTLD_DEFAULT, "cudaStreamWaitEvent");
    timer->elapsed = dlsym(RTLD_DEFAULT, "cudaEventElapsedTime");
    if (!timer->create_event || !timer->record || !timer->wait_for_event || !timer->elapsed) {
        return error_set(error, ERROR_TOOLCHAIN, "the CUDA runtime has no events");
    }
    int status = timer->create_event(&timer->start);
    status = status ? status : timer->create_event(&timer->all_work);
    status = status ? status : timer->create_event(&timer->end);
    int (*get_context)(void **) = dlsym(RTLD_DEFAULT, "cuCtxGetCurrent");
    if (get_context && get_context(&timer->context) == 0) {
        timer->record_context = dlsym(RTLD_DEFAULT, "cuCtxRecordEvent");
    }
    return cuda_succeeded(cuda, status, ERROR_TOOLCHAIN, "cannot create an event", error);
}

/* The device is idle by now, so the event is stamped at once. */
bool cuda_start_timer(void *state, Error *error)
{
    Cuda *cuda = state;
    CudaTimer *timer = &cuda->timer;
    return (timer->end || create_timer(cuda, error)) &&
           cuda_succeeded(cuda, timer->record(timer->start, NULL), ERROR_CANDIDATE,
                          "cannot start the timer", error);
}

/*
 * The default stream does not wait for non-blocking ones, so it is made to wait for an event that
 * stands for all the context's work. With an older driver the host waits, which adds its latency.
 */
bool cuda_stop_timer(void *state, double *seconds, Error *error)
{
    Cuda *cuda = state;
    const CudaTimer *timer = &cuda->timer;
    bool joined =
        timer->record_context && timer->record_context(timer->context, timer->all_work) == 0;
    int status = joined ? timer->wait_for_event(NULL, timer->all_work, 0) : cuda->synchronize();
    status = status ? status : timer->record(timer->end, NULL);
    if (!cuda_backend.wait(cuda, error)) {
        return false;
    }
    float milliseconds = 0;
    status = status ? status : timer->elapsed(&milliseconds, timer->start, timer->end);
    *seconds = milliseconds / 1e3;
    return cuda_succeeded(cuda, status, ERROR_CANDIDATE, "cannot read the timer", error);
}

/* With no bytes, nothing lies between the two events. */
static bool time_copy(Cuda *cuda, char *memory, size_t bytes, double *least, Error *error)
{
    *least = INFINITY;
    for (int i = 0; i < REPEATS; i++) {
        double seconds = 0;
        if (!cuda_start_timer(cuda, error) ||
            (bytes > 0 && !cuda_backend.copy(cuda, memory + bytes, memory, bytes, error)) ||
            !cuda_stop_timer(cuda, &seconds, error)) {
            return false;
        }
        *least = fmin(*least, seconds);
    }
    return true;
}

static bool time_arithmetic(Cuda *cuda, void *kernel, unsigned steps, double *seconds, Error *error)
{
    int (*launch)(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                  void *, void **, void **) = dlsym(RTLD_DEFAULT, "cuLaunchKernel");
    unsigned blocks = BLOCKS_PER_MULTIPROCESSOR * (unsigned)cuda->multiprocessors;
    void *out = NULL;
    void *arguments[] = {&out, &steps};
    if (!cuda_start_timer(cuda, error)) {
        return false;
    }
    int status = launch(kernel, blocks, 1, 1, BLOCK_THREADS, 1, 1, 0, NULL, arguments, NULL);
    return cuda_succeeded(cuda, status, ERROR_TOOLCHAIN, "cannot launch a kernel", error) &&
           cuda_stop_timer(cuda, seconds, error);
}

static bool load_arithmetic(const Cuda *cuda, void **kernel, Error *error)
{
    int (*load)(void **, const void *) = dlsym(RTLD_DEFAULT, "cuModuleLoadData");
    int (*find)(void **, void *, const char *) = dlsym(RTLD_DEFAULT, "cuModuleGetFunction");
    if (!load || !find) {
        return error_set(error, ERROR_TOOLCHAIN, "the CUDA driver's library was not found");
    }
    void *module = NULL;
    int status = load(&module, arithmetic_ptx);
    status = status ? status : find(kernel, module, "arithmetic");
    return cuda_succeeded(cuda, status, ERROR_TOOLCHAIN, "cannot load a kernel", error);
}

static bool measure_arithmetic(Cuda *cuda, Peaks *peaks, Error *error)
{
    void *kernel = NULL;
    if (!load_arithmetic(cuda, &kernel, error)) {
        return false;
    }
    double threads = (double)cuda->multiprocessors * BLOCKS_PER_MULTIPROCESSOR * BLOCK_THREADS;
    unsigned steps = 1;
    for (int repeats = 0; repeats < REPEATS;) {
        double seconds = 0;
        if (!time_arithmetic(cuda, kernel, steps, &seconds, error)) {
            return false;
        }
        peaks->flops_per_second =
            fmax(peaks->flops_per_second, threads * steps * FLOPS_PER_STEP / fmax(seconds, 1e-6));
        if (seconds < BURST_SECONDS && steps < MOST_STEPS) {
            steps *= 2;
        } else {
            repeats++;
        }
    }
    return true;
}

/* The copy is far larger than the L2, whatever the problem's size: timed calls start cold. */
bool cuda_measure(void *state, uint64_t bytes, Peaks *peaks, Error *error)
{
    (void)bytes;
    Cuda *cuda = state;
    size_t size = MIN((size_t)COPIED_L2S * (size_t)cuda->l2_bytes, (size_t)MOST_COPIED_BYTES);
    char *memory = cuda_backend.allocate(cuda, 2 * size, error);
    if (!memory) {
        return false;
    }
    double seconds = 0;
    bool measured = measure_arithmetic(cuda, peaks, error) &&
                    time_copy(cuda, memory, size, &seconds, error) &&
                    time_copy(cuda, memory, 0, &peaks->empty_seconds, error);
    peaks->best_bytes_per_second = peaks->bytes_per_second = 2 * (double)size / fmax(seconds, 1e-6);
    peaks->units = 1;
    cuda_backend.release(cuda, memory, 2 * size);
    return measured;
}

double cuda_try_trace(void *state)
{
    enum { STEPS = 1024 };
    Cuda *cuda = state;
    void *kernel = NULL;
    double by_events = 0;
    Error error;
    cuda_begin_trace(cuda);
    bool ran = load_arithmetic(cuda, &kernel, &error) &&
               time_arithmetic(cuda, kernel, STEPS, &by_events, &error);
    return ran ? cuda_end_trace(cuda, 1) : 0;
}
