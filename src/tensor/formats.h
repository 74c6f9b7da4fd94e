/* What the readers of each file format share with stored.c. Their errors do not name the file. */
#ifndef KERNVET_TENSOR_FORMATS_H
#define KERNVET_TENSOR_FORMATS_H

#include "base/arena.h"
#include "tensor/tensor.h"

#define NPY_MAGIC "\x93NUMPY"

typedef struct {
    Arena arena;
    int descriptor;
    uint64_t size;
    char start[64]; /* the first bytes, then zeros */
} StoredFile;

/* Where and how a file holds a tensor. */
typedef struct {
    Tensor layout; /* type, rank and extents */
    uint64_t offset;
    bool big_endian;
    bool column_major;
} StoredTensor;

bool npy_locate(StoredFile *file, StoredTensor *stored, Error *error);
bool safetensors_locate(StoredFile *file, const char *name, StoredTensor *stored, Error *error);

/* A terminated copy, in the file's arena, of a header that may have `limit` bytes; or NULL. */
char *stored_read_header(StoredFile *file, uint64_t offset, uint64_t size, uint64_t limit,
                         Error *error);

bool stored_add_extent(StoredTensor *stored, uint64_t extent, Error *error);

/* What the layout needs, or UINT64_MAX if that overflows. */
uint64_t stored_bytes(const StoredTensor *stored);

#endif
