#include "vgpu/checkers/taints.h"

#include <string.h>
#include <sys/param.h>

static uint64_t end_of(AddressRange range)
{
    return range.address + range.size;
}

static AddressRange range_between(uint64_t start, uint64_t end)
{
    return start < end ? (AddressRange){start, end - start} : (AddressRange){0};
}

static AddressRange common_part(AddressRange left, AddressRange right)
{
    return range_between(MAX(left.address, right.address), MIN(end_of(left), end_of(right)));
}

static void set_span(RegionTaints *taints, AddressRange span, Taint taint)
{
    taints->span = taint ? span : (AddressRange){0};
    taints->taint = span.size ? taint : 0;
}

RegionTaints *taints_of(const Ledger *ledger, const Region *region)
{
    RegionTaints *taints = &ledger_record(ledger, region)->taints;
    uint64_t stretch = ledger->memory->stretch;
    if (taints->stretch != stretch) {
        /* What happened to older memory was not followed, so it counts as initialised. */
        bool fresh = region->kind == REGION_DEVICE && region->born_in == stretch &&
                     ledger_follows(ledger, region);
        ledger_forget_taints(taints);
        set_span(taints, (AddressRange){0, region->size}, fresh ? TAINT_FRESH : 0);
        taints->stretch = stretch;
    }
    return taints;
}

static uint32_t pattern_of(Taint taint)
{
    return taint * 0x10001U;
}

static void cover(Pages *each, AddressRange range, Taint taint)
{
    pages_cover(each, (Layer){.start = range.address * sizeof taint,
                              .size = range.size * sizeof taint,
                              .pattern = pattern_of(taint)});
}

Pages *taints_spell_out(const Ledger *ledger, const Region *region)
{
    RegionTaints *taints = taints_of(ledger, region);
    if (!taints->each.bytes) {
        bool is_uniform = taints_are_uniform(taints, region);
        ledger_create_array(ledger, &taints->each, region, region->size * sizeof(Taint),
                            pattern_of(is_uniform ? taints->taint : 0));
        if (!is_uniform) {
            cover(&taints->each, taints->span, taints->taint);
        }
    }
    return &taints->each;
}

static Taint *reach_bytes(Pages *each, AddressRange range)
{
    pages_reach(each, range.address * sizeof(Taint), range.size * sizeof(Taint));
    return (Taint *)each->bytes + range.address;
}

Taint *taints_of_bytes(const Ledger *ledger, const Region *region, AddressRange range)
{
    return reach_bytes(taints_spell_out(ledger, region), range);
}

/* False if what is left is not one span. */
static bool change_span(RegionTaints *taints, AddressRange range, Taint taint)
{
    AddressRange span = taints->span;
    AddressRange before = range_between(span.address, MIN(end_of(span), range.address));
    AddressRange after = range_between(MAX(span.address, end_of(range)), end_of(span));
    bool touches = range.address <= end_of(span) && span.address <= end_of(range);
    if (!before.size && !after.size) {
        set_span(taints, range, taint);
    } else if (taint == 0 && (!before.size || !after.size)) {
        set_span(taints, before.size ? before : after, taints->taint);
    } else if (taint == taints->taint && touches) {
        taints->span =
            range_between(MIN(span.address, range.address), MAX(end_of(span), end_of(range)));
    } else {
        return false;
    }
    return true;
}

void taints_set(const Ledger *ledger, const Region *region, AddressRange range, Taint taint)
{
    RegionTaints *taints = taints_of(ledger, region);
    if (range.size == region->size) {
        pages_destroy(&taints->each);
        set_span(taints, range, taint);
    } else if (range.size > 0 && (taints->each.bytes || !change_span(taints, range, taint))) {
        cover(taints_spell_out(ledger, region), range, taint);
    }
}

void taints_copy(const Ledger *ledger, const Region *to, uint64_t offset, const Region *from,
                 AddressRange range)
{
    RegionTaints *source = taints_of(ledger, from);
    AddressRange target = {offset, range.size};
    if (source->each.bytes) {
        memmove(taints_of_bytes(ledger, to, target), reach_bytes(&source->each, range),
                range.size * sizeof(Taint));
        return;
    }
    AddressRange tainted = common_part(source->span, range);
    Taint taint = source->taint;
    tainted.address += offset - range.address;
    if (tainted.size < range.size) {
        taints_set(ledger, to, target, 0);
    }
    if (tainted.size > 0) {
        taints_set(ledger, to, tainted, taint);
    }
}

Taint taints_union(RegionTaints *taints, AddressRange range)
{
    if (!taints->each.bytes) {
        return common_part(taints->span, range).size ? taints->taint : 0;
    }
    const Taint *each = reach_bytes(&taints->each, range);
    Taint all = 0;
    for (uint64_t i = 0; i < range.size; i++) {
        all |= each[i];
    }
    return all;
}

void taints_read(RegionTaints *taints, AddressRange range, Taint *into)
{
    if (taints->each.bytes) {
        memcpy(into, reach_bytes(&taints->each, range), range.size * sizeof *into);
        return;
    }
    AddressRange tainted = common_part(taints->span, range);
    taints_fill(into, range.size, 0);
    if (tainted.size > 0) {
        taints_fill(into + (tainted.address - range.address), tainted.size, taints->taint);
    }
}
