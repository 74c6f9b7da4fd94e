/* A plain verification, as a run of one attempt. */
#include "tools/history/history.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* The verdict is out already, so a history that stays locked is not waited for long. */
enum { PATIENCE_SECONDS = 10, MAX_SOURCE_BYTES = 1 << 26 };

/* NULL if the file is no longer what was judged. */
static const char *judged_source(Arena *arena, const json_t *result)
{
    const char *hash = field_text(result, "provenance.source_sha256");
    const char *text =
        file_read(arena, field_text(result, "candidate"), MAX_SOURCE_BYTES, NULL, &(Error){0});
    return text && (!*hash || text_equal(hash, hash_bytes(text, strlen(text)).text)) ? text : NULL;
}

static Attempt attempt_of(Arena *arena, const json_t *result)
{
    AttemptOutcome outcome = ATTEMPT_UNDECIDED;
    if (field_is(result, "verdict", "accepted")) {
        outcome = ATTEMPT_VERIFIED;
    } else if (field_is(result, "verdict", "rejected")) {
        outcome = ATTEMPT_REJECTED;
    }
    return (Attempt){.round = 1,
                     .outcome = outcome,
                     .note = record_summary(arena, result),
                     .source = judged_source(arena, result)};
}

static bool save(Arena *arena, const json_t *result, Attempt *attempt, Error *error)
{
    RunRecord run = {.command = "verify",
                     .folder = current_folder(arena),
                     .problem = field_text(result, "problem"),
                     .flags = "",
                     .proposer = "",
                     .identity = "",
                     .start_file = field_text(result, "candidate"),
                     .start_source = attempt->source ? attempt->source : "",
                     .finished = true,
                     .attempts = attempt,
                     .attempt_count = 1};
    History history = {0};
    const char *path = history_path(arena, error);
    bool saved = path && history_open(&history, path, PATIENCE_SECONDS, error) &&
                 history_begin(&history, error) &&
                 history_end(&history,
                             history_save_run(&history, arena, &run, error) &&
                                 history_save_attempt(&history, &run, 1, error),
                             error);
    history_close(&history);
    return saved;
}

bool history_add_verification(char *result, Error *error)
{
    json_t *root = result ? json_loads(result, 0, NULL) : NULL;
    Arena arena = {0};
    Attempt attempt = attempt_of(&arena, root);
    attempt.result = result;
    bool saved = root ? save(&arena, root, &attempt, error)
                      : error_set(error, ERROR_RESOURCES, "out of memory");
    arena_free(&arena);
    json_decref(root);
    free(result);
    return saved;
}
