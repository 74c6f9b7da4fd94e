#include "vgpu/checkers/tensor_uses.h"

#include "base/text.h"
#include "vgpu/checkers/flow.h"
#include "vgpu/checkers/order.h"
#include "vgpu/checkers/race.h"
#include "vgpu/exec/cluster.h"
#include "vgpu/ir/modes.h"
#include "vgpu/ir/registers.h"
#include "vgpu/link/in_flight.h"
#include "vgpu/ops/tcgen05.h"

#include <stdlib.h>

/* One access. Its times are 0 until they come. */
typedef struct {
    const Instruction *instruction;
    const Warp *warp;
    Stamp stamp;
    TensorArea area;
    LaneMask lanes; /* of each quarter; the bands may rule out more */
    bool writes;
    bool is_before_product; /* a later product follows it in the tensor core's pipeline */
    bool is_awaited;        /* a load or a store, by tcgen05.wait */
    uint32_t ended;         /* a load or a store */
    uint32_t fenced;        /* by tcgen05.fence::before_thread_sync */
} Use;

typedef struct {
    Recollection at_fence; /* tcgen05.fence::after_thread_sync */
    bool is_loading;
    uint32_t *loaded; /* by slot: the time of the load whose value it is still to get, or 0 */
} WarpUses;

struct TensorUses {
    Arena arena;
    Use *uses; /* that a later access may still race with */
    size_t count;
    size_t capacity;
    uint8_t written[TENSOR_COLUMNS]; /* a bit for each band */
    WarpUses warps[MAX_BLOCK_WARPS];
};

void tensor_uses_block_destroy(Block *block)
{
    if (block->tensor_uses) {
        arena_free(&block->tensor_uses->arena);
        free(block->tensor_uses);
    }
}

void tensor_uses_block_start(Block *block)
{
    tensor_uses_block_destroy(block);
    block->tensor_uses = allocate_zeroed(sizeof *block->tensor_uses);
}

static WarpUses *uses_of(const Warp *warp)
{
    return &warp->block->tensor_uses->warps[warp->index];
}

static bool is_detached(const Instruction *instruction)
{
    return instruction->effects & EFFECT_DETACHED;
}

static bool overlap(TensorArea one, TensorArea other)
{
    return (one.bands & other.bands) && one.first < other.first + other.columns &&
           other.first < one.first + one.columns;
}

static bool covers(TensorArea whole, TensorArea part)
{
    return !(part.bands & ~whole.bands) && whole.first <= part.first &&
           part.first + part.columns <= whole.first + whole.columns;
}

/* tcgen05.cp.4x256b is the only copy that leaves out bands, and of the others it has one lane. */
static bool copies_one_lane(const TensorTouch *touch)
{
    return touch->instruction->mode == TENSOR_COPY && touch->area.bands != ALL_BANDS;
}

static LaneMask lanes_of(const TensorTouch *touch)
{
    if (!copies_one_lane(touch)) {
        return ALL_LANES;
    }
    uint32_t address = (uint32_t)lane_address(touch->warp, touch->instruction, touch->lane);
    return 1U << tensor_lane(address) % WARP_LANES;
}

static Stamp stamp_at(const Use *use, uint32_t time)
{
    return (Stamp){time, use->stamp.thread, use->stamp.site};
}

/* Whether something that the earlier access's thread did at that time precedes the touch. */
static bool precedes(const Use *earlier, uint32_t time, const TensorTouch *touch)
{
    return time && (earlier->warp == touch->warp ||
                    order_precedes(touch->warp, touch->lane, stamp_at(earlier, time)));
}

static void name_use(const Use *use, char *text, size_t size)
{
    text_format(text, size, "tcgen05.%s", use->instruction->source->words[1]);
    append_site(use->instruction, text, size);
}

static bool refuse(const TensorTouch *touch, const Use *earlier, const char *reason)
{
    const Launch *launch = touch->warp->launch;
    char name[160];
    char thread[96];
    name_use(earlier, name, sizeof name);
    launch_name_thread(launch, earlier->warp->block->number,
                       earlier->stamp.thread % MAX_BLOCK_THREADS, thread, sizeof thread);
    warp_fault(touch->warp, touch->instruction, touch->lane, FINDING_RACE,
               "this tcgen05.%s races in column %u of tensor memory with the %s by %s: %s",
               touch->instruction->source->words[1], MAX(touch->area.first, earlier->area.first),
               name, thread, reason);
    return false;
}

static void doubt(const TensorTouch *touch, const Use *earlier, const char *lacking)
{
    char name[160];
    char text[400];
    name_use(earlier, name, sizeof name);
    text_format(text, sizeof text,
                "the PTX ISA asks for a tcgen05.%s between the %s and this tcgen05.%s, though a "
                "GPU may do without",
                lacking, name, touch->instruction->source->words[1]);
    observer_doubt(touch->warp, touch->instruction, text);
}

static const char *wait_for(const Use *use)
{
    return use->writes ? "wait::st" : "wait::ld";
}

/* `known` is what the touch's thread has learnt of by synchronising. */
static void check_fence_after(const TensorTouch *touch, const Use *earlier, Stamp known)
{
    if (touch->instruction->mode != TENSOR_FREE &&
        !order_recalls(touch->warp, &uses_of(touch->warp)->at_fence, known)) {
        doubt(touch, earlier, "fence::after_thread_sync");
    }
}

static void check_fences(const TensorTouch *touch, const Use *earlier)
{
    if (earlier->warp == touch->warp || touch->instruction->mode == TENSOR_FREE) {
        return;
    }
    if (precedes(earlier, earlier->fenced, touch)) {
        check_fence_after(touch, earlier, stamp_at(earlier, earlier->fenced));
    } else {
        doubt(touch, earlier, "fence::before_thread_sync");
    }
}

/* Whether two operations of the tensor core need no commit between them; PTX ISA 9.7.16.6.2. */
static bool is_pipelined(const Use *earlier, const TensorTouch *touch)
{
    TensorKind first = earlier->instruction->mode;
    TensorKind second = touch->instruction->mode;
    if (second == TENSOR_SHIFT) {
        return first == TENSOR_PRODUCT || earlier->is_before_product;
    }
    if (first == TENSOR_SHIFT) {
        return second == TENSOR_PRODUCT || copies_one_lane(touch);
    }
    /* Products follow each other in order only into one accumulator. */
    bool was_shifted =
        (earlier->instruction->flags & FLAG_SHIFTS) && covers(touch->area, earlier->area);
    return first != TENSOR_PRODUCT || touch->kind != ACCESS_READ || was_shifted;
}

static bool check_after_tensor_core(const TensorTouch *touch, const Use *earlier)
{
    if (earlier->warp == touch->warp && is_detached(touch->instruction) &&
        is_pipelined(earlier, touch)) {
        return true;
    }
    Stamp done = order_detach(earlier->warp->block, earlier->stamp);
    if (order_precedes(touch->warp, touch->lane, done)) {
        if (!earlier->fenced) { /* a commit waits only for its own thread's operations */
            doubt(touch, earlier, "commit in the issuing thread");
        }
        check_fence_after(touch, earlier, done);
        return true;
    }
    if (is_detached(touch->instruction) && precedes(earlier, earlier->stamp.time, touch)) {
        if (!is_pipelined(earlier, touch)) {
            doubt(touch, earlier, "commit");
        }
        check_fences(touch, earlier);
        return true;
    }
    return refuse(touch, earlier,
                  "that lasts until the mbarrier of a later tcgen05.commit completes");
}

/* A warp's own loads and stores keep their order on a GPU, and a late one harms no freed column. */
static bool check_after_transfer(const TensorTouch *touch, const Use *earlier)
{
    if (!precedes(earlier, earlier->stamp.time, touch)) {
        return refuse(touch, earlier, "nothing orders them");
    }
    bool has_ended = precedes(earlier, earlier->ended, touch);
    bool is_own = earlier->warp == touch->warp && !is_detached(touch->instruction);
    if (!has_ended && !is_own && touch->instruction->mode != TENSOR_FREE) {
        return refuse(touch, earlier,
                      earlier->writes ? "that lasts until a tcgen05.wait::st"
                                      : "that lasts until a tcgen05.wait::ld");
    }
    if (has_ended && earlier->is_awaited) {
        check_fences(touch, earlier);
    } else {
        doubt(touch, earlier, wait_for(earlier));
    }
    return true;
}

/* Whatever races with the earlier one from now on races with the later too. */
static bool replaces(const Use *later, const Use *earlier)
{
    return covers(later->area, earlier->area) && !(earlier->lanes & ~later->lanes) &&
           (later->writes ||
            (!earlier->writes && later->warp == earlier->warp &&
             is_detached(later->instruction) == is_detached(earlier->instruction)));
}

static void remember(TensorUses *state, Use use)
{
    size_t kept = 0;
    for (size_t i = 0; i < state->count; i++) {
        Use *earlier = &state->uses[i];
        earlier->is_before_product |=
            use.instruction->mode == TENSOR_PRODUCT &&
            (earlier->warp == use.warp || overlap(earlier->area, use.area));
        if (!replaces(&use, earlier)) {
            state->uses[kept++] = *earlier;
        }
    }
    state->count = kept;
    if (use.instruction->mode == TENSOR_FREE) {
        return;
    }
    if (state->count == state->capacity) {
        *ARENA_PUSH(&state->arena, state->uses, state->capacity) = use;
    }
    state->uses[state->count++] = use;
}

static bool seeks_unset(const Warp *warp)
{
    return warp->launch->observer->traces || warp->block->unset;
}

/* Where what is unwritten is finer than the bands, or the registers, that are followed. */
static void lose_unwritten(const Warp *warp)
{
    if (seeks_unset(warp)) {
        unchecked_add(&warp->launch->observer->unchecked, UNCHECKED_INITIALISATION);
    }
}

/* A load may well fetch lanes that no product has filled, so only the use of their values counts.
 */
static void follow_unwritten_load(const TensorTouch *touch, unsigned wholly, unsigned partly)
{
    if (!seeks_unset(touch->warp)) {
        return;
    }
    unsigned first = (unsigned)__builtin_ctz(touch->area.bands);
    if (wholly == touch->area.bands) {
        flow_unset_results(touch->warp, ALL_LANES);
    } else if (wholly) {
        flow_unset_results(touch->warp, wholly >> first == 1 ? 0xffff : 0xffff0000);
    }
    if (partly != wholly) {
        lose_unwritten(touch->warp);
    }
}

/* A row passes from each quarter's upper band to its lower. If both are alike, they stay so. */
static void follow_shift(TensorUses *state, const TensorTouch *touch)
{
    uint8_t *written = &state->written[touch->area.first];
    for (uint32_t i = 0; i < touch->area.columns; i++) {
        uint8_t mixed = (written[i] ^ written[i] >> 1) & bands_of(0, TENSOR_BAND);
        if (mixed) {
            written[i] |= mixed;
            lose_unwritten(touch->warp);
        }
    }
}

static void follow_contents(TensorUses *state, const TensorTouch *touch)
{
    TensorArea area = touch->area;
    unsigned wholly = area.bands; /* of the bands that were not written */
    unsigned partly = 0;
    for (uint8_t *written = &state->written[area.first];
         written < &state->written[area.first + area.columns]; written++) {
        wholly &= ~*written;
        partly |= area.bands & ~*written;
        if (touch->kind != ACCESS_READ) {
            *written = touch->instruction->mode == TENSOR_FREE ? 0 : *written | area.bands;
        }
    }
    if (partly && copies_one_lane(touch)) {
        lose_unwritten(touch->warp);
    }
    if (!partly || touch->kind == ACCESS_WRITE) {
        return;
    }
    if (touch->instruction->mode == TENSOR_LOAD) {
        follow_unwritten_load(touch, wholly, partly);
    } else if (touch->kind == ACCESS_UPDATE) {
        flow_report_unset(touch->warp, touch->instruction, "a sum in tensor memory");
    } else {
        observer_doubt(touch->warp, touch->instruction,
                       "this product reads an operand from tensor memory that was never written");
    }
}

static void begin_load(Warp *warp, const Instruction *instruction, uint32_t time)
{
    WarpUses *own = uses_of(warp);
    if (!own->loaded) {
        own->loaded = ARENA_NEW(&warp->block->tensor_uses->arena, uint32_t,
                                warp->launch->program->frame_bytes / SLOT_GRANULE);
    }
    for (unsigned i = 0; i < instruction->list_count; i++) {
        own->loaded[instruction->list[i].offset / SLOT_GRANULE] = time;
    }
    own->is_loading = true;
}

static bool check_earlier_uses(const TensorUses *state, const TensorTouch *touch)
{
    LaneMask lanes = lanes_of(touch);
    for (const Use *use = state->uses; use < state->uses + state->count; use++) {
        if (!overlap(use->area, touch->area) || !(use->lanes & lanes) ||
            (!use->writes && touch->kind == ACCESS_READ)) {
            continue;
        }
        if (!(is_detached(use->instruction) ? check_after_tensor_core
                                            : check_after_transfer)(touch, use)) {
            return false;
        }
    }
    return true;
}

bool observe_tensor_access(const TensorTouch *touch)
{
    Warp *warp = touch->warp;
    TensorUses *state = touch->owner->tensor_uses;
    order_tick(warp->block); /* so that each load has a time of its own, in a replay too */
    if (warp->launch->observer->followed) {
        return true;
    }
    if (!check_earlier_uses(state, touch)) {
        return false;
    }
    if (touch->instruction->mode == TENSOR_SHIFT) {
        follow_shift(state, touch);
    } else {
        follow_contents(state, touch);
    }
    Use use = {.instruction = touch->instruction,
               .warp = warp,
               .stamp = order_stamp(warp, touch->instruction, touch->lane),
               .area = touch->area,
               .lanes = lanes_of(touch),
               .writes = touch->kind != ACCESS_READ};
    remember(state, use);
    if (touch->instruction->mode == TENSOR_LOAD) {
        begin_load(warp, touch->instruction, use.stamp.time);
    }
    return true;
}

/* Of the warp's loads or stores, those that were issued up to `time`. */
static void end_transfers(Warp *warp, TensorKind kind, uint32_t time, bool is_awaited)
{
    TensorUses *state = warp->block->tensor_uses;
    uint32_t now = warp->launch->observer->timeline->now;
    bool is_loading = false;
    for (Use *use = state->uses; use < state->uses + state->count; use++) {
        if (use->warp == warp && use->instruction->mode == kind && use->stamp.time <= time) {
            use->is_awaited |= is_awaited && !use->ended;
            use->ended = use->ended ? use->ended : now;
        }
        is_loading |= use->warp == warp && use->instruction->mode == TENSOR_LOAD && !use->ended;
    }
    uses_of(warp)->is_loading = is_loading;
}

/* What a block issues for its pair is in both blocks' lists. */
static void fence_uses(const Warp *warp, uint32_t now)
{
    const Cluster *cluster = warp->block->cluster;
    for (uint32_t rank = warp->block->rank & ~1U;
         rank <= (warp->block->rank | 1) && rank < cluster->size; rank++) {
        TensorUses *state = cluster->blocks[rank]->tensor_uses;
        for (Use *use = state->uses; use < state->uses + state->count; use++) {
            if (use->warp == warp && !use->fenced &&
                (use->ended || is_detached(use->instruction))) {
                use->fenced = now;
            }
        }
    }
}

void observe_tensor_order(Warp *warp, const Instruction *instruction)
{
    uint32_t now = warp->launch->observer->timeline->now;
    if (instruction->mode == TENSOR_FENCE_AFTER) {
        order_recollect(warp, &uses_of(warp)->at_fence);
    } else if (instruction->mode == TENSOR_FENCE_BEFORE || instruction->mode == TENSOR_COMMIT) {
        fence_uses(warp, now);
    } else {
        end_transfers(warp, instruction->mode == TENSOR_WAIT_LOADS ? TENSOR_LOAD : TENSOR_STORE,
                      now, true);
    }
}

/* ptxas moves arithmetic past an arrival at an mbarrier, so its result is still to be loaded too.
 */
void tensor_uses_before(Warp *warp, const Instruction *instruction, LaneMask lanes)
{
    WarpUses *own = uses_of(warp);
    if (!own->is_loading || !lanes) {
        return;
    }
    Registers registers;
    registers_of(warp->launch->program, instruction, &registers);
    uint32_t latest = 0;
    for (unsigned i = 0; i < registers.read.count; i++) {
        latest = MAX(latest, own->loaded[registers.read.slots[i].offset / SLOT_GRANULE]);
    }
    bool may_move = in_flight_may_move(instruction);
    for (unsigned i = 0; i < registers.written.count; i++) {
        own->loaded[registers.written.slots[i].offset / SLOT_GRANULE] = may_move ? latest : 0;
    }
    if (latest && !may_move) {
        end_transfers(warp, TENSOR_LOAD, latest, false);
    }
}
