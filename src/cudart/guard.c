#include "cudart/guard.h"

#include "cudart/streams.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

/* Further copies go unguarded. */
enum { MAX_GUARDS = 64 };

static struct {
    struct {
        uint64_t start;
        uint64_t size;
    } shut[MAX_GUARDS];
    size_t count;
    Stream *host; /* stands for the host: it waits for nothing that the host has not */
    struct sigaction previous;
} guards;

void guard_lift(void)
{
    context_lock();
    for (; guards.count > 0; guards.count--) {
        mprotect(as_pointer(guards.shut[guards.count - 1].start),
                 guards.shut[guards.count - 1].size, PROT_READ | PROT_WRITE);
    }
    context_unlock();
}

static bool is_shut(uint64_t address)
{
    bool shut = false;
    for (size_t i = 0; i < guards.count; i++) {
        shut |= address - guards.shut[i].start < guards.shut[i].size;
    }
    return shut;
}

/* The fault comes from the program's own access, so it is safe to take the recursive lock. */
static void on_fault(int number, siginfo_t *information, void *machine)
{
    int saved = errno;
    uint64_t address = (uintptr_t)information->si_addr;
    context_lock();
    /* Another thread may have opened the page since the fault. */
    bool ours = information->si_code == SEGV_ACCERR && is_device_address(information->si_addr) &&
                mprotect(as_pointer(address - address % (uint64_t)getpagesize()), 1,
                         PROT_READ | PROT_WRITE) == 0;
    if (is_shut(address)) {
        CALL(CALL_READ, guards.host->number, NULL, address, 0);
        stream_wait(guards.host);
    } else if (!ours) {
        sigaction(SIGSEGV, &guards.previous, NULL); /* the access is repeated, and goes there */
    }
    context_unlock();
    errno = saved;
}

static bool install_handler(void)
{
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    return guards.host || (!stream_obtain_private(&guards.host) &&
                           sigaction(SIGSEGV, &action, &guards.previous) == 0);
}

void guard_pending_copy(const void *target, size_t size)
{
    uint64_t region[3];
    if (CALL(CALL_DESCRIBE_ADDRESS, 0, region, (uintptr_t)target) || region[0] != REGION_PINNED) {
        return;
    }
    /* A page is shut only if the program has no other bytes on it. */
    uint64_t page = (uint64_t)getpagesize();
    uint64_t start = roundup((uintptr_t)target, page);
    uint64_t end = (uintptr_t)target + size;
    end = end == region[1] + region[2] ? roundup(end, page) : end - end % page;
    context_lock();
    if (start < end && guards.count < MAX_GUARDS && install_handler()) {
        guards.shut[guards.count].start = start;
        guards.shut[guards.count++].size = end - start;
        mprotect(as_pointer(start), end - start, PROT_NONE);
    }
    context_unlock();
}
