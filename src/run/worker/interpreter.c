#include "run/worker/interpreter.h"

#include "base/text.h"
#include "run/sandbox/birth.h"
#include "run/worker/serve.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FindingKind finding_named_in(const char *complaint)
{
    static const struct {
        const char *word;
        FindingKind kind;
    } findings[] = {{"refusal ", FINDING_REFUSED},
                    {"wrong_shape ", FINDING_WRONG_SHAPE},
                    {"wrong_dtype ", FINDING_WRONG_DTYPE},
                    {"overwritten_result ", FINDING_OVERWRITTEN}};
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
    interpreter->step(interpreter, interpreter->slot, step, request, complaint, sizeof complaint);
    interpreter->finding = finding_named_in(complaint);
    ErrorKind kind = ERROR_CANDIDATE;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        kind = text_starts_with(complaint, kinds[i].word) ? kinds[i].kind : kind;
    }
    const char *message = strchr(complaint, ' ');
    return !*complaint || error_set(error, kind, "%s", message ? message + 1 : complaint);
}

/* A step's request, as JSON. */
typedef struct {
    FILE *stream;
    char *text;
    size_t size;
} Request;

static bool request_open(Request *request, Error *error)
{
    *request = (Request){0};
    request->stream = open_memstream(&request->text, &request->size);
    return request->stream || error_set(error, ERROR_RESOURCES, "out of memory");
}

static bool request_send(Request *request, Interpreter *interpreter, const char *step, Error *error)
{
    bool succeeded = fclose(request->stream) == 0
                         ? take_step(interpreter, step, request->text, error)
                         : error_set(error, ERROR_RESOURCES, "out of memory");
    free(request->text);
    return succeeded;
}

static void write_numbers(FILE *stream, const uint64_t *numbers, size_t count)
{
    fputs(",[", stream);
    for (size_t i = 0; i < count; i++) {
        fprintf(stream, "%s%" PRIu64, i > 0 ? "," : "", numbers[i]);
    }
    fputc(']', stream);
}

/* [variant, jitter, axes, [address or a scalar's bits, extents, strides], ...] */
static bool stage(void *state, const WorkerRequest *prepared, Error *error)
{
    Request request;
    if (!request_open(&request, error)) {
        return false;
    }
    fprintf(request.stream, "[%u,%.17g", prepared->variant, prepared->jitter);
    write_numbers(request.stream, prepared->axes, WIRE_MAX_AXES);
    for (size_t i = 0; i < prepared->argument_count; i++) {
        const WireArgument *argument = &prepared->arguments[i];
        fprintf(request.stream, ",[%" PRIu64, argument->scalar);
        write_numbers(request.stream, argument->extent, argument->rank);
        write_numbers(request.stream, argument->stride, argument->rank);
        fputc(']', request.stream);
    }
    fputc(']', request.stream);
    static const char *const steps[] = {"stage", "stage_forward_inspection",
                                        "stage_backward_inspection"};
    return request_send(&request, state, steps[prepared->inspection], error);
}

static bool run(void *state, const WorkerRequest *prepared, Error *error)
{
    (void)prepared;
    Interpreter *interpreter = state;
    char stream[24] = "";
    if (interpreter->stream) {
        text_format(stream, sizeof stream, "%" PRIuPTR, (uintptr_t)interpreter->stream);
    }
    return take_step(interpreter, "run", stream, error);
}

const Launcher python_launcher = {.bind = stage, .launch = run};

/* [entry, [name, role, type, gradient_of], ...], whose texts are all identifiers */
bool interpreter_load(Interpreter *interpreter, const Backend *backend, void *device,
                      const WorkerSetup *setup, Error *error)
{
    interpreter->backend = backend;
    interpreter->device = device;
    Request request;
    if (!request_open(&request, error)) {
        return false;
    }
    fprintf(request.stream, "[\"%s\"", setup->entry);
    for (size_t i = 0; i < setup->signature.count; i++) {
        const SignatureEntry *parameter = &setup->signature.parameters[i];
        fprintf(request.stream, ",[\"%s\",\"%s\",\"%s\",%u]", parameter->name,
                role_name(parameter->role), type_info(parameter->type)->name,
                parameter->gradient_of);
    }
    fputc(']', request.stream);
    return request_send(&request, interpreter, "load", error);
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

void kernvet_note_gradients(Interpreter *interpreter, uint32_t kind, const ArgumentSet *linked,
                            const ArgumentSet *parameters)
{
    interpreter->gradients = (GradientReport){kind, *linked, *parameters};
}
