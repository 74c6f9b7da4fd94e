#include "run/call/launches.h"

#include "base/text.h"
#include "problem/launch.h"
#include "run/call/exchange.h"

#include <inttypes.h>
#include <sys/param.h>

_Static_assert((int)MAX_LAUNCHES == (int)WIRE_MAX_LAUNCHES &&
                   (int)MAX_LOCAL_POINTERS == (int)WIRE_MAX_LOCAL_POINTERS,
               "all that can be declared can be sent");

/* Of the three together, which keeps every product far from overflow. */
#define MOST_WORK_ITEMS 0x1p48

WireProgram launches_describe(const Runner *runner)
{
    WireProgram program = {.launch_count = (uint32_t)runner->launches->count};
    for (size_t i = 0; i < program.launch_count; i++) {
        const KernelLaunch *launch = &runner->launches->items[i];
        WireKernel *kernel = &program.kernels[i];
        text_copy(kernel->name, sizeof kernel->name, launch->kernel ? launch->kernel : "");
        kernel->local_pointers = (uint32_t)launch->local_bytes.count;
    }
    return program;
}

static bool evaluate(const Sizes *sizes, const Shape *shape, uint64_t *values, Finding *fault)
{
    Number product = 1;
    for (size_t i = 0; i < sizes->count; i++) {
        Number value = expression_value(sizes->items[i], shape);
        product *= value;
        if (!(value >= 1 && product <= MOST_WORK_ITEMS)) {
            char complaint[96];
            text_format(complaint, sizeof complaint, "is %.0Lf here, so the launch fails", value);
            expression_report(sizes->items[i], complaint, &fault->error);
            fault->error.kind = ERROR_CANDIDATE;
            fault->kind = FINDING_CRASH;
            return false;
        }
        values[i] = (uint64_t)value;
    }
    return true;
}

/* OpenCL C 1.2 has no partial work-groups, whatever a later runtime would let pass. */
static bool is_uniform(const KernelLaunch *launch, const WireLaunch *wire, Finding *fault)
{
    for (size_t i = 0; i < launch->local.count; i++) {
        if (wire->global[i] % wire->local[i] != 0) {
            char complaint[160];
            text_format(complaint, sizeof complaint,
                        "is %" PRIu64 " here, which is no multiple of the local size %" PRIu64
                        ", so the launch fails",
                        wire->global[i], wire->local[i]);
            expression_report(launch->global.items[i], complaint, &fault->error);
            fault->error.kind = ERROR_CANDIDATE;
            fault->kind = FINDING_CRASH;
            return false;
        }
    }
    return true;
}

/* A kernel gets a sub-buffer, between the guard bands, and that must start at a round address. */
static bool align_buffers(PendingCall *call, Finding *fault)
{
    uint32_t alignment = MAX(call->runner->target.alignment, 1);
    for (size_t i = 0; i < call->request.argument_count; i++) {
        WireArgument *wire = &call->request.arguments[i];
        const Tensor *tensor = &call->inputs->of[i];
        size_t offset = wire->is_buffer ? type_device_bytes(tensor->type, tensor->offset) : 0;
        if (offset % alignment != 0) {
            return finding_set(fault, FINDING_UNDECIDED, ERROR_UNSUPPORTED,
                               "the offset of %s is %zu bytes, but this OpenCL device starts "
                               "buffers only at multiples of %u",
                               call->runner->problem->arguments[i].name, offset, alignment);
        }
        wire->shift = roundup(wire->shift + GUARD_BYTES, alignment) - GUARD_BYTES;
    }
    return true;
}

bool launches_write(PendingCall *call, Finding *fault)
{
    const Launches *launches = call->runner->launches;
    const Shape *shape = &call->inputs->shape;
    for (size_t i = 0; launches && i < launches->count; i++) {
        const KernelLaunch *launch = &launches->items[i];
        WireLaunch *wire = &call->request.launches[i];
        wire->dimensions = (uint32_t)launch->global.count;
        if (!evaluate(&launch->global, shape, wire->global, fault) ||
            !evaluate(&launch->local, shape, wire->local, fault) ||
            !evaluate(&launch->local_bytes, shape, wire->local_bytes, fault) ||
            !is_uniform(launch, wire, fault)) {
            return false;
        }
    }
    return call->runner->target.kind != DEVICE_OPENCL || align_buffers(call, fault);
}
