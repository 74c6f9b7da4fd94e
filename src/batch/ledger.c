#include "batch/ledger.h"

#include "base/file.h"
#include "base/text.h"
#include "batch/manifest.h"
#include "report/fields.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <unistd.h>

static const char line_start[] = "{\"id\":";

static void count_under(json_t *counts, const char *name)
{
    json_object_set_new(counts, name,
                        json_integer(json_integer_value(json_object_get(counts, name)) + 1));
}

static void note(Ledger *ledger, const json_t *line)
{
    static const double thresholds[] = FAST_THRESHOLDS;
    Tally *tally = &ledger->tally;
    id_set_add(ledger->done, json_object_get(line, "id"));
    tally->lines++;
    if (field_is(line, "verdict", "rejected")) {
        count_under(tally->rejected, field_text(line, "failure.check"));
    } else if (!field_is(line, "verdict", "accepted")) {
        count_under(tally->undecided,
                    field(line, "error") ? "error" : field_text(line, "undecided.cause"));
    } else {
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

bool ledger_open(Ledger *ledger, const char *path, Error *error)
{
    *ledger = (Ledger){path,
                       open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666),
                       json_object(),
                       {.rejected = json_object(), .undecided = json_object()}};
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

bool ledger_add(Ledger *ledger, json_t *id, json_t *result, Error *error)
{
    json_t *line = json_pack("{s:O}", "id", id);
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
    json_decref(ledger->done);
    json_decref(ledger->tally.rejected);
    json_decref(ledger->tally.undecided);
}
