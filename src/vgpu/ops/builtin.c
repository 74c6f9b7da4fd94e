#include "vgpu/ops/builtin.h"

#include "base/text.h"
#include "contract/device.h"
#include "vgpu/ops/access.h"

#include <stdio.h>
#include <sys/param.h>

enum { MAX_TEXT = 4096 };

/* Zero after a fault. */
static uint64_t read_device(const BuiltinCall *call, uint64_t address, uint32_t size)
{
    LaneAccess access = {SPACE_GENERIC, address, size, 1, ACCESS_READ, NULL};
    const char *bytes = access_resolve(call->warp, call->instruction, call->lane, &access);
    uint64_t value = 0;
    if (bytes) {
        memcpy(&value, bytes, size);
    }
    return value;
}

static void read_text(const BuiltinCall *call, uint64_t address, char text[MAX_TEXT])
{
    text_copy(text, MAX_TEXT, "(null)");
    for (size_t i = 0; address && i < MAX_TEXT; i++) {
        text[i] = (char)(i + 1 < MAX_TEXT ? read_device(call, address + i, 1) : 0);
        if (!text[i]) {
            break;
        }
    }
}

typedef struct {
    const BuiltinCall *call;
    uint64_t offset; /* of the next argument */
    uint64_t count;
    char output[MAX_TEXT];
} Printer;

static uint64_t next_argument(Printer *printer, uint32_t size)
{
    printer->offset = roundup(printer->offset, size) + size;
    printer->count++;
    return read_device(printer->call, printer->call->arguments[1] + printer->offset - size, size);
}

#pragma GCC diagnostic ignored "-Wformat-nonliteral"

/* `format` is "%" with flags, width and precision, to which only a known conversion is added. */
static void print_value(Printer *printer, char *format, size_t size, bool wide, char conversion)
{
    char *output = printer->output;
    if (strchr("diouxX", conversion)) {
        uint64_t value = next_argument(printer, wide ? 8 : 4);
        bool negative = !wide && strchr("di", conversion);
        text_append(format, size, "ll%c", conversion);
        text_append(output, MAX_TEXT, format,
                    negative ? (long long)(int32_t)value : (long long)value);
    } else if (strchr("aAeEfFgG", conversion)) {
        text_append(format, size, "%c", conversion);
        text_append(output, MAX_TEXT, format, double_from_bits(next_argument(printer, 8)));
    } else if (conversion == 's') {
        char text[MAX_TEXT];
        read_text(printer->call, next_argument(printer, 8), text);
        text_append(format, size, "s");
        text_append(output, MAX_TEXT, format, text);
    } else if (conversion == 'c') {
        text_append(format, size, "c");
        text_append(output, MAX_TEXT, format, (int)next_argument(printer, 4));
    } else if (conversion == 'p') {
        text_append(output, MAX_TEXT, "%#llx", (unsigned long long)next_argument(printer, 8));
    } else {
        text_append(output, MAX_TEXT, "%c", conversion);
    }
}

/* `at` follows a '%'. Returns what follows the conversion. */
static const char *print_conversion(Printer *printer, const char *at)
{
    enum { LONGEST_OPTIONS = 8 };
    char format[160] = "%";
    for (int i = 0; i < LONGEST_OPTIONS && *at && strchr("#0- +.123456789*", *at); i++, at++) {
        if (*at == '*') {
            text_append(format, sizeof format, "%d", (int16_t)next_argument(printer, 4));
        } else {
            text_append(format, sizeof format, "%c", *at);
        }
    }
    bool wide = strspn(at, "lzjt") > 0;
    at += strspn(at, "hlzjtL");
    if (*at) {
        print_value(printer, format, sizeof format, wide, *at++);
    }
    return at;
}

static uint64_t builtin_printf(const BuiltinCall *call)
{
    char format[MAX_TEXT];
    read_text(call, call->arguments[0], format);
    Printer printer = {.call = call};
    for (const char *at = format; *at;) {
        int plain = (int)strcspn(at, "%");
        text_append(printer.output, MAX_TEXT, "%.*s", plain, at);
        at = at[plain] ? print_conversion(&printer, at + plain + 1) : at + plain;
    }
    fputs(printer.output, stdout);
    return printer.count;
}

static uint64_t builtin_assert(const BuiltinCall *call)
{
    char condition[MAX_TEXT];
    read_text(call, call->arguments[0], condition);
    warp_fault(call->warp, call->instruction, call->lane, FINDING_ASSERTION,
               "assertion failed: %.500s", condition);
    return 0;
}

static uint64_t number_in_grid(const Warp *warp)
{
    return warp->block->number * launch_block_warps(warp->launch) + warp->index;
}

static uint64_t builtin_malloc(const BuiltinCall *call)
{
    const Launch *launch = call->warp->launch;
    uint64_t size = call->arguments[0];
    if (!heap_take(launch->heap, number_in_grid(call->warp), size)) {
        return 0;
    }
    Region *region = memory_allocate(launch->memory, REGION_DEVICE, size, "memory from malloc");
    if (!region) {
        warp_fault(call->warp, call->instruction, call->lane, FINDING_UNDECIDED,
                   "the virtual GPU has no more memory for malloc");
        return 0;
    }
    region->on_heap = true;
    return region->address;
}

static uint64_t builtin_free(const BuiltinCall *call)
{
    const Launch *launch = call->warp->launch;
    uint64_t address = call->arguments[0];
    Region *region = memory_region(launch->memory, address);
    if (region && !region->freed && !region->watched && region->on_heap &&
        address == region->whole.address) {
        heap_give_back(launch->heap, number_in_grid(call->warp), region->whole.size);
        memory_release(launch->memory, region);
    } else if (address) {
        warp_fault(call->warp, call->instruction, call->lane, FINDING_BOUNDS,
                   "free of an address that is not the start of live memory from malloc");
    }
    return 0;
}

static uint64_t builtin_set_conditional(const BuiltinCall *call)
{
    ConditionValue value = {(uint32_t)call->arguments[1], true};
    LaneAccess access = {SPACE_GLOBAL, call->arguments[0], sizeof value,
                         sizeof value, ACCESS_WRITE,       &value};
    char *bytes = access_resolve(call->warp, call->instruction, call->lane, &access);
    if (bytes) {
        memcpy(bytes, &value, sizeof value);
    }
    return 0;
}

Builtin builtin_find(const char *name)
{
    static const struct {
        const char *name;
        Builtin function;
    } builtins[] = {{"vprintf", builtin_printf},
                    {"__assertfail", builtin_assert},
                    {"cudaGraphSetConditional", builtin_set_conditional},
                    {"malloc", builtin_malloc},
                    {"free", builtin_free}};
    for (size_t i = 0; i < COUNT_OF(builtins); i++) {
        if (text_equal(name, builtins[i].name)) {
            return builtins[i].function;
        }
    }
    return NULL;
}
