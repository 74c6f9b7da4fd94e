/* `~ file(...)`: an input whose typical values were recorded from a real program. */
#include "problem/keys.h"

#include "base/text.h"
#include "problem/shape.h"
#include "tensor/stored.h"

#include <math.h>
#include <string.h>

/* In single or double quotes, or else up to a comma or a parenthesis. */
static const char *read_string(Scanner *scanner)
{
    const char *ends = ",)";
    if (scanner_take(scanner, "\"")) {
        ends = "\"";
    } else if (scanner_take(scanner, "'")) {
        ends = "'";
    }
    size_t length = strcspn(scanner->at, ends);
    const char *text = arena_copy_text(scanner->arena, scanner->at, length);
    scanner->at += length;
    return ends[1] || scanner_expect(scanner, ends) ? text : NULL;
}

static void find_range(Recording *recording)
{
    recording->least = INFINITY;
    recording->greatest = -INFINITY;
    for (size_t i = 0; i < recording->values.count; i++) {
        Number value = tensor_get(&recording->values, i);
        if (isfinite(value)) {
            recording->least = MIN(recording->least, value);
            recording->greatest = MAX(recording->greatest, value);
        }
    }
}

static bool load(Scanner *place, const char *path, const char *name, Argument *argument)
{
    Recording *recording = argument->recording = ARENA_NEW(place->arena, Recording, 1);
    const Tensor *values = &recording->values;
    if (!tensor_load(&recording->values, path, name, place->error)) {
        return false;
    }
    if (values->count == 0) {
        return scanner_fail(place, "%s holds no values", path);
    }
    if (values->rank != argument->rank) {
        return scanner_fail(place, "the tensor in %s has %d sizes, but %s has %d", path,
                            values->rank, argument->name, argument->rank);
    }
    find_range(recording);
    return !type_is_float(values->type) || type_is_float(argument->type) ||
           scanner_fail(place, "%s holds floats, but %s is %s", path, argument->name,
                        type_info(argument->type)->name);
}

bool read_recording(Problem *problem, Scanner *scanner, Argument *argument)
{
    Scanner place = *scanner;
    const char *file = scanner_expect(scanner, "(") ? read_string(scanner) : NULL;
    bool named = file && scanner_take(scanner, ",");
    const char *name = named ? read_string(scanner) : NULL;
    const char *path = NULL;
    if (!file || (named && !name) || !scanner_expect(scanner, ")") ||
        !find_file(problem, &place, file, &path) || !load(&place, path, name, argument)) {
        return false;
    }
    add_to_hash(problem, argument->recording->values.data,
                tensor_bytes(&argument->recording->values));
    return true;
}

bool check_recordings(const Problem *problem, Error *error)
{
    Shape timed = shape_timed(problem);
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Argument *argument = &problem->arguments[i];
        const Recording *recording = argument->recording;
        Domain domain = argument_domain(argument, &timed);
        if (recording && (recording->least < domain.low || recording->greatest > domain.high)) {
            error_format(error, ERROR_INPUT,
                         "the file of %s holds values from %Lg to %Lg, but its type and 'within' "
                         "allow %Lg to %Lg",
                         argument->name, recording->least, recording->greatest, domain.low,
                         domain.high);
            error_locate(error, problem->path, 0, 0);
            return false;
        }
    }
    return true;
}
