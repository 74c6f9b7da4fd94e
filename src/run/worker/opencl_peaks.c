/* kernvet's own kernels on an OpenCL device: the probe, and the peaks. */
#include "run/worker/opencl.h"
#include "run/worker/opencl_kernels.h"

#include <math.h>
#include <sys/param.h>

enum {
    REPEATS = 6,
    COPIED_PER_ITEM = 16,
    ITEM_MULTIPLE = 256,
    ITEMS_PER_UNIT = 2048,
    MOST_STEPS = 1 << 22,
    PROBE_ANSWER = 4,
};

#define BURST_SECONDS 0.005
#define LEAST_SECONDS 1e-7
#define MOST_COPIED_BYTES (256ULL << 20)
#define MOST_COPIED_ON_CPU (32ULL << 20)

/* Both kernels take a buffer and a number. */
static bool run(Opencl *opencl, const char *name, void *start, uint32_t number, size_t items,
                double *seconds, Error *error)
{
    const OpenclApi *api = &opencl->api;
    void *buffer = opencl_memory_at(opencl, (uintptr_t)start)->buffer;
    int status = 0;
    void *kernel = api->clCreateKernel(opencl->program, name, &status);
    status = status ? status : api->clSetKernelArg(kernel, 0, sizeof buffer, (void *)&buffer);
    status = status ? status : api->clSetKernelArg(kernel, 1, sizeof number, &number);
    bool ran = opencl_succeeded(status, ERROR_TOOLCHAIN, name, error) &&
               opencl_enqueue(opencl, kernel, 1, &items, NULL, error) &&
               opencl_backend.stop_timer(opencl, seconds, error);
    if (kernel) {
        api->clReleaseKernel(kernel);
    }
    return ran;
}

bool opencl_probe(Opencl *opencl, Error *error)
{
    float values[16] = {0};
    double seconds = 0;
    void *out = opencl_backend.allocate(opencl, sizeof values, error);
    if (out && opencl_backend.copy(opencl, out, values, sizeof values, error) &&
        run(opencl, "arithmetic", out, 0, 1, &seconds, error) &&
        opencl_backend.copy(opencl, values, out, sizeof values, error) &&
        values[0] == PROBE_ANSWER) {
        return true;
    }
    return error->kind == ERROR_NONE && error_set(error, ERROR_TOOLCHAIN, "it wrote nothing");
}

static bool least_time(Opencl *opencl, const char *name, void *memory, uint32_t number,
                       size_t items, double *least, Error *error)
{
    *least = INFINITY;
    for (int i = 0; i < REPEATS; i++) {
        double seconds = 0;
        if (!run(opencl, name, memory, number, items, &seconds, error)) {
            return false;
        }
        *least = fmin(*least, fmax(seconds, LEAST_SECONDS));
    }
    return true;
}

static bool measure_arithmetic(Opencl *opencl, void *memory, Peaks *peaks, Error *error)
{
    size_t items =
        ITEMS_PER_UNIT * MAX(opencl_device_number(&opencl->api, CL_DEVICE_MAX_COMPUTE_UNITS), 1);
    uint32_t steps = 16;
    for (double seconds = 0; seconds < BURST_SECONDS && steps < MOST_STEPS;) {
        steps *= 2;
        if (!least_time(opencl, "arithmetic", memory, steps, items, &seconds, error)) {
            return false;
        }
        peaks->flops_per_second =
            fmax(peaks->flops_per_second, (double)items * steps * OPENCL_FLOPS_PER_STEP / seconds);
    }
    return true;
}

static bool measure_copy(Opencl *opencl, void *memory, size_t bytes, double *rate, Error *error)
{
    size_t items = MAX(bytes / COPIED_PER_ITEM / ITEM_MULTIPLE, 1) * ITEM_MULTIPLE;
    double seconds = 0;
    bool measured = least_time(opencl, "copy", memory, (uint32_t)items, items, &seconds, error);
    *rate = 2 * (double)items * COPIED_PER_ITEM / seconds;
    return measured;
}

/* A GPU's timed calls start cold, so its copy is large; a CPU's has the problem's working set. */
bool opencl_measure(void *state, uint64_t bytes, Peaks *peaks, Error *error)
{
    Opencl *opencl = state;
    size_t most = MIN(opencl->is_cpu ? MOST_COPIED_ON_CPU : MOST_COPIED_BYTES,
                      opencl_device_number(&opencl->api, CL_DEVICE_MAX_MEM_ALLOC_SIZE) / 2);
    size_t copied = opencl->is_cpu && bytes > 0 ? MIN(bytes / 2, most) : most;
    size_t cached = MIN(1UL << 20, most);
    size_t size = 2 * MAX(copied, cached);
    void *memory = opencl_backend.allocate(opencl, size, error);
    if (!memory) {
        return false;
    }
    const uint32_t pattern = 0x12345678;
    int status = opencl->api.clEnqueueFillBuffer(
        opencl->queue, opencl_memory_at(opencl, (uintptr_t)memory)->buffer, &pattern,
        sizeof pattern, 0, size / sizeof pattern * sizeof pattern, 0, NULL, NULL);
    bool measured = opencl_succeeded(status, ERROR_TOOLCHAIN, "cannot fill a buffer", error) &&
                    measure_arithmetic(opencl, memory, peaks, error) &&
                    measure_copy(opencl, memory, copied, &peaks->bytes_per_second, error) &&
                    measure_copy(opencl, memory, cached, &peaks->best_bytes_per_second, error) &&
                    least_time(opencl, "arithmetic", memory, 0, 1, &peaks->empty_seconds, error);
    peaks->best_bytes_per_second = fmax(peaks->best_bytes_per_second, peaks->bytes_per_second);
    peaks->units = 1;
    opencl_backend.release(opencl, memory, size);
    return measured;
}
