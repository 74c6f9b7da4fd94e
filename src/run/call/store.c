#include "run/call/store.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "run/call/exchange.h"
#include "tensor/strides.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { RECORD_SECONDS = 60 };

static uint64_t return_offset(const PendingCall *call, size_t index)
{
    return call->options.sampling ? index * PIECES_ROOM
                                  : call->request.arguments[index].offset + GUARD_BYTES;
}

/* The inputs' tiles follow the places to which outputs return. */
static uint64_t first_tile(const PendingCall *call)
{
    return call->options.sampling ? return_offset(call, call->request.argument_count)
                                  : roundup(call->buffers_end, BUFFER_ALIGNMENT);
}

/* In an ordinary call, each input is its own. */
static const Tensor *tile_of(const PendingCall *call, size_t index)
{
    return &(call->options.sampling ? call->options.sampling->tiles : call->inputs)->of[index];
}

static uint64_t next_tile(uint64_t offset, const Tensor *tensor)
{
    return offset + (tensor->data ? roundup(tensor_bytes(tensor), sizeof(uint64_t)) : 0);
}

bool store_write(PendingCall *call, Finding *fault)
{
    uint64_t offset = first_tile(call);
    for (size_t i = 0; i < call->request.argument_count; i++) {
        const Tensor *tensor = tile_of(call, i);
        if (call->request.arguments[i].is_buffer && tensor->data &&
            !file_write_at(call->runner->gpu.store, tensor->data, tensor_bytes(tensor), offset)) {
            return finding_set(fault, FINDING_UNDECIDED, ERROR_RESOURCES,
                               "cannot pass the inputs on: %s", strerror(errno));
        }
        offset = next_tile(offset, tensor);
    }
    return true;
}

static Contents contents_of(const PendingCall *call, size_t index, uint64_t tile_offset)
{
    if (call->options.sampling) {
        Contents given = call->options.sampling->contents[index];
        given.tile_offset = tile_offset;
        return given;
    }
    const Tensor *tensor = &call->inputs->of[index];
    Contents contents = {.kind = tensor->data ? CONTENTS_STORED : CONTENTS_FILLED,
                         .layout = *tensor,
                         .fill = call->options.poison,
                         .tile_offset = tile_offset};
    contents.layout.data = NULL;
    memcpy(contents.tile_extent, tensor->extent, sizeof tensor->extent);
    return contents;
}

/* With more inputs than bits, the schedule says which of them get a bit to themselves. */
static void choose_taints(const Problem *problem, uint64_t schedule, BufferEvidence *buffers)
{
    size_t inputs = 0;
    for (size_t i = 0; i < problem->argument_count; i++) {
        inputs += argument_is_input(&problem->arguments[i]);
    }
    size_t turn = inputs > TAINT_INPUT_BITS ? schedule % inputs : 0;
    for (size_t i = 0; i < problem->argument_count; i++) {
        Role role = problem->arguments[i].role;
        if (argument_is_input(&problem->arguments[i])) {
            buffers[i].initial_taint = taint_of_buffer((unsigned)turn);
            turn = turn + 1 == inputs ? 0 : turn + 1;
        } else if (role == ROLE_OUT || role == ROLE_SCRATCH) {
            buffers[i].initial_taint = TAINT_FRESH;
        }
    }
}

static WatchedBuffer describe_buffer(const PendingCall *call, size_t index, uint64_t address,
                                     uint64_t tile_offset)
{
    const Argument *argument = &call->runner->problem->arguments[index];
    const WireArgument *wire = &call->request.arguments[index];
    WatchedBuffer buffer = {.address = address,
                            .size = wire->bytes,
                            .read_only = argument->role == ROLE_IN,
                            .taint = call->outcome->buffers[index].initial_taint,
                            .contents = contents_of(call, index, tile_offset),
                            .returns = argument_is_output(argument),
                            .return_offset = return_offset(call, index)};
    text_copy(buffer.name, sizeof buffer.name, argument->name);
    return buffer;
}

bool store_announce(PendingCall *call, ControlRequest *request, Finding *fault)
{
    size_t count = call->request.argument_count;
    WireArgument *placed = allocate_zeroed(count * sizeof *placed);
    WatchedBuffer *buffers = allocate_zeroed(count * sizeof *buffers);
    bool is_placed = exchange_read_table(call, placed, fault);
    choose_taints(call->runner->problem, call->options.schedule, call->outcome->buffers);
    request->store_bytes = first_tile(call);
    for (size_t i = 0; i < count; i++) {
        if (call->request.arguments[i].is_buffer) {
            buffers[request->watched_count++] =
                describe_buffer(call, i, placed[i].scalar, request->store_bytes);
        }
        request->store_bytes = next_tile(request->store_bytes, tile_of(call, i));
    }
    if (is_placed && request->command == CONTROL_LOAD) {
        virtual_load(&call->runner->gpu, request, buffers);
    } else if (is_placed) {
        virtual_begin(&call->runner->gpu, request, buffers);
    }
    free(buffers);
    free(placed);
    return is_placed;
}

/* Leaves the marks of a buffer's elements, in their order. */
static bool drop_gaps(Tensor *touches, const Tensor *layout, Finding *fault)
{
    if (strides_are_direct(layout)) {
        return true;
    }
    Tensor dense = {.type = TYPE_U8, .rank = 1, .extent = {tensor_bytes(layout)}};
    if (!tensor_allocate(&dense, &fault->error)) {
        fault->kind = FINDING_UNDECIDED;
        return false;
    }
    strides_gather_marks(dense.data, touches->data, layout);
    tensor_free(touches);
    *touches = dense;
    return true;
}

static bool receive_touches(PendingCall *call, size_t index)
{
    Finding *fault = &call->outcome->fault;
    Tensor *touches = &call->outcome->touches.of[index];
    *touches =
        (Tensor){.type = TYPE_U8, .rank = 1, .extent = {call->request.arguments[index].bytes}};
    if (!tensor_allocate(touches, &fault->error) ||
        channel_receive(call->runner->gpu.control, touches->data, touches->count,
                        clock_seconds() + RECORD_SECONDS) != CHANNEL_OK) {
        return finding_set(fault, FINDING_UNDECIDED, ERROR_RESOURCES,
                           "cannot receive the virtual GPU's record of accesses");
    }
    return drop_gaps(touches, &call->inputs->of[index], fault);
}

/* The device numbers only the buffers; from here on its report goes by argument. */
bool store_collect_evidence(PendingCall *call)
{
    const VirtualGpu *gpu = &call->runner->gpu;
    for (size_t i = 0, buffer = 0; buffer < gpu->report_count; i++) {
        if (!call->request.arguments[i].is_buffer) {
            continue;
        }
        call->outcome->buffers[i].report = gpu->reports[buffer++];
        if (call->options.observed && !receive_touches(call, i)) {
            return false;
        }
    }
    return true;
}

static bool read_pieces(PendingCall *call, size_t index)
{
    Arena *arena = &call->outcome->arena;
    BufferEvidence *evidence = &call->outcome->buffers[index];
    Pieces *pieces = &evidence->pieces;
    int store = call->runner->gpu.store;
    uint64_t offset = return_offset(call, index);
    pieces->count = evidence->report.sampled.piece_count;
    pieces->ranges = ARENA_NEW(arena, AddressRange, pieces->count);
    if (!file_read_at(store, pieces->ranges, pieces->count * sizeof(AddressRange), offset)) {
        return false;
    }
    size_t size = 0;
    for (size_t i = 0; i < pieces->count; i++) {
        size += pieces->ranges[i].size;
    }
    pieces->bytes = arena_allocate(arena, size);
    return file_read_at(store, pieces->bytes, size, offset + MAX_PIECES * sizeof(AddressRange));
}

bool store_read_pieces(PendingCall *call)
{
    const Problem *problem = call->runner->problem;
    for (size_t i = 0; i < problem->argument_count; i++) {
        if (argument_is_output(&problem->arguments[i]) && !read_pieces(call, i)) {
            return finding_set(&call->outcome->fault, FINDING_UNDECIDED, ERROR_RESOURCES,
                               "cannot read the virtual GPU's outputs: %s", strerror(errno));
        }
    }
    return true;
}
