#include "run/sandbox/scratch.h"

#include "base/channel.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

/* A cache may be shared by machines and containers, whose process numbers mean nothing here. */
static const char *own_prefix(Arena *arena)
{
    struct utsname machine = {0};
    char numbering[64] = "";
    uname(&machine);
    ssize_t length = readlink("/proc/self/ns/pid", numbering, sizeof numbering - 1);
    const char *place = arena_format(arena, "%s %s", machine.nodename, length > 0 ? numbering : "");
    return arena_format(arena, "scratch-%.8s-", hash_bytes(place, strlen(place)).text);
}

/* nvcc hands the names of its temporary files to a shell. */
static const char *plain_parent(const char *parent)
{
    return text_is_plain(parent) ? parent : "/tmp";
}

const char *scratch_create(Arena *arena, const char *parent, Error *error)
{
    parent = plain_parent(parent);
    char *folder = arena_format(arena, "%s/%s%d-XXXXXX", parent, own_prefix(arena), getpid());
    if (!mkdtemp(folder)) {
        error_format(error, ERROR_RESOURCES, "cannot create a folder in %s: %s", parent,
                     strerror(errno));
        return NULL;
    }
    return folder;
}

/* An orphan stays a zombie until init gets round to it, which in a container may be never. */
static bool has_ended(pid_t process)
{
    char path[64];
    char status[512] = "";
    text_format(path, sizeof path, "/proc/%d/stat", process);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    bool is_read = file >= 0 && read(file, status, sizeof status - 1) > 0;
    descriptor_close(&file);
    const char *after_name = is_read ? strrchr(status, ')') : NULL;
    return after_name ? text_starts_with(after_name, ") Z")
                      : kill(process, 0) != 0 && errno == ESRCH;
}

void scratch_sweep(const char *parent)
{
    Arena arena = {0};
    const char *prefix = own_prefix(&arena);
    parent = plain_parent(parent);
    DIR *listing = opendir(parent);
    for (const struct dirent *entry = NULL; listing && (entry = readdir(listing));) {
        bool is_local = text_starts_with(entry->d_name, prefix);
        pid_t owner = is_local ? (pid_t)strtol(entry->d_name + strlen(prefix), NULL, 10) : 0;
        struct stat status;
        if (owner > 0 && has_ended(owner) &&
            fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            status.st_uid == geteuid()) {
            folder_remove(path_join(&arena, parent, entry->d_name));
        }
    }
    if (listing) {
        closedir(listing);
    }
    arena_free(&arena);
}
