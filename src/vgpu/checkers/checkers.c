/* The life of an Observer, and what it tells the judge. */
#include "vgpu/checkers/flow.h"
#include "vgpu/checkers/observer.h"

#include <stdlib.h>

Observer *observer_create(Memory *memory, Timeline *timeline, Finding *fault)
{
    Observer *observer = allocate_zeroed(sizeof *observer);
    observer->timeline = timeline;
    observer->fault = fault;
    observer->pinned = (Pinned){.memory = memory, .timeline = timeline};
    observer->spoiler = allocate_zeroed(sizeof *observer->spoiler);
    ledger_init(&observer->ledger, memory);
    return observer;
}

void observer_destroy(Observer *observer)
{
    observer_forget(observer);
    ledger_destroy(&observer->ledger);
    free(observer->spoiler);
    free(observer);
}

/* Following a copy takes time and memory, and a program's tensors may have gigabytes. */
void observer_serve_session(Observer *observer, Waivers *waivers)
{
    enum { LARGEST_FOLLOWED = 4 << 20 };
    observer->is_session = true;
    observer->waivers = waivers;
    observer->ledger.largest_followed = LARGEST_FOLLOWED;
}

void observer_configure(Observer *observer, const ControlRequest *settings)
{
    observer->observes = settings->observed;
    observer->traces = settings->observed && (settings->traced || settings->profiled);
    observer->has_tainted_inputs = false;
    observer->spoiling = (Spoiling)settings->spoiling;
    observer->key = settings->key;
    profile_destroy(observer->profile);
    observer->profile = settings->profiled ? profile_create() : NULL;
}

void observer_note_race(Observer *observer, const Error *error)
{
    if (observer->fault->kind == FINDING_NONE) {
        *observer->fault = (Finding){FINDING_RACE, *error};
    }
}

void observer_report(Observer *observer, DeviceReport *report)
{
    observer_check_sources(observer, ALL_ADDRESSES);
    report->warning = observer->warning;
    report->flow = observer->flow;
    profile_report(observer->profile, report);
    report->unchecked |= observer->unchecked;
    if (observer->observes &&
        (observer->pinned.is_incomplete || observer->timeline->is_incomplete)) {
        unchecked_add(&report->unchecked, UNCHECKED_STREAM_ORDER);
    }
}

Profiler *observer_profile(const Observer *observer)
{
    return observer->profile;
}

void observer_forget(Observer *observer)
{
    observer_configure(observer, &(ControlRequest){0});
    pinned_forget(&observer->pinned);
    recycling_forget(&observer->recycling);
    mapped_forget(&observer->mapped);
    spoil_forget(observer->spoiler);
    observer->library_operands = observer->library_results = 0;
    observer->flow = (FlowFindings){0};
    observer->warning = (Error){0};
    observer->unchecked = 0;
    observer->timeline->is_incomplete = false;
}

void observe_watch(Observer *observer, const Region *region, Taint taint)
{
    if (observer->observes) {
        Pages *touches = &ledger_record(&observer->ledger, region)->touches;
        ledger_create_array(&observer->ledger, touches, region, region->size, 0);
    }
    if (observer->traces) {
        flow_fill(&observer->ledger, region, 0, region->size, taint);
        observer->has_tainted_inputs = true;
    }
}

const uint8_t *observer_touches(Observer *observer, const Region *region, AddressRange part)
{
    Pages *touches = &ledger_record(&observer->ledger, region)->touches;
    pages_reach(touches, part.address, part.size);
    return (const uint8_t *)touches->bytes + part.address;
}

Taint observer_taint(Observer *observer, const Region *region, AddressRange part)
{
    return observer->traces ? taints_union(taints_of(&observer->ledger, region), part) : 0;
}

uint64_t observer_mapped_changes(Observer *observer)
{
    return mapped_look(&observer->mapped, observer->ledger.memory);
}
