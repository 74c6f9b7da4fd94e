#include "cudart/guard.h"

#include "base/signals.h"

#include "cudart/streams.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

static struct {
    AddressRange shut[MAX_PINNED_USES];
    size_t count;
    Stream *host; /* stands for the host: it waits for nothing that the host has not */
    struct sigaction previous;
} guards;

static bool protect(AddressRange range, int rights)
{
    uint64_t offset = range.address % (uint64_t)getpagesize();
    return mprotect(as_pointer(range.address - offset), range.size + offset, rights) == 0;
}

/* Where the processor does not say, a write is judged as a read would be. */
static bool is_write(const ucontext_t *machine)
{
#ifdef __x86_64__
    enum { FAULT_WRITES = 2 };
    return machine->uc_mcontext.gregs[REG_ERR] & FAULT_WRITES;
#else
    return false;
#endif
}

/* The fault comes from the program's own access, so it is safe to take the recursive lock. */
static void on_fault(int number, siginfo_t *information, void *machine)
{
    if (signal_came_from_outside(information)) {
        return;
    }
    int saved = errno;
    uint64_t address = (uintptr_t)information->si_addr;
    context_lock();
    if (information->si_code == SEGV_ACCERR && is_device_address(information->si_addr) &&
        protect((AddressRange){address, 1}, PROT_READ | PROT_WRITE)) {
        CALL(CALL_HOST_TOUCHES, guards.host->number, NULL, address, is_write(machine));
    } else {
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

void guard_add(AddressRange range)
{
    context_lock();
    if (guards.count == MAX_PINNED_USES) {
        guard_renew(); /* the device's list has no repeats */
    } else if (install_handler()) {
        guards.shut[guards.count++] = range;
        protect(range, PROT_NONE);
    }
    context_unlock();
}

void guard_renew(void)
{
    uint64_t results[3] = {0};
    context_lock();
    for (; guards.count > 0; guards.count--) {
        protect(guards.shut[guards.count - 1], PROT_READ | PROT_WRITE);
    }
    CALL(CALL_LIST_SHARED, 0, results, 0);
    const AddressRange *listed = context_staging();
    for (size_t i = 0; i < MIN(results[0], MAX_PINNED_USES); i++) {
        guard_add(listed[i]);
    }
    context_unlock();
}

void guard_release(void)
{
    context_lock();
    if (guards.count > 0) {
        guard_renew();
    }
    context_unlock();
}
