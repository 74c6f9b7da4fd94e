/*
 * Preloaded into the judge, and not into what it starts, to make one thing fail:
 *   FAIL_ALLOCATION=N  the Nth allocation
 *   FAIL_WRITE=N       the Nth call that takes room on a disk or in a shared file, and all later
 * FAULT_COUNTS names a file that gets how many of each there were.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define NEXT(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

/* dlsym allocates, so these go by glibc's other names for them. */
void *real_malloc(size_t size) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *memory, size_t size) __asm__("__libc_realloc");
void *real_memalign(size_t alignment, size_t size) __asm__("__libc_memalign");

static pid_t judge;
static long allocations, failing_allocation;
static long writes, failing_write;

static long number_in(const char *variable)
{
    const char *value = getenv(variable);
    return value ? strtol(value, NULL, 10) : 0;
}

__attribute__((constructor)) static void begin(void)
{
    failing_allocation = number_in("FAIL_ALLOCATION");
    failing_write = number_in("FAIL_WRITE");
    unsetenv("LD_PRELOAD");
    judge = getpid();
}

__attribute__((destructor)) static void end(void)
{
    const char *path = getenv("FAULT_COUNTS");
    judge = 0;
    FILE *file = path ? fopen(path, "we") : NULL;
    if (file) {
        fprintf(file, "%ld %ld\n", allocations, writes);
        fclose(file);
    }
}

static bool no_memory(void)
{
    bool fails = getpid() == judge && ++allocations == failing_allocation;
    errno = fails ? ENOMEM : errno;
    return fails;
}

static bool no_room(void)
{
    bool fails = getpid() == judge && ++writes >= failing_write && failing_write > 0;
    errno = fails ? ENOSPC : errno;
    return fails;
}

EXPORT void *malloc(size_t size)
{
    return no_memory() ? NULL : real_malloc(size);
}

EXPORT void *calloc(size_t count, size_t size)
{
    return no_memory() ? NULL : real_calloc(count, size);
}

EXPORT void *realloc(void *memory, size_t size)
{
    return no_memory() ? NULL : real_realloc(memory, size);
}

EXPORT int posix_memalign(void **memory, size_t alignment, size_t size)
{
    void *allocated = no_memory() ? NULL : real_memalign(alignment, size);
    *memory = allocated ? allocated : *memory;
    return allocated ? 0 : ENOMEM;
}

EXPORT void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset)
{
    return no_memory() ? MAP_FAILED : NEXT(mmap)(address, size, protection, flags, file, offset);
}

EXPORT ssize_t pwrite(int file, const void *bytes, size_t size, off_t offset)
{
    return no_room() ? -1 : NEXT(pwrite)(file, bytes, size, offset);
}

EXPORT char *mkdtemp(char *pattern)
{
    return no_room() ? NULL : NEXT(mkdtemp)(pattern);
}

EXPORT int rename(const char *from, const char *to)
{
    return no_room() ? -1 : NEXT(rename)(from, to);
}
