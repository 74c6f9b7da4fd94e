/* Hands a kernel's events to each checker. Those that only create order go straight to order.c. */
#include "base/text.h"
#include "vgpu/checkers/accumulators.h"
#include "vgpu/checkers/coverage.h"
#include "vgpu/checkers/flights.h"
#include "vgpu/checkers/flow.h"
#include "vgpu/checkers/locals.h"
#include "vgpu/checkers/overwrites.h"
#include "vgpu/checkers/proxy.h"
#include "vgpu/checkers/quiet.h"
#include "vgpu/checkers/races.h"
#include "vgpu/checkers/tensor_uses.h"
#include "vgpu/checkers/trail.h"
#include "vgpu/checkers/unset.h"
#include "vgpu/checkers/usage.h"
#include "vgpu/exec/cluster.h"
#include "vgpu/ir/modes.h"
#include "vgpu/memory/spaces.h"

#include <stdlib.h>

/* printf, malloc and free reach beyond global memory, and results in registers are not followed. */
static bool is_irreversible(const Instruction *instruction)
{
    if (instruction->opcode == OP_RET && instruction->details) {
        const PtxVariableList *results =
            &((const Routine *)instruction->details)->function->results;
        return results->count > 0 && results->items[0]->held_in;
    }
    bool found = false;
    for (size_t i = 0; instruction->opcode == OP_CALL && i < instruction->source->operand_count;
         i++) {
        const PtxOperand *operand = &instruction->source->operands[i];
        found |= operand->kind == OPERAND_FUNCTION && !operand->function->defined &&
                 !text_equal(operand->name, "__assertfail");
    }
    return found;
}

static void survey_program(Observer *observer, const Program *program)
{
    observer->has_wgmma = observer->has_read_wait = observer->irreversible = false;
    observer->has_tensor_memory = observer->has_async_proxy = false;
    for (size_t i = 0; i < program->length; i++) {
        observer->has_tensor_memory |= program->code[i].opcode == OP_TCGEN05;
        observer->has_wgmma |= (program->code[i].effects & EFFECT_ACCUMULATES) != 0;
        observer->has_read_wait |= (program->code[i].flags & FLAG_SOURCE_ONLY) != 0;
        observer->has_async_proxy |= (program->code[i].flags & FLAG_BULK) || observer->has_wgmma ||
                                     observer->has_tensor_memory;
        observer->irreversible |= is_irreversible(&program->code[i]);
        if (program->code[i].flags & FLAG_UNAWAITED) { /* it lands at once here */
            unchecked_add(&observer->unchecked, UNCHECKED_MEMORY_ORDER);
        }
    }
}

static void settle_mild_doubt(Observer *observer, const Launch *launch)
{
    if (observer->warning.kind == ERROR_NONE && launch->fault.kind == FINDING_NONE) {
        observer->warning = observer->mild_doubt.warning;
    }
    observer->mild_doubt = (MildDoubt){0};
}

void observer_run(Observer *observer, Launch *launch)
{
    const Program *program = launch->program;
    survey_program(observer, program);
    observer->unbounded = locals_find_unbounded(&observer->arena, program);
    bool has_others = volume(launch->cluster) > 1 || observer->has_tensor_memory;
    observer->writing =
        has_others || observer->is_reference ? NULL : quiet_find_writing(&observer->arena, program);
    dependent_begin_launch(launch);
    races_begin_launch(observer);
    overwrites_begin_launch(observer, program);
    if (observer->profile) {
        profile_begin_launch(observer->profile, launch);
    }
    if (!screen_launch(observer, launch)) {
        observer->saver = (Saver){.undo = &observer->undo, .arena = &observer->arena};
        launch->stepped = observer->traces || observer->profile;
        launch_run(launch);
        suspects_settle(launch);
    }
    settle_mild_doubt(observer, launch);
    order_end_launch(observer);
    if (observer->profile) {
        profile_end_launch(observer->profile, launch);
    }
}

/* NULL unless the touch is in a watched buffer. */
static Pages *touches_of(const Touch *touch)
{
    if (!touch->region || !touch->region->watched) {
        return NULL;
    }
    Pages *touches = &ledger_record(&touch->warp->launch->observer->ledger, touch->region)->touches;
    return touches->bytes ? touches : NULL;
}

static void follow(const Touch *touch, LaneMask lanes, const uint32_t *offsets)
{
    if (touch->region && region_is_mapped(touch->region)) {
        touch->warp->launch->observer->touched_mapped = true;
    }
    Observer *observer = touch->warp->launch->observer;
    if (observer->traces) {
        flow_access(touch, lanes, offsets);
    }
    if (observer->followed) {
        usage_access(touch, lanes, offsets);
    }
    if (observer->profile) {
        profile_access(observer->profile, touch, lanes, offsets);
    }
}

static bool checks_order(const Observer *observer)
{
    bool only_counts = observer->profile && !observer->observes;
    return !only_counts && !observer->followed;
}

static bool checks_races(const Touch *touch)
{
    return checks_order(touch->warp->launch->observer) &&
           !(touch->region && touch->region->read_only);
}

static void save_before_write(const Touch *touch, uint64_t offset)
{
    Observer *observer = touch->warp->launch->observer;
    if (touch->region && touch->kind != ACCESS_READ && checks_races(touch) &&
        !undo_save(&observer->saver, touch->region, offset, touch->size)) {
        observer->irreversible = true;
    }
}

static const uint32_t at_base[WARP_LANES];

static bool is_screened(const Touch *touch)
{
    return touch->warp->launch->is_screened;
}

/* False after faulting the block. */
static inline bool check_flights(const Touch *touch, LaneMask lanes, const uint32_t *offsets)
{
    if (!checks_races(touch)) {
        return true;
    }
    bool passed = flights_let_pass(touch, lanes, offsets) || flights_report(touch, lanes, offsets);
    flights_note(touch, lanes, offsets);
    return passed;
}

/* For one lane. */
static bool check_races(const Touch *touch, unsigned lane, bool is_only_possible)
{
    if (touch->region && is_screened(touch)) {
        return trail_add(touch, 1U << lane, at_base, is_only_possible);
    }
    return (!checks_races(touch) || races_check(touch, lane)) &&
           check_flights(touch, 1U << lane, at_base);
}

static bool observe_strong_access(const Touch *touch, unsigned lane)
{
    Warp *warp = touch->warp;
    uint32_t flags = touch->instruction->flags;
    const char *location =
        (touch->region ? touch->region->bytes : touch->owner->shared) + touch->base;
    if (touch->kind != ACCESS_WRITE) {
        order_acquire(warp, location,
                      (flags & FLAG_ACQUIRE) || (touch->instruction->effects & EFFECT_ACQUIRES));
    }
    if (!check_races(touch, lane, false)) {
        return false;
    }
    if (flags & FLAG_RELEASE) {
        observe_fence(warp, flags & FLAG_BLOCK_SCOPE);
    }
    if (touch->kind != ACCESS_READ) {
        order_release(warp, location, touch->kind == ACCESS_UPDATE);
    }
    return true;
}

static bool observe_local_access(const Touch *touch, unsigned lane)
{
    const Launch *launch = touch->warp->launch;
    Observer *observer = launch->observer;
    if (observer->unbounded && observer->unbounded[touch->instruction - launch->program->code]) {
        unchecked_add(&observer->unchecked, UNCHECKED_LOCAL_BOUNDS);
    }
    if (observer->traces) {
        flow_local_access(touch, lane);
    }
    return unset_local_access(touch, lane);
}

/* All that an exact run does for an access, but to look for races. */
static void record_access(const Touch *touch, LaneMask lanes, const uint32_t *offsets)
{
    Pages *touches = touches_of(touch);
    follow(touch, lanes, offsets);
    if (touch->kind == ACCESS_READ) {
        if (touches) {
            coverage_mark_reads(touches, touch->base, offsets, lanes, touch->size);
        }
        return;
    }
    FOR_EACH_LANE (lane, touch->region ? lanes : 0) {
        save_before_write(touch, touch->base + offsets[lane]);
        if (touches) {
            coverage_mark(touches, touch->base + offsets[lane], touch->size,
                          coverage_of(touch->kind));
        }
    }
}

/* False after failing the screen. */
static inline bool note_access(const Touch *touch, LaneMask lanes, const uint32_t *offsets)
{
    if (touch->warp->launch->observer->seeks_overwrites && checks_races(touch)) {
        overwrites_follow(touch, lanes, offsets);
    }
    if (is_screened(touch)) {
        return touch->region || unset_shared_access(touch, lanes, offsets);
    }
    record_access(touch, lanes, offsets);
    return true;
}

bool observe_access(const Touch *touch, unsigned lane)
{
    if (!spaces[touch->space].is_common) {
        return touch->space != SPACE_LOCAL || observe_local_access(touch, lane);
    }
    if (!note_access(touch, 1U << lane, at_base)) {
        return false;
    }
    /* An mbarrier announces its order itself, since that depends on its phase. */
    bool is_mbarrier = !touch->region && (touch->instruction->effects & EFFECT_ACQUIRES);
    if (touch->strong && !is_mbarrier && !(touch->region && touch->region->read_only)) {
        return observe_strong_access(touch, lane);
    }
    return check_races(touch, lane, false);
}

/* The screen takes it that whatever has been written stays initialised. */
bool observe_garbage(const Touch *touch, unsigned lane)
{
    (void)lane;
    if (is_screened(touch)) {
        return screen_fail_at(touch->warp);
    }
    Pages *touches = touches_of(touch);
    if (touches) {
        coverage_unmark_writes(touches, touch->base, touch->size);
    }
    if (touch->warp->launch->observer->traces) {
        flow_unset_bytes(touch);
    }
    return true;
}

void observe_tf32_copy(const Warp *warp, const Instruction *instruction)
{
    if (warp->launch->observer->traces) {
        flow_carry_as_tf32(warp, instruction);
    }
}

bool observe_possible_read(const Touch *touch, unsigned lane)
{
    return check_races(touch, lane, true);
}

bool observe_possible_reads(const Touch *touch, const uint32_t offsets[WARP_LANES])
{
    if (touch->region && is_screened(touch)) {
        return trail_add(touch, touch->warp->mask, offsets, true);
    }
    return !checks_races(touch) || races_check_reads(touch, offsets);
}

bool observe_proxy_read(const Touch *touch, unsigned lane)
{
    if (touch->region && is_screened(touch)) {
        return trail_add(touch, 1U << lane, at_base, true);
    }
    return !checks_races(touch) || proxy_check(touch, lane);
}

bool observe_map_use(const Touch *touch, unsigned lane)
{
    return !checks_order(touch->warp->launch->observer) || tensor_maps_check(touch, lane);
}

bool observe_proxy_reads(const Touch *touch, const uint32_t offsets[WARP_LANES])
{
    return !checks_races(touch) || proxy_check_all(touch, offsets);
}

bool observe_repeated_reads(const Touch *touch, const uint32_t offsets[WARP_LANES])
{
    if (checks_races(touch) && !proxy_finds_all_settled(touch, offsets)) {
        return observe_reads(touch, offsets) && observe_proxy_reads(touch, offsets);
    }
    return note_access(touch, touch->warp->mask, offsets) &&
           check_flights(touch, touch->warp->mask, offsets);
}

bool observe_reads(const Touch *touch, const uint32_t offsets[WARP_LANES])
{
    if (touch->region && is_screened(touch)) {
        return trail_add(touch, touch->warp->mask, offsets, false);
    }
    if (!touch->region && touch->owner->is_quiet) {
        return true;
    }
    return note_access(touch, touch->warp->mask, offsets) &&
           (!checks_races(touch) || races_check_reads(touch, offsets)) &&
           check_flights(touch, touch->warp->mask, offsets);
}

bool observe_plain_writes(const Touch *touch, const uint32_t offsets[WARP_LANES])
{
    if (touch->region && is_screened(touch)) {
        return trail_add(touch, touch->warp->mask, offsets, false);
    }
    const LaneMask lanes = touch->warp->mask;
    if (checks_races(touch)) {
        if (!flights_let_pass(touch, lanes, offsets) || !races_try_writes(touch, offsets)) {
            return false;
        }
        flights_note(touch, lanes, offsets);
    }
    return note_access(touch, lanes, offsets);
}

bool observe_watched(Warp *warp, const Instruction *instruction)
{
    const Observer *observer = warp->launch->observer;
    LaneMask lanes = warp->mask;
    lanes &= instruction->guard.width ? predicate_read(warp, instruction->guard) : ALL_LANES;
    if (observer->has_tensor_memory) {
        tensor_uses_before(warp, instruction, lanes);
    }
    return !observer->has_wgmma || accumulators_before(warp, instruction, lanes);
}

const Instruction *observe_instructions(Warp *warp, const Instruction *at)
{
    Observer *observer = warp->launch->observer;
    while (at < warp->limit) {
        const Instruction *instruction = at;
        LaneMask group = warp->mask;
        LaneMask lanes = at->guard.width ? group & predicate_read(warp, at->guard) : group;
        if (observer->profile) {
            profile_before(observer->profile, warp, instruction);
        }
        if (observer->followed && !usage_before(warp, instruction, lanes)) {
            return warp->end;
        }
        if (observer->traces) {
            flow_before(warp, instruction, lanes);
        }
        at = at->run(warp, at);
        if (observer->traces) {
            flow_after(warp, instruction, lanes);
        }
        if (observer->profile) {
            profile_after(observer->profile, warp, instruction, group, lanes);
        }
    }
    return at;
}

/* Triton compiles with LLVM, fixes a kernel's block size, and has the lines of a Python file. */
bool comes_from_triton(const Program *program, const Instruction *instruction)
{
    const PtxLocation *location = instruction->source->location;
    return program->is_from_llvm && program->kernel->required_block[0] > 0 && location &&
           location->file && text_ends_with(location->file, ".py");
}

static void doubt(const Warp *warp, const Instruction *instruction, const char *what,
                  Error *warning)
{
    Observer *observer = warp->launch->observer;
    const Program *program = warp->launch->program;
    unchecked_add(&observer->unchecked, UNCHECKED_MEMORY_ORDER);
    if (warning->kind == ERROR_NONE && !comes_from_triton(program, instruction)) {
        error_format(warning, ERROR_CANDIDATE, "%s\nin kernel %s", what, program->name);
        error_locate_instruction(warning, instruction);
    }
}

void observer_doubt(const Warp *warp, const Instruction *instruction, const char *what)
{
    doubt(warp, instruction, what, &warp->launch->observer->warning);
}

void observer_doubt_mildly(const Warp *warp, const Instruction *instruction, const char *what)
{
    MildDoubt *mild = &warp->launch->observer->mild_doubt;
    if (mild->warning.kind == ERROR_NONE) {
        mild->position = warp->block->cluster->position;
    }
    doubt(warp, instruction, what, &mild->warning);
}

void observe_oddity(const Warp *warp, const Instruction *instruction, const char *what)
{
    Error *oddity = &warp->launch->observer->flow.oddity;
    if (oddity->kind == ERROR_NONE) {
        error_format(oddity, ERROR_CANDIDATE, "%s\nin kernel %s", what,
                     warp->launch->program->name);
        error_locate_instruction(oddity, instruction);
    }
}

void observe_block_start(Block *block)
{
    const Observer *observer = block->launch->observer;
    trail_end(block);
    order_block_start(block);
    flights_block_start(block);
    if (observer->profile) {
        profile_block_start(observer->profile, block);
    }
    if (observer->screener && observer->screener->seeks_unset) {
        unset_block_start(block);
    }
    if (observer->traces) {
        flow_block_start(block);
    }
    if (observer->has_wgmma) {
        accumulators_block_start(block);
    }
    if (observer->has_tensor_memory) {
        tensor_uses_block_start(block);
    }
    if (observer->followed) {
        usage_block_start(block);
    }
}

/* Those who step need every read, as does a byte that is uninitialised or that a copy may write. */
static bool is_quiet(const Block *block)
{
    const Launch *launch = block->launch;
    const bool *writing = launch->observer->writing;
    return writing && !launch->stepped && !launch->observer->seeks_overwrites &&
           block->marching_at && !writing[block->marching_at - launch->program->code] &&
           !(block->unset && block->unset->first) && !flights_are_on(block);
}

void observe_round(Block *block)
{
    block->is_quiet = is_quiet(block);
    if (block->launch->is_screened) {
        trail_round(block);
        screen_round(block);
    } else {
        suspects_round(block);
    }
}

void observe_block_destroy(Block *block)
{
    trail_destroy(block);
    unset_block_destroy(block);
    overwrites_block_destroy(block);
    order_block_destroy(block);
    flow_block_destroy(block);
    tensor_uses_block_destroy(block);
    free(block->flights);
    free(block->accumulators);
    free(block->usage);
}
