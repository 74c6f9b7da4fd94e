/* NumPy's format, as numpy.lib.format describes it: a magic, a Python dictionary, the elements. */
#include "base/file.h"
#include "base/text.h"
#include "tensor/formats.h"
#include "tensor/stored.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    VERSION_AT = 6,
    LENGTH_AT = 8,
    FIRST_HEADER_AT = 10, /* in version 1; later ones have a length of four bytes */
    MAX_HEADER_BYTES = 1 << 20,
    DATA_ALIGNMENT = 64
};

static const char *const type_codes[TYPE_COUNT] = {
    [TYPE_F64] = "f8", [TYPE_F32] = "f4", [TYPE_F16] = "f2", [TYPE_I64] = "i8",
    [TYPE_I32] = "i4", [TYPE_I16] = "i2", [TYPE_I8] = "i1",  [TYPE_U64] = "u8",
    [TYPE_U32] = "u4", [TYPE_U16] = "u2", [TYPE_U8] = "u1",  [TYPE_BOOL] = "b1",
};

typedef struct {
    char *at;
    StoredTensor *stored;
    Error *error;
} Header;

static bool take(Header *header, const char *text)
{
    header->at += strspn(header->at, " \t\r\n");
    bool matches = text_starts_with(header->at, text);
    header->at += matches ? strlen(text) : 0;
    return matches;
}

static bool malformed(Header *header)
{
    return error_set(header->error, ERROR_INPUT, "the .npy header is malformed at '%.20s'",
                     header->at);
}

/* Terminates the string in place. */
static const char *take_string(Header *header)
{
    char *end = take(header, "'") || take(header, "\"") ? strchr(header->at, header->at[-1]) : NULL;
    if (!end) {
        return NULL;
    }
    const char *text = header->at;
    *end = '\0';
    header->at = end + 1;
    return text;
}

static bool read_type(Header *header)
{
    if (take(header, "[")) {
        return error_set(header->error, ERROR_INPUT,
                         "this is a structured array; save one of its fields");
    }
    const char *description = take_string(header);
    if (!description) {
        return malformed(header);
    }
    const char *code = description + (strspn(description, "<>|=") > 0);
    header->stored->big_endian = *description == '>';
    for (Type type = 0; type < TYPE_COUNT; type++) {
        if (type_codes[type] && text_equal(code, type_codes[type])) {
            header->stored->layout.type = type;
            return true;
        }
    }
    if (*code == 'O') {
        return error_set(header->error, ERROR_INPUT,
                         "this is an array of pickled Python objects; save an array of numbers");
    }
    return error_set(header->error, ERROR_INPUT, "NumPy's type '%.20s' is not supported%s",
                     description,
                     text_equal(code, "V2") ? "; save bfloat16 as float32 or as .safetensors" : "");
}

static bool read_order(Header *header)
{
    header->stored->column_major = take(header, "True");
    return header->stored->column_major || take(header, "False") || malformed(header);
}

/* shape: "(" [size ("," size)* [","]] ")" */
static bool read_shape(Header *header)
{
    if (!take(header, "(")) {
        return malformed(header);
    }
    while (!take(header, ")")) {
        if (!isdigit((unsigned char)*header->at)) {
            return malformed(header);
        }
        if (!stored_add_extent(header->stored, strtoull(header->at, &header->at, 10),
                               header->error)) {
            return false;
        }
        take(header, "L"); /* Python 2's long */
        if (!take(header, ",") && *header->at != ')') {
            return malformed(header);
        }
    }
    return true;
}

/* dictionary: "{" (string ":" value [","])* "}", with each of the three keys once */
static bool read_dictionary(Header *header)
{
    static const struct {
        const char *name;
        bool (*read)(Header *);
    } keys[] = {{"descr", read_type}, {"fortran_order", read_order}, {"shape", read_shape}};
    bool seen[COUNT_OF(keys)] = {false};
    if (!take(header, "{")) {
        return malformed(header);
    }
    for (size_t count = 0; count < COUNT_OF(keys); count++) {
        const char *name = take_string(header);
        size_t key = 0;
        while (name && key < COUNT_OF(keys) && !text_equal(name, keys[key].name)) {
            key++;
        }
        if (!name || key == COUNT_OF(keys) || seen[key] || !take(header, ":")) {
            return malformed(header);
        }
        seen[key] = true;
        if (!keys[key].read(header)) {
            return false;
        }
        take(header, ",");
    }
    return take(header, "}") || malformed(header);
}

bool npy_locate(StoredFile *file, StoredTensor *stored, Error *error)
{
    int version = (unsigned char)file->start[VERSION_AT];
    if (file->size > VERSION_AT && (version < 1 || version > 3)) {
        return error_set(error, ERROR_INPUT, "version %d of .npy is not supported", version);
    }
    uint32_t length = 0;
    size_t width = version == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
    memcpy(&length, file->start + LENGTH_AT, width);
    stored->offset = LENGTH_AT + width + length;
    Header header = {stored_read_header(file, LENGTH_AT + width, length, MAX_HEADER_BYTES, error),
                     stored, error};
    return header.at && read_dictionary(&header);
}

/* Returns the size of all that precedes the elements. */
static size_t write_header(const Tensor *tensor, Type type, char *header, size_t size)
{
    char *text = header + FIRST_HEADER_AT;
    size -= FIRST_HEADER_AT;
    text_format(text, size, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                type_info(type)->size == 1 ? '|' : '<', type_codes[type]);
    for (int i = 0; i < tensor->rank; i++) {
        text_append(text, size, "%s%zu", i ? ", " : "", tensor->extent[i]);
    }
    text_append(text, size, "%s), }", tensor->rank == 1 ? "," : "");
    size_t total = roundup(FIRST_HEADER_AT + strlen(text) + 1, DATA_ALIGNMENT);
    uint16_t length = (uint16_t)(total - FIRST_HEADER_AT);
    text_append(text, size, "%*s", (int)(length - strlen(text)), "\n");
    text_copy(header, LENGTH_AT, NPY_MAGIC "\1");
    memcpy(header + LENGTH_AT, &length, sizeof length);
    return total;
}

bool tensor_save_npy(const Tensor *tensor, const char *path, Error *error)
{
    Type type = type_codes[tensor->type] ? tensor->type : TYPE_F32; /* NumPy lacks some floats */
    char header[512] = "";
    size_t offset = write_header(tensor, type, header, sizeof header);
    size_t size = offset + tensor->count * type_info(type)->size;
    char *bytes = malloc(size);
    if (!bytes) {
        return error_set(error, ERROR_RESOURCES, "out of memory for %s", path);
    }
    memcpy(bytes, header, offset);
    if (type == tensor->type) {
        memcpy(bytes + offset, tensor->data, tensor_bytes(tensor));
    } else {
        for (size_t i = 0; i < tensor->count; i++) {
            type_store(type, bytes + offset + i * sizeof(float), tensor_get(tensor, i));
        }
    }
    bool written = file_write(path, bytes, size, error);
    free(bytes);
    return written;
}
