#include "run/sandbox/filter.h"

#include "base/error.h"
#include "base/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#define CALL SCMP_SYS
#define PRETEND SCMP_ACT_ERRNO(0)

/* clang-format off */
static const int calls_of_all[] = {
    /* Descriptors. */
    CALL(read), CALL(write), CALL(readv), CALL(writev), CALL(pread64), CALL(pwrite64), CALL(lseek),
    CALL(close), CALL(dup), CALL(dup2), CALL(dup3), CALL(ftruncate), CALL(getdents64), CALL(poll),
    CALL(ppoll), CALL(pselect6), CALL(select), CALL(sendto), CALL(recvfrom),
    /* Looking at paths. */
    CALL(stat), CALL(lstat), CALL(fstat), CALL(newfstatat), CALL(statx), CALL(access),
    CALL(faccessat), CALL(faccessat2), CALL(readlink), CALL(readlinkat), CALL(getcwd),
    /* Memory. */
    CALL(brk), CALL(munmap), CALL(mremap), CALL(mprotect), CALL(madvise), CALL(mlock),
    CALL(munlock), CALL(mbind), CALL(get_mempolicy), CALL(set_mempolicy), CALL(membarrier),
    /* Threads, signals and time. */
    CALL(futex), CALL(set_robust_list), CALL(set_tid_address), CALL(rseq), CALL(sched_yield),
    CALL(sched_getaffinity), CALL(sched_getparam), CALL(sched_getscheduler), CALL(getcpu),
    CALL(rt_sigaction), CALL(rt_sigprocmask), CALL(rt_sigreturn), CALL(rt_sigsuspend),
    CALL(sigaltstack), CALL(restart_syscall), CALL(pause), CALL(nanosleep), CALL(clock_nanosleep),
    CALL(clock_gettime), CALL(clock_getres), CALL(gettimeofday), CALL(time), CALL(times),
    /* The process itself. */
    CALL(execve), CALL(exit), CALL(exit_group), CALL(arch_prctl), CALL(seccomp), CALL(getpid),
    CALL(getppid), CALL(gettid), CALL(getuid), CALL(geteuid), CALL(getgid), CALL(getegid),
    CALL(capget), CALL(getrlimit), CALL(getrusage), CALL(getrandom), CALL(uname), CALL(sysinfo),
};

static const int calls_for_processes[] = {
    CALL(fork), CALL(vfork), CALL(wait4), CALL(waitid), CALL(getpgrp), CALL(getgroups),
    CALL(close_range), CALL(chdir), CALL(fchdir), CALL(umask), CALL(creat), CALL(mkdir),
    CALL(mkdirat), CALL(rmdir), CALL(unlink), CALL(unlinkat), CALL(rename), CALL(renameat),
    CALL(renameat2), CALL(statfs), CALL(fstatfs), CALL(fsync), CALL(fdatasync), CALL(msync),
    CALL(alarm), CALL(pipe), CALL(pipe2), CALL(rt_sigpending),
};

static const int calls_for_drivers[] = {
    CALL(ioctl), CALL(mmap), CALL(memfd_create), CALL(mincore), CALL(mlock2), CALL(flock),
    CALL(bind), CALL(listen), CALL(accept4), CALL(shutdown), CALL(getsockname), CALL(getsockopt),
    CALL(setsockopt), CALL(sendmsg), CALL(recvmsg), CALL(epoll_create1), CALL(epoll_ctl),
    CALL(epoll_wait), CALL(epoll_pwait), CALL(timerfd_create), CALL(timerfd_settime),
    CALL(sched_get_priority_min), CALL(sched_get_priority_max), CALL(getpriority),
    CALL(rt_sigtimedwait), CALL(eventfd2),
};

/* Not the ones that send signals or take leases. */
static const int file_commands[] = {
    F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_GETLK, F_SETLK, F_SETLKW,
    F_OFD_SETLK, F_OFD_SETLKW, F_ADD_SEALS, F_GET_SEALS,
};
/* clang-format on */

/* Remembers the first failure, so that rules can be listed without a test after each. */
typedef struct {
    scmp_filter_ctx context;
    int status;
} Filter;

typedef struct scmp_arg_cmp Test;

static Test is(unsigned argument, uint64_t value)
{
    return (Test){argument, SCMP_CMP_EQ, value, 0};
}

static Test has(unsigned argument, uint64_t mask, uint64_t value)
{
    return (Test){argument, SCMP_CMP_MASKED_EQ, mask, value};
}

static void add(Filter *filter, uint32_t action, int call, unsigned count, const Test *tests)
{
    if (filter->status == 0) {
        filter->status = seccomp_rule_add_array(filter->context, action, call, count, tests);
    }
}

static void allow_if(Filter *filter, int call, Test test)
{
    add(filter, SCMP_ACT_ALLOW, call, 1, &test);
}

static void allow_if_both(Filter *filter, int call, Test first, Test second)
{
    add(filter, SCMP_ACT_ALLOW, call, 2, (Test[]){first, second});
}

static void allow_each(Filter *filter, const int *calls, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        add(filter, SCMP_ACT_ALLOW, calls[i], 0, NULL);
    }
}

/* Not a nameless file, which cannot be counted, nor the truncation of one that is opened to be
 * read, which Landlock overlooks before version 3. */
static void allow_opening(Filter *filter, int call, unsigned flags)
{
    uint64_t nameless = O_TMPFILE & ~O_DIRECTORY;
    allow_if(filter, call, has(flags, nameless | O_TRUNC, 0));
    allow_if(filter, call, has(flags, nameless | O_ACCMODE, O_WRONLY));
    allow_if(filter, call, has(flags, nameless | O_ACCMODE, O_RDWR));
}

static void allow_files(Filter *filter)
{
    allow_opening(filter, CALL(open), 1);
    allow_opening(filter, CALL(openat), 2);
    for (size_t i = 0; i < COUNT_OF(file_commands); i++) {
        allow_if(filter, CALL(fcntl), is(1, (uint64_t)file_commands[i]));
    }
    allow_if(filter, CALL(fallocate), is(1, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE));
}

/* gVisor cannot end a process for a call. Its SIGSYS could be caught, but the call is not made. */
static uint32_t ending_action(void)
{
    enum { LEVEL_OF_KILL_PROCESS = 3 };
    return seccomp_api_get() >= LEVEL_OF_KILL_PROCESS ? SCMP_ACT_KILL_PROCESS : SCMP_ACT_TRAP;
}

/* A signal that must only ever come from outside ends its sender too, but by SIGSYS. */
static void allow_signals_to_itself(Filter *filter)
{
    uint64_t self = (uint64_t)getpid();
    for (int number = 0; number < NSIG; number++) {
        bool allowed = signal_is_own_doing(number) || signal_is_harmless(number);
        uint32_t action = allowed ? SCMP_ACT_ALLOW : ending_action();
        add(filter, action, CALL(tgkill), 2, (Test[]){is(0, self), is(2, (uint64_t)number)});
        add(filter, action, CALL(kill), 2, (Test[]){is(0, self), is(1, (uint64_t)number)});
    }
}

static void allow_own_settings(Filter *filter)
{
    allow_if(filter, CALL(prctl), is(0, PR_SET_NAME));
    allow_if(filter, CALL(prctl), is(0, PR_GET_NAME));
    allow_if(filter, CALL(prctl), is(0, PR_SET_NO_NEW_PRIVS));
    allow_if_both(filter, CALL(prctl), is(0, PR_SET_PDEATHSIG), is(1, SIGKILL));
    allow_if_both(filter, CALL(prlimit64), is(0, 0), is(2, 0));
    allow_if_both(filter, CALL(prlimit64), is(0, 0), is(1, RLIMIT_STACK));
    allow_if_both(filter, CALL(prlimit64), is(0, 0), is(1, RLIMIT_NOFILE));
    /* Its own threads cannot be told from the baseline's, and libraries give up if this fails. */
    allow_if(filter, CALL(sched_setaffinity), is(0, 0));
    add(filter, PRETEND, CALL(sched_setaffinity), 1, &(Test){0, SCMP_CMP_NE, 0, 0});
    add(filter, PRETEND, CALL(sched_setscheduler), 0, NULL);
}

/* clone3's flags are out of a filter's sight; on ENOSYS the C library falls back to clone. */
static void allow_cloning(Filter *filter, bool processes)
{
    uint64_t namespaces = CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC |
                          CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET;
    uint64_t needed = processes ? 0 : CLONE_THREAD;
    /* A child's end sends the signal that is named here, and that must never be SIGKILL. */
    uint64_t tested = namespaces | CLONE_PARENT | CSIGNAL | needed;
    allow_if(filter, CALL(clone), has(0, tested, needed));
    if (processes) {
        allow_if(filter, CALL(clone), has(0, tested, SIGCHLD));
        allow_each(filter, calls_for_processes, COUNT_OF(calls_for_processes));
        /* ninja gives each command a group of its own, which would put it out of our reach. */
        add(filter, PRETEND, CALL(setpgid), 0, NULL);
        /* Linkers mark their output executable, which a library does not need to be. */
        add(filter, PRETEND, CALL(chmod), 0, NULL);
        add(filter, PRETEND, CALL(fchmod), 0, NULL);
        add(filter, PRETEND, CALL(fchmodat), 0, NULL);
    }
}

/* NVIDIA's driver listens on a local socket, and looks for daemons that it can do without. */
static void allow_driver(Filter *filter)
{
    enum { SOCKET_TYPE = 0xf };
    allow_each(filter, calls_for_drivers, COUNT_OF(calls_for_drivers));
    static const int makers[] = {CALL(socket), CALL(socketpair)};
    for (size_t i = 0; i < COUNT_OF(makers); i++) {
        allow_if_both(filter, makers[i], is(0, AF_UNIX), has(1, SOCKET_TYPE, SOCK_STREAM));
        allow_if_both(filter, makers[i], is(0, AF_UNIX), has(1, SOCKET_TYPE, SOCK_SEQPACKET));
    }
    add(filter, SCMP_ACT_ERRNO(ENOENT), CALL(connect), 0, NULL);
}

/* Shared anonymous memory counts against no limit. */
static void allow_without_driver(Filter *filter)
{
    allow_if(filter, CALL(mmap), has(3, MAP_SHARED, 0));
    allow_if(filter, CALL(mmap), has(3, MAP_ANONYMOUS, 0));
    allow_if(filter, CALL(ioctl), is(1, TCGETS));
    allow_if(filter, CALL(ioctl), is(1, FIOCLEX));
}

/* A call through another architecture's table ends the process. */
bool filter_confine(unsigned calls)
{
    Filter filter = {seccomp_init(SCMP_ACT_ERRNO(ENOSYS)), 0};
    filter.status = filter.context
                        ? seccomp_attr_set(filter.context, SCMP_FLTATR_ACT_BADARCH, ending_action())
                        : -ENOMEM;
    allow_each(&filter, calls_of_all, COUNT_OF(calls_of_all));
    allow_files(&filter);
    allow_signals_to_itself(&filter);
    allow_own_settings(&filter);
    allow_cloning(&filter, calls & CALLS_PROCESSES);
    (calls & CALLS_DRIVER ? allow_driver : allow_without_driver)(&filter);
    filter.status = filter.status ? filter.status : seccomp_load(filter.context);
    seccomp_release(filter.context);
    errno = -filter.status;
    return filter.status == 0;
}
