#include "vgpu/checkers/ledger.h"

#include "base/arena.h"

#include <stdio.h>
#include <stdlib.h>

/* These arrays are bookkeeping, and fail as base/arena.h says that it does. */
static _Noreturn void out_of_memory(void)
{
    fputs("kernvet: out of memory for the checkers\n", stderr);
    _Exit(EXIT_FAILURE);
}

static void forget_bytes(void *listener, const Region *region)
{
    Ledger *ledger = listener;
    Record *record = ledger->records[region->slot];
    if (!record) {
        return;
    }
    shadow_free(&record->shadow);
    pages_destroy(&record->touches);
    ledger_forget_taints(&record->taints);
    if (region->freed) {
        free(record);
        ledger->records[region->slot] = NULL;
    }
}

void ledger_init(Ledger *ledger, Memory *memory)
{
    *ledger = (Ledger){memory, zeros_reserve(SLOT_COUNT * sizeof(Record *)), UINT64_MAX};
    if (!ledger->records) {
        out_of_memory();
    }
    memory->on_change = forget_bytes;
    memory->listener = ledger;
}

void ledger_destroy(Ledger *ledger)
{
    zeros_release(ledger->records, SLOT_COUNT * sizeof(Record *));
}

Record *ledger_add(const Ledger *ledger, const Region *region)
{
    Record *record = ledger->records[region->slot] = allocate_zeroed(sizeof *record);
    record->shadow.region = region;
    return record;
}

void ledger_create_array(const Ledger *ledger, Pages *array, const Region *region, uint64_t size,
                         uint32_t pattern)
{
    bool paged = pages_are_paged(&region->pages) || !ledger_follows(ledger, region);
    if (!pages_create(array, size, paged, pattern, NULL)) {
        out_of_memory();
    }
}
