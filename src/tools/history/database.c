#include "tools/history/database.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

enum { APPLICATION_ID = 0x6b766574 }; /* "kvet" */

/* Step N leads from version N to N + 1. A step that has been released never changes. */
static const char *const migrations[] = {
    "CREATE TABLE runs ("
    "  id INTEGER PRIMARY KEY AUTOINCREMENT, command TEXT NOT NULL, created TEXT NOT NULL,"
    "  folder TEXT NOT NULL, problem TEXT NOT NULL, flags TEXT NOT NULL, proposer TEXT NOT NULL,"
    "  identity TEXT NOT NULL, finished INTEGER NOT NULL, best INTEGER NOT NULL,"
    "  start_file TEXT NOT NULL, start_source TEXT NOT NULL, start_result TEXT, final_result TEXT);"
    "CREATE INDEX unfinished_runs ON runs (identity) WHERE NOT finished;"
    "CREATE TABLE attempts ("
    "  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, number INTEGER NOT NULL,"
    "  round INTEGER NOT NULL, outcome TEXT NOT NULL, note TEXT NOT NULL, speedup REAL,"
    "  input_tokens INTEGER NOT NULL, output_tokens INTEGER NOT NULL,"
    "  tokens_estimated INTEGER NOT NULL, seconds REAL NOT NULL,"
    "  source TEXT, reply TEXT, result TEXT, PRIMARY KEY (run, number));"
    "CREATE TABLE earlier_results ("
    "  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, number INTEGER,"
    "  result TEXT NOT NULL);"
    "CREATE TRIGGER keep_result AFTER UPDATE ON attempts"
    "  WHEN old.result IS NOT NULL AND old.result IS NOT new.result"
    "  BEGIN INSERT INTO earlier_results VALUES (old.run, old.number, old.result); END;"
    "CREATE TRIGGER keep_final_result AFTER UPDATE ON runs"
    "  WHEN old.final_result IS NOT NULL AND old.final_result IS NOT new.final_result"
    "  BEGIN INSERT INTO earlier_results VALUES (old.id, NULL, old.final_result); END;",
};

bool history_is_off(void)
{
    const char *chosen = getenv(HISTORY_VARIABLE);
    return chosen && text_equal(chosen, "off");
}

const char *history_path(Arena *arena, Error *error)
{
    const char *chosen = getenv(HISTORY_VARIABLE);
    const char *data = getenv("XDG_DATA_HOME");
    const char *home = getenv("HOME");
    if (history_is_off()) {
        error_format(error, ERROR_INPUT, "there is no history: " HISTORY_VARIABLE " is off");
        return NULL;
    }
    if (chosen && *chosen) {
        /* Absolute, or SQLite would give names such as ":memory:" a meaning of its own. */
        const char *path = path_join(arena, current_folder(arena), chosen);
        return path_is_folder(path) ? path_join(arena, path, "history.sqlite") : path;
    }
    if (data && *data == '/') {
        return path_join(arena, data, "kernvet/history.sqlite");
    }
    if (home && *home) {
        return path_join(arena, home, ".local/share/kernvet/history.sqlite");
    }
    error_format(error, ERROR_INPUT, "there is no home folder; set " HISTORY_VARIABLE);
    return NULL;
}

static bool explain(const History *history, Error *error)
{
    return error_set(error, ERROR_RESOURCES, "the history %s: %s",
                     history->path ? history->path : "in memory",
                     sqlite3_errmsg(history->connection));
}

static bool execute(History *history, const char *sql, Error *error)
{
    return sqlite3_exec(history->connection, sql, NULL, NULL, NULL) == SQLITE_OK ||
           explain(history, error);
}

bool history_query(History *history, Error *error, const HistoryQuery *query, ...)
{
    sqlite3_stmt *statement = NULL;
    int status = sqlite3_prepare_v2(history->connection, query->sql, -1, &statement, NULL);
    va_list values;
    va_start(values, query);
    for (int i = 0; status == SQLITE_OK && query->types[i]; i++) {
        switch (query->types[i]) {
        case 'i': status = sqlite3_bind_int64(statement, i + 1, va_arg(values, int64_t)); break;
        case 'd': status = sqlite3_bind_double(statement, i + 1, va_arg(values, double)); break;
        default:
            status = sqlite3_bind_text(statement, i + 1, va_arg(values, const char *), -1,
                                       SQLITE_STATIC);
            break;
        }
    }
    va_end(values);
    bool read = true;
    while (read && (status == SQLITE_OK || status == SQLITE_ROW)) {
        status = sqlite3_step(statement);
        read = status != SQLITE_ROW || !query->read || query->read(statement, query->context);
    }
    bool done = read && (status == SQLITE_DONE || explain(history, error));
    sqlite3_finalize(statement);
    return done;
}

/* Immediate, since SQLite does not wait for a lock when a reader turns into a writer. */
bool history_begin(History *history, Error *error)
{
    return execute(history, "BEGIN IMMEDIATE", error);
}

bool history_end(History *history, bool succeeded, Error *error)
{
    if (succeeded && execute(history, "COMMIT", error)) {
        return true;
    }
    execute(history, "ROLLBACK", &(Error){0});
    return false;
}

typedef struct {
    int application;
    int version;
    int objects;
} Stamp;

static bool read_stamp(sqlite3_stmt *row, void *context)
{
    *(Stamp *)context =
        (Stamp){sqlite3_column_int(row, 0), sqlite3_column_int(row, 1), sqlite3_column_int(row, 2)};
    return true;
}

static bool find_version(History *history, size_t *version, Error *error)
{
    Stamp stamp = {0};
    HistoryQuery query = {"SELECT application_id, user_version, (SELECT count(*) FROM "
                          "sqlite_master) FROM pragma_application_id, pragma_user_version",
                          "", read_stamp, &stamp};
    if (!history_query(history, error, &query)) {
        return false;
    }
    *version = (size_t)stamp.version;
    if (stamp.application != APPLICATION_ID && (stamp.objects > 0 || stamp.version != 0)) {
        return error_set(error, ERROR_INPUT, "%s is another program's database", history->path);
    }
    return *version <= COUNT_OF(migrations) ||
           error_set(error, ERROR_INPUT, "the history %s was written by a later kernvet",
                     history->path);
}

/* The version is read again under the lock: another process may have got there first. */
static bool migrate(History *history, Error *error)
{
    size_t version = 0;
    bool migrated = history_begin(history, error) && find_version(history, &version, error);
    for (; migrated && version < COUNT_OF(migrations); version++) {
        char stamp[96];
        text_format(stamp, sizeof stamp, "PRAGMA application_id = %d; PRAGMA user_version = %zu",
                    APPLICATION_ID, version + 1);
        migrated = execute(history, migrations[version], error) && execute(history, stamp, error);
    }
    return history_end(history, migrated, error);
}

static bool create_folder_of(const char *path, Error *error)
{
    Arena arena = {0};
    bool created = folder_create(path_folder(&arena, path), error);
    arena_free(&arena);
    return created;
}

/*
 * The journal is SQLite's default and not a write-ahead log, which fails where home folders are on
 * a network, and would leave attempts behind when the one file is copied to another machine.
 */
bool history_open(History *history, const char *path, int patience, Error *error)
{
    *history = (History){.path = path};
    if (path && !create_folder_of(path, error)) {
        return false;
    }
    if (sqlite3_open(path ? path : ":memory:", &history->connection) != SQLITE_OK) {
        return explain(history, error);
    }
    sqlite3_busy_timeout(history->connection, 1000 * patience);
    size_t version = 0;
    return execute(history, "PRAGMA foreign_keys = ON", error) &&
           find_version(history, &version, error) &&
           (version == COUNT_OF(migrations) || migrate(history, error));
}

void history_close(History *history)
{
    sqlite3_close(history->connection);
    if (history->claims > 0) {
        close(history->claims);
    }
    *history = (History){0};
}

/* A byte of a file beside the database for each run. Where nothing can be locked, all succeed. */
bool history_claim(History *history, int64_t run)
{
    if (history->path && history->claims == 0) {
        char path[PATH_MAX];
        text_format(path, sizeof path, "%s-claims", history->path);
        history->claims = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    }
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = run, .l_len = 1};
    return history->claims <= 0 || fcntl(history->claims, F_SETLK, &lock) == 0 ||
           (errno != EAGAIN && errno != EACCES);
}
