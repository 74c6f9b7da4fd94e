#include "judge/timing/clocks.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/param.h>

/* NVML's nvmlClockType_t, and its first nvmlClocksEventReason, which slows no kernel. */
enum { CLOCK_CORE = 1, CLOCK_MEMORY = 2, REASON_IDLE = 1 };

static void find_device(ClockReader *reader, const char *uuid)
{
    void *library = reader->library;
    int (*start)(void) = dlsym(library, "nvmlInit_v2");
    int (*find)(const char *, void **) = dlsym(library, "nvmlDeviceGetHandleByUUID");
    void *renamed = dlsym(library, "nvmlDeviceGetCurrentClocksEventReasons");
    reader->get_reasons =
        renamed ? renamed : dlsym(library, "nvmlDeviceGetCurrentClocksThrottleReasons");
    reader->get_clock = dlsym(library, "nvmlDeviceGetClockInfo");
    if (!start || !find || !reader->get_reasons || !reader->get_clock || start() != 0) {
        return;
    }
    reader->shut_down = dlsym(library, "nvmlShutdown");
    if (find(uuid, &reader->device) != 0) {
        reader->device = NULL;
    }
}

/* By UUID, since NVML numbers the devices in another order than CUDA does. */
ClockReader clocks_open(const Target *target)
{
    const char *chosen = getenv("KERNVET_NVML");
    ClockReader reader = {0};
    if (target->kind == DEVICE_CUDA) {
        reader.library = dlopen(chosen && *chosen ? chosen : "libnvidia-ml.so.1", RTLD_NOW);
    }
    if (reader.library) {
        find_device(&reader, target->uuid);
    }
    return reader;
}

static void widen(unsigned range[2], unsigned value, bool first)
{
    range[0] = first ? value : MIN(range[0], value);
    range[1] = MAX(range[1], value);
}

void clocks_read(const ClockReader *reader, Clocks *clocks)
{
    unsigned core = 0;
    unsigned memory = 0;
    unsigned long long reasons = 0;
    if (!reader->device || reader->get_clock(reader->device, CLOCK_CORE, &core) != 0 ||
        reader->get_clock(reader->device, CLOCK_MEMORY, &memory) != 0 ||
        reader->get_reasons(reader->device, &reasons) != 0) {
        return;
    }
    reasons &= ~(unsigned long long)REASON_IDLE;
    widen(clocks->core_mhz, core, clocks->readings == 0);
    widen(clocks->memory_mhz, memory, clocks->readings == 0);
    clocks->readings++;
    clocks->throttled += reasons != 0;
    clocks->reasons |= reasons;
}

void clocks_close(ClockReader *reader)
{
    if (reader->shut_down) {
        reader->shut_down();
    }
    if (reader->library) {
        dlclose(reader->library);
    }
    *reader = (ClockReader){0};
}

size_t clocks_reason_names(const Clocks *clocks, const char *names[MAX_THROTTLE_REASONS])
{
    /* In the order of NVML's bits, from the one after REASON_IDLE. */
    static const char *const all[MAX_THROTTLE_REASONS] = {
        "clock_setting",    "power_cap",        "hardware_slowdown", "sync_boost",
        "software_thermal", "hardware_thermal", "power_brake",       "display_clock"};
    size_t count = 0;
    for (size_t i = 0; i < MAX_THROTTLE_REASONS; i++) {
        if (clocks->reasons >> (i + 1) & 1) {
            names[count++] = all[i];
        }
    }
    return count;
}
