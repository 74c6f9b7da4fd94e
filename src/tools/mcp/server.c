/* The transport: a message on each line, and one loop that waits for lines and for children. */
#include "tools/mcp/mcp.h"

#include "tools/mcp/session.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_LINE = 1 << 23, TICK_MILLISECONDS = 50 };

typedef struct {
    char *bytes;
    size_t length;
    bool overlong; /* the rest of this line is being dropped */
} Input;

static void deliver_lines(Session *session, Input *input, size_t searched)
{
    char *start = input->bytes;
    char *end = input->bytes + input->length;
    for (char *newline = memchr(start + searched, '\n', input->length - searched); newline;
         newline = memchr(start, '\n', (size_t)(end - start))) {
        if (!input->overlong) {
            session_receive(session, start, (size_t)(newline - start));
        }
        input->overlong = false;
        start = newline + 1;
    }
    input->length = (size_t)(end - start);
    memmove(input->bytes, start, input->length);
    if (input->length == LONGEST_LINE) {
        if (!input->overlong) {
            session_refuse(session, "a message may have at most 8 MiB");
        }
        input->overlong = true;
        input->length = 0;
    }
}

/* False at the end of the input. */
static bool read_input(Session *session, Input *input, Error *error)
{
    size_t before = input->length;
    ssize_t count = read(STDIN_FILENO, input->bytes + before, LONGEST_LINE - before);
    if (count < 0) {
        return errno == EINTR || errno == EAGAIN ||
               error_set(error, ERROR_RESOURCES, "cannot read the input: %s", strerror(errno));
    }
    input->length += (size_t)count;
    deliver_lines(session, input, before);
    if (count == 0 && !input->overlong) {
        session_receive(session, input->bytes, input->length);
    }
    return count > 0;
}

static volatile sig_atomic_t stopping;

static void stop(int number)
{
    (void)number;
    stopping = 1;
}

/* So that folders are removed. Handlers, unlike masks and SIG_IGN, do not pass to the children. */
static void catch_signals(void)
{
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP, SIGPIPE};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        sigaction(numbers[i], &(struct sigaction){.sa_handler = stop}, NULL);
    }
    signal(SIGCHLD, SIG_DFL); /* if the client left it ignored, no exit status could be had */
}

bool mcp_serve(char **verify_flags, Error *error)
{
    enum { IDLE_MILLISECONDS = 1000 }; /* bounds the wait if a signal came just before it */
    Session session = {.output = stdout, .verify_flags = verify_flags};
    Input input = {.bytes = allocate_zeroed(LONGEST_LINE)};
    *error = (Error){0};
    catch_signals();
    while (!stopping && !ferror(stdout)) {
        struct pollfd watched = {.fd = STDIN_FILENO, .events = POLLIN};
        if (poll(&watched, 1, session.calls ? TICK_MILLISECONDS : IDLE_MILLISECONDS) > 0 &&
            !read_input(&session, &input, error)) {
            break;
        }
        session_advance(&session);
    }
    session_end(&session);
    free(input.bytes);
    if (!stopping && ferror(stdout)) {
        error_format(error, ERROR_RESOURCES, "cannot write to the output");
    }
    return error->kind == ERROR_NONE;
}
