#include "vgpu/checkers/mapped.h"

#include <stdlib.h>
#include <string.h>

static Snapshot *find_snapshot(MappedMemory *mapped, const Region *region)
{
    for (size_t i = 0; i < mapped->count; i++) {
        Snapshot *snapshot = &mapped->snapshots[i];
        if (snapshot->address == region->address && snapshot->size == region->size) {
            return snapshot;
        }
    }
    Snapshot *snapshot = ARENA_PUSH(&mapped->arena, mapped->snapshots, mapped->count);
    *snapshot = (Snapshot){region->address, region->size, allocate_zeroed(region->size)};
    memcpy(snapshot->bytes, region->bytes, region->size);
    return snapshot;
}

static uint64_t update(Snapshot *snapshot, const Region *region)
{
    enum { WORD = 4 };
    uint64_t changed = 0;
    for (uint64_t at = 0; at + WORD <= region->size; at += WORD) {
        changed += memcmp(snapshot->bytes + at, region->bytes + at, WORD) != 0 ? WORD : 0;
    }
    memcpy(snapshot->bytes, region->bytes, region->size);
    return changed;
}

uint64_t mapped_look(MappedMemory *mapped, const Memory *memory)
{
    uint64_t changed = 0;
    for (const Region *region = memory->newest; memory->has_mapped && region;
         region = region->older) {
        if (region_is_mapped(region)) {
            changed += update(find_snapshot(mapped, region), region);
        }
    }
    return changed;
}

void mapped_forget(MappedMemory *mapped)
{
    for (size_t i = 0; i < mapped->count; i++) {
        free(mapped->snapshots[i].bytes);
    }
    arena_free(&mapped->arena);
    *mapped = (MappedMemory){0};
}
