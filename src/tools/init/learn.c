#include "tools/init/learn.h"

#include "base/file.h"
#include "base/text.h"
#include "contract/gpu_model.h"
#include "run/sandbox/includes.h"

enum { HOPPER = 90 };

static void note_trouble(Prober *prober, const char *consequence)
{
    Error *trouble = &prober->trouble;
    text_sanitize(trouble->message, sizeof trouble->message);
    text_sanitize(trouble->file, sizeof trouble->file);
    const char *place =
        trouble->line > 0
            ? arena_format(prober->arena, "%s:%d: ", path_name(trouble->file), trouble->line)
            : "";
    words_add(prober->arena, &prober->draft->notes,
              arena_format(prober->arena, "%s: %s%s", consequence, place, trouble->message));
}

static bool learn_on(Prober *prober, const char *source, int architecture)
{
    bool has_run = prober_open(prober, source, architecture) && learn_sizes(prober);
    if (has_run && learn_limits(prober)) {
        learn_order(prober);
    } else if (has_run) {
        note_trouble(prober, "It fails with these sizes");
    }
    prober_close(prober);
    return has_run;
}

void draft_learn(Draft *draft, Arena *arena, const char *source, int architecture,
                 Listener listener)
{
    Prober first = {.arena = arena, .draft = draft, .listener = listener};
    Prober second = first;
    if (learn_on(&first, source, architecture ? architecture : DEFAULT_ARCHITECTURE)) {
        draft->architecture = architecture;
    } else if (!architecture && learn_on(&second, source, HOPPER)) {
        draft->architecture = HOPPER;
    } else {
        note_trouble(architecture ? &first : &second, "It could not be run, so all this is read");
        if (path_is_header(source) && first.has_no_code) {
            words_add(arena, &draft->notes,
                      "If this header needs others before it, draft from a .cu file that includes "
                      "them and it.");
        }
    }
}
