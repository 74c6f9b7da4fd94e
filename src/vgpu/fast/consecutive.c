/*
 * The commonest access of all: a word for each lane, just after the word of the lane before, in a
 * launch that nobody watches. One range check covers it. Anything else goes to access.c.
 */
#include "vgpu/fast/lanes.h"
#include "vgpu/ops/access.h"

enum { WORD = sizeof(uint32_t) };

INLINE bool is_watched(const Warp *warp)
{
    return warp->launch->observer || warp->launch->sampler;
}

/* From where lane 0 would point to the end of the last active lane's word. */
INLINE uint32_t bytes_covered(const Warp *warp)
{
    return WORD * (WARP_LANES - (uint32_t)__builtin_clz(warp->mask));
}

/* These two return where lane 0 would point, or NULL. */
INLINE char *find_shared(const Warp *warp, const Instruction *instruction)
{
    if (is_watched(warp)) {
        return NULL;
    }
    const Lanes32 *addresses = lanes32(warp, instruction->in[0]);
    uint32_t first = addresses->u32[0];
    Lanes32 differences;
    EVERY_LANE (i) {
        differences.u32[i] = addresses->u32[i] ^ (first + (uint32_t)i * WORD);
    }
    const Block *block = warp->block;
    first += (uint32_t)instruction->displacement - block->tag;
    const SharedVariable *variable = shared_variable(block, first);
    bool found = !any_bits(&differences, sizeof differences, UINT64_MAX) && first % WORD == 0 &&
                 variable &&
                 range_holds(variable->size, first - variable->address, bytes_covered(warp));
    return found ? block->shared + first : NULL;
}

/* In a branch, only the active lanes have computed their addresses. */
INLINE bool is_consecutive(const Warp *warp, const Lanes64 *addresses, uint64_t first)
{
    Lanes64 differences;
    EVERY_LANE (i) {
        differences.u64[i] = addresses->u64[i] ^ (first + (uint64_t)i * WORD);
    }
    if (warp->mask != ALL_LANES) {
        blend64(&differences, &(Lanes64){0}, ~warp->mask);
    }
    return !any_bits(&differences, sizeof differences, UINT64_MAX);
}

INLINE char *find_global(Warp *warp, const Instruction *instruction, Region **region)
{
    const Lanes64 *addresses = lanes64(warp, instruction->in[0]);
    unsigned lane = first_lane(warp->mask);
    uint64_t first = addresses->u64[lane] - (uint64_t)lane * WORD;
    if (is_watched(warp) || !is_consecutive(warp, addresses, first)) {
        return NULL;
    }
    first += (uint64_t)instruction->displacement;
    *region = memory_region(warp->launch->memory, first);
    bool found = first % WORD == 0 && region_holds(*region, first, bytes_covered(warp)) &&
                 pages_are_all_made(&(*region)->pages);
    if (!found) {
        return NULL;
    }
    char *bytes = (*region)->bytes + (first - (*region)->address);
    prefetch_run(bytes, sizeof(Lanes32), take_step(warp, instruction, bytes));
    return bytes;
}

INLINE const Instruction *load_words(Warp *warp, const Instruction *instruction, const char *bytes)
{
    Lanes32 values;
    copy_vectors(&values, bytes, sizeof values);
    commit32(warp, instruction->out, &values);
    return instruction + 1;
}

static const Instruction *load_shared(Warp *warp, const Instruction *instruction)
{
    const char *bytes = find_shared(warp, instruction);
    return bytes ? load_words(warp, instruction, bytes) : VARIANT(load_word)(warp, instruction);
}

static const Instruction *load_global(Warp *warp, const Instruction *instruction)
{
    Region *region = NULL;
    const char *bytes = find_global(warp, instruction, &region);
    if (!bytes) {
        return VARIANT(load_word)(warp, instruction);
    }
    warp->counts.bytes_read += (uint64_t)WORD * lane_count(warp->mask);
    return load_words(warp, instruction, bytes);
}

/* No other host thread has a block's shared memory, so inactive lanes may write back what is there.
 */
static const Instruction *store_shared(Warp *warp, const Instruction *instruction)
{
    char *bytes = find_shared(warp, instruction);
    if (!bytes) {
        return VARIANT(store_word)(warp, instruction);
    }
    const Lanes32 *values = lanes32(warp, instruction->out);
    Lanes32 mixed;
    if (warp->mask != ALL_LANES) {
        copy_vectors(&mixed, bytes, sizeof mixed);
        blend32(&mixed, values, warp->mask);
        values = &mixed;
    }
    copy_vectors(bytes, values, sizeof *values);
    return instruction + 1;
}

static const Instruction *store_global(Warp *warp, const Instruction *instruction)
{
    Region *region = NULL;
    char *bytes = find_global(warp, instruction, &region);
    if (!bytes || region->read_only || region->kind == REGION_CONSTANT) {
        return VARIANT(store_word)(warp, instruction);
    }
    warp->counts.bytes_written += (uint64_t)WORD * lane_count(warp->mask);
    note_store(region, instruction);
    const Lanes32 *values = lanes32(warp, instruction->out);
    if (warp->mask == ALL_LANES) {
        copy_vectors(bytes, values, sizeof *values);
        return instruction + 1;
    }
    FOR_EACH_LANE (lane, warp->mask) {
        memcpy(bytes + (size_t)lane * WORD, &values->u32[lane], WORD);
    }
    return instruction + 1;
}

Handler VARIANT(select_consecutive)(const Instruction *instruction)
{
    bool loads = instruction->opcode == OP_LD;
    if (instruction->in[0].width == WIDTH_32) {
        return loads ? load_shared : store_shared;
    }
    if (instruction->space == SPACE_SHARED) {
        return loads ? VARIANT(load_word) : VARIANT(store_word);
    }
    return loads ? load_global : store_global;
}
