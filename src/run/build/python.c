#include "run/build/python.h"

#include "base/channel.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "contract/device.h"
#include "run/build/answers.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ANSWER_SECONDS = 1800 };

/* An older one is passed over, in favour of an environment that `kernvet setup-python` made. */
#define OLDEST_CUDA_BUILD "2.10"

/* The exit codes of python/kernvet/answer.py. */
enum { ANSWER_FAULTY = 10, ANSWER_UNSUPPORTED, ANSWER_MISSING_TOOL, ANSWER_RESOURCES };

static void explain_failure(const Process *process, const char *program, const char *answer,
                            Error *error)
{
    static const ErrorKind kinds[] = {ERROR_INPUT, ERROR_UNSUPPORTED, ERROR_TOOLCHAIN,
                                      ERROR_RESOURCES};
    int code = process_exit_code(process);
    char output[600];
    process_output(process, true, output, sizeof output);
    if (code >= ANSWER_FAULTY && code <= ANSWER_RESOURCES) {
        error_format(error, kinds[code - ANSWER_FAULTY], "%s", answer);
    } else if (!process->ended || process_was_killed(process)) {
        error_format(error, ERROR_RESOURCES, "%s was killed, or took too long", program);
    } else {
        error_format(error, ERROR_TOOLCHAIN, "%s does not work: %s", program, output);
    }
    error_sanitize(error);
}

static void pass_device(Arena *arena, const int device[2], ProcessOptions *options)
{
    int first = PROCESS_FIRST_PASSED + options->passed_count;
    Words settings = {0};
    words_add(arena, &settings,
              arena_format(arena, VGPU_DESCRIPTORS_VARIABLE "=%d,%d", first, first + 1));
    options->environment = words_finish(arena, &settings);
    options->passed[options->passed_count++] = device[0];
    options->passed[options->passed_count++] = device[1];
}

static Words make_question(Arena *arena, const Python *python, const char *module,
                           const Words *arguments)
{
    Words command = {0};
    const char *start[] = {python->program,
                           path_beside_program(arena, "share/kernvet/python/kernvet/answer.py"),
                           module};
    words_add_all(arena, &command, (Words){start, COUNT_OF(start)});
    words_add_all(arena, &command, *arguments);
    return command;
}

/* `device` may be NULL. The reply is as answers.h describes it. */
static const char *ask(Arena *arena, Words question, const int device[2], size_t *size,
                       Error *error)
{
    Words command = {0};
    words_add_all(arena, &command, question);
    int file = shared_file_create("answer", 0, error);
    /* What the user's code prints is kept back, so progress has a descriptor of its own. */
    int progress = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    ProcessOptions options = {.arguments = words_finish(arena, &command),
                              .passed = {file, progress},
                              .passed_count = progress < 0 ? 1 : 2};
    if (device) {
        pass_device(arena, device, &options);
    }
    Process process = {0};
    char *reply = NULL;
    if (file >= 0 && process_start(&process, &options, error)) {
        process_wait(&process, clock_seconds() + ANSWER_SECONDS);
        struct stat status = {0};
        fstat(file, &status);
        *size = (size_t)status.st_size;
        reply = arena_allocate(arena, *size + 1);
        if (!file_read_at(file, reply, *size, 0) || !process_succeeded(&process)) {
            explain_failure(&process, command.items[0], reply, error);
            reply = NULL;
        }
    }
    process_stop(&process);
    descriptor_close(&progress);
    descriptor_close(&file);
    return reply;
}

const char *python_ask_on_device(Arena *arena, const Python *python, const char *module,
                                 const Words *arguments, const int device[2], Error *error)
{
    return ask(arena, make_question(arena, python, module, arguments), device, &(size_t){0}, error);
}

const char *python_ask(Arena *arena, const Python *python, const char *module,
                       const Words *arguments, Error *error)
{
    Words question = make_question(arena, python, module, arguments);
    const char *known = answer_recall(arena, question);
    if (known) {
        return known;
    }
    time_t asked = time(NULL);
    size_t size = 0;
    const char *reply = ask(arena, question, NULL, &size, error);
    if (reply) {
        answer_keep(arena, question, reply, size, asked);
    }
    return reply;
}

static bool probe(Arena *arena, const char *program, Python *python, Error *error)
{
    *python = (Python){.program = program};
    const char *answer = python_ask(arena, python, "kernvet.probe", &(Words){0}, error);
    char *rest = answer ? arena_format(arena, "%s", answer) : NULL;
    const char **fields[] = {&python->program,     &python->version,      &python->torch,
                             &python->torch_build, &python->triton,       &python->numpy,
                             &python->untested,    &python->cuda_runtime, &python->search_path};
    for (size_t i = 0; rest && i < COUNT_OF(fields); i++) {
        *fields[i] = strsep(&rest, "\n");
    }
    while (rest) {
        words_add(arena, &python->folders, strsep(&rest, "\n"));
    }
    return python->folders.count > 0 ||
           (answer && error_set(error, ERROR_TOOLCHAIN, "%s is not Python", program));
}

/* NULL if it does suit. */
static const char *why_unsuited(Arena *arena, const Python *python, PythonNeed need)
{
    if (need == PYTHON_NUMPY) {
        return *python->numpy ? NULL : "lacks NumPy";
    }
    if (!*python->torch) {
        return "lacks PyTorch";
    }
    bool is_for_cuda = text_equal(python->torch_build, "cuda");
    if (need == PYTHON_TORCH || (need == PYTHON_CUDA_BUILD && is_for_cuda)) {
        return NULL;
    }
    if (need == PYTHON_CUDA_BUILD) {
        return arena_format(arena,
                            "has the %s build of PyTorch %s, and a real GPU needs the cuda build",
                            python->torch_build, python->torch);
    }
    if (text_equal(python->torch_build, "rocm")) {
        return "has the rocm build of PyTorch, and the virtual GPU needs a cpu or cuda build";
    }
    return is_for_cuda && strverscmp(python->torch, OLDEST_CUDA_BUILD) < 0
               ? arena_format(arena, "has PyTorch %s, and the virtual GPU needs %s or later",
                              python->torch, OLDEST_CUDA_BUILD)
               : NULL;
}

const char *python_own_folder(Arena *arena)
{
    const char *data = getenv("XDG_DATA_HOME");
    const char *home = getenv("HOME");
    if (data && *data == '/') {
        return path_join(arena, data, "kernvet/python");
    }
    return home && *home ? path_join(arena, home, ".local/share/kernvet/python") : NULL;
}

/* The last is what `make test` installs in a checkout. */
static char *list_choices(Arena *arena)
{
    const char *own = python_own_folder(arena);
    const char *calling = getenv("KERNVET_CALLING_PYTHON");
    return arena_format(arena, "%s:%s/bin/python:%s", calling && *calling ? calling : "python3",
                        own ? own : "/nonexistent",
                        path_beside_program(arena, "../.toolchain/torch/bin/python"));
}

bool python_find(Arena *arena, PythonNeed need, Python *python, Error *error)
{
    const char *chosen = getenv("KERNVET_PYTHON");
    bool is_chosen = chosen && *chosen;
    char *rest = is_chosen ? arena_format(arena, "%s", chosen) : list_choices(arena);
    const char *reasons = "";
    for (const char *name = NULL; (name = strsep(&rest, ":"));) {
        const char *program = path_find_program(arena, name);
        const char *reason = NULL;
        if (!program || !path_is_file(program)) {
            reason = is_chosen ? arena_format(arena, "%s does not exist", name) : NULL;
        } else if (!probe(arena, program, python, error)) {
            reason = arena_format(arena, "%.200s", error->message);
        } else if ((reason = why_unsuited(arena, python, need))) {
            reason = arena_format(arena, "%s %s", python->program, reason);
        } else {
            *error = (Error){0};
            return true;
        }
        reasons = reason ? arena_format(arena, "%s; %s", reasons, reason) : reasons;
    }
    return error_set(error, ERROR_TOOLCHAIN, "no Python suits%s\n%s", reasons,
                     need == PYTHON_CUDA_BUILD
                         ? "name one in KERNVET_PYTHON, or use --device virtual"
                         : "run 'kernvet setup-python', or name one in KERNVET_PYTHON");
}

const char *python_describe(Arena *arena, const Python *python)
{
    const char *text = arena_format(arena, "Python %s", python->version);
    if (*python->torch) {
        text = arena_format(arena, "%s, PyTorch %s (%s)", text, python->torch, python->torch_build);
    }
    return *python->triton ? arena_format(arena, "%s, Triton %s", text, python->triton) : text;
}
