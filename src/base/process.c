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
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_NOT_STARTED = 127, SPARE_DESCRIPTORS = 64 };

static void pass_descriptors(const ProcessOptions *options)
{
    /* Out of the way first: a source may be another one's destination. */
    int moved[PROCESS_MAX_PASSED];
    for (int i = 0; i < options->passed_count; i++) {
        moved[i] = fcntl(options->passed[i], F_DUPFD_CLOEXEC, SPARE_DESCRIPTORS);
    }
    for (int i = 0; i < options->passed_count; i++) {
        dup2(moved[i], PROCESS_FIRST_PASSED + i);
    }
}

static void set_limit(int resource, rlim_t value)
{
    setrlimit(resource, &(struct rlimit){value, value});
}

static _Noreturn void become_child(const ProcessOptions *options, int log, pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) {
        _exit(EXIT_NOT_STARTED);
    }
    if (!options->foreground) {
        setpgid(0, 0);
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        dup2(log, STDOUT_FILENO);
        dup2(log, STDERR_FILENO);
        set_limit(RLIMIT_CORE, 0);
    }
    pass_descriptors(options);
#ifndef __SANITIZE_ADDRESS__ /* its shadow memory would count against the limit */
    if (options->memory_limit) {
        set_limit(RLIMIT_DATA, options->memory_limit);
    }
#endif
    for (const char *const *setting = options->environment; setting && *setting; setting++) {
        putenv((char *)*setting);
    }
    execv(options->arguments[0], (char *const *)options->arguments);
    _exit(EXIT_NOT_STARTED);
}

bool process_start(Process *process, const ProcessOptions *options, Error *error)
{
    *process = (Process){0};
    const char *program = options->arguments[0];
    if (access(program, X_OK) != 0) {
        return error_set(error, ERROR_TOOLCHAIN, "cannot run %s: %s", program, strerror(errno));
    }
    int log = shared_file_create("log", 0, error);
    if (log < 0) {
        return false;
    }
    pid_t parent = getpid();
    pid_t id = fork();
    if (id == 0) {
        become_child(options, log, parent);
    }
    if (id < 0) {
        close(log);
        return error_set(error, ERROR_RESOURCES, "cannot start %s: %s", program, strerror(errno));
    }
    if (!options->foreground) {
        setpgid(id, id); /* here too, so that the group exists whichever side runs first */
    }
    *process = (Process){.id = id, .foreground = options->foreground, .log = log};
    return true;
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

bool process_succeeded(const Process *process)
{
    return process->ended && WIFEXITED(process->status) && WEXITSTATUS(process->status) == 0;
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
    close(process->log);
    *process = (Process){0};
}
