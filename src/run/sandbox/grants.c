#include "run/sandbox/grants.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* A path that is out of reach needs no rule, but one lost for want of memory would be missed. */
static void note_failure(Sandbox *sandbox)
{
    if (errno == ENOMEM || errno == EMFILE || errno == ENFILE) {
        sandbox->failure = errno;
    }
}

static const char *resolve(Sandbox *sandbox, const char *path)
{
    char real[PATH_MAX];
    if (!realpath(path, real)) {
        note_failure(sandbox);
        return NULL;
    }
    return arena_format(sandbox->arena, "%s", real);
}

static bool lies_within(const char *path, const char *folder)
{
    size_t length = text_equal(folder, "/") ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || !path[length]);
}

static void grant(Sandbox *sandbox, const char *path, Access access)
{
    for (size_t i = 0; i < sandbox->grant_count; i++) {
        if (sandbox->grants[i].access == access && text_equal(path, sandbox->grants[i].path)) {
            return;
        }
    }
    *ARENA_PUSH(sandbox->arena, sandbox->grants, sandbox->grant_count) = (Grant){path, access};
}

void sandbox_hide(Sandbox *sandbox, const char *path)
{
    const char *real = resolve(sandbox, path);
    if (real) {
        *ARENA_PUSH(sandbox->arena, sandbox->hidden, sandbox->hidden_count) = real;
    }
}

Sandbox sandbox_hiding(Arena *arena, Words paths)
{
    Sandbox sandbox = {.arena = arena};
    for (size_t i = 0; i < paths.count; i++) {
        sandbox_hide(&sandbox, paths.items[i]);
    }
    return sandbox;
}

/* By inode too: a rule on a hard link would open the file under all its names. */
bool sandbox_hides(const Sandbox *sandbox, const char *path)
{
    bool is_file = path_is_file(path);
    for (size_t i = 0; i < sandbox->hidden_count; i++) {
        if (lies_within(path, sandbox->hidden[i]) ||
            (is_file && path_same_file(path, sandbox->hidden[i]))) {
            return true;
        }
    }
    return false;
}

bool sandbox_hides_within(const Sandbox *sandbox, const char *folder)
{
    for (size_t i = 0; i < sandbox->hidden_count; i++) {
        if (lies_within(sandbox->hidden[i], folder)) {
            return true;
        }
    }
    return false;
}

typedef void Visit(Sandbox *sandbox, const char *path);

static void visit_matches(Sandbox *sandbox, const char *folder, const char *pattern, Visit *visit)
{
    DIR *listing = opendir(folder);
    if (!listing) {
        note_failure(sandbox);
        return;
    }
    for (const struct dirent *entry = NULL; (entry = readdir(listing));) {
        if (fnmatch(pattern, entry->d_name, FNM_PERIOD) == 0) {
            visit(sandbox, path_join(sandbox->arena, folder, entry->d_name));
        }
    }
    closedir(listing);
}

/* Landlock cannot deny, so a folder that holds something hidden is granted entry by entry. */
static void allow_real(Sandbox *sandbox, const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0 || S_ISLNK(status.st_mode) || sandbox_hides(sandbox, path)) {
        return;
    }
    if (sandbox_hides_within(sandbox, path)) {
        /* Python may have left a compiled copy of what is hidden. */
        sandbox_hide(sandbox, path_join(sandbox->arena, path, "__pycache__"));
        visit_matches(sandbox, path, "*", allow_real);
    } else {
        grant(sandbox, path, ACCESS_READ);
    }
}

void sandbox_allow(Sandbox *sandbox, const char *path)
{
    const char *real = resolve(sandbox, path);
    if (real) {
        allow_real(sandbox, real);
    }
}

void sandbox_allow_matches(Sandbox *sandbox, const char *folder, const char *pattern)
{
    visit_matches(sandbox, folder, pattern, sandbox_allow);
}

void sandbox_allow_own(Sandbox *sandbox, const char *path)
{
    grant(sandbox, path, ACCESS_READ);
}

void sandbox_allow_writing(Sandbox *sandbox, const char *folder)
{
    grant(sandbox, folder, ACCESS_OWN);
}

static void allow_device(Sandbox *sandbox, const char *path)
{
    grant(sandbox, path, ACCESS_DEVICE);
}

/* /proc/self must be resolved by the process that it is meant for. */
static void allow_listed(Sandbox *sandbox, const char *path)
{
    (text_starts_with(path, "/proc/") ? sandbox_allow_own : sandbox_allow)(sandbox, path);
}

static void visit_each(Sandbox *sandbox, const char *const *paths, Visit *visit)
{
    for (; paths && *paths; paths++) {
        if (strchr(*paths, '*')) {
            visit_matches(sandbox, path_folder(sandbox->arena, *paths), path_name(*paths), visit);
        } else {
            visit(sandbox, *paths);
        }
    }
}

/* An empty entry means the working folder, which is far more often a slip than a wish. */
static void allow_search_path(Sandbox *sandbox, const char *value)
{
    char *rest = value ? arena_format(sandbox->arena, "%s", value) : NULL;
    for (const char *folder = NULL; (folder = strsep(&rest, ":"));) {
        if (*folder) {
            sandbox_allow(sandbox, folder);
        }
    }
}

void grant_profile(Sandbox *sandbox, const Profile *profile)
{
    for (size_t i = 0; i < COUNT_OF(profile->base) && profile->base[i]; i++) {
        grant_profile(sandbox, profile->base[i]);
    }
    visit_each(sandbox, profile->readable, allow_listed);
    visit_each(sandbox, profile->devices, allow_device);
    for (const char *const *name = profile->searched; name && *name; name++) {
        allow_search_path(sandbox, getenv(*name));
    }
}
