#include "run/call/exchange.h"

#include "base/file.h"
#include "base/text.h"
#include "run/call/launches.h"
#include "tensor/strides.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { PIECE_BYTES = 1 << 16, PLACES = 256 };

_Static_assert((int)WIRE_MAX_AXES == MAX_AXES && (int)WIRE_MAX_RANK == TENSOR_MAX_RANK,
               "on the wire");

static bool write_pattern(int file, uint8_t byte, uint64_t size, uint64_t offset)
{
    char piece[PIECE_BYTES];
    memset(piece, byte, MIN(size, sizeof piece));
    for (uint64_t done = 0; done < size; done += sizeof piece) {
        if (!file_write_at(file, piece, MIN(size - done, sizeof piece), offset + done)) {
            return false;
        }
    }
    return true;
}

/* `bytes` is NULL for a buffer that arrives as poison. */
static bool write_guarded(int file, const WireArgument *wire, const void *bytes, uint8_t poison)
{
    if (!bytes) {
        return write_pattern(file, poison, wire->bytes + 2ULL * GUARD_BYTES, wire->offset);
    }
    return write_pattern(file, poison, GUARD_BYTES, wire->offset) &&
           file_write_at(file, bytes, wire->bytes, wire->offset + GUARD_BYTES) &&
           write_pattern(file, poison, GUARD_BYTES, wire->offset + GUARD_BYTES + wire->bytes);
}

static bool write_buffer(const PendingCall *call, size_t index, Error *error)
{
    const Tensor *tensor = &call->inputs->of[index];
    uint8_t poison = call->options.poison;
    Tensor span = {0};
    if (tensor->data && !strides_are_direct(tensor) &&
        !strides_spread(&span, tensor, poison, error)) {
        return false;
    }
    bool written =
        write_guarded(call->runner->worker.exchange, &call->request.arguments[index],
                      span.data ? span.data : tensor->data, poison) ||
        error_set(error, ERROR_RESOURCES, "cannot pass the inputs on: %s", strerror(errno));
    tensor_free(&span);
    return written;
}

static WireArgument place_buffer(PendingCall *call, size_t index)
{
    const Runner *runner = call->runner;
    const Tensor *tensor = &call->inputs->of[index];
    size_t place = random_mix(call->options.placement * (index + 1)) % PLACES;
    place += call->options.moved == index + 1;
    WireArgument wire = {
        .type = tensor->type,
        .is_buffer = true,
        /* A virtual GPU protects the inputs itself. */
        .fetched = argument_is_output(&runner->problem->arguments[index]) ||
                   !(runner->trusted || runner->target.kind == DEVICE_VIRTUAL),
        .shift =
            (uint32_t)(BUFFER_ALIGNMENT * place + type_device_bytes(tensor->type, tensor->offset)),
        .bytes = type_device_bytes(tensor->type, strides_span(tensor)),
        .offset = roundup(call->buffers_end, BUFFER_ALIGNMENT),
        .rank = (uint32_t)tensor->rank,
    };
    size_t strides[TENSOR_MAX_RANK];
    strides_get(tensor, strides);
    for (int i = 0; i < tensor->rank; i++) {
        wire.extent[i] = tensor->extent[i];
        wire.stride[i] = strides[i];
    }
    wire.offset += wire.shift; /* a timed call on a CPU works in the file itself */
    call->buffers_end = wire.offset + wire.bytes + 2ULL * GUARD_BYTES;
    return wire;
}

static WireArgument place_scalar(const Tensor *tensor)
{
    WireArgument wire = {.type = tensor->type, .bytes = tensor_bytes(tensor)};
    bool negative = !type_is_float(tensor->type) && tensor_get(tensor, 0) < 0;
    wire.scalar = negative ? UINT64_MAX : 0; /* extends the sign */
    memcpy(&wire.scalar, tensor->data, wire.bytes);
    return wire;
}

static CallerStream choose_stream(const PendingCall *call)
{
    if (call->runner->trusted || call->runner->target.kind != DEVICE_VIRTUAL) {
        return STREAM_UNWATCHED;
    }
    return call->options.in_side_stream ? STREAM_SIDE : STREAM_DEFAULT;
}

static void lay_out(PendingCall *call)
{
    const Runner *runner = call->runner;
    WorkerRequest *request = &call->request;
    *request = (WorkerRequest){.command = WORKER_PREPARE,
                               .cold = call->options.cold,
                               .relays = runner->target.kind != DEVICE_VIRTUAL,
                               .variant = call->options.variant,
                               .stream = choose_stream(call),
                               .inspection = call->options.inspection,
                               .jitter = call->options.jitter,
                               .argument_count = (uint32_t)runner->problem->argument_count,
                               .arguments = runner->worker.arguments};
    for (size_t i = 0; i < runner->problem->axis_names.count; i++) {
        request->axes[i] = (uint64_t)call->inputs->shape.size[i];
    }
    uint64_t table_bytes = call->buffers_end = request->argument_count * sizeof(WireArgument);
    for (size_t i = 0; i < request->argument_count; i++) {
        Role role = runner->problem->arguments[i].role;
        if (role == ROLE_NULL) {
            request->arguments[i] = (WireArgument){.type = TYPE_U64, .bytes = sizeof(uint64_t)};
        } else if (role == ROLE_SCALAR) {
            request->arguments[i] = place_scalar(&call->inputs->of[i]);
        } else {
            request->arguments[i] = place_buffer(call, i);
        }
    }
    request->exchange_bytes = request->relays ? call->buffers_end : table_bytes;
}

bool exchange_write(PendingCall *call, Finding *fault)
{
    const WorkerRequest *request = &call->request;
    lay_out(call);
    if (!launches_write(call, fault)) {
        return false;
    }
    bool written = file_write_at(call->runner->worker.exchange, request->arguments,
                                 request->argument_count * sizeof(WireArgument), 0) ||
                   error_set(&fault->error, ERROR_RESOURCES, "cannot pass the arguments on: %s",
                             strerror(errno));
    for (size_t i = 0; written && request->relays && i < request->argument_count; i++) {
        written = !request->arguments[i].is_buffer || write_buffer(call, i, &fault->error);
    }
    if (!written) {
        fault->kind = FINDING_UNDECIDED;
    }
    return written;
}

static bool report_damage(Finding *fault)
{
    return finding_set(fault, FINDING_FORGED, ERROR_CANDIDATE,
                       "it damaged the file through which results return");
}

bool exchange_read_table(const PendingCall *call, WireArgument *arguments, Finding *fault)
{
    return file_read_at(call->runner->worker.exchange, arguments,
                        call->request.argument_count * sizeof *arguments, 0) ||
           report_damage(fault);
}

static bool check_guard_bands(const PendingCall *call, size_t index, Finding *fault)
{
    const WireArgument *wire = &call->request.arguments[index];
    const long long starts[] = {-GUARD_BYTES, (long long)wire->bytes};
    for (size_t side = 0; side < COUNT_OF(starts); side++) {
        uint8_t band[GUARD_BYTES] = {0};
        file_read_at(call->runner->worker.exchange, band, sizeof band,
                     wire->offset + (uint64_t)(GUARD_BYTES + starts[side]));
        for (int i = 0; i < GUARD_BYTES; i++) {
            if (band[i] != call->options.poison) {
                return finding_set(fault, FINDING_GUARD, ERROR_CANDIDATE,
                                   "out-of-bounds write at byte %lld of %s, which has %lld bytes",
                                   starts[side] + i, call->runner->problem->arguments[index].name,
                                   starts[1]);
            }
        }
    }
    return true;
}

/* Gives data to `tensor`, which has its layout. */
static bool read_bytes(const PendingCall *call, size_t index, Tensor *tensor, Finding *fault)
{
    const WireArgument *wire = &call->request.arguments[index];
    if (!tensor_allocate(tensor, &fault->error)) {
        fault->kind = FINDING_UNDECIDED;
        return false;
    }
    int file = call->request.relays ? call->runner->worker.exchange : call->runner->gpu.store;
    return file_read_at(file, tensor->data, wire->bytes, wire->offset + GUARD_BYTES) ||
           report_damage(fault);
}

/* The gaps between strided elements may be someone else's data, so they are guard bands too. */
static bool gather_elements(const PendingCall *call, size_t index, const Tensor *span,
                            Tensor *tensor, Finding *fault)
{
    Tensor untouched = {0};
    bool allocated = tensor_allocate(tensor, &fault->error);
    if (allocated) {
        strides_gather(tensor->data, span->data, tensor);
    }
    if (!allocated || !strides_spread(&untouched, tensor, call->options.poison, &fault->error)) {
        fault->kind = FINDING_UNDECIDED;
        return false;
    }
    size_t changed = tensor_next_difference(span, &untouched, 0);
    tensor_free(&untouched);
    return changed == span->count ||
           finding_set(fault, FINDING_GUARD, ERROR_CANDIDATE,
                       "it writes to %s + %zu, in a gap that the strides leave",
                       call->runner->problem->arguments[index].name,
                       2 * changed / type_device_bytes(tensor->type, 2));
}

static bool read_buffer(const PendingCall *call, size_t index, Tensor *tensor, Finding *fault)
{
    *tensor = call->inputs->of[index];
    tensor->data = NULL;
    if (strides_are_direct(tensor)) {
        return read_bytes(call, index, tensor, fault);
    }
    Tensor span = {.type = TYPE_U8, .rank = 1, .extent = {call->request.arguments[index].bytes}};
    bool read =
        read_bytes(call, index, &span, fault) && gather_elements(call, index, &span, tensor, fault);
    tensor_free(&span);
    return read;
}

static bool check_input(const PendingCall *call, size_t index, Finding *fault)
{
    const Tensor *given = &call->inputs->of[index];
    Tensor returned;
    bool read = read_buffer(call, index, &returned, fault);
    size_t changed = read ? tensor_next_difference(given, &returned, 0) : given->count;
    tensor_free(&returned);
    if (changed == given->count) {
        return read;
    }
    char element[256];
    tensor_name_element(given, call->runner->problem->arguments[index].name, changed, element,
                        sizeof element);
    return finding_set(fault, FINDING_READ_ONLY, ERROR_CANDIDATE, "it overwrote its input %s",
                       element);
}

bool exchange_read(const PendingCall *call, Finding *fault)
{
    const Runner *runner = call->runner;
    for (size_t i = 0; i < call->request.argument_count; i++) {
        if (!call->request.arguments[i].fetched) {
            continue;
        }
        const Argument *argument = &runner->problem->arguments[i];
        bool read = argument_is_output(argument)
                        ? read_buffer(call, i, &call->outcome->outputs.of[i], fault)
                        : argument->role == ROLE_SCRATCH || check_input(call, i, fault);
        bool is_guarded = call->request.relays && !runner->trusted;
        if (!read || (is_guarded && !check_guard_bands(call, i, fault))) {
            return false;
        }
    }
    return true;
}
