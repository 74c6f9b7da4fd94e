/* A libFuzzer target: any file may be refused, and one that loads must survive being saved. */
#include "memory_file.h"
#include "tensor/stored.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_round_trip(const Tensor *tensor)
{
    MemoryFile file = memory_file_open(NULL, 0);
    Tensor again;
    Error error;
    if (!tensor_save_npy(tensor, file.path, &error) ||
        !tensor_load(&again, file.path, NULL, &error) || again.rank != tensor->rank ||
        memcmp(again.extent, tensor->extent, sizeof again.extent) != 0 ||
        (tensor->type != TYPE_BF16 && tensor_count_differences(tensor, &again) > 0)) {
        abort();
    }
    tensor_free(&again);
    close(file.descriptor);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const names[] = {NULL, "weight"};
    MemoryFile file = memory_file_open(data, size);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        Tensor tensor;
        Error error;
        if (tensor_load(&tensor, file.path, names[i], &error)) {
            check_round_trip(&tensor);
        }
        tensor_free(&tensor);
    }
    close(file.descriptor);
    return 0;
}
