/* Telling peers' formats from ours. Python reads them: see python/kernvet/formats. */
#include "problem/keys.h"

#include "base/file.h"
#include "base/text.h"

#include <string.h>

enum { MAX_DEFINITION_BYTES = 1 << 24 };

const char *find_problem_file(Arena *arena, const char *path)
{
    static const char *const names[] = {"problem.yaml", "challenge.py", "def.py", "task.yml",
                                        "definition.json"};
    if (!path_is_folder(path)) {
        return arena_format(arena, "%s", path);
    }
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *file = path_join(arena, path, names[i]);
        if (path_is_file(file)) {
            return file;
        }
    }
    return path_join(arena, path, names[0]);
}

/* JSON is YAML too, so a file of ours may have a peer's name. It then has one of our keys. */
bool is_peer_format(Arena *arena, const char *path)
{
    bool is_task = text_equal(path_name(path), "task.yml");
    if (!is_task && !text_ends_with(path, ".json")) {
        return text_ends_with(path, ".py") && path_is_file(path);
    }
    const char *text = file_read_text(arena, path, MAX_DEFINITION_BYTES, NULL, &(Error){0});
    const char *ours[] = {is_task ? "\nargs:" : "\"args\"", is_task ? "extends:" : "\"extends\""};
    return text && !strstr(text, ours[0]) && !strstr(text, ours[1]);
}

static void keep_to_timed_sizes(Problem *problem)
{
    for (size_t i = 0; i < problem->axis_names.count; i++) {
        Axis *axis = &problem->axes[i];
        axis->min = axis->max = axis->timed;
        axis->values = axis->timed_sizes = NULL;
        axis->value_count = 0;
        axis->may_be_empty = false;
    }
    problem->timed_shapes = 1;
    note_declaration(problem, "only the timed shape");
}

/* One that was given, and that only a peer's format takes; or NULL. */
static const char *flag_for_peers(const Overrides *overrides)
{
    if (overrides->sizes.count > 0) {
        return "--set";
    }
    if (overrides->similar_shapes) {
        return "--similar-shapes";
    }
    return overrides->mode ? "--mode" : NULL;
}

bool apply_shape_flags(Problem *problem, const Overrides *overrides, Error *error)
{
    const char *foreign = flag_for_peers(overrides);
    if (overrides->fixed_shapes) {
        keep_to_timed_sizes(problem);
    }
    return !foreign || error_set(error, ERROR_INPUT,
                                 "%s is for problems in peers' formats; change a problem file "
                                 "with --declare, as in --declare axes.n.timed=256",
                                 foreign);
}
