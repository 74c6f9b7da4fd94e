#include "run/worker/interpreter.h"

#include "base/text.h"
#include "run/sandbox/birth.h"
#include "run/worker/serve.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_REQUEST_BYTES = 1 << 15 };

static FindingKind finding_named_in(const char *complaint)
{
    static const struct {
        const char *word;
        FindingKind kind;
    } findings[] = {{"refusal ", FINDING_REFUSED},
                    {"wrong_shape ", FINDING_WRONG_SHAPE},
                    {"wrong_dtype ", FINDING_WRONG_DTYPE}};
    for (size_t i = 0; i < COUNT_OF(findings); i++) {
        if (text_starts_with(complaint, findings[i].word)) {
            return findings[i].kind;
        }
    }
    return FINDING_NONE;
}

static bool take_step(Interpreter *interpreter, const char *step, const char *request, Error *error)
{
    static const struct {
        const char *word;
        ErrorKind kind;
    } kinds[] = {{"unsupported ", ERROR_UNSUPPORTED},
                 {"library ", ERROR_LIBRARY},
                 {"toolchain ", ERROR_TOOLCHAIN},
                 {"resources ", ERROR_RESOURCES}};
    char complaint[sizeof error->message] = "";
    interpreter->step(interpreter, step, request, complaint, sizeof complaint);
    interpreter->finding = finding_named_in(complaint);
    ErrorKind kind = ERROR_CANDIDATE;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        kind = text_starts_with(complaint, kinds[i].word) ? kinds[i].kind : kind;
    }
    const char *message = strchr(complaint, ' ');
    return !*complaint || error_set(error, kind, "%s", message ? message + 1 : complaint);
}

static void append_numbers(char *text, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        text_append(text, MAX_REQUEST_BYTES, "%s%" PRIu64, i > 0 ? "," : "", numbers[i]);
    }
}

/* As JSON: [variant, jitter, axes, [address or a scalar's bits, extents, strides], ...] */
static bool stage(void *state, const WorkerRequest *prepared, Error *error)
{
    char text[MAX_REQUEST_BYTES];
    text_format(text, sizeof text, "[%u,%.17g,[", prepared->variant, prepared->jitter);
    append_numbers(text, prepared->axes, WIRE_MAX_AXES);
    for (size_t i = 0; i < prepared->argument_count; i++) {
        const WireArgument *argument = &prepared->arguments[i];
        text_append(text, sizeof text, "%s,[%" PRIu64 ",[", i > 0 ? "]]" : "]", argument->scalar);
        append_numbers(text, argument->extent, argument->rank);
        text_append(text, sizeof text, "],[");
        append_numbers(text, argument->stride, argument->rank);
    }
    text_append(text, sizeof text, "]]]");
    return take_step(state, "stage", text, error);
}

static bool run(void *state, const WorkerRequest *prepared, Error *error)
{
    (void)prepared;
    return take_step(state, "run", "", error);
}

const Launcher python_launcher = {.bind = stage, .launch = run};

bool interpreter_load(Interpreter *interpreter, const Backend *backend, void *device,
                      const WorkerSetup *setup, Error *error)
{
    interpreter->backend = backend;
    interpreter->device = device;
    return take_step(interpreter, "load", setup->entry, error);
}

bool interpreter_deliver(Interpreter *interpreter, Error *error)
{
    return take_step(interpreter, "deliver", "", error) &&
           interpreter->backend->wait(interpreter->device, error);
}

void kernvet_serve(PythonStep *step)
{
    serve_judge(&(Interpreter){.step = step});
}

void kernvet_be_born(const char *const **arguments, const char *const **settings)
{
    ProcessOptions child = birth_serve(PROCESS_FIRST_PASSED);
    *arguments = child.arguments;
    *settings = child.environment;
}

bool kernvet_copy(Interpreter *interpreter, void *to, const void *from, size_t size)
{
    return interpreter->backend->copy(interpreter->device, to, from, size, &(Error){0});
}

void kernvet_note_variants(Interpreter *interpreter, uint32_t offered, uint32_t known, uint32_t ran,
                           const char *chosen)
{
    interpreter->variants = (Variants){.offered = offered, .known = known, .ran = ran};
    text_copy(interpreter->variants.chosen, sizeof interpreter->variants.chosen, chosen);
}
