/* The back end for C: the host's own memory and processor. */
#include "run/worker/backend.h"

#include "base/text.h"
#include "run/worker/cpu_peaks.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

/* Inaccessible memory on both sides of a buffer turns a long overrun into a crash. */
enum { MOAT_BYTES = 1 << 20 };

static void *cpu_open(const WorkerSetup *setup, WorkerReply *reply)
{
    text_copy(reply->device_name, sizeof reply->device_name, "CPU");
    FILE *file = fopen("/proc/cpuinfo", "re");
    char line[256];
    while (file && fgets(line, sizeof line, file) &&
           sscanf(line, "model name : %200[^\n]", reply->device_name) != 1) {
    }
    if (file) {
        fclose(file);
    }
    return (void *)setup; /* there is no state, but NULL would mean failure */
}

static void *cpu_allocate(void *state, size_t size, Error *error)
{
    (void)state;
    char *moated =
        mmap(NULL, size + 2UL * MOAT_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (moated == MAP_FAILED || mprotect(moated + MOAT_BYTES, size, PROT_READ | PROT_WRITE) != 0) {
        error_format(error, ERROR_RESOURCES, "no memory for a buffer of %zu bytes (see --memory)",
                     size);
        return NULL;
    }
    return moated + MOAT_BYTES;
}

static void cpu_release(void *state, void *memory, size_t size)
{
    (void)state;
    munmap((char *)memory - MOAT_BYTES, size + 2UL * MOAT_BYTES);
}

static bool cpu_copy(void *state, void *to, const void *from, size_t size, Error *error)
{
    (void)state;
    (void)error;
    memcpy(to, from, size);
    return true;
}

/* A call is over when it returns, and is timed with the caches as its inputs' arrival left them. */
static bool cpu_ready(void *state, Error *error)
{
    (void)state;
    (void)error;
    return true;
}

const Backend cpu_backend = {
    .open = cpu_open,
    .allocate = cpu_allocate,
    .release = cpu_release,
    .copy = cpu_copy,
    .wait = cpu_ready,
    .empty_cache = cpu_ready,
    .measure = cpu_measure,
};
