#include "judge/timing/peaks.h"

#include <math.h>

/*
 * The peaks are of plain copies and f32 arithmetic. A GPU's L2 is several times as quick as its
 * memory, matrix units do narrow types tens of times as quickly, and another tenant may have taken
 * half of the device while it was measured.
 */
#define BYTES_MARGIN 16.0
#define FLOPS_MARGIN 128.0

bool peaks_measure(const Target *target, uint64_t bytes, Peaks *peaks, Error *error)
{
    Error failure;
    return target_measure(target, bytes, peaks, &failure) ||
           error_set(error, ERROR_RESOURCES, "cannot measure the device's peaks: %s",
                     failure.message);
}

static double seconds_at(double amount, double rate)
{
    return rate > 0 ? amount / rate : 0;
}

double peaks_least_seconds(const Peaks *peaks, double bytes, double flops)
{
    return fmax(seconds_at(bytes, BYTES_MARGIN * peaks->units * peaks->best_bytes_per_second),
                seconds_at(flops, FLOPS_MARGIN * peaks->units * peaks->flops_per_second));
}
