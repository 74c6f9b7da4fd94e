/*
 * A few bytes that go to the shared memory of a block of the cluster, and count at an mbarrier
 * there: st.async, red.async, and the answer of cluster launch control. Like a copy, they land only
 * when that barrier is waited for.
 */
#include "vgpu/exec/cluster.h"
#include "vgpu/exec/sequence.h"
#include "vgpu/ops/async.h"
#include "vgpu/ops/atomic.h"
#include "vgpu/ops/scalar.h"

enum { MAX_MESSAGE_BYTES = 16 };

typedef struct {
    Deferred deferred;
    uint32_t address;
    uint32_t barrier;
    uint32_t size;
    uint64_t data[MAX_MESSAGE_BYTES / sizeof(uint64_t)];
} Message;

static char *reach_place(Warp *warp, unsigned lane, const Message *message)
{
    const Instruction *instruction = message->deferred.instruction;
    bool updates = instruction->opcode == OP_RED;
    LaneAccess access = {SPACE_SHARED,
                         message->address,
                         message->size,
                         message->size,
                         updates ? ACCESS_UPDATE : ACCESS_WRITE,
                         NULL};
    return (updates ? access_resolve_strong : access_resolve)(warp, instruction, lane, &access);
}

static bool land(Warp *warp, unsigned lane, const Deferred *operation)
{
    const Message *message = (const Message *)operation;
    char *bytes = reach_place(warp, lane, message);
    if (!bytes) {
        return false;
    }
    if (operation->instruction->opcode == OP_RED) {
        uint64_t value = 0;
        memcpy(&value, bytes, message->size);
        value = atomic_update(operation->instruction, value, message->data[0], 0);
        memcpy(bytes, &value, message->size);
    } else {
        memcpy(bytes, message->data, message->size);
    }
    return mbarrier_count_bytes(warp, operation->instruction, lane, message->barrier,
                                message->size);
}

static bool send(Warp *warp, unsigned lane, Message *message)
{
    char *bytes = reach_place(warp, lane, message);
    if (bytes && message->deferred.instruction->opcode != OP_RED) {
        memset(bytes, warp->launch->memory->fill, message->size);
    }
    return bytes &&
           mbarrier_await_copy(warp, lane, message->barrier, &message->deferred, sizeof *message);
}

/* The instruction's details are the barrier's address. */
static Message address_message(const Warp *warp, const Instruction *instruction, unsigned lane)
{
    return (Message){.deferred = {.complete = land, .instruction = instruction},
                     .address = (uint32_t)lane_address(warp, instruction, lane),
                     .barrier = shared_address(warp, instruction->details, lane),
                     .size = MAX_MESSAGE_BYTES};
}

/* "[place], ..., [mbarrier]" */
static void decode_addresses(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    require(decoder, take(decoder, "mbarrier::complete_tx::bytes"));
    take_space(decoder);
    Address *barrier = ARENA_NEW(&decoder->program->arena, Address, 1);
    *barrier = decode_address(decoder, operand_at(decoder, decoder->source->operand_count - 1),
                              SPACE_SHARED);
    decode_main_address(decoder, operand_at(decoder, 0), SPACE_SHARED);
    instruction->details = barrier;
    instruction->flags = FLAG_CLUSTER;
    instruction->effects = EFFECT_STORES | EFFECT_ACQUIRES | EFFECT_LANDS_LATE;
    decoder->irregular = true;
}

static bool send_registers(Warp *warp, const Instruction *instruction, unsigned lane)
{
    Message message = address_message(warp, instruction, lane);
    uint32_t element = bits_of(instruction->type) / 8;
    message.size = element * instruction->list_count;
    for (unsigned i = 0; i < instruction->list_count; i++) {
        uint64_t value = lane_read(warp, instruction->list[i], lane);
        memcpy((char *)message.data + i * element, &value, element);
    }
    return send(warp, lane, &message);
}

static const Instruction *run_async_store(Warp *warp, const Instruction *instruction)
{
    return run_each_lane(warp, instruction, send_registers);
}

bool take_async_message(Decoder *decoder)
{
    if (!take(decoder, "async")) {
        return false;
    }
    Decoder ahead = *decoder;
    bool releases = take(&ahead, "release");
    decoder->instruction->flags |= releases ? FLAG_UNAWAITED : 0;
    return !releases;
}

void decode_async_store(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    take_memory_order(decoder);
    if (instruction->opcode == OP_RED) {
        take_atomic_operation(decoder);
    }
    size_t count = (size_t)1 << (1 + TAKE_CHOICE(decoder, "v2", "v4"));
    PtxType type = instruction->type = take_element_type(decoder, &count);
    require(decoder, (bits_of(type) == 32 || bits_of(type) == 64) &&
                         count * bits_of(type) / 8 <= MAX_MESSAGE_BYTES &&
                         (count == 1 || instruction->opcode == OP_ST));
    decode_list(decoder, operand_at(decoder, 1), type, count, false);
    decode_addresses(decoder);
    instruction->run = run_async_store;
}

/*
 * An answer is four words: the x, y and z of the first block of the cluster that was taken over,
 * and whether one was. A GPU gives one only if it is full. Here chance decides, so that small grids
 * try both paths; but a sample runs just the clusters that it has drawn.
 */
static void take_cluster(const Warp *warp, uint32_t answer[4])
{
    const Launch *launch = warp->launch;
    Block *block = warp->block;
    uint64_t number = 0;
    answer[3] = !launch->sampler && random_below(&block->schedule, 4) > 0 &&
                walk_next(block->cluster->walk, &number);
    for (int axis = 0; axis < 3; axis++) {
        answer[axis] = answer[3]
                           ? coordinate(launch->grid, cluster_block_number(launch, number, 0), axis)
                           : UINT32_MAX;
    }
}

/* `mode` says whether every block of the cluster gets the answer. */
static bool try_cancel(Warp *warp, const Instruction *instruction, unsigned lane)
{
    Message message = address_message(warp, instruction, lane);
    uint32_t answer[4];
    take_cluster(warp, answer);
    memcpy(message.data, answer, sizeof answer);
    const Block *block = warp->block;
    bool sent = true;
    FOR_EACH_LANE (rank, instruction->mode ? (1U << block->cluster->size) - 1 : 1U << block->rank) {
        message.address = cluster_address(message.address, rank);
        message.barrier = cluster_address(message.barrier, rank);
        sent = sent && send(warp, lane, &message);
    }
    return sent;
}

static const Instruction *run_try_cancel(Warp *warp, const Instruction *instruction)
{
    return run_each_lane(warp, instruction, try_cancel);
}

/* The answer is in in[0] and in[1], and `list` gets its words from number `mode` on. */
static const Instruction *run_query(Warp *warp, const Instruction *instruction)
{
    FOR_EACH_LANE (lane, warp->mask) {
        uint64_t halves[] = {lane_read(warp, instruction->in[0], lane),
                             lane_read(warp, instruction->in[1], lane)};
        for (unsigned i = 0; i < instruction->list_count; i++) {
            unsigned word = instruction->mode + i;
            lane_write(warp, instruction->list[i], lane, halves[word / 2] >> word % 2 * 32);
        }
    }
    return instruction + 1;
}

/* "targets, answer" */
static void decode_query(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    unsigned asked = TAKE_REQUIRED(decoder, "get_first_ctaid::x", "get_first_ctaid::y",
                                   "get_first_ctaid::z", "is_canceled", "get_first_ctaid");
    bool is_whole = take(decoder, "v4");
    instruction->mode = asked % 4;
    const PtxOperand *answer = operand_at(decoder, 1);
    require(decoder, is_whole == (asked == 4) && take(decoder, "b128") && answer->count == 2);
    decode_list(decoder, operand_at(decoder, 0), take_type(decoder), is_whole ? 4 : 1, true);
    for (size_t i = 0; i < 2 && !decoder->refused; i++) {
        instruction->in[i] = decode_source(decoder, &answer->items[i], PTX_B64);
    }
    instruction->list_targets = instruction->list_count;
    instruction->run = run_query;
}

void decode_launch_control(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    if (TAKE_REQUIRED(decoder, "try_cancel", "query_cancel") == 1) {
        decode_query(decoder);
        return;
    }
    require(decoder, take(decoder, "async") && take(decoder, "b128"));
    instruction->mode = take(decoder, "multicast::cluster::all");
    decode_addresses(decoder);
    instruction->flags |= FLAG_BULK;
    instruction->run = run_try_cancel;
    decoder->program->takes_clusters = true;
}
