#include "run/sandbox/birth.h"

#include "base/arena.h"
#include "base/channel.h"
#include "base/clock.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum { START_SECONDS = 120 }; /* the first request waits for the nursery's own start */

/* Then come the descriptors: the working folder, the log, and those passed. Then come the strings:
 * the folder to start in, the arguments, the environment, and the grants. */
typedef struct {
    Confinement confinement; /* whose pointers mean nothing */
    size_t argument_count;
    size_t setting_count;
    int passed_count;
} Header;

/* One end of a request. After a failure nothing more is moved. */
typedef struct {
    int socket;
    double deadline;
    bool works;
    Arena arena;
} Line;

static void put(Line *line, const void *bytes, size_t size)
{
    line->works =
        line->works && channel_send(line->socket, bytes, size, line->deadline) == CHANNEL_OK;
}

static void get(Line *line, void *bytes, size_t size)
{
    line->works =
        line->works && channel_receive(line->socket, bytes, size, line->deadline) == CHANNEL_OK;
}

static void put_text(Line *line, const char *text)
{
    size_t length = strlen(text);
    put(line, &length, sizeof length);
    put(line, text, length);
}

static const char *get_text(Line *line)
{
    size_t length = 0;
    get(line, &length, sizeof length);
    char *text = arena_allocate(&line->arena, length + 1);
    get(line, text, length);
    return text;
}

static size_t count_texts(const char *const *texts)
{
    size_t count = 0;
    while (texts[count]) {
        count++;
    }
    return count;
}

static void put_texts(Line *line, const char *const *texts)
{
    for (; *texts; texts++) {
        put_text(line, *texts);
    }
}

static const char *const *get_texts(Line *line, size_t count)
{
    const char **texts = ARENA_NEW(&line->arena, const char *, count + 1);
    for (size_t i = 0; i < count; i++) {
        texts[i] = get_text(line);
    }
    return texts;
}

static void put_request(Line *line, const ProcessOptions *options, const Confinement *confinement,
                        int log)
{
    Header header = {*confinement, count_texts(options->arguments),
                     count_texts(options->environment), options->passed_count};
    header.confinement.folder = NULL; /* our addresses are not for the child to know */
    header.confinement.grants = NULL;
    put(line, &header, sizeof header);
    int folder = open(".", O_PATH | O_CLOEXEC);
    line->works = line->works && channel_send_descriptor(line->socket, folder) &&
                  channel_send_descriptor(line->socket, log);
    descriptor_close(&folder);
    for (int i = 0; i < options->passed_count; i++) {
        line->works = line->works && channel_send_descriptor(line->socket, options->passed[i]);
    }
    put_text(line, confinement->folder ? confinement->folder : ".");
    put_texts(line, options->arguments);
    put_texts(line, options->environment);
    for (size_t i = 0; i < confinement->grant_count; i++) {
        put(line, &confinement->grants[i].access, sizeof(Access));
        put_text(line, confinement->grants[i].path);
    }
}

static int get_descriptor(Line *line)
{
    int descriptor = line->works ? channel_receive_descriptor(line->socket) : -1;
    line->works = descriptor >= 0;
    return descriptor;
}

/* Also moves to the requester's folder, which grants may be relative to. Returns the log. */
static int get_request(Line *line, ProcessOptions *options, Confinement *confinement)
{
    Header header = {0};
    get(line, &header, sizeof header);
    *confinement = header.confinement;
    int folder = get_descriptor(line);
    line->works = line->works && fchdir(folder) == 0;
    int log = get_descriptor(line);
    options->passed_count = header.passed_count;
    for (int i = 0; i < header.passed_count; i++) {
        options->passed[i] = get_descriptor(line);
    }
    confinement->folder = get_text(line);
    options->arguments = get_texts(line, header.argument_count);
    options->environment = get_texts(line, header.setting_count);
    Grant *grants = ARENA_NEW(&line->arena, Grant, confinement->grant_count);
    for (size_t i = 0; i < confinement->grant_count; i++) {
        get(line, &grants[i].access, sizeof(Access));
        grants[i].path = get_text(line);
    }
    confinement->grants = grants;
    return log;
}

bool birth_request(int nursery, Process *process, const ProcessOptions *options,
                   const Confinement *confinement)
{
    int ends[2] = {-1, -1};
    int log = shared_file_create("log", 0, &(Error){0});
    bool asked =
        log >= 0 && channel_create(ends, &(Error){0}) && channel_send_descriptor(nursery, ends[1]);
    descriptor_close(&ends[1]);
    Line line = {.socket = ends[0], .deadline = clock_seconds() + START_SECONDS, .works = asked};
    pid_t id = 0;
    get(&line, &(bool){0}, sizeof(bool)); /* so that a nursery that hangs cannot block a send */
    put_request(&line, options, confinement, log);
    get(&line, &id, sizeof id);
    if (line.works) {
        *process = (Process){.id = id, .log = log, .is_kept = true, .keeper = ends[0]};
    } else {
        descriptor_close(&ends[0]);
        descriptor_close(&log);
    }
    return line.works;
}

/* Ends the child as soon as the requester says so or dies, and tells it how the child ended. */
static _Noreturn void keep(Line *line, Process *child)
{
    sigset_t ended;
    sigemptyset(&ended);
    sigaddset(&ended, SIGCHLD);
    sigprocmask(SIG_BLOCK, &ended, NULL);
    struct pollfd watched[] = {{.fd = line->socket, .events = POLLIN},
                               {.fd = signalfd(-1, &ended, SFD_NONBLOCK), .events = POLLIN}};
    put(line, &child->id, sizeof child->id);
    while (line->works && !watched[0].revents && !process_wait(child, 0)) {
        poll(watched, COUNT_OF(watched), -1);
        struct signalfd_siginfo news;
        while (read(watched[1].fd, &news, sizeof news) > 0) {
        }
    }
    process_kill(child);
    put(line, &child->status, sizeof child->status);
    _exit(EXIT_SUCCESS);
}

/* As after an exec, the child's own files in /proc are its user's. */
static bool confine_child(const void *confinement)
{
    return prctl(PR_SET_DUMPABLE, 1) == 0 && confinement_apply(confinement);
}

static ProcessOptions become_keeper(int socket)
{
    signal(SIGCHLD, SIG_DFL);
    setpgid(0, 0); /* it must outlive the nursery, to end the child's group */
    Line line = {.socket = socket, .deadline = NO_DEADLINE, .works = true};
    Confinement confinement;
    ProcessOptions options = {.confine = confine_child, .confinement = &confinement};
    put(&line, &line.works, sizeof line.works);
    Process child = {.log = get_request(&line, &options, &confinement)};
    if (!line.works || !process_fork(&child, &options)) {
        _exit(EXIT_FAILURE);
    }
    if (child.id == 0) {
        return (ProcessOptions){.arguments = options.arguments, .environment = options.environment};
    }
    /* The requester learns of the child's death by the end of its channels. */
    for (int i = 0; i < options.passed_count; i++) {
        descriptor_close(&options.passed[i]);
    }
    keep(&line, &child);
}

ProcessOptions birth_serve(int channel)
{
    prctl(PR_SET_DUMPABLE, 0); /* closes our memory to the children, even without Landlock */
    signal(SIGCHLD, SIG_IGN);  /* keepers need no reaping */
    for (int socket = 0; (socket = channel_receive_descriptor(channel)) >= 0; close(socket)) {
        if (fork() == 0) {
            close(channel);
            return become_keeper(socket);
        }
    }
    _exit(EXIT_SUCCESS);
}
