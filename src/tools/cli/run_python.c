/* kernvet run, for a Python program. */
#include "tools/cli/run.h"

#include "base/clock.h"
#include "run/call/canary.h"
#include "run/sandbox/limits.h"
#include "tools/report/fields.h"
#include "tools/session/session.h"

#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

/* A launch of one block gets less, since all of it runs under the checkers. */
enum { BLOCKS_IN_BUDGET = 16 };

static bool find_python(Arena *arena, Python *python, Error *error)
{
    const char *prepared = python_find(arena, PYTHON_FOR_VIRTUAL, python, error)
                               ? python_prepare_device(arena, python, error)
                               : NULL;
    if (!prepared || !*python->untested) {
        return prepared != NULL;
    }
    if (!canary_try(arena, python, prepared, CANARY_TORCH, false, error)) {
        return false;
    }
    if (*python->triton && !canary_try(arena, python, prepared, CANARY_TRITON, false, error)) {
        fprintf(stderr, "kernvet: warning: %s\n", error->message);
    }
    return true;
}

/* `code` is the program's own. */
static int conclude(Session *session, int code)
{
    session_close(session);
    json_t *summary = tally_summary(&session->tally);
    if (*field_text(summary, "text")) {
        fprintf(stderr, "%s\n", field_text(summary, "text"));
    }
    json_decref(summary);
    if (session->tally.has_finding) {
        return EXIT_REJECTED;
    }
    return session->tally.has_undecided ? EXIT_UNDECIDED : code;
}

/* Our standard input is a socket of the caller's, which closes it when it is done. */
static int serve_caller(Session *session, const Words *settings)
{
    signal(SIGINT, SIG_IGN);
    session_send(STDIN_FILENO, json_pack("{so}", "settings", words_json(settings)));
    while (!session_serve(session, STDIN_FILENO)) {
    }
    return conclude(session, EXIT_ACCEPTED);
}

static int serve_program(Session *session, Words *command, Words *settings)
{
    ProcessOptions options = {.arguments = words_finish(session->arena, command),
                              .environment = words_finish(session->arena, settings),
                              .foreground = true};
    Process program;
    Error error;
    if (!process_start(&program, &options, &error)) {
        session_close(session);
        return cli_fail(&error);
    }
    signal(SIGINT, SIG_IGN); /* the program has it too, and decides */
    while (!process_wait(&program, clock_seconds())) {
        session_serve(session, -1);
    }
    int code = conclude(session, run_exit_code(&program));
    process_stop(&program);
    return code;
}

static Words make_command(Arena *arena, const Python *python, const PythonProgram *program,
                          char **arguments)
{
    Words command = {0};
    words_add(arena, &command, python->program);
    if (program->module) {
        words_add(arena, &command, "-m");
    }
    words_add(arena, &command, program->module ? program->module : program->script);
    for (; arguments && *arguments; arguments++) {
        words_add(arena, &command, *arguments);
    }
    return command;
}

int run_python(Arena *arena, const PythonProgram *program, const ControlRequest *device,
               char **arguments)
{
    Session session = {.arena = arena,
                       .device = *device,
                       .tally = {.arena = arena, .has_checkers = device->observed},
                       .listener = -1};
    session.device.library = true;
    session.device.launch_budget = program->launch_budget;
    session.device.checked_budget = program->checked_budget;
    session.device.budget = MAX(program->launch_budget / BLOCKS_IN_BUDGET, 1);
    Python python;
    Words settings = {0};
    Error error;
    if (!waivers_read(arena, program->waivers, &session.tally.waivers, &error) ||
        !limits_suffice(&error) || !find_python(arena, &python, &error) ||
        !session_open(&session, &python, &settings, &error)) {
        session_close(&session);
        return cli_fail(&error);
    }
    if (program->attaches) {
        return serve_caller(&session, &settings);
    }
    Words command = make_command(arena, &python, program, arguments);
    return serve_program(&session, &command, &settings);
}
