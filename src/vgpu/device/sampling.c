/* What copies and a library's operators do to the record of computed bytes, on a sampling device.
 */
#include "tensor/strides.h"
#include "vgpu/device/device.h"
#include "vgpu/exec/sampler.h"

#include <string.h>

/* A longer copy is made only in pieces. */
enum { LONGEST_COPY = 128 << 20 };

void sampling_note_transfer(Device *device, Region *region, AddressRange range, bool writes)
{
    if (!device->sampler) {
        return;
    }
    if (writes) {
        computed_add(&region->computed, range);
        return;
    }
    region->computed.was_loaded = true;
    region->computed.most_loaded = estimate_add(region->computed.most_loaded, range.size);
    if (!computed_has(&region->computed, range)) {
        SampleReport *report = sampler_report(device->sampler);
        report->host_guessed = report->has_guessed = true;
    }
}

bool sampling_skips_copy(const Device *device, const Region *from, AddressRange range)
{
    return device->sampler && (range.size > LONGEST_COPY || !computed_has(&from->computed, range));
}

/* A copy of a whole allocation is as far written as that is. */
static void carry_extent(const Region *from, AddressRange source, Computed *to, uint64_t shift)
{
    const Computed *computed = &from->computed;
    bool is_whole = !from->watched && source.address == from->address && source.size == from->size;
    uint64_t end = source.address + source.size;
    to->most_stored = estimate_add(to->most_stored, is_whole ? computed->most_stored : source.size);
    to->storing_blocks += is_whole ? computed->storing_blocks : 0;
    to->ends_reach = is_whole && computed->ends_reach ? computed->ends_reach + shift : 0;
    to->stored_end = MAX(to->stored_end, (is_whole ? computed->stored_end : end) + shift);
}

bool sampling_copy(Device *device, Region *from, AddressRange source, Region *to, uint64_t address)
{
    uint64_t shift = address - source.address;
    Ranges pieces = computed_choose(&from->computed, source, &device->schedules);
    carry_extent(from, source, &to->computed, shift);
    computed_forget(&to->computed);
    from->computed.was_loaded = true;
    from->computed.most_loaded = estimate_add(from->computed.most_loaded, source.size);
    bool copied = true;
    for (size_t i = 0; copied && i < pieces.count; i++) {
        AddressRange piece = pieces.items[i];
        uint64_t origin = piece.address - from->address;
        uint64_t target = piece.address + shift - to->address;
        copied = region_reach(from, origin, piece.size) && region_reach(to, target, piece.size);
        if (copied) {
            memmove(to->bytes + target, from->bytes + origin, piece.size);
            ranges_add(&to->computed.known, (AddressRange){piece.address + shift, piece.size});
        }
    }
    ranges_free(&pieces);
    if (from->last_store) {
        to->last_store = from->last_store;
    }
    sampler_report(device->sampler)->host_guessed |= region_is_mapped(to);
    return copied;
}

RuntimeStatus call_library_ask(const Call *call)
{
    const Device *device = call->device;
    AddressRange range = {call->arguments[0], call->arguments[1]};
    const Region *region = memory_region(&device->memory, range.address);
    call->results[0] = device->sampler != NULL;
    call->results[1] = !region || computed_has(&region->computed, range);
    call->results[2] = region ? region->computed.period : 0;
    return STATUS_SUCCESS;
}

RuntimeStatus call_library_repeat(const Call *call)
{
    Device *device = call->device;
    AddressRange range = {call->arguments[0], call->arguments[1]};
    uint64_t period = call->arguments[2];
    if (!device->sampler || period == 0 || period > MIN(range.size, LONGEST_COPY)) {
        return STATUS_NOT_SUPPORTED;
    }
    Region *region = transfer_find_region(device, range, TOUCH_DEVICE_WRITE);
    if (!region) {
        return STATUS_INVALID_VALUE;
    }
    uint64_t start = region_window(region).address + range.address - region->address;
    if (!pages_repeat(&region->pages, (AddressRange){start, range.size}, period)) {
        return STATUS_OUT_OF_MEMORY;
    }
    computed_add(&region->computed, range);
    region->computed.period = range.size == region->size ? period : 0;
    return STATUS_SUCCESS;
}

void sampling_note_contents(Region *region, const Contents *contents)
{
    const Tensor *layout = &contents->layout;
    computed_reset(&region->computed);
    if (contents->kind == CONTENTS_STORED && layout->rank > 0 && layout->count > 0 &&
        !tensor_has_strides(layout)) {
        region->computed.period =
            tensor_device_bytes(layout) / layout->extent[0] * contents->tile_extent[0];
    }
}

void sampling_conclude(Device *device)
{
    DeviceReport *report = &device->report;
    SampleReport *sample = &report->sample;
    *sample = *sampler_report(device->sampler);
    sample->most_flops = estimate_add(sample->most_flops, report->library.counts.flops);
}

RuntimeStatus call_library_skip(const Call *call)
{
    Device *device = call->device;
    if (!device->sampler) {
        return STATUS_NOT_SUPPORTED;
    }
    Region *region = transfer_find_region(
        device, (AddressRange){call->arguments[0], call->arguments[1]}, TOUCH_DEVICE_WRITE);
    if (!region) {
        return STATUS_INVALID_VALUE;
    }
    computed_forget(&region->computed);
    region->computed.most_stored = SAMPLE_UNBOUNDED;
    sampler_report(device->sampler)->has_skipped = true;
    return STATUS_SUCCESS;
}

void sampling_return(Device *device, const WatchedBuffer *buffer, Region *region,
                     SampledBuffer *report)
{
    Computed *computed = &region->computed;
    if (computed->most_stored == 0 && device->report.sample.has_partial) {
        computed_forget(computed); /* only blocks that did not run may know its address */
        computed->most_stored = SAMPLE_UNBOUNDED;
    }
    AddressRange *ranges = (AddressRange *)(device->watch.store + buffer->return_offset);
    char *bytes = (char *)(ranges + MAX_PIECES);
    Ranges pieces = computed_choose(computed, (AddressRange){region->address, region->size},
                                    &device->schedules);
    for (size_t i = 0; i < pieces.count; i++) {
        AddressRange piece = {pieces.items[i].address - region->address, pieces.items[i].size};
        if (region_reach(region, piece.address, piece.size)) {
            ranges[report->piece_count++] = piece;
            bytes = mempcpy(bytes, region->bytes + piece.address, piece.size);
        }
    }
    ranges_free(&pieces);
    report->most_stored = computed->most_stored;
    report->stored_end = computed->stored_end - MIN(computed->stored_end, region->address);
    report->storing_blocks = computed->storing_blocks;
    report->ends_reach = computed->ends_reach - MIN(computed->ends_reach, region->address);
}
