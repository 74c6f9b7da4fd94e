#include "judge/timing/lock.h"

#include "base/channel.h"
#include "base/clock.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 1800, RETRY_MICROSECONDS = 20000, READABLE_BY_ALL = 0444 };

/* The file may be another user's, and in a sticky folder O_CREAT is refused for those. */
static int open_shared(const char *path)
{
    int flags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    int file = open(path, flags | O_CREAT | O_EXCL, READABLE_BY_ALL);
    if (file >= 0) {
        fchmod(file, READABLE_BY_ALL); /* whatever the umask */
    }
    return file < 0 && errno == EEXIST ? open(path, flags) : file;
}

/* Returns the locked file, or -1. Not in TMPDIR, which differs from one job to the next. */
static int take(const Target *target, const char *suffix, int mode, Error *error)
{
    const char *folder = getenv("KERNVET_LOCKS");
    char path[PATH_MAX];
    text_format(path, sizeof path, "%s/kernvet-%s.%s", folder && *folder ? folder : "/tmp",
                target->uuid, suffix);
    double deadline = clock_seconds() + PATIENCE_SECONDS;
    int file = open_shared(path);
    while (file >= 0 && flock(file, mode | LOCK_NB) != 0) {
        int cause = errno;
        if (cause != EWOULDBLOCK || clock_seconds() > deadline) {
            descriptor_close(&file);
        } else {
            usleep(RETRY_MICROSECONDS);
        }
        errno = cause;
    }
    if (file < 0) {
        error_format(error, ERROR_RESOURCES, "cannot lock the device through %s: %s", path,
                     errno == EWOULDBLOCK ? "another run has kept it for half an hour"
                                          : strerror(errno));
    }
    return file;
}

/* Whoever waits holds the queue, so that a stream of gates cannot keep timing out for ever. */
bool device_lock(DeviceLock *lock, const Target *target, bool alone, Error *error)
{
    device_unlock(lock);
    if (target->kind != DEVICE_CUDA && target->kind != DEVICE_OPENCL) {
        return true;
    }
    int queue = take(target, "queue", LOCK_EX, error);
    lock->file = queue < 0 ? -1 : take(target, "lock", alone ? LOCK_EX : LOCK_SH, error);
    lock->held = lock->file >= 0;
    descriptor_close(&queue);
    return lock->held;
}

void device_unlock(DeviceLock *lock)
{
    if (lock->held) {
        close(lock->file);
    }
    lock->held = false;
}
