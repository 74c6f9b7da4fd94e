/* Tells a file's format, and reads the elements wherever that format's header says they are. */
#include "tensor/stored.h"

#include "base/file.h"
#include "base/text.h"
#include "tensor/formats.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *describe_foreign(const StoredFile *file)
{
    if (file->size == 0) {
        return "the file is empty";
    }
    if (text_starts_with(file->start, "version https://git-lfs")) {
        return "this is a Git LFS pointer, not the data; run 'git lfs pull'";
    }
    if (text_starts_with(file->start, "PK\3\4")) {
        return "this is a zip archive, as .npz and PyTorch's .pt are; save the tensor with "
               "numpy.save or as .safetensors";
    }
    if (file->start[0] == '\x80' && file->start[1] >= 2 && file->start[1] <= 5) {
        return "this is a Python pickle, as older .pt files are; save the tensor with numpy.save "
               "or as .safetensors";
    }
    return "this is neither an .npy nor a .safetensors file";
}

static bool locate(StoredFile *file, const char *name, StoredTensor *stored, Error *error)
{
    if (text_starts_with(file->start, NPY_MAGIC)) {
        return npy_locate(file, stored, error);
    }
    /* Safetensors has no magic: a length far below 2^32, then a JSON object. */
    if (memcmp(file->start + 4, "\0\0\0\0{", 5) == 0) {
        return safetensors_locate(file, name, stored, error);
    }
    return error_set(error, ERROR_INPUT, "%s", describe_foreign(file));
}

static void swap_bytes(Tensor *tensor)
{
    size_t size = type_info(tensor->type)->size;
    for (size_t i = 0; i < tensor->count; i++) {
        char *element = tensor_element(tensor, i);
        for (size_t low = 0; low < size / 2; low++) {
            char byte = element[low];
            element[low] = element[size - 1 - low];
            element[size - 1 - low] = byte;
        }
    }
}

static bool make_row_major(Tensor *tensor, Error *error)
{
    Tensor ordered = *tensor;
    if (!tensor_allocate(&ordered, error)) {
        return false;
    }
    for (size_t to = 0; to < tensor->count; to++) {
        size_t from = 0;
        size_t rest = to;
        for (int i = tensor->rank; i-- > 0;) {
            from = from * tensor->extent[i] + rest % tensor->extent[i];
            rest /= tensor->extent[i];
        }
        memcpy(tensor_element(&ordered, to), tensor_element(tensor, from),
               type_info(tensor->type)->size);
    }
    tensor_free(tensor);
    *tensor = ordered;
    return true;
}

static bool read_elements(const StoredFile *file, const StoredTensor *stored, Tensor *tensor,
                          Error *error)
{
    uint64_t needed = stored_bytes(stored);
    uint64_t present = file->size - MIN(stored->offset, file->size);
    if (needed == UINT64_MAX) {
        return error_set(error, ERROR_INPUT, "the tensor's shape is impossibly large");
    }
    if (needed > present) {
        return error_set(error, ERROR_INPUT,
                         "the file is truncated: it holds %" PRIu64 " of the tensor's %" PRIu64
                         " bytes",
                         present, needed);
    }
    *tensor = stored->layout;
    if (!tensor_allocate(tensor, error)) {
        return false;
    }
    if (!file_read_at(file->descriptor, tensor->data, needed, stored->offset)) {
        return error_set(error, ERROR_INPUT, "cannot read the tensor: %s", strerror(errno));
    }
    if (type_is_packed(tensor->type)) {
        type_unpack(tensor->data, tensor->data, needed);
    }
    if (stored->big_endian) {
        swap_bytes(tensor);
    }
    /* NumPy takes any other byte for true; compiled code may not. */
    for (size_t i = 0; tensor->type == TYPE_BOOL && i < tensor->count; i++) {
        tensor_set(tensor, i, tensor_get(tensor, i) != 0);
    }
    return !stored->column_major || make_row_major(tensor, error);
}

static bool open_file(StoredFile *file, const char *path, Error *error)
{
    struct stat status;
    file->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file->descriptor < 0 || fstat(file->descriptor, &status) != 0) {
        return error_set(error, ERROR_INPUT, "cannot read it: %s", strerror(errno));
    }
    if (!S_ISREG(status.st_mode)) {
        return error_set(error, ERROR_INPUT, "this is not a regular file");
    }
    file->size = (uint64_t)status.st_size;
    return file_read_at(file->descriptor, file->start, MIN(file->size, sizeof file->start - 1),
                        0) ||
           error_set(error, ERROR_INPUT, "cannot read it: %s", strerror(errno));
}

bool tensor_load(Tensor *tensor, const char *path, const char *name, Error *error)
{
    StoredFile file = {0};
    StoredTensor stored = {0};
    *tensor = (Tensor){0};
    bool loaded = open_file(&file, path, error) && locate(&file, name, &stored, error) &&
                  read_elements(&file, &stored, tensor, error);
    if (!loaded) {
        tensor_free(tensor);
        error_prefix(error, "%s: ", path);
        text_sanitize(error->message, sizeof error->message);
    }
    if (file.descriptor >= 0) {
        close(file.descriptor);
    }
    arena_free(&file.arena);
    return loaded;
}
