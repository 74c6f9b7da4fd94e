/* Tensor files, written here byte by byte as their formats describe them. */
#include "scratch.h"
#include "tensor/stored.h"

#include <unistd.h>

#define BYTES(text) text, sizeof(text) - 1
#define NPY(type, order, shape)                                                                    \
    "{'descr': " type ", 'fortran_order': " order ", 'shape': " shape "}\n"
#define ENTRY(name, type, shape, offsets)                                                          \
    "\"" name "\":{\"dtype\":\"" type "\",\"shape\":" shape ",\"data_offsets\":" offsets "}"
#define TWO                                                                                        \
    "{\"__metadata__\":{}," ENTRY("weight", "BF16", "[1,2]",                                       \
                                  "[1,5]") "," ENTRY("mask", "BOOL", "[]", "[0,1]") "}  "

enum { MAX_VALUES = 12 };
enum { SAFETENSORS = 0 }; /* in place of a version of .npy */

static const char *write_file(Scratch *scratch, int version, const char *header, const char *data,
                              size_t size)
{
    char bytes[512] = "\x93NUMPY";
    uint64_t length = strlen(header);
    size_t start = version == SAFETENSORS ? 8 : version == 1 ? 10 : 12;
    bytes[6] = (char)version;
    memcpy(bytes + (version == SAFETENSORS ? 0 : 8), &length, sizeof length);
    memcpy(bytes + start, header, length + 1);
    memcpy(bytes + start + length, data, size);
    return scratch_bytes(scratch, "tensor", bytes, start + length + size);
}

static void assert_loads(const char *path, const char *name, Tensor layout, const double *values)
{
    Tensor tensor;
    Error error = {0};
    tensor_load(&tensor, path, name, &error);
    assert_string_equal(error.message, "");
    assert_int_equal(tensor.type, layout.type);
    assert_int_equal(tensor.rank, layout.rank);
    assert_memory_equal(tensor.extent, layout.extent, sizeof layout.extent);
    for (size_t i = 0; i < MIN(tensor.count, MAX_VALUES); i++) {
        assert_true(tensor_get(&tensor, i) == values[i]);
    }
    tensor_free(&tensor);
}

static void assert_refused(const char *path, const char *name, const char *cause)
{
    Tensor tensor;
    Error error;
    assert_false(tensor_load(&tensor, path, name, &error));
    assert_int_equal(error.kind, ERROR_INPUT);
    assert_contains(error.message, path);
    assert_contains(error.message, cause);
    assert_null(tensor.data);
}

#define LAYOUT(kind, dimensions, ...)                                                              \
    (Tensor)                                                                                       \
    {                                                                                              \
        .type = (kind), .rank = (dimensions), .extent = { __VA_ARGS__ }                            \
    }

TEST(npy_in_every_version_and_order)
{
    Scratch scratch = scratch_open();
    for (int version = 1; version <= 3; version++) {
        assert_loads(
            write_file(&scratch, version, NPY("'<f2'", "False", "(2,)"), BYTES("\0\x3c\0\xc0")),
            NULL, LAYOUT(TYPE_F16, 1, 2), (double[MAX_VALUES]){1, -2});
    }
    assert_loads(write_file(&scratch, 1, NPY("'>i4'", "False", "()"), BYTES("\0\0\1\2")), NULL,
                 LAYOUT(TYPE_I32, 0, 0), (double[MAX_VALUES]){258});
    assert_loads(write_file(&scratch, 1, NPY("'|u1'", "True", "(2L, 3L, 2L)"),
                            BYTES("\0\1\2\3\4\5\6\7\10\11\12\13")),
                 NULL, LAYOUT(TYPE_U8, 3, 2, 3, 2),
                 (double[MAX_VALUES]){0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11});
    scratch_close(&scratch);
}

TEST(safetensors_by_name)
{
    Scratch scratch = scratch_open();
    const char *path = write_file(&scratch, SAFETENSORS, TWO, BYTES("\7\x80\x3f\x40\xc0"));
    assert_int_equal(truncate(path, 1LL << 36), 0); /* sparse, and too large to read whole */
    assert_loads(path, "weight", LAYOUT(TYPE_BF16, 2, 1, 2), (double[MAX_VALUES]){1, -3});
    assert_loads(path, "mask", LAYOUT(TYPE_BOOL, 0, 0), (double[MAX_VALUES]){1});
    assert_refused(path, "weigth", "did you mean 'weight'?");
    assert_refused(path, NULL, "name one of its 2 tensors; it has weight, mask");
    assert_loads(
        write_file(&scratch, SAFETENSORS, "{" ENTRY("x", "I8", "[1]", "[0,1]") "}", BYTES("\xff")),
        NULL, LAYOUT(TYPE_I8, 1, 1), (double[MAX_VALUES]){-1});
    scratch_close(&scratch);
}

TEST(safetensors_of_quantised_types)
{
    static const struct {
        const char *header;
        Tensor layout;
        double values[MAX_VALUES];
    } files[] = {
        {"{" ENTRY("x", "F8_E4M3", "[2]", "[0,2]") "}",
         {TYPE_F8E4M3, 1, .extent = {2}},
         {352, -0x1p-9}},
        {"{" ENTRY("x", "F8_E5M2", "[2]", "[0,2]") "}",
         {TYPE_F8E5M2, 1, .extent = {2}},
         {57344, -0x1p-16}},
        {"{" ENTRY("x", "F8_E8M0", "[2]", "[0,2]") "}", {TYPE_E8M0, 1, .extent = {2}}, {0x1p-4, 4}},
        {"{" ENTRY("x", "F4", "[4]", "[0,2]") "}",
         {TYPE_F4E2M1, 1, .extent = {4}},
         {-1.5, 6, 0.5, 0}},
    };
    Scratch scratch = scratch_open();
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        assert_loads(write_file(&scratch, SAFETENSORS, files[i].header, BYTES("\x7b\x81")), NULL,
                     files[i].layout, files[i].values);
    }
    scratch_close(&scratch);
}

TEST(every_type_is_saved_exactly)
{
    Scratch scratch = scratch_open();
    const char *path = scratch_text(&scratch, "saved.npy", "");
    for (Type type = 0; type < TYPE_COUNT; type++) {
        Tensor tensor = LAYOUT(type, 1, 2);
        assert_true(tensor_allocate(&tensor, &(Error){0}));
        double values[MAX_VALUES] = {1, (double)type_info(type)->lowest};
        tensor_set(&tensor, 0, values[0]);
        tensor_set(&tensor, 1, values[1]);
        assert_true(tensor_save_npy(&tensor, path, &(Error){0}));
        bool is_widened = type == TYPE_BF16 || type_is_quantised(type);
        assert_loads(path, NULL, LAYOUT(is_widened ? TYPE_F32 : type, 1, 2), values);
        tensor_free(&tensor);
    }
    size_t size = 0;
    const char *bytes = file_read(&scratch.arena, path, 1000, &size, &(Error){0});
    static const char start[] =
        "\x93NUMPY\1\0\x76\0{'descr': '|b1', 'fortran_order': False, 'shape': (2,), } ";
    assert_int_equal(size, 130);
    assert_memory_equal(bytes, start, sizeof start - 1);
    assert_memory_equal(bytes + 126, " \n\1\0", 4);
    scratch_close(&scratch);
}

TEST(faulty_headers_name_their_cause)
{
    static const struct {
        int version;
        const char *header;
        const char *cause;
    } faults[] = {
        {4, NPY("'<f4'", "False", "()"), "version 4"},
        {1, NPY("'|O'", "False", "()"), "pickled"},
        {1, NPY("[('a', '<f4')]", "False", "()"), "structured"},
        {1, NPY("'<c8'", "False", "()"), "'<c8' is not supported"},
        {1, NPY("'<f4'", "False", "(2,)"), "holds 4 of the tensor's 8 bytes"},
        {1, NPY("'<f4'", "False", "(-1,)"), "malformed"},
        {1, NPY("'<f4'", "False", "(4294967296, 4294967296)"), "impossibly large"},
        {1, NPY("'<f4'", "False", "(1,1,1,1,1,1,1,1,1)"), "at most 8 sizes"},
        {1, "{'descr': '<f4', 'shape': ()}", "malformed"},
        {SAFETENSORS, "{}", "no tensor"},
        {SAFETENSORS, "{\"x\":", "not valid JSON"},
        {SAFETENSORS, "{\"x\":1}", "lacks a valid"},
        {SAFETENSORS, "{" ENTRY("x", "F6_E2M3", "[4]", "[0,3]") "}", "'F6_E2M3' is not supported"},
        {SAFETENSORS, "{" ENTRY("x", "F32", "[2]", "[0,4]") "}", "do not fit"},
        {SAFETENSORS, "{" ENTRY("x", "F32", "[1]", "[4,8]") "}", "truncated"},
    };
    Scratch scratch = scratch_open();
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        assert_refused(write_file(&scratch, faults[i].version, faults[i].header, BYTES("1234")),
                       NULL, faults[i].cause);
    }
    scratch_close(&scratch);
}

TEST(other_files_are_named_for_what_they_are)
{
    static const char *const files[][2] = {
        {"", "empty"},
        {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
        {"PK\3\4", ".npz and PyTorch's .pt"},
        {"\x80\2", "pickle"},
        {"1,2,3\n", "neither"},
        {"\x93NUMPY\1", "ends inside its header"},
    };
    Scratch scratch = scratch_open();
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        assert_refused(scratch_text(&scratch, "x.npy", files[i][0]), NULL, files[i][1]);
    }
    assert_refused(scratch.folder, NULL, "not a regular file");
    assert_refused(path_join(&scratch.arena, scratch.folder, "gone"), NULL, "No such file");
    scratch_close(&scratch);
}

RUN_TESTS(T(npy_in_every_version_and_order), T(safetensors_by_name),
          T(safetensors_of_quantised_types), T(every_type_is_saved_exactly),
          T(faulty_headers_name_their_cause), T(other_files_are_named_for_what_they_are))
