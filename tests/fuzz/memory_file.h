/* Gives a fuzzer's input a path, for code that reads files. */
#ifndef KERNVET_FUZZ_MEMORY_FILE_H
#define KERNVET_FUZZ_MEMORY_FILE_H

#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
    int descriptor; /* the caller closes it */
    char path[32];
} MemoryFile;

static inline MemoryFile memory_file_open(const void *bytes, size_t size)
{
    MemoryFile file = {.descriptor = memfd_create("input", 0)};
    if (file.descriptor < 0 || !file_write_at(file.descriptor, bytes, size, 0)) {
        abort();
    }
    text_format(file.path, sizeof file.path, "/proc/self/fd/%d", file.descriptor);
    return file;
}

#endif
