/* Safetensors: a length, a JSON object that gives each tensor's place, the elements. */
#include "base/text.h"
#include "tensor/formats.h"

#include <inttypes.h>
#include <jansson.h>
#include <string.h>

enum { MAX_HEADER_BYTES = 100 * 1000 * 1000 /* the format's own limit */, NAMES_SHOWN = 8 };

static const char *const type_names[TYPE_COUNT] = {
    [TYPE_F64] = "F64",   [TYPE_F32] = "F32",        [TYPE_F16] = "F16",
    [TYPE_BF16] = "BF16", [TYPE_I64] = "I64",        [TYPE_I32] = "I32",
    [TYPE_I16] = "I16",   [TYPE_I8] = "I8",          [TYPE_U64] = "U64",
    [TYPE_U32] = "U32",   [TYPE_U16] = "U16",        [TYPE_U8] = "U8",
    [TYPE_BOOL] = "BOOL", [TYPE_F8E4M3] = "F8_E4M3", [TYPE_F8E5M2] = "F8_E5M2",
    [TYPE_F4E2M1] = "F4", [TYPE_E8M0] = "F8_E8M0",
};

static void report_choices(Arena *arena, json_t *header, const char *name, Error *error)
{
    const char **names = NULL;
    size_t count = 0;
    for (void *item = json_object_iter(header); item; item = json_object_iter_next(header, item)) {
        *ARENA_PUSH(arena, names, count) = json_object_iter_key(item);
    }
    if (count == 0) {
        error_format(error, ERROR_INPUT, "the file holds no tensor");
        return;
    }
    if (name) {
        error_format(error, ERROR_INPUT, "no tensor is named '%.200s'", name);
    } else {
        error_format(error, ERROR_INPUT, "name one of its %zu tensors", count);
    }
    const char *nearest = name ? text_nearest(name, names, count) : NULL;
    if (nearest) {
        text_append(error->message, sizeof error->message, "; did you mean '%s'?", nearest);
    }
    for (size_t i = 0; !nearest && i < count && i <= NAMES_SHOWN; i++) {
        text_append(error->message, sizeof error->message, "%s%s", i ? ", " : "; it has ",
                    i == NAMES_SHOWN ? "..." : names[i]);
    }
}

static json_t *choose_entry(Arena *arena, json_t *header, const char *name, Error *error)
{
    json_object_del(header, "__metadata__");
    json_t *entry = name ? json_object_get(header, name) : NULL;
    if (!name && json_object_size(header) == 1) {
        entry = json_object_iter_value(json_object_iter(header));
    }
    if (!entry) {
        report_choices(arena, header, name, error);
    }
    return entry;
}

static bool read_type(const char *name, Type *type, Error *error)
{
    for (*type = 0; *type < TYPE_COUNT; ++*type) {
        if (type_names[*type] && text_equal(name, type_names[*type])) {
            return true;
        }
    }
    return error_set(error, ERROR_INPUT, "the type '%.20s' is not supported", name);
}

static bool read_shape(const json_t *shape, StoredTensor *stored, Error *error)
{
    for (size_t i = 0; i < json_array_size(shape); i++) {
        const json_t *extent = json_array_get(shape, i);
        if (!json_is_integer(extent) || json_integer_value(extent) < 0) {
            return error_set(error, ERROR_INPUT, "the tensor's shape is not a list of sizes");
        }
        if (!stored_add_extent(stored, (uint64_t)json_integer_value(extent), error)) {
            return false;
        }
    }
    return true;
}

static bool read_entry(json_t *entry, StoredTensor *stored, Error *error)
{
    const char *type = NULL;
    json_t *shape = NULL;
    json_int_t begin = 0;
    json_int_t end = 0;
    if (json_unpack(entry, "{s:s, s:o, s:[II!]}", "dtype", &type, "shape", &shape, "data_offsets",
                    &begin, &end) != 0 ||
        !json_is_array(shape) || begin < 0 || end < begin) {
        return error_set(error, ERROR_INPUT,
                         "the tensor lacks a valid 'dtype', 'shape' or 'data_offsets'");
    }
    if (!read_type(type, &stored->layout.type, error) || !read_shape(shape, stored, error)) {
        return false;
    }
    stored->offset += (uint64_t)begin;
    return (uint64_t)(end - begin) == stored_bytes(stored) ||
           error_set(error, ERROR_INPUT,
                     "the tensor's %" PRIu64 " bytes do not fit its type and shape",
                     (uint64_t)(end - begin));
}

bool safetensors_locate(StoredFile *file, const char *name, StoredTensor *stored, Error *error)
{
    uint64_t length = 0;
    memcpy(&length, file->start, sizeof length);
    const char *text = stored_read_header(file, sizeof length, length, MAX_HEADER_BYTES, error);
    if (!text) {
        return false;
    }
    json_error_t fault;
    json_t *header = json_loadb(text, length, JSON_REJECT_DUPLICATES, &fault);
    if (!header) {
        return error_set(error, ERROR_INPUT, "the safetensors header is not valid JSON: %s",
                         fault.text);
    }
    stored->offset = sizeof length + length;
    json_t *entry = choose_entry(&file->arena, header, name, error);
    bool located = entry && read_entry(entry, stored, error);
    json_decref(header);
    return located;
}
