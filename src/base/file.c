#include "base/file.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char *read_open_file(Arena *arena, int descriptor, size_t limit, size_t *size)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0) {
        return NULL;
    }
    if (!S_ISREG(status.st_mode)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
        return NULL;
    }
    if ((size_t)status.st_size > limit) {
        errno = EFBIG;
        return NULL;
    }
    *size = (size_t)status.st_size;
    char *bytes = arena_allocate(arena, *size + 1);
    return file_read_at(descriptor, bytes, *size, 0) ? bytes : NULL;
}

char *file_read(Arena *arena, const char *path, size_t limit, size_t *size, Error *error)
{
    size_t unused = 0;
    size = size ? size : &unused;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    char *bytes = descriptor < 0 ? NULL : read_open_file(arena, descriptor, limit, size);
    if (!bytes && errno == EFBIG) {
        error_format(error, ERROR_INPUT, "%s is larger than the limit of %zu bytes", path, limit);
    } else if (!bytes) {
        bool is_passing = errno == EMFILE || errno == ENFILE || errno == ENOMEM;
        error_format(error, is_passing ? ERROR_RESOURCES : ERROR_INPUT, "cannot read %s: %s", path,
                     strerror(errno));
    }
    if (descriptor >= 0) {
        close(descriptor);
    }
    return bytes;
}

char *file_read_text(Arena *arena, const char *path, size_t limit, size_t *size, Error *error)
{
    size_t unused = 0;
    size = size ? size : &unused;
    const char *bytes = file_read(arena, path, limit, size, error);
    return bytes ? text_decode(arena, bytes, size) : NULL;
}

static bool write_in_place(const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "we");
    if (!file) {
        return false;
    }
    bool written = fwrite(bytes, 1, size, file) == size;
    return fclose(file) == 0 && written;
}

static bool write_and_rename(const char *path, const void *bytes, size_t size)
{
    char temporary[PATH_MAX];
    text_format(temporary, sizeof temporary, "%s.%d.partial", path, getpid());
    if (write_in_place(temporary, bytes, size) && rename(temporary, path) == 0) {
        return true;
    }
    int cause = errno;
    unlink(temporary);
    errno = cause;
    return false;
}

bool file_write(const char *path, const void *bytes, size_t size, Error *error)
{
    /* Renaming over a link, a pipe or a device would replace it rather than write to it. */
    struct stat status;
    bool special = lstat(path, &status) == 0 && !S_ISREG(status.st_mode);
    return (special ? write_in_place : write_and_rename)(path, bytes, size) ||
           error_set(error, ERROR_RESOURCES, "cannot write %s: %s", path, strerror(errno));
}

bool file_line(const char *path, int number, char *line, size_t size)
{
    Arena arena = {0};
    Error ignored;
    char *at = number > 0 ? file_read_text(&arena, path, 1U << 26, NULL, &ignored) : NULL;
    for (int i = 1; at && i < number; i++) {
        at = strchr(at, '\n');
        at = at ? at + 1 : NULL;
    }
    if (at) {
        at[strcspn(at, "\r\n")] = '\0';
        text_copy(line, size, at);
        text_sanitize(line, size);
    }
    arena_free(&arena);
    return at != NULL;
}

bool file_is_utf16(const char *path)
{
    unsigned char start[2];
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) {
        return false;
    }
    bool is_read = file_read_at(descriptor, start, sizeof start, 0);
    close(descriptor);
    return is_read && (!start[0] || !start[1] || (start[0] >= 0xfe && start[1] >= 0xfe));
}

bool file_read_at(int descriptor, void *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t moved =
            pread(descriptor, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (moved <= 0) {
            return false;
        }
        done += (size_t)moved;
    }
    return true;
}

bool file_write_at(int descriptor, const void *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t moved =
            pwrite(descriptor, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (moved <= 0) {
            return false;
        }
        done += (size_t)moved;
    }
    return true;
}

bool path_is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool path_is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool path_same_file(const char *left, const char *right)
{
    struct stat first;
    struct stat second;
    return stat(left, &first) == 0 && stat(right, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_folder(Arena *arena, const char *path)
{
    size_t length = (size_t)(path_name(path) - path);
    if (length == 0) {
        return arena_format(arena, ".");
    }
    return arena_copy_text(arena, path, length > 1 ? length - 1 : length);
}

char *path_join(Arena *arena, const char *folder, const char *path)
{
    if (path[0] == '/' || text_equal(folder, ".")) {
        return arena_format(arena, "%s", path);
    }
    return arena_format(arena, "%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/", path);
}

char *current_folder(Arena *arena)
{
    char folder[PATH_MAX];
    return arena_format(arena, "%s", getcwd(folder, sizeof folder) ? folder : ".");
}

char *path_find_program(Arena *arena, const char *name)
{
    if (strchr(name, '/')) {
        return access(name, X_OK) == 0 ? arena_format(arena, "%s", name) : NULL;
    }
    const char *folders = getenv("PATH");
    while (folders && *folders) {
        size_t length = strcspn(folders, ":");
        char *path = arena_format(arena, "%.*s/%s", (int)length, folders, name);
        if (length > 0 && path_is_file(path) && access(path, X_OK) == 0) {
            return path;
        }
        folders += length + (folders[length] == ':');
    }
    return NULL;
}

char *path_beside_program(Arena *arena, const char *relative)
{
    char program[PATH_MAX] = "";
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0) {
        program[0] = '\0';
    }
    return path_join(arena, path_folder(arena, program), relative);
}

bool folder_create(const char *path, Error *error)
{
    char partial[PATH_MAX];
    text_format(partial, sizeof partial, "%s/", path);
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(partial, 0700) != 0 && errno != EEXIST) {
            return error_set(error, ERROR_RESOURCES, "cannot create the folder %s: %s", partial,
                             strerror(errno));
        }
        *slash = '/';
    }
    return true;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    remove(path);
    return 0;
}

void folder_remove(const char *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}
