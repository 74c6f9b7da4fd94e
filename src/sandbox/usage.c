#include "sandbox/usage.h"

#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* Even an empty file takes an inode, and time to remove. */
enum { BLOCK_BYTES = 512, ENTRY_BYTES = 1 << 16, MAX_DEPTH = 8 };

static uint64_t field(const char *status, const char *name)
{
    const char *line = strstr(status, name);
    return line ? strtoull(line + strlen(name), NULL, 10) : 0;
}

static uint64_t file_bytes(int descriptor)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 ? (uint64_t)status.st_blocks * BLOCK_BYTES : 0;
}

static uint64_t folder_bytes(int parent, const char *name, unsigned depth)
{
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = folder < 0 ? NULL : fdopendir(folder);
    uint64_t bytes = 0;
    for (const struct dirent *entry = NULL; listing && (entry = readdir(listing));) {
        struct stat status;
        if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, "..") ||
            fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
            continue;
        }
        bytes += ENTRY_BYTES + (uint64_t)status.st_blocks * BLOCK_BYTES;
        if (S_ISDIR(status.st_mode) && depth < MAX_DEPTH) {
            bytes += folder_bytes(folder, entry->d_name, depth + 1);
        }
    }
    if (listing) {
        closedir(listing);
    } else if (folder >= 0) {
        close(folder);
    }
    return bytes;
}

Usage usage_measure(const Process *process, const char *scratch, const int *shared, size_t count)
{
    char path[64];
    char status[8192] = "";
    text_format(path, sizeof path, "/proc/%d/status", process->id);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        ssize_t length = read(file, status, sizeof status - 1);
        status[MAX(length, 0)] = '\0';
        close(file);
    }
    uint64_t in_files = 0;
    for (size_t i = 0; i < count; i++) {
        in_files += file_bytes(shared[i]);
    }
    uint64_t private = 1024 * (field(status, "\nRssAnon:") + field(status, "\nVmPTE:"));
    uint64_t mapped = 1024 * field(status, "\nRssShmem:");
    return (Usage){private + MAX(mapped, in_files) + file_bytes(process->log) +
                       folder_bytes(AT_FDCWD, scratch, 0),
                   field(status, "\nThreads:")};
}
