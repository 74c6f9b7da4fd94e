#include "vgpu/exec/warp.h"

#include "base/text.h"
#include "vgpu/exec/events.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { TURN_INSTRUCTIONS = 16384, POLL_COST = 32 };

void slot_fill(Warp *warp, Slot slot, uint64_t value)
{
    for (unsigned lane = 0; lane < WARP_LANES; lane++) {
        lane_write(warp, slot, lane, value);
    }
}

void groups_compact(GroupList *groups)
{
    int kept = 0;
    for (int i = 0; i < groups->count; i++) {
        if (groups->items[i].lanes) {
            groups->items[kept++] = groups->items[i];
        }
    }
    groups->count = kept;
}

void warp_make_ready(Warp *warp, const Instruction *at, LaneMask lanes)
{
    if (lanes) {
        groups_add(&warp->ready, at, lanes);
        warp->limit = at < warp->limit ? at : warp->limit;
    }
}

/* The lowest group that is not below the floor; failing that, the lowest. */
static const Instruction *resume_group(Warp *warp)
{
    GroupList *ready = &warp->ready;
    if (ready->items[0].at < warp->floor) {
        warp->floor = warp->launch->program->code;
    }
    int position = ready->count - 1;
    while (ready->items[position].at < warp->floor) {
        position--;
    }
    Group group = ready->items[position];
    warp->mask = group.lanes;
    warp->limit = position > 0 ? ready->items[position - 1].at : warp->end;
    for (ready->count--; position < ready->count; position++) {
        ready->items[position] = ready->items[position + 1];
    }
    return group.at;
}

static inline const Instruction *run_group(Warp *warp, const Instruction *at)
{
    while (at < warp->limit) {
        Shortcut *shortcut = __atomic_load_n(&at->shortcut, __ATOMIC_ACQUIRE);
        at = shortcut && warp->mask == ALL_LANES ? shortcut->run(warp, at, shortcut)
                                                 : instruction_run(warp, at);
    }
    return at;
}

uint64_t warp_run(Warp *warp, const Instruction *whole_at)
{
    warp->fuel = TURN_INSTRUCTIONS;
    warp->polls = 0;
    warp->turn_over = warp->stalled = false;
    warp->mask = warp->live;
    warp->limit = warp->end;
    const Instruction *at = whole_at ? whole_at : resume_group(warp);
    for (;; at = resume_group(warp)) {
        at = warp->launch->stepped ? observe_instructions(warp, at) : run_group(warp, at);
        if (warp->block->fault.kind != FINDING_NONE) {
            break;
        }
        warp_make_ready(warp, at, warp->mask);
        if (warp->ready.count == 0 || warp->turn_over) {
            break;
        }
    }
    /* A lane that spins may be waiting for a higher one of its own warp, which must run next. */
    bool spinning = warp->turn_over && warp->polls >= POLLS_PER_TURN && at < warp->end;
    warp->floor = spinning ? at + 1 : warp->launch->program->code;
    uint64_t executed = (uint64_t)(TURN_INSTRUCTIONS - warp->fuel) + 1;
    warp->clock += executed;
    return executed;
}

void warp_poll(Warp *warp, bool on_global_memory)
{
    warp->block->global_polls += on_global_memory;
    warp->fuel -= POLL_COST;
    warp->polls++;
}

void warp_stall(Warp *warp, bool on_other_blocks)
{
    warp_poll(warp, on_other_blocks);
    warp->polls = POLLS_PER_TURN;
    warp->stalled = true;
}

void error_locate_instruction(Error *error, const Instruction *instruction)
{
    const PtxLocation *location = instruction->source->location;
    if (location && location->file) {
        error_locate(error, location->file, location->line, 0);
    }
}

void warp_stop(Warp *warp, const Finding *fault)
{
    if (warp->block->fault.kind == FINDING_NONE) {
        warp->block->fault = *fault;
    }
    warp->limit = warp->launch->program->code;
}

static const Instruction *stop(Warp *warp, const Instruction *instruction, FindingKind kind,
                               ErrorKind blame, const char *message)
{
    Finding fault = {.kind = kind};
    error_format(&fault.error, blame, "%s", message);
    error_locate_instruction(&fault.error, instruction);
    warp_stop(warp, &fault);
    return warp->end;
}

const Instruction *warp_fault(Warp *warp, const Instruction *instruction, unsigned lane,
                              FindingKind kind, const char *format, ...)
{
    char message[sizeof warp->block->fault.error.message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    char thread[96];
    launch_name_thread(warp->launch, warp->block->number, thread_number(warp, lane), thread,
                       sizeof thread);
    text_append(message, sizeof message, "\nin kernel %s, %s", warp->launch->program->name, thread);
    return stop(warp, instruction, kind, kind == FINDING_UNDECIDED ? ERROR_LIMIT : ERROR_CANDIDATE,
                message);
}

const Instruction *warp_unsupported(Warp *warp, const Instruction *instruction, const char *format,
                                    ...)
{
    char message[512] = "the virtual GPU does not implement ";
    size_t used = strlen(message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + used, sizeof message - used, format, arguments);
    va_end(arguments);
    return stop(warp, instruction, FINDING_UNDECIDED, ERROR_UNSUPPORTED, message);
}

const Instruction *run_guarded(Warp *warp, const Instruction *instruction)
{
    LaneMask group = warp->mask;
    warp->mask &= predicate_read(warp, instruction->guard);
    const Instruction *next =
        warp->mask ? instruction->unguarded(warp, instruction) : instruction + 1;
    warp->mask = group;
    return next;
}

const Instruction *run_guarded_control(Warp *warp, const Instruction *instruction)
{
    LaneMask chosen = warp->mask & predicate_read(warp, instruction->guard);
    if (!chosen) {
        return instruction + 1;
    }
    warp_make_ready(warp, instruction + 1, warp->mask & ~chosen);
    warp->mask = chosen;
    return instruction->unguarded(warp, instruction);
}
