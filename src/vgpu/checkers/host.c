/* Hands the host's calls to each checker: launches, copies, waits, and the use of shared memory. */
#include "vgpu/checkers/coverage.h"
#include "vgpu/checkers/flow.h"
#include "vgpu/checkers/races.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

void observer_check_sources(Observer *observer, AddressRange range)
{
    Error error;
    if (!pinned_check(&observer->pinned, range, &error)) {
        observer_note_race(observer, &error);
    }
}

/* The current operation uses the region. `program` is NULL for a copy or a memset. */
static void check_recycling(Observer *observer, const Region *region, const Program *program)
{
    Error error;
    if (!recycling_check(&observer->recycling, observer->timeline, &observer->ledger, region,
                         &error)) {
        if (program) {
            error_locate_instruction(&error, program->entry);
        }
        observer_note_race(observer, &error);
    }
}

static bool hand_to_kernel(Observer *observer, const Program *program, uint64_t address)
{
    const Region *region = memory_region(observer->ledger.memory, address);
    if (!region || region->freed) {
        return false;
    }
    check_recycling(observer, region, program);
    if (!ledger_follows(&observer->ledger, region)) {
        unchecked_add(&observer->unchecked, UNCHECKED_INITIALISATION);
    }
    if (region_is_mapped(region)) {
        pinned_add(&observer->pinned, (AddressRange){region->address, region->size}, false);
    }
    return region_is_mapped(region);
}

/* Whether the kernel is given memory that the host can touch. */
static bool hand_over_arguments(Observer *observer, const Launch *launch)
{
    const Program *program = launch->program;
    bool shares = false;
    uint64_t address = 0;
    for (size_t at = 0; at + sizeof address <= program->parameter_bytes; at += sizeof address) {
        memcpy(&address, launch->parameters + at, sizeof address);
        shares |= hand_to_kernel(observer, program, address);
    }
    for (size_t i = 0; launch->memory->has_mapped && i < program->address_count; i++) {
        shares |= hand_to_kernel(observer, program, program->addresses[i]);
    }
    observer_check_sources(observer, ALL_ADDRESSES);
    return shares;
}

bool observe_launch(Observer *observer, Launch *launch)
{
    bool shares = observer->observes && hand_over_arguments(observer, launch);
    if (observer->spoiling) {
        spoil_before_launch(observer->spoiler, &observer->ledger, &observer->key);
    }
    observer->touched_mapped = false;
    if (observer->observes || observer->profile) {
        launch->observer = observer;
        observer_run(observer, launch);
    } else {
        launch_run(launch);
    }
    /* It found the address in other memory, so the host was not told to keep off. */
    observer->pinned.is_incomplete |= observer->touched_mapped && !shares;
    if (observer->spoiling) {
        spoil_after_launch(observer->spoiler, &observer->ledger, &observer->key,
                           launch->is_librarys ? SPOIL_NOTHING : observer->spoiling,
                           launch->counts.bytes_read > 0);
    }
    pinned_refresh(&observer->pinned, ALL_ADDRESSES);
    return shares;
}

void observe_unchecked_rest(Observer *observer, Launch *launch)
{
    launch->observer = NULL;
    launch->stepped = false;
    launch_run(launch);
    pinned_refresh(&observer->pinned, ALL_ADDRESSES);
    launch->memory->stretch++; /* any memory may have been initialised unseen */
    unchecked_add(&observer->unchecked, UNCHECKED_INITIALISATION);
}

static bool is_all_made(const Region *region, AddressRange range)
{
    AddressRange among_pages = {range.address - region->whole.address, range.size};
    AddressRange part = {0};
    pages_next_part(&region->pages, among_pages, &part);
    return part.size == range.size;
}

/* With one stream an access that leaves no stamps can race only with a stream that is yet to come.
 */
static void leave_unrecorded(Observer *observer)
{
    Timeline *timeline = observer->timeline;
    timeline->is_incomplete |= timeline->stream_count > 0;
    observer->unrecorded = timeline->streams[0];
}

/* A session's operators move most of its bytes. One that follows all earlier work races with none.
 */
static bool is_too_dear_to_note(const Observer *observer, const Region *region, AccessKind kind)
{
    enum { CHEAP_BYTES = 1 << 16 };
    const Timeline *timeline = observer->timeline;
    bool is_lone_read = kind == ACCESS_READ && timeline->stream_count == 0 &&
                        region->kind == REGION_DEVICE && region->size > CHEAP_BYTES;
    return observer->is_session && timeline->ordered_before == timeline->start &&
           (is_lone_read || !ledger_follows(&observer->ledger, region));
}

void observe_new_stream(Observer *observer, bool blocking)
{
    Timeline *timeline = observer->timeline;
    timeline->is_incomplete |= !blocking && !timeline_is_awaited(timeline, &observer->unrecorded);
}

bool observe_transfer(Observer *observer, const Region *region, AddressRange range, uint8_t touch,
                      Finding *fault)
{
    Record *record = ledger_record(&observer->ledger, region);
    uint64_t offset = range.address - region->address;
    AccessKind kind = touch & (TOUCH_DEVICE_WRITE | TOUCH_HOST_WRITE) ? ACCESS_WRITE : ACCESS_READ;
    /* With one stream an upload races with nothing, and inputs then need no shadow cells. */
    bool lone_upload = touch == TOUCH_HOST_WRITE && observer->timeline->stream_count == 0 &&
                       region->kind == REGION_DEVICE;
    bool is_unnoted = lone_upload || is_too_dear_to_note(observer, region, kind);
    if (observer->observes && !region->read_only && !is_unnoted &&
        !races_check_copy(observer->timeline, &record->shadow, offset, range.size, kind, fault)) {
        return false;
    }
    if (is_unnoted || !is_all_made(region, range)) {
        leave_unrecorded(observer);
    }
    check_recycling(observer, region, NULL);
    observer_check_sources(observer, range);
    if (record->touches.bytes) {
        pages_cover(&record->touches, (Layer){.start = offset,
                                              .size = range.size,
                                              .pattern = touch * 0x01010101U,
                                              .kept = coverage_kept(touch)});
    }
    if (kind == ACCESS_WRITE) {
        record->digested_in = 0;
    }
    return true;
}

void observe_copied(Observer *observer, uint64_t to, uint64_t from, uint64_t size)
{
    bool to_host = region_is_mapped(memory_region(observer->ledger.memory, to));
    bool from_host = region_is_mapped(memory_region(observer->ledger.memory, from));
    if (to) {
        pinned_refresh(&observer->pinned, (AddressRange){to, size});
    }
    /* A copy from host to host is done when it returns. */
    if (observer->observes && to && from && to_host != from_host) {
        pinned_add(&observer->pinned, (AddressRange){from_host ? from : to, size}, from_host);
    }
    if (observer->traces) {
        flow_transfer(observer, to, from, size);
    }
}

/*
 * Every result of an operator counts as computed from all that it read. Which of those bytes it
 * used is not known, so uninitialised and narrow ones among them are not held against it.
 */
void observe_library_transfer(Observer *observer, AddressRange range, bool writes)
{
    const Region *region = memory_region(observer->ledger.memory, range.address);
    AddressRange part = {range.address - region->address, range.size};
    if (!writes) {
        if (ledger_follows(&observer->ledger, region)) {
            observer->library_operands |= observer_taint(observer, region, part) & TAINT_INPUTS;
        }
        return;
    }
    pinned_refresh(&observer->pinned, range);
    if (observer->traces) {
        flow_fill(&observer->ledger, region, part.address, part.size,
                  observer->library_results | observer->library_operands);
    }
}

void observe_library_operator(Observer *observer)
{
    observer->library_results = observer->library_operands;
    observer->library_operands = 0;
}

/* Whether work that the stream does not wait for conflicts with an access to a part of a region. */
static bool races_with_earlier_work(Observer *observer, uint64_t stream, const Region *region,
                                    AddressRange part, AccessKind kind)
{
    Timeline *timeline = observer->timeline;
    Finding fault = {0};
    if (!observer->observes || timeline->pending_count == 0) {
        return false;
    }
    timeline_begin(timeline, stream, NULL);
    Shadow *shadow = &ledger_record(&observer->ledger, region)->shadow;
    return timeline->ordered_before < timeline->start &&
           !races_check_copy(timeline, shadow, part.address, part.size, kind, &fault) &&
           fault.kind == FINDING_RACE;
}

bool observe_release(Observer *observer, uint64_t stream, const Region *region)
{
    return races_with_earlier_work(observer, stream, region, (AddressRange){0, region->size},
                                   ACCESS_WRITE);
}

/* The bytes of a new window have the taints that they had in the old one, or are fresh. */
static void carry_taints(Observer *observer, const Region *region, AddressRange old)
{
    const Ledger *ledger = &observer->ledger;
    Record *record = ledger_record(ledger, region);
    bool were_followed = record->taints.stretch == ledger->memory->stretch;
    uint64_t start = MAX(old.address, region->address);
    uint64_t end = MIN(old.address + old.size, region->address + region->size);
    uint64_t count = start < end ? end - start : 0;
    Taint *kept = allocate_zeroed((count + 1) * sizeof *kept);
    if (were_followed && count > 0) {
        taints_read(&record->taints, (AddressRange){start - old.address, count}, kept);
    }
    ledger_forget_taints(&record->taints);
    flow_fill(ledger, region, 0, region->size, TAINT_FRESH);
    if (count > 0) {
        memcpy(taints_of_bytes(ledger, region, (AddressRange){start - region->address, count}),
               kept, count * sizeof *kept);
    }
    free(kept);
}

/* Growth at the end keeps the record of accesses. */
bool observe_window(Observer *observer, const Region *region, AddressRange old)
{
    Record *record = ledger_record(&observer->ledger, region);
    if (observer->traces) {
        carry_taints(observer, region, old);
    } else {
        ledger_forget_taints(&record->taints);
    }
    bool grows = region->address == old.address && region->size > old.size;
    if (grows && shadow_extend(&record->shadow, region->size)) {
        return true;
    }
    shadow_free(&record->shadow);
    return !grows;
}

void observe_host_wait(Observer *observer)
{
    observer_check_sources(observer, ALL_ADDRESSES);
    pinned_retire(&observer->pinned);
}

void observe_free(Observer *observer)
{
    pinned_retire(&observer->pinned);
}

size_t observer_list_shared(const Observer *observer, AddressRange ranges[MAX_PINNED_USES])
{
    return pinned_list(&observer->pinned, ranges);
}

void observe_host_access(Observer *observer, uint64_t stream, uint64_t address, AccessKind kind)
{
    const Region *region = memory_region(observer->ledger.memory, address);
    if (pinned_is_signalled(&observer->pinned, address)) {
        /* The host may learn in this way that any earlier work is done. */
        pinned_forget(&observer->pinned);
        observer->pinned.is_incomplete = true;
        return;
    }
    if (races_with_earlier_work(observer, stream, region,
                                (AddressRange){address - region->address, 1}, kind)) {
        char place[256];
        Error error;
        memory_describe(observer->ledger.memory, address, place, sizeof place);
        error_format(&error, ERROR_CANDIDATE,
                     "the host makes an access %s, without waiting for the asynchronous copy or "
                     "the kernel that uses it; synchronize with its stream first",
                     place);
        observer_note_race(observer, &error);
    }
    pinned_open_page(&observer->pinned, address);
    VectorClock access = timeline_record(observer->timeline, stream);
    timeline_host_waits(observer->timeline, &access);
}

void observe_tensor(Observer *observer, uint64_t stream, const Region *region, TensorEvent event)
{
    CachedTensor *cached = &ledger_record(&observer->ledger, region)->cached;
    if (event == TENSOR_ALLOCATED) {
        recycling_allocate(&observer->recycling, cached, stream);
    } else if (event == TENSOR_RECORDED) {
        recycling_record(cached, stream);
    } else if (observer->observes) {
        recycling_free(&observer->recycling, observer->timeline, &observer->ledger, region);
    }
}
