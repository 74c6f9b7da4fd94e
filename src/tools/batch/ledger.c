#include "tools/batch/ledger.h"

#include "base/channel.h"
#include "base/file.h"
#include "base/text.h"
#include "tools/batch/fingerprint.h"
#include "tools/batch/manifest.h"
#include "tools/batch/provenance.h"
#include "tools/report/fields.h"
#include "tools/report/stated.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

static const char line_start[] = "{\"id\":";

static void count_under(json_t *counts, const char *name)
{
    json_object_set_new(counts, name,
                        json_integer(json_integer_value(json_object_get(counts, name)) + 1));
}

/* A new reference to its fingerprint, or else its provenance; or to true, for a line that the user
 * wrote, which stands for any job. */
static json_t *identity_of(const json_t *line)
{
    json_t *fingerprint = json_object_get(line, "job_sha256");
    if (fingerprint) {
        return json_incref(fingerprint);
    }
    return json_object_get(line, "schema") ? provenance_of(line) : json_true();
}

static void note(Ledger *ledger, const json_t *line)
{
    static const double thresholds[] = FAST_THRESHOLDS;
    Tally *tally = &ledger->tally;
    json_t *identity = identity_of(line);
    id_set_add(ledger->done, json_object_get(line, "id"), identity);
    json_decref(identity);
    tally->lines++;
    if (field_is(line, "verdict", "rejected")) {
        count_under(tally->rejected, field_text(line, "failure.check"));
    } else if (!field_is(line, "verdict", "accepted")) {
        count_under(tally->undecided,
                    field(line, "error") ? "error" : field_text(line, "undecided.cause"));
    } else {
        ShapeReach least = REACHED_NONE;
        if (stated_least_reach(line, &least)) {
            tally->reached[least]++;
        }
        tally->accepted++;
        tally->timed += field(line, "speed.speedup") != NULL;
        for (size_t i = 0; field_is(line, "speed.decision", "faster") && i < COUNT_OF(thresholds);
             i++) {
            tally->fast[i] += field_number(line, "speed.speedup") > thresholds[i];
        }
    }
}

static bool cannot(const Ledger *ledger, ErrorKind kind, const char *verb, Error *error)
{
    return error_set(error, kind, "cannot %s %s: %s", verb, ledger->path, strerror(errno));
}

/* Only a last line that we began and did not finish is dropped. Anything else odd is not ours. */
static bool read_line(Ledger *ledger, const char *text, size_t size, off_t start, Error *error)
{
    bool is_ended = text[size - 1] == '\n';
    json_t *line = json_loadb(text, size, 0, NULL);
    bool is_result = json_object_get(line, "id") && json_object_get(line, "verdict");
    bool is_torn =
        !line && !is_ended && strncmp(text, line_start, MIN(size, strlen(line_start))) == 0;
    if (is_result) {
        note(ledger, line);
    }
    json_decref(line);
    if (!is_result && !is_torn) {
        return strspn(text, " \r\n") == size ||
               error_set(error, ERROR_INPUT,
                         "%s has a line that is no result of a batch; give --out another file",
                         ledger->path);
    }
    return is_ended ||
           (is_torn ? ftruncate(ledger->file, start) == 0 : write(ledger->file, "\n", 1) == 1) ||
           cannot(ledger, ERROR_RESOURCES, "mend", error);
}

static bool read_lines(Ledger *ledger, Error *error)
{
    FILE *file = fopen(ledger->path, "re");
    char *text = NULL;
    size_t room = 0;
    bool read = file || cannot(ledger, ERROR_INPUT, "read", error);
    off_t start = 0;
    for (ssize_t size = 0; read && (size = getline(&text, &room, file)) > 0; start += size) {
        read = read_line(ledger, text, (size_t)size, start, error);
    }
    free(text);
    if (file) {
        fclose(file);
    }
    return read;
}

static void forget_lines(Ledger *ledger)
{
    json_decref(ledger->done);
    json_decref(ledger->tally.rejected);
    json_decref(ledger->tally.undecided);
}

static void start_counting(Ledger *ledger)
{
    ledger->done = json_object();
    ledger->tally = (Tally){.rejected = json_object(), .undecided = json_object()};
}

static int open_to_append(const char *path)
{
    return open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
}

bool ledger_open(Ledger *ledger, const char *path, Error *error)
{
    *ledger = (Ledger){.path = path, .file = open_to_append(path)};
    start_counting(ledger);
    if (ledger->file < 0) {
        return cannot(ledger, ERROR_INPUT, "write to", error);
    }
    /* Some network file systems have no locks, which is no reason to stop. */
    if (flock(ledger->file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        return error_set(error, ERROR_INPUT,
                         "another batch is writing to %s; give each shard its own --out", path);
    }
    return !path_is_file(path) || read_lines(ledger, error);
}

bool ledger_stands_for(const Ledger *ledger, const Job *job)
{
    const json_t *identity = id_set_get(ledger->done, job->id);
    if (json_is_object(identity)) {
        return provenance_matches(identity, job);
    }
    Hash fingerprint = job_fingerprint(job);
    return json_is_true(identity) || field_is(identity, "", fingerprint.text);
}

static bool sort_lines(Ledger *ledger, const json_t *ids, int kept, int aside)
{
    FILE *file = fopen(ledger->path, "re");
    char *text = NULL;
    size_t room = 0;
    bool sorted = file != NULL;
    for (ssize_t size = 0; sorted && (size = getline(&text, &room, file)) > 0;) {
        json_t *line = json_loadb(text, (size_t)size, 0, NULL);
        bool is_stale = line && id_set_get(ids, json_object_get(line, "id"));
        sorted = write(is_stale ? aside : kept, text, (size_t)size) == size;
        ledger->replaced += is_stale;
        json_decref(line);
    }
    free(text);
    if (file) {
        sorted &= !ferror(file);
        fclose(file);
    }
    return sorted;
}

/* The new file is locked before it takes the name, and a kill leaves one file or the other whole.
 */
bool ledger_set_aside(Ledger *ledger, const json_t *ids, Error *error)
{
    char real[PATH_MAX];
    struct stat status;
    if (!realpath(ledger->path, real) || stat(real, &status) != 0) {
        return cannot(ledger, ERROR_RESOURCES, "find", error);
    }
    Arena arena = {0};
    const char *partial = arena_format(&arena, "%s.partial", real);
    unlink(partial);
    int kept = open_to_append(partial);
    int aside = open_to_append(arena_format(&arena, "%s" REPLACED_SUFFIX, ledger->path));
    flock(kept, LOCK_EX | LOCK_NB);
    fchmod(kept, status.st_mode);
    bool moved = (kept >= 0 && aside >= 0 && sort_lines(ledger, ids, kept, aside) &&
                  fsync(kept) == 0 && rename(partial, real) == 0) ||
                 cannot(ledger, ERROR_RESOURCES, "take outdated lines out of", error);
    arena_free(&arena);
    descriptor_close(&aside);
    descriptor_close(&ledger->file);
    ledger->file = kept;
    if (!moved) {
        return false;
    }
    forget_lines(ledger);
    start_counting(ledger);
    return read_lines(ledger, error);
}

bool ledger_add(Ledger *ledger, json_t *id, const Hash *fingerprint, json_t *result, Error *error)
{
    json_t *line = json_pack("{s:O, s:s}", "id", id, "job_sha256", fingerprint->text);
    json_object_update_missing(line, result);
    char *text = json_dumps(line, JSON_COMPACT | JSON_REAL_PRECISION(15));
    bool written = (text && dprintf(ledger->file, "%s\n", text) > 0) ||
                   cannot(ledger, ERROR_RESOURCES, "write to", error);
    note(ledger, line);
    free(text);
    json_decref(line);
    return written;
}

void ledger_close(Ledger *ledger)
{
    if (ledger->done && ledger->file >= 0) {
        close(ledger->file);
    }
    forget_lines(ledger);
}
