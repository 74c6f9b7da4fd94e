#include "tensor/formats.h"

#include "base/file.h"

#include <inttypes.h>

char *stored_read_header(StoredFile *file, uint64_t offset, uint64_t size, uint64_t limit,
                         Error *error)
{
    if (size > limit) {
        error_format(error, ERROR_INPUT, "the header is larger than the limit of %" PRIu64 " bytes",
                     limit);
        return NULL;
    }
    char *header = offset + size <= file->size ? arena_allocate(&file->arena, size + 1) : NULL;
    if (!header || !file_read_at(file->descriptor, header, size, offset)) {
        error_format(error, ERROR_INPUT, "the file is truncated: it ends inside its header");
        return NULL;
    }
    return header;
}

bool stored_add_extent(StoredTensor *stored, uint64_t extent, Error *error)
{
    if (stored->layout.rank == TENSOR_MAX_RANK) {
        return error_set(error, ERROR_INPUT, "a tensor may have at most %d sizes", TENSOR_MAX_RANK);
    }
    stored->layout.extent[stored->layout.rank++] = extent;
    return true;
}

uint64_t stored_bytes(const StoredTensor *stored)
{
    uint64_t bytes = type_info(stored->layout.type)->size;
    for (int i = 0; i < stored->layout.rank; i++) {
        if (__builtin_mul_overflow(bytes, stored->layout.extent[i], &bytes)) {
            return UINT64_MAX;
        }
    }
    if (type_is_packed(stored->layout.type)) {
        return bytes % 2 == 0 ? bytes / 2 : UINT64_MAX;
    }
    return bytes;
}
