/* The command line of kernvet optimize: its own flags, and those that it hands to verify. */
#include "tools/cli/optimize.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_ROUNDS = 10, DEFAULT_RETRIES = 4, REPLY_SECONDS = 3600 };

static bool read_any_count(const char *value, void *target)
{
    uint64_t count = 0;
    bool valid = read_seed(value, &count) && count <= 1ULL << 40;
    *(int64_t *)target = (int64_t)count;
    return valid;
}

bool read_positive_count(const char *value, void *target)
{
    return read_any_count(value, target) && *(int64_t *)target > 0;
}

static bool read_seed_text(const char *value, void *target)
{
    return read_seed(value, &(uint64_t){0}) && read_text(value, target);
}

static bool read_temperature(const char *value, void *target)
{
    char *end = NULL;
    double temperature = *(double *)target = strtod(value, &end);
    return end != value && !*end && temperature >= 0 && temperature <= 2;
}

static bool read_duration(const char *value, void *target)
{
    char *end = NULL;
    double number = strtod(value, &end);
    double unit = 1;
    if (text_equal(end, "h")) {
        unit = 3600;
    } else if (text_equal(end, "m")) {
        unit = 60;
    }
    *(double *)target = number * unit;
    return number > 0 && isfinite(number) && (unit > 1 || !*end || text_equal(end, "s"));
}

#define AT(member) offsetof(OptimizeSettings, member)

static const Flag flags[] = {
    {"--out", "FILE", "where the best kernel goes; the start's text if nothing beat it", read_text,
     AT(out)},
    {"--unmeasured", "FILE", "with no GPU, where the right kernel with the best estimate goes",
     read_text, AT(unmeasured)},
    {"--agent", "COMMAND", "a shell command that reads the prompt and prints a code block",
     read_text, AT(proposer.agent)},
    {"--model", "NAME", "a model to ask through an API", read_text, AT(proposer.model)},
    {"--api", "NAME", "openai or anthropic (default: anthropic for a name that starts with claude)",
     read_text, AT(proposer.api)},
    {"--base-url", "URL", "the server, such as http://localhost:8080/v1", read_text,
     AT(proposer.base_url)},
    {"--api-key-env", "NAME", "the key's variable (default: OPENAI_API_KEY or ANTHROPIC_API_KEY)",
     read_text, AT(proposer.key_variable)},
    {"--max-tokens", "N", "the limit on one reply", read_positive_count, AT(proposer.max_tokens)},
    {"--temperature", "T", "from 0 to 2 (default: the model's own)", read_temperature,
     AT(proposer.temperature)},
    {"--retries", "N", "how often a request that failed is sent again (default 4)", read_any_count,
     AT(proposer.retries)},
    {"--reply-timeout", "TIME", "the limit on one reply (default 1h)", read_duration,
     AT(proposer.timeout)},
    {"--rounds", "N", "how many rounds the run has (default 10)", read_any_count,
     AT(budget.rounds)},
    {"--proposals", "N", "how many answers to each round's prompt (default 1)", read_positive_count,
     AT(budget.proposals)},
    {"--time", "TIME", "stop asking after this long, such as 90s, 20m or 2h", read_duration,
     AT(budget.seconds)},
    {"--tokens", "N", "stop asking once prompts and replies have used this many",
     read_positive_count, AT(budget.tokens)},
    {"--advice", "TEXT", "add this to every prompt", read_text, AT(advice)},
    {"--resume", "RUN", "go on with that run of the history; needs no model or agent",
     read_positive_count, AT(resume)},
    {"--fresh", NULL, "begin a new run, even if the same command left one unfinished", read_switch,
     AT(fresh)},
    {"--seed", "N", "derive the rounds' seeds from this; the winner's is always new",
     read_seed_text, AT(seed)},
    {"--json", "FILE", "write the run as JSON; - is standard output", read_text, AT(json)},
};

static const Syntax syntax = {
    "usage: kernvet optimize PROBLEM START --out BEST (--model NAME | --agent COMMAND) [flags]\n\n"
    "Asks for rewrites of START, keeps those that are verified and faster, and times the winner\n"
    "again. It also takes the flags of verify, such as --device, --budget and -I.\n"
    "Exits 0 once the run is over, 2 for a wrong call, problem or start, 3 if it could not finish.",
    flags, COUNT_OF(flags)};

static const Flag *flag_of(const Syntax *table, const char *argument)
{
    for (size_t i = 0; i < table->flag_count; i++) {
        const char *name = table->flags[i].name;
        const char *after = text_starts_with(argument, name) ? argument + strlen(name) : NULL;
        if (after && (!*after || *after == '=' || name[1] != '-')) {
            return &table->flags[i];
        }
    }
    return NULL;
}

/* These would take the comparison, or the counterexample, out of the loop's hands. */
static bool can_be_passed(const Flag *flag)
{
    static const char *const names[] = {"--baseline", "--baseline-call", "--only",
                                        "--require",  "--save",          "--no-shrink"};
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        found |= text_equal(flag->name, names[i]);
    }
    return !found;
}

static bool changes_problem(const Flag *flag)
{
    typedef struct {
        Overrides overrides;
    } Holder;
    static const Flag overrides[] = {OVERRIDE_FLAGS(Holder)};
    return flag_of(&(Syntax){"", overrides, COUNT_OF(overrides)}, flag->name) != NULL;
}

static void add_flag(Arena *arena, Words *words, char **argument, bool value_follows)
{
    words_add(arena, words, argument[0]);
    if (value_follows) {
        words_add(arena, words, argument[1]);
    }
}

/* Their values are checked by verify itself, when it is given the start. */
static bool split_flags(Arena *arena, char **arguments, Words *own, OptimizeSettings *settings,
                        Error *error)
{
    for (bool are_flags = true; *arguments; arguments++) {
        are_flags &= !text_equal(*arguments, "--");
        const Flag *ours = are_flags ? flag_of(&syntax, *arguments) : NULL;
        const Flag *flag = are_flags && !ours ? flag_of(verify_syntax(), *arguments) : ours;
        bool is_theirs = flag && !ours;
        bool value_follows = flag && flag->value_name && text_equal(*arguments, flag->name);
        if (is_theirs && !can_be_passed(flag)) {
            return error_set(error, ERROR_INPUT, "%s is a flag of verify that optimize cannot take",
                             flag->name);
        }
        if (value_follows && !arguments[1]) {
            return error_set(error, ERROR_INPUT, "%s takes %s", flag->name, flag->value_name);
        }
        add_flag(arena, is_theirs ? &settings->verify_flags : own, arguments, value_follows);
        if (is_theirs && changes_problem(flag)) {
            add_flag(arena, &settings->problem_flags, arguments, value_follows);
        }
        arguments += value_follows;
    }
    words_add(arena, own, NULL);
    return true;
}

static const char *find_mistake(const OptimizeSettings *settings, const Parsed *parsed)
{
    const ProposerOptions *proposer = &settings->proposer;
    bool tunes_model =
        proposer->api || proposer->base_url || proposer->max_tokens || proposer->temperature >= 0;
    if (parsed->word_count != 2) {
        return "expected a problem and a start: kernvet optimize PROBLEM START --out BEST";
    }
    if (!settings->out) {
        return "--out must say where the best kernel goes";
    }
    if (is_standard_output(settings->out)) {
        return "--out takes a file";
    }
    if (is_standard_output(settings->unmeasured)) {
        return "--unmeasured takes a file";
    }
    if (proposer->model && proposer->agent) {
        return "give --model or --agent, not both";
    }
    if (settings->fresh && settings->resume) {
        return "give --fresh or --resume, not both";
    }
    if (!proposer->model && !proposer->agent && !settings->resume) {
        return "expected --model NAME or --agent COMMAND";
    }
    if (tunes_model && !proposer->model) {
        return "--api, --base-url, --max-tokens and --temperature need --model";
    }
    return NULL;
}

bool optimize_read_flags(Arena *arena, char **arguments, OptimizeSettings *settings, int *code)
{
    *settings = (OptimizeSettings){
        .budget = {.rounds = DEFAULT_ROUNDS, .proposals = 1},
        .proposer = {.temperature = -1, .retries = DEFAULT_RETRIES, .timeout = REPLY_SECONDS}};
    Words own = {0};
    Parsed parsed;
    Error error;
    if (!split_flags(arena, arguments, &own, settings, &error)) {
        *code = cli_fail(&error);
        return false;
    }
    if (!flags_parse(arena, &syntax, (char **)own.items, settings, &parsed)) {
        *code = parsed.exit_code;
        return false;
    }
    for (char **word = parsed.rest; word && *word; word++) {
        *ARENA_PUSH(arena, parsed.words, parsed.word_count) = *word;
    }
    const char *mistake = find_mistake(settings, &parsed);
    if (mistake) {
        *code = cli_wrong_call("%s", mistake);
        return false;
    }
    settings->problem = parsed.words[0];
    settings->start = parsed.words[1];
    /* A start may be plain library calls, which is what a first kernel has to beat. */
    const Flag *library = flag_of(verify_syntax(), "--allow-library");
    if (library) {
        words_add(arena, &settings->start_flags, library->name);
    }
    /* Nor is it timed, which may be the only way in which a stated shape runs. */
    words_add(arena, &settings->start_flags, "--accept-unchecked=timed_shape");
    return true;
}
