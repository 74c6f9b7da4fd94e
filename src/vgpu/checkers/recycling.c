#include "vgpu/checkers/recycling.h"

#include "vgpu/checkers/races.h"

#include <inttypes.h>

void recycling_allocate(Recycling *recycling, CachedTensor *tensor, uint64_t stream)
{
    tensor->stream = stream;
    tensor->serial = ++recycling->serial;
}

void recycling_record(CachedTensor *tensor, uint64_t stream)
{
    tensor->recorded |= timeline_stream_bit(stream);
}

void recycling_free(Recycling *recycling, const Timeline *timeline, const Ledger *ledger,
                    const Region *tensor)
{
    *ARENA_PUSH(&recycling->arena, recycling->freed, recycling->count) = (FreedTensor){
        tensor->whole.address, recycling->serial,
        timeline_work_so_far(timeline, ledger_record(ledger, tensor)->cached.recorded)};
}

static bool is_still_used(const Timeline *timeline, const FreedTensor *freed, Shadow *shadow)
{
    Timeline waited = *timeline;
    Finding fault = {0};
    timeline_assume(&waited, &freed->awaited);
    return waited.ordered_before < waited.start &&
           !races_check_copy(&waited, shadow, 0, shadow->region->size, ACCESS_WRITE, &fault) &&
           fault.kind == FINDING_RACE;
}

bool recycling_check(Recycling *recycling, const Timeline *timeline, const Ledger *ledger,
                     const Region *region, Error *error)
{
    const CachedTensor *cached = &ledger_record(ledger, region)->cached;
    for (size_t i = recycling->count; i-- > 0;) {
        FreedTensor *freed = &recycling->freed[i];
        Region *tensor = memory_region(ledger->memory, freed->address);
        if (!tensor || tensor->freed || freed->serial >= cached->serial ||
            ledger_record(ledger, tensor)->cached.stream != cached->stream) {
            continue;
        }
        bool is_spoiled = is_still_used(timeline, freed, &ledger_record(ledger, tensor)->shadow);
        *freed = recycling->freed[--recycling->count];
        if (is_spoiled) {
            return error_set(error, ERROR_CANDIDATE,
                             "a new tensor may get the memory of a freed one of %" PRIu64
                             " bytes, which work in another stream may still use; call "
                             "record_stream on that one, or wait for the stream first",
                             tensor->size);
        }
    }
    return true;
}

void recycling_forget(Recycling *recycling)
{
    arena_free(&recycling->arena);
    *recycling = (Recycling){.serial = recycling->serial};
}
