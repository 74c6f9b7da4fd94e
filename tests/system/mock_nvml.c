/* NVML for the mock GPU: every second reading finds it held back by its power cap. */
#include <string.h>

#define VISIBLE __attribute__((visibility("default")))

enum { UNINITIALIZED = 1, NOT_FOUND = 6, CLOCK_CORE = 1, IDLE = 1, POWER_CAP = 4 };

static int started;
static unsigned readings;

VISIBLE int nvmlInit_v2(void)
{
    started++;
    return 0;
}

VISIBLE int nvmlShutdown(void)
{
    started--;
    return 0;
}

VISIBLE int nvmlDeviceGetHandleByUUID(const char *uuid, void **device)
{
    *device = &readings;
    return !started                                                        ? UNINITIALIZED
           : strcmp(uuid, "GPU-00112233-4455-6677-8899-aabbccddeeff") != 0 ? NOT_FOUND
                                                                           : 0;
}

VISIBLE int nvmlDeviceGetClockInfo(void *device, int kind, unsigned *mhz)
{
    *mhz = kind != CLOCK_CORE ? 9000 : *(unsigned *)device % 2 ? 1200 : 1800;
    return 0;
}

VISIBLE int nvmlDeviceGetCurrentClocksEventReasons(void *device, unsigned long long *reasons)
{
    *reasons = (*(unsigned *)device)++ % 2 ? POWER_CAP : IDLE;
    return 0;
}
