/*
 * Who ended a process. Its status gives only the signal, so signals are of two classes. A few are
 * what a faulty program brings on itself, such as SIGSEGV. The sandbox lets a program send itself
 * none of the others, so a death by one of those came from outside. In turn, a worker takes no
 * notice when another process sends it one of the few.
 */
#ifndef KERNVET_BASE_SIGNALS_H
#define KERNVET_BASE_SIGNALS_H

#include <signal.h>
#include <stdbool.h>
#include <unistd.h>

static inline bool signal_is_own_doing(int number)
{
    enum { FIRST_OF_LIBC = 32, LAST_OF_LIBC = 33 }; /* between its threads */
    switch (number) {
    case SIGILL:
    case SIGTRAP:
    case SIGABRT:
    case SIGBUS:
    case SIGFPE:
    case SIGSEGV:
    case SIGPIPE:
    case SIGALRM:
    case SIGSYS:
    case SIGXFSZ:
    case SIGIO:
    case FIRST_OF_LIBC:
    case LAST_OF_LIBC: return true;
    default: return false;
    }
}

/* Whether it neither ends nor stops a process that has no handler for it. */
static inline bool signal_is_harmless(int number)
{
    return number == 0 || number == SIGCHLD || number == SIGCONT || number == SIGURG ||
           number == SIGWINCH;
}

static inline bool signal_came_from_outside(const siginfo_t *information)
{
    return information->si_code <= SI_USER && information->si_pid != getpid();
}

#endif
