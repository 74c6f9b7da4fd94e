#include "vgpu/checkers/race.h"

#include "base/file.h"
#include "base/text.h"
#include "vgpu/checkers/order.h"

#include <inttypes.h>

void append_site(const Instruction *instruction, char *text, size_t size)
{
    const PtxLocation *location = instruction->source->location;
    if (location && location->file) {
        text_append(text, size, " at %s:%d", path_name(location->file), location->line);
    }
}

static void append_operation(const Operation *operation, Stamp stamp, char *text, size_t size)
{
    if (!operation->program) {
        text_append(text, size, "a copy or memset");
        return;
    }
    text_append(text, size, "kernel %s", operation->program->name);
    append_site(stamp_instruction(operation->program, stamp), text, size);
}

void race_describe_operation(const Operation *operation, Stamp stamp, char *text, size_t size)
{
    append_operation(operation, stamp, text, size);
    text_append(text, size, ", on another stream, with no wait between them");
}

static void append_thread(const Launch *launch, Stamp stamp, char *text, size_t size)
{
    char thread[96];
    launch_name_thread(launch, order_block_of(launch->observer, stamp),
                       stamp.thread % MAX_BLOCK_THREADS, thread, sizeof thread);
    text_append(text, size, "%s", thread);
}

void race_describe(const Launch *launch, const Race *race, char *text, size_t size)
{
    const Observer *observer = launch->observer;
    Stamp earlier = race->earlier;
    text_format(text, size, "this %s of byte %" PRIu64 " of %s%s races with a %s by ",
                access_verb(race->later_kind), race->byte, race->prefix, race->name,
                race->earlier_writes ? "write" : "read");
    if (earlier.time >= observer->timeline->start) {
        append_thread(launch, earlier, text, size);
        const Instruction *instruction = stamp_instruction(launch->program, earlier);
        append_site(instruction, text, size);
        if (instruction->effects & EFFECT_DETACHED) {
            text_append(text, size,
                        ", which lasts until the mbarrier of a later tcgen05.commit completes");
        }
        return;
    }
    const Operation *concurrent = timeline_concurrent(observer->timeline, earlier.time);
    if (concurrent) {
        race_describe_operation(concurrent, earlier, text, size);
        return;
    }
    append_operation(dependent_predecessor(observer, earlier.time), earlier, text, size);
    text_append(text, size,
                ", which a programmatic dependent launch may overlap until it executes "
                "griddepcontrol.wait (cudaGridDependencySynchronize)");
}

void race_warn(const Launch *launch, const Race *race, const char *excuse)
{
    Error *warning = &launch->observer->warning;
    if (warning->kind == ERROR_NONE) {
        char text[sizeof warning->message];
        race_describe(launch, race, text, sizeof text);
        error_format(warning, ERROR_CANDIDATE, "%s: %s", excuse, text);
        error_locate_instruction(warning, stamp_instruction(launch->program, race->later));
    }
}

void race_fault(const Launch *launch, const Race *race, Finding *fault)
{
    char text[sizeof fault->error.message];
    race_describe(launch, race, text, sizeof text);
    text_append(text, sizeof text, "\nin kernel %s, ", launch->program->name);
    append_thread(launch, race->later, text, sizeof text);
    fault->kind = FINDING_RACE;
    error_format(&fault->error, ERROR_CANDIDATE, "%s", text);
    error_locate_instruction(&fault->error, stamp_instruction(launch->program, race->later));
}
