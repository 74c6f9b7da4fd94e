#include "base/process.h"

#include "base/channel.h"
#include "base/clock.h"
#include "base/signals.h"
#include "base/stopwatch.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_NOT_STARTED = 127, SPARE_DESCRIPTORS = 64 };

#define NAP_SECONDS 0.1
#define BLIND_NAP_SECONDS 0.002
#define UNWATCHED_SHARE 0.01

/* Why a child did not become the program. */
typedef struct {
    int number; /* errno */
    bool confining;
} Failure;

static bool pass_descriptors(const ProcessOptions *options)
{
    /* Out of the way first: a source may be another one's destination. */
    int moved[PROCESS_MAX_PASSED];
    for (int i = 0; i < options->passed_count; i++) {
        moved[i] = fcntl(options->passed[i], F_DUPFD_CLOEXEC, SPARE_DESCRIPTORS);
        if (moved[i] < 0) {
            return false;
        }
    }
    for (int i = 0; i < options->passed_count; i++) {
        dup2(moved[i], PROCESS_FIRST_PASSED + i);
    }
    return true;
}

/* Whoever started us may have left files and connections open. `kept` is closed on exec. */
static void close_from(int first, int kept)
{
    bool closed = syscall(SYS_close_range, first, kept - 1, 0) == 0 && /* from Linux 5.9 */
                  syscall(SYS_close_range, kept + 1, ~0U, 0) == 0;
    for (long descriptor = closed ? 0 : sysconf(_SC_OPEN_MAX); descriptor-- > first;) {
        if (descriptor != kept) {
            close((int)descriptor);
        }
    }
}

static bool detach(int log)
{
    return setpgid(0, 0) == 0 && dup2(log, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0 &&
           dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) >= 0 &&
           setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0;
}

static _Noreturn void report_failure(int report, bool confining)
{
    channel_send(report, &(Failure){errno, confining}, sizeof(Failure), NO_DEADLINE);
    _exit(EXIT_NOT_STARTED);
}

/* All that comes before the program. Returns where the channel for reports has moved to. */
static int become_child(const ProcessOptions *options, int log, int report, pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    int moved = fcntl(report, F_DUPFD_CLOEXEC, SPARE_DESCRIPTORS);
    if (getppid() != parent) {
        _exit(EXIT_NOT_STARTED);
    }
    if (moved < 0 || (!options->foreground && !detach(log)) || !pass_descriptors(options)) {
        report_failure(moved < 0 ? report : moved, false);
    }
    if (options->confine) {
        close_from(PROCESS_FIRST_PASSED + options->passed_count, moved);
        if (!options->confine(options->confinement)) {
            report_failure(moved, true);
        }
    }
    return moved;
}

static _Noreturn void become_program(const ProcessOptions *options, int report)
{
    char *const *arguments = (char *const *)options->arguments;
    if (options->confine) {
        execve(arguments[0], arguments, (char *const *)options->environment);
        report_failure(report, true);
    }
    for (const char *const *setting = options->environment; setting && *setting; setting++) {
        putenv((char *)*setting);
    }
    execv(arguments[0], arguments);
    report_failure(report, false);
}

static bool explain_failure(const char *program, Failure failure, Error *error)
{
    bool passing = failure.number == ENOMEM || failure.number == EAGAIN ||
                   failure.number == EMFILE || failure.number == ENFILE;
    return error_set(error, passing ? ERROR_RESOURCES : ERROR_TOOLCHAIN, "cannot start %s%s: %s",
                     program, failure.confining ? " in the sandbox" : "", strerror(failure.number));
}

/* The channel closes unused when the child is ready. */
static bool fork_child(Process *process, const ProcessOptions *options, bool executes, Error *error)
{
    int report[2] = {-1, -1};
    if (!channel_create(report, error)) {
        return false;
    }
    pid_t parent = getpid();
    pid_t id = fork();
    if (id == 0) {
        int moved = become_child(options, process->log, report[1], parent);
        if (executes) {
            become_program(options, moved);
        }
        close(moved);
        return true;
    }
    Failure failure = {errno, false};
    descriptor_close(&report[1]);
    process->id = MAX(id, 0);
    if (id > 0 && !options->foreground) {
        setpgid(id, id); /* here too, so that the group exists whichever side runs first */
    }
    bool ready =
        id > 0 && channel_receive(report[0], &failure, sizeof failure, NO_DEADLINE) != CHANNEL_OK;
    descriptor_close(&report[0]);
    return ready || explain_failure(options->arguments[0], failure, error);
}

bool process_start(Process *process, const ProcessOptions *options, Error *error)
{
    *process = (Process){.foreground = options->foreground};
    const char *program = options->arguments[0];
    if (access(program, X_OK) != 0) {
        return error_set(error, ERROR_TOOLCHAIN, "cannot run %s: %s", program, strerror(errno));
    }
    process->log = shared_file_create("log", 0, error);
    bool started = process->log >= 0 && fork_child(process, options, true, error);
    if (!started) {
        descriptor_close(&process->log);
        process_stop(process);
    }
    return started;
}

bool process_fork(Process *process, const ProcessOptions *options)
{
    return fork_child(process, options, false, &(Error){0});
}

/* A keeper that dies takes its child along. */
static bool hear_keeper(Process *process, double deadline)
{
    ChannelStatus heard =
        channel_receive(process->keeper, &process->status, sizeof process->status, deadline);
    process->status = heard == CHANNEL_CLOSED ? W_EXITCODE(0, SIGKILL) : process->status;
    process->ended = heard != CHANNEL_TIMED_OUT;
    return process->ended;
}

/* The group is killed before its leader is reaped, while its number cannot have been reused. */
void process_kill(Process *process)
{
    if (process->ended) {
        return;
    }
    if (process->is_kept) {
        shutdown(process->keeper, SHUT_WR);
        hear_keeper(process, NO_DEADLINE);
        return;
    }
    kill(process->foreground ? process->id : -process->id, SIGKILL);
    while (waitpid(process->id, &process->status, 0) < 0 && errno == EINTR) {
    }
    process->ended = true;
}

static bool has_ended(Process *process, bool blocks)
{
    if (process->ended) {
        return true;
    }
    if (process->is_kept) {
        return hear_keeper(process, blocks ? NO_DEADLINE : 0);
    }
    siginfo_t change = {0};
    int flags = WEXITED | WNOWAIT | (blocks ? 0 : WNOHANG);
    int result = waitid(P_PID, (id_t)process->id, &change, flags);
    if (change.si_pid != 0 || (result < 0 && errno != EINTR)) {
        process_kill(process);
    }
    return process->ended;
}

/* Until it ends, or for a short while. Before Linux 5.3 only a keeper can say when that is. */
static void nap(const Process *process, double seconds)
{
    int own = process->is_kept ? -1 : (int)syscall(SYS_pidfd_open, process->id, 0);
    struct pollfd end = {.fd = process->is_kept ? process->keeper : own, .events = POLLIN};
    double longest = end.fd >= 0 ? NAP_SECONDS : BLIND_NAP_SECONDS;
    poll(&end, 1, (int)(1000 * fmax(fmin(seconds, longest), BLIND_NAP_SECONDS)));
    descriptor_close(&own);
}

bool process_wait(Process *process, double deadline)
{
    double limit = deadline - clock_seconds();
    Stopwatch watch = stopwatch_start(process->id, 0);
    /* A look reads all of /proc, and a compile is mostly over long before its limit. */
    double first_look = clock_seconds() + limit * UNWATCHED_SHARE;
    while (!has_ended(process, isinf(deadline))) {
        if (clock_seconds() >= first_look) {
            stopwatch_look(&watch);
        }
        if (watch.seconds >= limit || stopwatch_is_starved(&watch, limit)) {
            return false;
        }
        nap(process, limit - watch.seconds);
    }
    return true;
}

int process_exit_code(const Process *process)
{
    return process->ended && WIFEXITED(process->status) ? WEXITSTATUS(process->status) : -1;
}

bool process_succeeded(const Process *process)
{
    return process_exit_code(process) == 0;
}

bool process_was_killed(const Process *process)
{
    return process->ended && WIFSIGNALED(process->status) &&
           !signal_is_own_doing(WTERMSIG(process->status));
}

void process_describe_end(const Process *process, char *text, size_t size)
{
    if (!process->ended) {
        text_copy(text, size, "stopped answering");
    } else if (WIFSIGNALED(process->status)) {
        int number = WTERMSIG(process->status);
        text_format(text, size, "was killed by signal %d (%s)", number, strsignal(number));
    } else {
        text_format(text, size, "exited with status %d", WEXITSTATUS(process->status));
    }
}

void process_output(const Process *process, bool from_end, char *text, size_t size)
{
    struct stat status;
    off_t start = 0;
    if (from_end && fstat(process->log, &status) == 0) {
        start = MAX(0, status.st_size - (off_t)size + 1);
    }
    ssize_t length = pread(process->log, text, size - 1, start);
    while (length > 0 && text[length - 1] == '\n') {
        length--;
    }
    text[MAX(length, 0)] = '\0';
    text_sanitize(text, size);
}

void process_stop(Process *process)
{
    if (process->id == 0) {
        return;
    }
    process_kill(process);
    if (process->is_kept) {
        descriptor_close(&process->keeper);
    }
    descriptor_close(&process->log);
    *process = (Process){0};
}
