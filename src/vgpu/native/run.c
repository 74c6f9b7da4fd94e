/* Runs a segment: checks its bet, announces its loads, calls its code, and takes the results. */
#include "vgpu/exec/reach.h"
#include "vgpu/fast/select.h"
#include "vgpu/fast/target.h"
#include "vgpu/native/segment.h"
#include "vgpu/ops/scalar.h"

enum { WIDEST_SPREAD = 1 << 24 };

typedef uint64_t Pointers __attribute__((vector_size(PARTS * sizeof(uint64_t))));

typedef union {
    Lanes32 lanes;
    uint32_t shared_address;
    uint64_t address;
    struct {
        Pointers pointers;
        uint64_t address; /* of the first lane of a source's first load */
    } located;
} Item;

/* An allocation or a shared variable. */
typedef struct {
    const void *identity; /* NULL if the address is in none */
    Region *region;
    uint64_t address;
    uint64_t size;
    const char *bytes;
} Home;

INLINE Home home_of(const Warp *warp, bool is_shared, uint64_t address)
{
    if (is_shared) {
        const Block *block = warp->block;
        const SharedVariable *variable = shared_variable(block, address - block->tag);
        return variable ? (Home){variable->name, NULL, variable->address + block->tag,
                                 variable->size, block->shared + variable->address}
                        : (Home){0};
    }
    Region *region = memory_region(warp->launch->memory, address);
    return region ? (Home){region, region, region->address, region->size, region->bytes}
                  : (Home){0};
}

const void *segment_sight(const Warp *warp, const Instruction *load, Spread *spread)
{
    bool is_shared = load->space == SPACE_SHARED;
    bool is_global = load->space == SPACE_GLOBAL || load->space == SPACE_GENERIC;
    uint32_t size = bits_of(load->type) / 8 * load->list_count;
    /* A load that has no vector handler costs a sampler more, and must whether it is hot or not. */
    bool fits = fast_select(load) && load->in[0].width == (is_shared ? WIDTH_32 : WIDTH_64) &&
                (is_shared || is_global) && bits_of(load->type) <= 32 &&
                (!load->guard.width || predicate_read(warp, load->guard) == ALL_LANES);
    uint64_t first = lane_address(warp, load, 0);
    int32_t *offsets = spread->offsets;
    for (unsigned lane = 0; fits && lane < WARP_LANES; lane++) {
        uint64_t offset = lane_address(warp, load, lane) - first;
        unsigned within = lane % PART_LANES;
        offsets[lane] = (int32_t)offset;
        fits = offset + WIDEST_SPREAD < 2ULL * WIDEST_SPREAD && (first + offset) % size == 0 &&
               offsets[lane] == offsets[lane - within] + offsets[within];
    }
    return fits ? home_of(warp, is_shared, first).identity : NULL;
}

INLINE uint64_t first_address(const Source *source, const Item *item)
{
    return source->is_shared ? item->shared_address + (uint32_t)source->displacement
                             : item->address + (uint64_t)source->displacement;
}

/* Gives each part a pointer. False unless all the loads are in bounds and aligned. */
INLINE bool locate(Warp *warp, const Source *source, Item *item, bool *has_gaps)
{
    uint64_t address = first_address(source, item);
    Home home = home_of(warp, source->is_shared, address);
    uint64_t offset = address - home.address;
    if (!range_holds(home.size, offset + (uint64_t)source->lowest, source->span) ||
        (address & (source->size - 1))) {
        return false;
    }
    Pointers parts;
    memcpy(&parts, source->part_offsets, sizeof parts);
    item->located.pointers = parts + (uintptr_t)(home.bytes + offset);
    item->located.address = address;
    if (home.region) {
        *has_gaps |= !pages_are_all_made(&home.region->pages);
        const char *bytes = home.bytes + offset;
        uintptr_t step = take_step(warp, source->first, bytes);
        if (source->is_contiguous) {
            prefetch_run(bytes, (size_t)source->size * WARP_LANES, step);
        } else {
            prefetch_lanes(bytes, source->spread.offsets, source->size, step);
        }
    }
    return true;
}

INLINE void call(NativeFunction function, const Segment *segment, Warp *warp, Item *exchange)
{
    alignas(VECTOR_BYTES) char spills[MAX_SPILLS * VECTOR_BYTES];
    function(warp->frame, warp->frame, warp->frame, exchange, segment->constants, spills);
}

INLINE void take_results(const Segment *segment, Warp *warp, const Item *exchange)
{
    for (size_t i = 0; i < segment->predicate_count; i++) {
        const PredicateResult *result = &segment->predicates[i];
        *(LaneMask *)slot_address(warp, result->slot) = mask_of(&exchange[result->item].lanes);
    }
    for (size_t i = 0; i < segment->passage_count; i++) {
        const Passage *passage = &segment->passages[i];
        LaneMask chosen =
            passage->item == NO_ITEM ? ALL_LANES : mask_of(&exchange[passage->item].lanes);
        probe_note(passage->probe, ALL_LANES, chosen);
    }
    warp->counts.flops += segment->flops;
    warp->counts.bytes_read += segment->bytes_read;
}

/* All but its `bytes`, which only the native code reads. */
INLINE void find_target(const Warp *warp, const Source *source, const Load *load,
                        const Item *exchange, Target *target)
{
    uint64_t address = exchange[source->item].located.address;
    Region *region = source->is_shared ? NULL : memory_region(warp->launch->memory, address);
    address += (uint64_t)load->instruction->displacement - (uint64_t)source->displacement;
    target->region = region;
    target->base = region ? base_near(region, address) : 0;
    target->is_contiguous = source->is_contiguous;
    uint64_t first = address - (region ? region->address + target->base : warp->block->tag);
    EVERY_LANE (i) {
        target->offsets.u32[i] = (uint32_t)first + (uint32_t)source->spread.offsets[i];
    }
}

static __attribute__((noinline)) bool reach_loads(Warp *warp, const Segment *segment,
                                                  const Item *exchange)
{
    for (const Load *load = segment->loads; load < segment->loads + segment->load_count; load++) {
        const Source *source = &segment->sources[load->source];
        Target target;
        find_target(warp, source, load, exchange, &target);
        if (target.region && !reach_lanes(&target, source->size)) {
            return false;
        }
    }
    return true;
}

/* False if that stops the warp. */
static __attribute__((noinline)) bool announce_loads(Warp *warp, const Segment *segment,
                                                     const Item *exchange)
{
    for (const Load *load = segment->loads; load < segment->loads + segment->load_count; load++) {
        const Source *source = &segment->sources[load->source];
        if (warp->block->is_quiet && source->is_shared) {
            continue;
        }
        Target target;
        find_target(warp, source, load, exchange, &target);
        if (warp->launch->observer &&
            !announce_reads(warp, load->instruction, &target, source->size)) {
            return false;
        }
        if (target.region && warp->launch->sampler) {
            tell_sampler(warp, &target, source->size, ACCESS_READ);
            if (warp->block->fault.kind != FINDING_NONE) {
                return false;
            }
        }
    }
    return true;
}

INLINE bool bets_hold(Warp *warp, const Segment *segment, Item *exchange)
{
    call(segment->find_addresses, segment, warp, exchange);
    if (any_bits(&exchange[LOSSES_ITEM], VECTOR_BYTES, UINT64_MAX)) {
        return false;
    }
    bool has_gaps = false;
    const Source *end = segment->sources + segment->source_count;
    for (const Source *source = segment->sources; source < end; source++) {
        if (!locate(warp, source, &exchange[source->item], &has_gaps)) {
            return false;
        }
    }
    return !has_gaps || reach_loads(warp, segment, exchange);
}

const Instruction *segment_run(Warp *warp, const Instruction *first, Shortcut *shortcut)
{
    Segment *segment = (Segment *)shortcut;
    Item exchange[MAX_ITEMS];
    if (segment->find_addresses) {
        if (!bets_hold(warp, segment, exchange)) {
            return segment_lose(warp, first, segment);
        }
        bool is_watched = warp->launch->observer || warp->launch->sampler;
        if (is_watched && !announce_loads(warp, segment, exchange)) {
            return warp->end;
        }
    }
    call(segment->compute, segment, warp, exchange);
    take_results(segment, warp, exchange);
    warp->native_losses -= MIN(warp->native_losses, segment->length);
    return first + segment->length;
}
