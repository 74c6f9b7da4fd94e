/* Loads and stores in every state space. */
#include "vgpu/ops/access.h"

#include "base/text.h"
#include "vgpu/exec/sampler.h"
#include "vgpu/exec/waivers.h"
#include "vgpu/memory/spaces.h"
#include "vgpu/ops/async.h"
#include "vgpu/ops/scalar.h"

#include <inttypes.h>

enum { MAX_ACCESS_BYTES = 32, DISCARDED_BYTES = 128 };

static void leave_generic_space(LaneAccess *access)
{
    access->space = space_of_generic(access->address);
    access->address -= spaces[access->space].origin;
}

/* Unless its instruction can reach other blocks, an address that has no tag is the block's own. */
static void add_own_tag(const Warp *warp, const Instruction *instruction, LaneAccess *access)
{
    if (access->space == SPACE_SHARED && access->address <= OWN_SHARED_MASK &&
        !(instruction->flags & FLAG_CLUSTER)) {
        access->address |= warp->block->tag;
    }
}

/* NULL when out of bounds. */
static char *find_bytes(const Warp *warp, unsigned lane, const LaneAccess *access, Region **region)
{
    const Launch *launch = warp->launch;
    uint64_t address = access->address;
    if (access->space == SPACE_GLOBAL) {
        *region = memory_region(launch->memory, address);
        return region_holds(*region, address, access->size)
                   ? (*region)->bytes + (address - (*region)->address)
                   : NULL;
    }
    if (access->space == SPACE_SHARED) {
        const Block *owner = cluster_owner(warp->block, address);
        address &= OWN_SHARED_MASK;
        const SharedVariable *variable = owner ? shared_variable(owner, address) : NULL;
        bool inside =
            variable && range_holds(variable->size, address - variable->address, access->size);
        return inside ? owner->shared + address : NULL;
    }
    if (access->space == SPACE_LOCAL) {
        return range_holds(launch->program->stack_bytes, address, access->size)
                   ? lane_stack(warp, lane) + address
                   : NULL;
    }
    address -= PARAMETER_WINDOW;
    return range_holds(launch->program->parameter_bytes, address, access->size)
               ? launch->parameters + address
               : NULL;
}

static void describe_place(const Warp *warp, const LaneAccess *access, char *text, size_t size)
{
    const Program *program = warp->launch->program;
    if (access->space == SPACE_GLOBAL) {
        memory_describe(warp->launch->memory, access->address, text, size);
        return;
    }
    uint64_t rank = access->address >> CLUSTER_RANK_SHIFT;
    bool remote = access->space == SPACE_SHARED && rank < warp->block->cluster->size;
    if (remote && !cluster_owner(warp->block, access->address)) {
        text_format(text, size,
                    "in the shared memory of block %" PRIu64 " of the cluster, which has ended",
                    rank);
        return;
    }
    SharedVariable place = {0, program->stack_bytes, "the thread's local memory"};
    uint64_t address = remote ? access->address & OWN_SHARED_MASK : access->address;
    if (access->space == SPACE_PARAM) {
        place = (SharedVariable){0, program->parameter_bytes, "the kernel's parameters"};
        address -= PARAMETER_WINDOW;
    } else if (access->space == SPACE_SHARED) {
        /* An address just below a variable is more likely its underrun than a long overrun. */
        uint64_t near = (int32_t)address < 0 ? 0 : address + SHARED_GRANULE / 8;
        place = *shared_variable(
            warp->block, near < warp->block->shared_bytes ? near : warp->block->shared_bytes - 1);
        address = (uint64_t)(int32_t)address;
    }
    text_format(text, size, "at byte %" PRId64 " of %s%s, which has %u bytes",
                (int64_t)(address - place.address),
                access->space == SPACE_SHARED ? shared_prefix(&place) : "", place.name, place.size);
}

static char *refuse(Warp *warp, const Instruction *instruction, unsigned lane,
                    const LaneAccess *access, FindingKind kind)
{
    static const uint64_t poison[MAX_ACCESS_BYTES / 8] = {~0ULL, ~0ULL, ~0ULL, ~0ULL};
    if (kind == FINDING_BOUNDS && access->kind == ACCESS_READ && access->size <= sizeof poison &&
        waivers_excuse(warp->launch->waivers, kind, instruction)) {
        return (char *)poison;
    }
    char place[256];
    describe_place(warp, access, place, sizeof place);
    if (kind == FINDING_BOUNDS && access->space == SPACE_GLOBAL &&
        memory_is_wrap(warp->launch->memory, access->address)) {
        kind = FINDING_WRAP;
    }
    static const char *const faults[] = {[FINDING_BOUNDS] = "out-of-bounds",
                                         [FINDING_WRAP] = "a 32-bit index wraps: out-of-bounds",
                                         [FINDING_ALIGNMENT] = "misaligned",
                                         [FINDING_READ_ONLY] = "forbidden"};
    warp_fault(warp, instruction, lane, kind, "%s %u-byte %s %s%s", faults[kind], access->size,
               access_verb(access->kind), place,
               kind == FINDING_READ_ONLY ? " and is read-only" : "");
    return NULL;
}

static char *refuse_page(Warp *warp, const Instruction *instruction, const Region *region)
{
    Finding fault = {.kind = FINDING_UNDECIDED};
    memory_explain_full(warp->launch->memory, region, &fault.error);
    error_locate_instruction(&fault.error, instruction);
    warp_stop(warp, &fault);
    return NULL;
}

/* For an access that is in bounds. */
static inline Touch touch_of(Warp *warp, const Instruction *instruction, const LaneAccess *access,
                             Region *region)
{
    Touch touch = {.warp = warp,
                   .instruction = instruction,
                   .region = region,
                   .owner = warp->block,
                   .base = access->address,
                   .space = access->space,
                   .kind = access->kind,
                   .size = access->size};
    if (region) {
        touch.base -= region->address;
    } else if (access->space == SPACE_SHARED) {
        touch.owner = cluster_owner(warp->block, access->address);
        touch.base &= OWN_SHARED_MASK;
    } else if (access->space == SPACE_PARAM) {
        touch.base -= PARAMETER_WINDOW;
    }
    return touch;
}

static inline char *resolve(Warp *warp, const Instruction *instruction, unsigned lane,
                            LaneAccess *access, bool strong)
{
    add_own_tag(warp, instruction, access);
    if (access->space == SPACE_GENERIC) {
        leave_generic_space(access);
    }
    Region *region = NULL;
    char *bytes = find_bytes(warp, lane, access, &region);
    bool writes = access->kind != ACCESS_READ;
    if (!bytes || (access->address & (access->alignment - 1))) {
        return refuse(warp, instruction, lane, access, bytes ? FINDING_ALIGNMENT : FINDING_BOUNDS);
    }
    if (writes && (region ? region->read_only || region->kind == REGION_CONSTANT
                          : spaces[access->space].read_only)) {
        return refuse(warp, instruction, lane, access, FINDING_READ_ONLY);
    }
    if (region) {
        if (!region_reach(region, access->address - region->address, access->size)) {
            return refuse_page(warp, instruction, region);
        }
        warp->counts.bytes_read += access->kind != ACCESS_WRITE ? access->size : 0;
        warp->counts.bytes_written += writes ? access->size : 0;
        if (writes) {
            note_store(region, instruction);
        }
        if (warp->launch->sampler) {
            sampler_access(warp, region, access->address, &(uint32_t){0}, 1, access->size,
                           access->kind != ACCESS_WRITE, writes);
        }
    }
    if (warp->launch->observer) {
        Touch touch = touch_of(warp, instruction, access, region);
        touch.strong = strong;
        touch.unchanged = access->new_bytes && memcmp(bytes, access->new_bytes, access->size) == 0;
        if (!observe_access(&touch, lane)) {
            return NULL;
        }
    }
    return bytes;
}

char *access_resolve(Warp *warp, const Instruction *instruction, unsigned lane, LaneAccess *access)
{
    return resolve(warp, instruction, lane, access, instruction->flags & FLAG_STRONG);
}

char *access_resolve_strong(Warp *warp, const Instruction *instruction, unsigned lane,
                            LaneAccess *access)
{
    return resolve(warp, instruction, lane, access, true);
}

char *access_find(Warp *warp, const Instruction *instruction, LaneAccess *access, Touch *touch)
{
    add_own_tag(warp, instruction, access);
    if (access->space == SPACE_GENERIC) {
        leave_generic_space(access);
    }
    Region *region = NULL;
    char *bytes = spaces[access->space].is_common ? find_bytes(warp, 0, access, &region) : NULL;
    if (bytes) {
        *touch = touch_of(warp, instruction, access, region);
    }
    return bytes;
}

bool access_announce(Warp *warp, const Instruction *instruction, unsigned lane,
                     const LaneAccess *access, ReadEvent event)
{
    if (!warp->launch->observer) {
        return true;
    }
    LaneAccess tagged = *access;
    Touch touch;
    if (!access_find(warp, instruction, &tagged, &touch)) {
        return true;
    }
    Region *region = touch.region;
    touch.kind = ACCESS_READ;
    /* The checkers look for the records of accesses only where there are pages. */
    if (region && !region_reach(region, touch.base, touch.size)) {
        refuse_page(warp, instruction, region);
        return false;
    }
    return event(&touch, lane);
}

static LaneAccess main_access(const Warp *warp, const Instruction *instruction, unsigned lane,
                              AccessKind kind)
{
    uint32_t size = bits_of(instruction->type) / 8 * instruction->list_count;
    return (LaneAccess){
        instruction->space, lane_address(warp, instruction, lane), size, size, kind, NULL};
}

const Instruction *run_load(Warp *warp, const Instruction *instruction)
{
    size_t element = bits_of(instruction->type) / 8;
    LaneAccess access = {0};
    FOR_EACH_LANE (lane, warp->mask) {
        access = main_access(warp, instruction, lane, ACCESS_READ);
        const char *bytes = access_resolve(warp, instruction, lane, &access);
        if (!bytes) {
            return warp->end;
        }
        for (size_t i = 0; i < instruction->list_count; i++) {
            uint64_t value = 0;
            memcpy(&value, bytes + i * element, element);
            lane_write(warp, instruction->list[i], lane, extend(value, instruction->type));
        }
    }
    if (instruction->flags & FLAG_STRONG) {
        warp_poll(warp, access.space == SPACE_GLOBAL);
    }
    return instruction + 1;
}

const Instruction *run_store(Warp *warp, const Instruction *instruction)
{
    size_t element = bits_of(instruction->type) / 8;
    FOR_EACH_LANE (lane, warp->mask) {
        char data[MAX_ACCESS_BYTES + sizeof(uint64_t)];
        for (size_t i = 0; i < instruction->list_count; i++) {
            uint64_t value = lane_read(warp, instruction->list[i], lane);
            memcpy(data + i * element, &value, sizeof value);
        }
        LaneAccess access = main_access(warp, instruction, lane, ACCESS_WRITE);
        access.new_bytes = data;
        char *bytes = access_resolve(warp, instruction, lane, &access);
        if (!bytes) {
            return warp->end;
        }
        memcpy(bytes, data, access.size);
    }
    return instruction + 1;
}

/* in[1] is a count of bytes. st.bulk leaves zeros there, and discard garbage. */
static const Instruction *run_clear(Warp *warp, const Instruction *instruction)
{
    bool discards = instruction->opcode == OP_DISCARD;
    FOR_EACH_LANE (lane, warp->mask) {
        uint64_t size = MIN(lane_read(warp, instruction->in[1], lane), UINT32_MAX);
        LaneAccess access = {instruction->space, lane_address(warp, instruction, lane),
                             (uint32_t)size,     discards ? DISCARDED_BYTES : sizeof(uint64_t),
                             ACCESS_WRITE,       NULL};
        char *bytes = access_resolve(warp, instruction, lane, &access);
        if (!bytes ||
            (discards && !access_announce(warp, instruction, lane, &access, observe_garbage))) {
            return warp->end;
        }
        memset(bytes, discards ? warp->launch->memory->fill : 0, size);
    }
    return instruction + 1;
}

static void decode_clear(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    take(decoder, "weak");
    decode_main_address(decoder, operand_at(decoder, 0), take_space(decoder));
    instruction->in[1] = decode_source(decoder, operand_at(decoder, 1), PTX_U32);
    instruction->effects = EFFECT_STORES;
    instruction->run = run_clear;
    decoder->irregular = true;
}

void decode_discard(Decoder *decoder)
{
    require(decoder, take(decoder, "L2") && operand_at(decoder, 1)->value == DISCARDED_BYTES);
    decode_clear(decoder);
}

void decode_load_store(Decoder *decoder)
{
    if (take_async_message(decoder)) {
        decode_async_store(decoder);
        return;
    }
    if (take(decoder, "bulk")) {
        decode_clear(decoder);
        return;
    }
    Instruction *instruction = decoder->instruction;
    bool stores = instruction->opcode == OP_ST;
    instruction->opcode = stores ? OP_ST : OP_LD;
    take_memory_order(decoder);
    take_cache_hints(decoder);
    take(decoder, "nc");
    size_t count = (size_t)1 << (1 + TAKE_CHOICE(decoder, "v2", "v4", "v8"));
    PtxType type = instruction->type = take_element_type(decoder, &count);
    require(decoder, bits_of(type) >= 8 && count * bits_of(type) / 8 <= MAX_ACCESS_BYTES);
    decode_main_address(decoder, operand_at(decoder, !stores), take_space(decoder));
    decode_list(decoder, operand_at(decoder, stores), type, count, !stores);
    instruction->run = stores ? run_store : run_load;
    instruction->out = decoder->refused ? (Slot){0} : instruction->list[0];
}

static const Instruction *run_nothing(Warp *warp, const Instruction *instruction)
{
    (void)warp;
    return instruction + 1;
}

void decode_hint(Decoder *decoder)
{
    decoder->taken = (1ULL << decoder->source->word_count) - 1;
    decoder->instruction->run = run_nothing;
}
