#include "runner/exchange.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { PIECE_BYTES = 1 << 16, PLACES = 256 };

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

static bool write_buffer(int file, const Tensor *tensor, uint8_t poison, uint64_t offset)
{
    uint64_t size = tensor_bytes(tensor);
    if (!tensor->data) {
        return write_pattern(file, poison, size + 2ULL * GUARD_BYTES, offset);
    }
    return write_pattern(file, poison, GUARD_BYTES, offset) &&
           file_write_at(file, tensor->data, size, offset + GUARD_BYTES) &&
           write_pattern(file, poison, GUARD_BYTES, offset + GUARD_BYTES + size);
}

bool exchange_write(PendingCall *call, Fault *fault)
{
    const Runner *runner = call->runner;
    WorkerRequest *request = &call->request;
    *request = (WorkerRequest){.command = WORKER_PREPARE,
                               .cold = call->options.cold,
                               .argument_count = (uint32_t)runner->problem->argument_count};
    for (size_t i = 0; i < request->argument_count; i++) {
        const Argument *argument = &runner->problem->arguments[i];
        const Tensor *tensor = &call->inputs->of[i];
        WireArgument *wire = &request->arguments[i];
        *wire = (WireArgument){.type = tensor->type,
                               .is_buffer = argument->role != ROLE_SCALAR,
                               .bytes = tensor_bytes(tensor)};
        if (!wire->is_buffer) {
            memcpy(&wire->scalar, tensor->data, wire->bytes);
            continue;
        }
        /* A virtual GPU protects the inputs itself, and vouches for them. */
        wire->fetched = argument_is_output(argument) ||
                        !(runner->trusted || runner->target.kind == DEVICE_VIRTUAL);
        wire->shift = BUFFER_ALIGNMENT * (random_mix(call->options.placement * (i + 1)) % PLACES);
        wire->offset = roundup(request->exchange_bytes, BUFFER_ALIGNMENT);
        request->exchange_bytes = wire->offset + wire->bytes + 2ULL * GUARD_BYTES;
        if (!write_buffer(runner->worker.exchange, tensor, call->options.poison, wire->offset)) {
            return fault_set(fault, FAULT_UNDECIDED, ERROR_RESOURCES,
                             "cannot pass the inputs on: %s", strerror(errno));
        }
    }
    return true;
}

static bool check_guard_bands(const PendingCall *call, size_t index, Fault *fault)
{
    const WireArgument *wire = &call->request.arguments[index];
    const long long starts[] = {-GUARD_BYTES, (long long)wire->bytes};
    for (size_t side = 0; side < COUNT_OF(starts); side++) {
        uint8_t band[GUARD_BYTES] = {0};
        file_read_at(call->runner->worker.exchange, band, sizeof band,
                     wire->offset + (uint64_t)(GUARD_BYTES + starts[side]));
        for (int i = 0; i < GUARD_BYTES; i++) {
            if (band[i] != call->options.poison) {
                return fault_set(fault, FAULT_GUARD, ERROR_CANDIDATE,
                                 "out-of-bounds write at byte %lld of %s, which has %lld bytes",
                                 starts[side] + i, call->runner->problem->arguments[index].name,
                                 starts[1]);
            }
        }
    }
    return true;
}

static bool read_buffer(const PendingCall *call, size_t index, Tensor *tensor, Fault *fault)
{
    const WireArgument *wire = &call->request.arguments[index];
    *tensor = call->inputs->of[index];
    if (!tensor_allocate(tensor, &fault->error)) {
        fault->kind = FAULT_UNDECIDED;
        return false;
    }
    return file_read_at(call->runner->worker.exchange, tensor->data, wire->bytes,
                        wire->offset + GUARD_BYTES) ||
           fault_set(fault, FAULT_FORGED, ERROR_CANDIDATE,
                     "it damaged the file through which results return");
}

static bool check_input(const PendingCall *call, size_t index, Fault *fault)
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
    return fault_set(fault, FAULT_READ_ONLY, ERROR_CANDIDATE, "it overwrote its input %s", element);
}

bool exchange_read(const PendingCall *call, Fault *fault)
{
    const Runner *runner = call->runner;
    for (size_t i = 0; i < call->request.argument_count; i++) {
        if (!call->request.arguments[i].fetched) {
            continue;
        }
        bool read = argument_is_output(&runner->problem->arguments[i])
                        ? read_buffer(call, i, &call->outcome->outputs.of[i], fault)
                        : check_input(call, i, fault);
        if (!read || !(runner->trusted || check_guard_bands(call, i, fault))) {
            return false;
        }
    }
    return true;
}
