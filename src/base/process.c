#include "base/process.h"

#include "base/channel.h"
#include "base/clock.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_NOT_STARTED = 127, SPARE_DESCRIPTORS = 64 };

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

/* Whoever started us may have left files and connections open. */
static void close_on_exec_from(int first)
{
    enum { MARK_ONLY = 1 << 2 }; /* CLOSE_RANGE_CLOEXEC, from Linux 5.11 */
    if (syscall(SYS_close_range, first, ~0U, MARK_ONLY) != 0) {
        for (long descriptor = sysconf(_SC_OPEN_MAX); descriptor-- > first;) {
            fcntl((int)descriptor, F_SETFD, FD_CLOEXEC);
        }
    }
}

static bool detach(int log)
{
    return setpgid(0, 0) == 0 && dup2(log, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0 &&
           dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) >= 0 &&
           setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0;
}

/* Returns only on failure. */
static Failure become_program(const ProcessOptions *options, int log)
{
    char *const *arguments = (char *const *)options->arguments;
    if ((!options->foreground && !detach(log)) || !pass_descriptors(options)) {
        return (Failure){errno, false};
    }
    if (options->confine) {
        close_on_exec_from(PROCESS_FIRST_PASSED + options->passed_count);
        if (options->confine(options->confinement)) {
            execve(arguments[0], arguments, (char *const *)options->environment);
        }
        return (Failure){errno, true};
    }
    for (const char *const *setting = options->environment; setting && *setting; setting++) {
        putenv((char *)*setting);
    }
    execv(arguments[0], arguments);
    return (Failure){errno, false};
}

static _Noreturn void become_child(const ProcessOptions *options, int log, int report, pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    int moved = fcntl(report, F_DUPFD_CLOEXEC, SPARE_DESCRIPTORS);
    if (getppid() == parent) {
        Failure failure = moved < 0 ? (Failure){errno, false} : become_program(options, log);
        channel_send(moved < 0 ? report : moved, &failure, sizeof failure, NO_DEADLINE);
    }
    _exit(EXIT_NOT_STARTED);
}

static bool explain_failure(const char *program, Failure failure, Error *error)
{
    bool passing = failure.number == ENOMEM || failure.number == EAGAIN ||
                   failure.number == EMFILE || failure.number == ENFILE;
    return error_set(error, passing ? ERROR_RESOURCES : ERROR_TOOLCHAIN, "cannot start %s%s: %s",
                     program, failure.confining ? " in the sandbox" : "", strerror(failure.number));
}

/* The channel closes unused when the program starts. */
static bool fork_child(Process *process, const ProcessOptions *options, int report[2], Error *error)
{
    pid_t parent = getpid();
    pid_t id = fork();
    if (id == 0) {
        become_child(options, process->log, report[1], parent);
    }
    Failure failure = {errno, false};
    descriptor_close(&report[1]);
    process->id = MAX(id, 0);
    if (id > 0 && !options->foreground) {
        setpgid(id, id); /* here too, so that the group exists whichever side runs first */
    }
    return (id > 0 &&
            channel_receive(report[0], &failure, sizeof failure, NO_DEADLINE) != CHANNEL_OK) ||
           explain_failure(options->arguments[0], failure, error);
}

bool process_start(Process *process, const ProcessOptions *options, Error *error)
{
    *process = (Process){.foreground = options->foreground};
    const char *program = options->arguments[0];
    if (access(program, X_OK) != 0) {
        return error_set(error, ERROR_TOOLCHAIN, "cannot run %s: %s", program, strerror(errno));
    }
    int report[2] = {-1, -1};
    process->log = shared_file_create("log", 0, error);
    bool started = process->log >= 0 && channel_create(report, error) &&
                   fork_child(process, options, report, error);
    descriptor_close(&report[0]);
    if (!started) {
        descriptor_close(&process->log);
        process_stop(process);
    }
    return started;
}

/* The group is killed before its leader is reaped, while its number cannot have been reused. */
static void kill_and_reap(Process *process)
{
    kill(process->foreground ? process->id : -process->id, SIGKILL);
    while (waitpid(process->id, &process->status, 0) < 0 && errno == EINTR) {
    }
    process->ended = true;
}

bool process_wait(Process *process, double deadline)
{
    int flags = WEXITED | WNOWAIT | (isinf(deadline) ? 0 : WNOHANG);
    while (!process->ended) {
        siginfo_t change = {0};
        int result = waitid(P_PID, (id_t)process->id, &change, flags);
        if (change.si_pid != 0 || (result < 0 && errno != EINTR)) {
            kill_and_reap(process);
        } else if (clock_seconds() > deadline) {
            return false;
        } else {
            usleep(2000);
        }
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
    return process->ended && WIFSIGNALED(process->status) && WTERMSIG(process->status) == SIGKILL;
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
    if (!process->ended) {
        kill_and_reap(process);
    }
    descriptor_close(&process->log);
    *process = (Process){0};
}
