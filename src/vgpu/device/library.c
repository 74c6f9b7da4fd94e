/* Accounts for a library's operators, which the host computes in the device's name. */
#include "base/text.h"
#include "vgpu/device/device.h"

#include <sys/param.h>

/* The count is the program's own claim. Sums that stop here cannot wrap around. */
#define MOST_FLOPS (1ULL << 60)

/* The last entry takes the operators for which there is no room. */
static LibraryOperator *find_operator(LibraryWork *work, const char *name)
{
    for (uint32_t i = 0; i < work->operator_count; i++) {
        if (text_equal(work->operators[i].name, name)) {
            return &work->operators[i];
        }
    }
    work->operator_count = MIN(work->operator_count + 1, MAX_LIBRARY_OPERATORS);
    LibraryOperator *entry = &work->operators[work->operator_count - 1];
    text_copy(entry->name, sizeof entry->name, entry->calls ? "others" : name);
    return entry;
}

RuntimeStatus call_library_operator(const Call *call)
{
    Device *device = call->device;
    LibraryWork *work = &device->report.library;
    char name[sizeof work->operators[0].name];
    memcpy(name, device->staging, sizeof name);
    text_sanitize(name, sizeof name);
    uint64_t flops = MIN(call->arguments[0], MOST_FLOPS - work->counts.flops);
    LibraryOperator *entry = find_operator(work, name);
    entry->calls++;
    entry->flops += flops;
    work->counts.flops += flops;
    device->report.counts.flops += flops;
    observe_library_operator(device->observer);
    profile_note_operator(observer_profile(device->observer), name, flops, call->arguments[1],
                          (ProductPrecision)MIN(call->arguments[2], PRODUCT_OF_8_BITS));
    return STATUS_SUCCESS;
}

/* A launch is work whatever its types. With no FLOP it counts words, as an operator its elements.
 */
void library_count_launch(Device *device, const Counts *counts)
{
    uint64_t words = MAX(counts->bytes_read, counts->bytes_written) / sizeof(uint32_t);
    Counts imputed = {.flops = counts->flops ? 0 : MAX(words, 1)};
    LibraryWork *work = &device->report.library;
    LibraryOperator *entry = find_operator(work, "torch.compile's kernels");
    entry->calls++;
    entry->flops += counts->flops + imputed.flops;
    counts_add(&work->counts, counts);
    counts_add(&work->counts, &imputed);
    counts_add(&device->report.counts, &imputed);
}

/* A refused call is no fault, since the program may have another way. */
RuntimeStatus call_library_misuse(const Call *call)
{
    Device *device = call->device;
    Error error;
    error_format(&error, ERROR_CANDIDATE, "%.400s", device->staging);
    if (call->arguments[0]) {
        return device_fault(device, FINDING_RACE, &error, STATUS_INVALID_VALUE);
    }
    if (device->report.library_refusal.kind == ERROR_NONE) {
        device->report.library_refusal = error;
    }
    return STATUS_SUCCESS;
}

static void count_transfer(Device *device, AddressRange range, bool writes)
{
    Counts moved = {.bytes_read = writes ? 0 : range.size,
                    .bytes_written = writes ? range.size : 0};
    counts_add(&device->report.counts, &moved);
    counts_add(&device->report.library.counts, &moved);
    observe_library_transfer(device->observer, range, writes);
}

static RuntimeStatus transfer(const Call *call, bool writes)
{
    AddressRange range = {call->arguments[0], call->arguments[1]};
    if (range.size == 0) {
        return STATUS_SUCCESS;
    }
    if (!transfer_whole(call, writes ? TOUCH_DEVICE_WRITE : TOUCH_DEVICE_READ)) {
        return STATUS_INVALID_VALUE;
    }
    count_transfer(call->device, range, writes);
    return STATUS_SUCCESS;
}

RuntimeStatus call_library_read(const Call *call)
{
    return transfer(call, false);
}

RuntimeStatus call_library_write(const Call *call)
{
    return transfer(call, true);
}

RuntimeStatus call_library_scatter(const Call *call)
{
    Device *device = call->device;
    uint64_t step = call->arguments[2] >> 32;
    timeline_begin(&device->timeline, call->stream, NULL);
    for (uint64_t offset = 0; offset < call->arguments[1]; offset += step) {
        AddressRange range = {call->arguments[0] + offset, (uint32_t)call->arguments[2]};
        if (step == 0 || !transfer_piece(device, range, offset, TOUCH_DEVICE_WRITE)) {
            return STATUS_INVALID_VALUE;
        }
        count_transfer(device, range, true);
    }
    return STATUS_SUCCESS;
}
