#include "tools/history/history.h"

#include "base/text.h"

#include <inttypes.h>
#include <sqlite3.h>
#include <time.h>

static const char *time_now(Arena *arena)
{
    char text[32];
    struct tm parts;
    time_t now = time(NULL);
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &parts));
    return arena_format(arena, "%s", text);
}

static bool insert_run(History *history, Arena *arena, RunRecord *run, Error *error)
{
    HistoryQuery query = {.sql = "INSERT INTO runs (command, created, folder, problem, flags, "
                                 "proposer, identity, finished, best, start_file, start_source, "
                                 "start_result) VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0, ?, ?, ?)",
                          .types = "tttttttittt"};
    run->created = time_now(arena);
    bool saved =
        history_query(history, error, &query, run->command, run->created, run->folder, run->problem,
                      run->flags, run->proposer, run->identity, (int64_t)run->finished,
                      run->start_file, run->start_source, run->start_result);
    run->id = saved ? sqlite3_last_insert_rowid(history->connection) : 0;
    return saved;
}

bool history_save_run(History *history, Arena *arena, RunRecord *run, Error *error)
{
    HistoryQuery query = {.sql = "UPDATE runs SET folder = ?, problem = ?, start_file = ?, "
                                 "flags = ?, proposer = ?, finished = ?, best = ?, "
                                 "start_result = ?, final_result = ? WHERE id = ?",
                          .types = "tttttiitti"};
    return run->id == 0
               ? insert_run(history, arena, run, error)
               : history_query(history, error, &query, run->folder, run->problem, run->start_file,
                               run->flags, run->proposer, (int64_t)run->finished,
                               (int64_t)run->best, run->start_result, run->final_result, run->id);
}

bool history_save_attempt(History *history, const RunRecord *run, size_t number, Error *error)
{
    const Attempt *attempt = &run->attempts[number - 1];
    HistoryQuery query = {
        .sql = "INSERT INTO attempts (run, number, round, outcome, note, speedup, input_tokens, "
               "output_tokens, tokens_estimated, seconds, source, reply, result) "
               "VALUES (?, ?, ?, ?, ?, nullif(?, 0), ?, ?, ?, ?, ?, ?, ?) "
               "ON CONFLICT (run, number) DO UPDATE SET outcome = excluded.outcome, "
               "note = excluded.note, speedup = excluded.speedup, seconds = excluded.seconds, "
               "result = excluded.result",
        .types = "iiittdiiidttt"};
    return history_query(history, error, &query, run->id, (int64_t)number, (int64_t)attempt->round,
                         attempt_outcome_name(attempt->outcome), attempt->note, attempt->speedup,
                         attempt->input_tokens, attempt->output_tokens,
                         (int64_t)attempt->tokens_estimated, attempt->seconds, attempt->source,
                         attempt->reply, attempt->result);
}

/* Hands out the columns of a row from left to right. */
typedef struct {
    Arena *arena;
    sqlite3_stmt *row;
    int column;
} Cursor;

static const char *next_text(Cursor *cursor)
{
    const unsigned char *text = sqlite3_column_text(cursor->row, cursor->column++);
    return text ? arena_format(cursor->arena, "%s", text) : NULL;
}

static int64_t next_integer(Cursor *cursor)
{
    return sqlite3_column_int64(cursor->row, cursor->column++);
}

static double next_real(Cursor *cursor)
{
    return sqlite3_column_double(cursor->row, cursor->column++);
}

typedef struct {
    Arena *arena;
    RunRecord *run;
    RunSummaries *summaries;
} Loading;

static bool read_run(sqlite3_stmt *row, void *context)
{
    Loading *loading = context;
    RunRecord *run = loading->run;
    Cursor cursor = {loading->arena, row, 0};
    run->id = next_integer(&cursor);
    run->finished = next_integer(&cursor);
    run->best = (size_t)next_integer(&cursor);
    const char **texts[] = {&run->command,      &run->created,     &run->folder,
                            &run->problem,      &run->flags,       &run->proposer,
                            &run->identity,     &run->start_file,  &run->start_source,
                            &run->start_result, &run->final_result};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        *texts[i] = next_text(&cursor);
    }
    return true;
}

static AttemptOutcome outcome_named(const char *name)
{
    for (AttemptOutcome outcome = 0; name && outcome < ATTEMPT_OUTCOME_COUNT; outcome++) {
        if (text_equal(name, attempt_outcome_name(outcome))) {
            return outcome;
        }
    }
    return ATTEMPT_ERROR;
}

static bool read_attempt(sqlite3_stmt *row, void *context)
{
    Loading *loading = context;
    RunRecord *run = loading->run;
    Attempt *attempt = ARENA_PUSH(loading->arena, run->attempts, run->attempt_count);
    Cursor cursor = {loading->arena, row, 0};
    attempt->round = (int)next_integer(&cursor);
    attempt->outcome = outcome_named(next_text(&cursor));
    attempt->note = next_text(&cursor);
    attempt->speedup = next_real(&cursor);
    attempt->input_tokens = next_integer(&cursor);
    attempt->output_tokens = next_integer(&cursor);
    attempt->tokens_estimated = next_integer(&cursor);
    attempt->seconds = next_real(&cursor);
    attempt->source = next_text(&cursor);
    attempt->reply = next_text(&cursor);
    attempt->result = next_text(&cursor);
    return true;
}

static bool no_such_run(int64_t id, Error *error)
{
    return error_set(error, ERROR_INPUT,
                     "there is no run %" PRId64 "; 'kernvet history' lists them", id);
}

bool history_load(History *history, Arena *arena, int64_t id, RunRecord *run, Error *error)
{
    *run = (RunRecord){0};
    Loading loading = {.arena = arena, .run = run};
    HistoryQuery of_run = {"SELECT id, finished, best, command, created, folder, problem, flags, "
                           "proposer, identity, start_file, start_source, start_result, "
                           "final_result FROM runs WHERE id = ?",
                           "i", read_run, &loading};
    HistoryQuery of_attempts = {"SELECT round, outcome, note, speedup, input_tokens, "
                                "output_tokens, tokens_estimated, seconds, source, reply, result "
                                "FROM attempts WHERE run = ? ORDER BY number",
                                "i", read_attempt, &loading};
    return history_query(history, error, &of_run, id) && (run->id || no_such_run(id, error)) &&
           history_query(history, error, &of_attempts, id) &&
           (run->best <= run->attempt_count ||
            error_set(error, ERROR_INPUT, "run %" PRId64 " has lost its best attempt", id));
}

typedef struct {
    History *history;
    int64_t id;
} Claiming;

static bool claim_if_first(sqlite3_stmt *row, void *context)
{
    Claiming *claiming = context;
    int64_t id = sqlite3_column_int64(row, 0);
    if (claiming->id == 0 && history_claim(claiming->history, id)) {
        claiming->id = id;
    }
    return true;
}

bool history_claim_unfinished(History *history, const char *identity, int64_t *id, Error *error)
{
    Claiming claiming = {history, 0};
    HistoryQuery query = {
        "SELECT id FROM runs WHERE identity = ? AND NOT finished ORDER BY id DESC", "t",
        claim_if_first, &claiming};
    bool searched = history_query(history, error, &query, identity);
    *id = claiming.id;
    return searched;
}

bool history_delete(History *history, int64_t id, Error *error)
{
    HistoryQuery query = {.sql = "DELETE FROM runs WHERE id = ?", .types = "i"};
    if (!history_claim(history, id)) {
        return error_set(error, ERROR_INPUT, "run %" PRId64 " is still going on", id);
    }
    return history_query(history, error, &query, id) &&
           (sqlite3_changes(history->connection) > 0 || no_such_run(id, error));
}

static bool read_summary(sqlite3_stmt *row, void *context)
{
    Loading *loading = context;
    RunSummaries *runs = loading->summaries;
    RunSummary *run = ARENA_PUSH(loading->arena, runs->items, runs->count);
    Cursor cursor = {loading->arena, row, 0};
    run->id = next_integer(&cursor);
    run->command = next_text(&cursor);
    run->created = next_text(&cursor);
    run->problem = next_text(&cursor);
    run->file = next_text(&cursor);
    run->finished = next_integer(&cursor);
    run->attempts = next_integer(&cursor);
    run->outcome = next_text(&cursor);
    run->final_result = next_text(&cursor);
    return true;
}

bool history_list(History *history, Arena *arena, int64_t limit, RunSummaries *runs, Error *error)
{
    *runs = (RunSummaries){0};
    Loading loading = {.arena = arena, .summaries = runs};
    HistoryQuery query = {
        "SELECT id, command, created, problem, start_file, finished,"
        " (SELECT count(*) FROM attempts WHERE run = id),"
        " coalesce((SELECT outcome FROM attempts WHERE run = id ORDER BY number DESC LIMIT 1), ''),"
        " CASE WHEN best THEN final_result END "
        "FROM runs WHERE id IN (SELECT id FROM runs ORDER BY id DESC LIMIT ?) ORDER BY id",
        "i", read_summary, &loading};
    return history_query(history, error, &query, limit);
}
