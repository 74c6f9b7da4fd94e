#include "run/sandbox/usage.h"

#include "base/stopwatch.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

/* Even an empty file takes an inode, and time to remove. */
enum { BLOCK_BYTES = 512, ENTRY_BYTES = 1 << 16, MAX_DEPTH = 8, STATUS_BYTES = 8192 };

static uint64_t field(const char *status, const char *name)
{
    const char *line = strstr(status, name);
    return line ? strtoull(line + strlen(name), NULL, 10) : 0;
}

/*
 * Of a file in memory. gVisor counts holes too, and so may say more than the machine has; what the
 * process has touched of such a file is among its resident pages.
 */
static uint64_t file_bytes(int descriptor)
{
    struct stat status;
    struct sysinfo machine;
    if (fstat(descriptor, &status) != 0 || sysinfo(&machine) != 0) {
        return 0;
    }
    uint64_t bytes = (uint64_t)status.st_blocks * BLOCK_BYTES;
    return bytes <= (uint64_t)(machine.totalram + machine.totalswap) * machine.mem_unit ? bytes : 0;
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

static void read_status(pid_t id, char status[STATUS_BYTES])
{
    char path[64];
    text_format(path, sizeof path, "/proc/%d/status", id);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, status, STATUS_BYTES - 1);
    status[MAX(length, 0)] = '\0';
    if (file >= 0) {
        close(file);
    }
}

/* gVisor gives only the sum of all resident pages. */
static uint64_t private_bytes(const char *status)
{
    const char *resident = strstr(status, "\nRssAnon:") ? "\nRssAnon:" : "\nVmRSS:";
    return 1024 * (field(status, resident) + field(status, "\nVmPTE:"));
}

typedef struct {
    Usage *usage;
    pid_t leader;
} Descendants;

static void add_descendant(void *context, pid_t member)
{
    const Descendants *descendants = context;
    if (member != descendants->leader) {
        char status[STATUS_BYTES];
        read_status(member, status);
        descendants->usage->bytes += private_bytes(status);
        descendants->usage->threads += field(status, "\nThreads:");
    }
}

/* By their group, which they cannot leave: an orphan has no parent to be found through. */
void usage_add_descendants(Usage *usage, pid_t leader)
{
    group_visit(leader, add_descendant, &(Descendants){usage, leader});
}

void usage_add_folder(Usage *usage, const char *folder)
{
    usage->bytes += folder_bytes(AT_FDCWD, folder, 0);
}

Usage usage_measure(const Process *process, const char *scratch, const int *shared, size_t count)
{
    char status[STATUS_BYTES];
    read_status(process->id, status);
    uint64_t in_files = 0;
    for (size_t i = 0; i < count; i++) {
        in_files += file_bytes(shared[i]);
    }
    uint64_t mapped = 1024 * field(status, "\nRssShmem:");
    return (Usage){private_bytes(status) + MAX(mapped, in_files) + file_bytes(process->log) +
                       folder_bytes(AT_FDCWD, scratch, 0),
                   field(status, "\nThreads:")};
}
