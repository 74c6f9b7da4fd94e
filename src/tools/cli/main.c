/* kernvet: picks the command. */
#include "tools/cli/cli.h"

#include "base/text.h"
#include "tools/child/child.h"
#include "tools/report/terminal.h"

#include <fcntl.h>
#include <jansson.h>
#include <signal.h>
#include <sodium.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

static const struct {
    const char *name;
    int (*run)(Arena *, char **);
    const char *help;
} commands[] = {
    {"verify", command_verify, "is a rewrite right, does it do the work, and is it faster?"},
    {"profile", command_profile, "with no GPU: what limits a kernel, and is it likely faster?"},
    {"batch", command_batch, "verify thousands of candidates, on all cores or on a cluster"},
    {"lint", command_lint, "can a problem tell right from wrong?"},
    {"replay", command_replay, "run a recorded failure again, byte for byte"},
    {"report", command_report, "turn results or a run into an HTML page, JUnit XML or SARIF"},
    {"mcp", command_mcp, "serve a coding agent over the Model Context Protocol"},
    {"export", command_export, "write results as KernelBench or FlashInfer-Bench records them"},
    {"optimize", command_optimize, "let a model rewrite a kernel, and keep only what is proved"},
    {"history", command_history, "list earlier runs and attempts, or show one"},
    {"init", command_init, "draft a problem file from a kernel of your own"},
    {"problems", command_problems, "list the built-in problems, or show one"},
    {"run", command_run, "run a CUDA or Python program on the virtual GPU, under its checkers"},
    {"doctor", command_doctor, "what this machine has, what it lacks, and how finely it can time"},
    {"setup-python", command_setup_python, "make an environment for PyTorch and Triton kernels"},
};

int cli_fail(const Error *error)
{
    Terminal terminal = terminal_open(stderr);
    terminal_error(&terminal, "error", error);
    child_tell_error(error);
    switch (error->kind) {
    case ERROR_INPUT: return EXIT_WRONG_CALL;
    case ERROR_CANDIDATE: return EXIT_REJECTED;
    default: return EXIT_UNDECIDED;
    }
}

int cli_wrong_call(const char *format, ...)
{
    Error error = {.kind = ERROR_INPUT};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.message, sizeof error.message, format, arguments);
    va_end(arguments);
    return cli_fail(&error);
}

static void print_usage(FILE *stream)
{
    fputs("usage: kernvet COMMAND [arguments]\n\n", stream);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        fprintf(stream, "  %-13s %s\n", commands[i].name, commands[i].help);
    }
    fputs("\n'kernvet COMMAND --help' lists a command's flags.\n", stream);
}

static int run_command(char **arguments)
{
    const char *names[COUNT_OF(commands)];
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (text_equal(arguments[0], commands[i].name)) {
            Arena arena = {0};
            int code = commands[i].run(&arena, arguments + 1);
            arena_free(&arena);
            return code;
        }
        names[i] = commands[i].name;
    }
    const char *nearest = text_nearest(arguments[0], names, COUNT_OF(names));
    return cli_wrong_call("unknown command '%s'; try 'kernvet %s'", arguments[0],
                          nearest ? nearest : "--help");
}

/* Otherwise a file of ours would get the number of a closed stream, and be taken for it. */
static void open_standard_streams(void)
{
    for (int stream = 0; stream <= STDERR_FILENO; stream++) {
        if (fcntl(stream, F_GETFD) < 0) {
            open("/dev/null", O_RDWR);
        }
    }
}

int main(int count, char **arguments)
{
    open_standard_streams();
    signal(SIGXFSZ, SIG_IGN);    /* a write that fails can be reported */
    unsetenv("KERNVET_SESSION"); /* of a test that calls us: our own Pythons must not join it */
    if (count < 2) {
        print_usage(stderr);
        return EXIT_WRONG_CALL;
    }
    if (text_equal(arguments[1], "--help") || text_equal(arguments[1], "-h") ||
        text_equal(arguments[1], "help")) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    if (text_equal(arguments[1], "--version")) {
        puts("kernvet " KERNVET_VERSION);
        return EXIT_SUCCESS;
    }
    if (sodium_init() < 0) {
        fputs("kernvet: the system has no source of randomness\n", stderr);
        return EXIT_UNDECIDED;
    }
    json_set_alloc_funcs(allocate_zeroed, free); /* or a failure would silently drop a field */
    return run_command(arguments + 1);
}
