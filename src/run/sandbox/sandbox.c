#include "run/sandbox/sandbox.h"

#include "base/words.h"
#include "run/sandbox/birth.h"
#include "run/sandbox/grants.h"
#include "run/sandbox/scratch.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static void keep_variables(Arena *arena, Words *environment, const char *const *names)
{
    for (; names && *names; names++) {
        const char *pattern = arena_format(arena, "%s=*", *names);
        for (char **setting = environ; *setting; setting++) {
            if (fnmatch(pattern, *setting, 0) == 0) {
                words_add(arena, environment, *setting);
            }
        }
    }
}

static void add_profile(Arena *arena, Words *environment, const Profile *profile)
{
    for (const char *const *setting = profile->settings; setting && *setting; setting++) {
        words_add(arena, environment, *setting);
    }
    keep_variables(arena, environment, profile->variables);
    for (size_t i = 0; i < COUNT_OF(profile->base) && profile->base[i]; i++) {
        add_profile(arena, environment, profile->base[i]);
    }
}

static const char *const *make_environment(const Sandbox *sandbox, const char *const *settings)
{
    Arena *arena = sandbox->arena;
    Words environment = {0};
    for (; settings && *settings; settings++) {
        words_add(arena, &environment, *settings);
    }
    static const char *const folders[] = {"HOME", "TMPDIR"};
    for (size_t i = 0; sandbox->scratch && i < COUNT_OF(folders); i++) {
        words_add(arena, &environment, arena_format(arena, "%s=%s", folders[i], sandbox->scratch));
    }
    add_profile(arena, &environment, &profile_common);
    add_profile(arena, &environment, sandbox->profile);
    return words_finish(arena, &environment);
}

bool sandbox_make_scratch(Sandbox *sandbox, const char *parent, Error *error)
{
    const char *scratch = scratch_create(sandbox->arena, parent, error);
    if (!scratch) {
        return false;
    }
    sandbox->scratch = scratch;
    *ARENA_PUSH(sandbox->arena, sandbox->grants, sandbox->grant_count) =
        (Grant){scratch, sandbox->profile->scratch};
    return true;
}

bool sandbox_start(Sandbox *sandbox, Process *process, const ProcessOptions *options, Error *error)
{
    ProcessOptions confined = *options;
    confined.environment = make_environment(sandbox, options->environment);
    if (sandbox->disabled) {
        return process_start(process, &confined, error);
    }
    sandbox_allow_own(sandbox, options->arguments[0]);
    grant_profile(sandbox, &profile_common);
    grant_profile(sandbox, sandbox->profile);
    if (SANITIZED) {
        sandbox_allow_own(sandbox, "/proc/self");
    }
    if (sandbox->failure) {
        return error_set(error, ERROR_RESOURCES, "cannot prepare the sandbox: %s",
                         strerror(sandbox->failure));
    }
    /* Even without Landlock, our memory and environment are then closed to the child. */
    prctl(PR_SET_DUMPABLE, 0);
    const Profile *profile = sandbox->profile;
    Confinement confinement = {.status = sandbox_probe(),
                               .calls = profile->calls,
                               .memory_limit = sandbox->memory_limit,
                               .cpu_seconds = sandbox->cpu_seconds,
                               .reserves_addresses = profile->reserves_addresses,
                               .folder = profile->starts_in_scratch ? sandbox->scratch : NULL,
                               .grants = sandbox->grants,
                               .grant_count = sandbox->grant_count};
    confined.confine = confinement_apply;
    confined.confinement = &confinement;
    return (sandbox->has_nursery &&
            birth_request(sandbox->nursery, process, &confined, &confinement)) ||
           process_start(process, &confined, error);
}

static bool enter_folder(const void *folder)
{
    return chdir(folder) == 0;
}

bool sandbox_start_nursery(Arena *arena, const Profile *profile, const char *folder,
                           Process *process, const ProcessOptions *options)
{
    ProcessOptions bare = *options;
    Sandbox homeless = {.arena = arena, .profile = profile, .scratch = "/nonexistent"};
    bare.environment = make_environment(&homeless, options->environment);
    bare.confine = enter_folder;
    bare.confinement = folder;
    return process_start(process, &bare, &(Error){0});
}
