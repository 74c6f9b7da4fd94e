#include "tools/session/tally.h"

#include "base/text.h"
#include "tools/report/fields.h"
#include "tools/report/terminal.h"

#include <inttypes.h>
#include <stdlib.h>

/* False if it was there already. */
static bool add_once(Arena *arena, Words *words, const char *word)
{
    for (size_t i = 0; i < words->count; i++) {
        if (text_equal(words->items[i], word)) {
            return false;
        }
    }
    words_add(arena, words, arena_format(arena, "%s", word));
    return true;
}

static const char *describe(Arena *arena, const char *label, const Error *error)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (!stream) {
        return arena_format(arena, "%s: %s", label, error->message);
    }
    terminal_error(&(Terminal){.stream = stream}, label, error);
    fclose(stream);
    const char *described = arena_copy_text(arena, text, size > 0 ? size - 1 : 0);
    free(text);
    return described;
}

static void warn(Tally *tally, const Error *warning)
{
    char place[sizeof warning->file + sizeof warning->message];
    text_format(place, sizeof place, "%s:%d", warning->line ? warning->file : warning->message,
                warning->line);
    if (warning->kind != ERROR_NONE && add_once(tally->arena, &tally->warning_places, place)) {
        words_add(tally->arena, &tally->untold, describe(tally->arena, "warning", warning));
    }
}

void tally_unchecked(Tally *tally, const char *what)
{
    add_once(tally->arena, &tally->unchecked, what);
}

static void add_up(Tally *tally, const DeviceReport *report)
{
    tally->launches += report->launches;
    tally->partial_launches += report->partial_launches;
    for (size_t i = 0; i < tally->waivers.count; i++) {
        tally->waivers.items[i].is_used |= report->waived[i] != 0;
    }
    for (Unchecked what = 0; what < UNCHECKED_COUNT; what++) {
        if (report->unchecked >> what & 1) {
            tally_unchecked(tally, unchecked_name(what));
        }
    }
    warn(tally, &report->warning);
    warn(tally, &report->library_refusal);
    if (report->flow.uninitialised.kind == ERROR_NONE) {
        warn(tally, &report->flow.oddity);
    }
}

typedef struct {
    const char *finding;
    const char *undecided;
    const char *place; /* of a finding: the same whichever threads have met it */
} Charge;

/* With no reference to measure it by, a block that hangs cannot be told from a long one. */
static Charge judge_fault(Tally *tally, const Finding *fault)
{
    Arena *arena = tally->arena;
    if (fault->kind == FINDING_NONE) {
        return (Charge){0};
    }
    if (fault->kind == FINDING_UNDECIDED || fault->kind == FINDING_HANG) {
        const char *label =
            fault->kind == FINDING_HANG ? "over budget (see --budget)" : "undecided";
        return (Charge){.undecided = describe(arena, label, &fault->error)};
    }
    const char *kind = finding_kind_name(fault->kind);
    ListedWaiver *waiver = waivers_find(&tally->waivers, fault);
    if (waiver) {
        waiver->is_used = true;
        const char *label = arena_format(arena, "%s is waived, but ends the kernel", kind);
        return (Charge){.undecided = describe(arena, label, &fault->error)};
    }
    return (Charge){
        .finding = describe(arena, arena_format(arena, "error: %s", kind), &fault->error),
        .place = arena_format(arena, "%s %s:%d", kind, fault->error.file, fault->error.line)};
}

static Charge judge(Tally *tally, const DeviceReport *report)
{
    add_up(tally, report);
    Charge charge = judge_fault(tally, &report->fault);
    if (!charge.finding && report->flow.uninitialised.kind != ERROR_NONE) {
        return judge_fault(tally, &(Finding){FINDING_UNINITIALISED, report->flow.uninitialised});
    }
    return charge;
}

json_t *tally_claim(Tally *tally, const DeviceReport *report)
{
    Charge charge = judge(tally, report);
    return json_pack("{so so so}", "finding", text_json(charge.finding), "place",
                     text_json(charge.place), "undecided", text_json(charge.undecided));
}

void tally_unclaimed(Tally *tally, const DeviceReport *report)
{
    Charge charge = judge(tally, report);
    tally->has_finding |= charge.finding != NULL;
    tally->has_undecided |= charge.undecided != NULL;
    if (charge.finding || charge.undecided) {
        words_add(tally->arena, &tally->untold, charge.finding ? charge.finding : charge.undecided);
    }
}

static const char *describe_launches(const Tally *tally)
{
    Arena *arena = tally->arena;
    const char *ran = arena_format(arena, "kernvet: %" PRIu64 " launch%s on the virtual GPU",
                                   tally->launches, tally->launches == 1 ? "" : "es");
    if (!tally->has_checkers) {
        return arena_format(arena, "%s, checked only for bounds and alignment", ran);
    }
    if (tally->partial_launches == 0) {
        return ran;
    }
    return arena_format(arena,
                        "%s; in %" PRIu64 ", only some blocks were checked for more than bounds "
                        "and alignment (see --check-budget)",
                        ran, tally->partial_launches);
}

static void add_totals(const Tally *tally, Words *lines)
{
    Arena *arena = tally->arena;
    for (size_t i = 0; i < tally->waivers.count; i++) {
        const ListedWaiver *listed = &tally->waivers.items[i];
        const Waiver *waiver = &listed->waiver;
        words_add(arena, lines,
                  arena_format(arena, "%s:%d: %s %s: %s", waiver->file, waiver->line,
                               listed->is_used ? "waived" : "did not meet the waived",
                               finding_kind_name(waiver->kind), listed->reason));
    }
    words_add(arena, lines, describe_launches(tally));
    if (tally->unchecked.count > 0) {
        words_add(arena, lines,
                  arena_format(arena, "kernvet: unchecked: %s",
                               words_join(arena, tally->unchecked, ", ")));
    }
}

json_t *tally_summary(Tally *tally)
{
    Words lines = tally->untold;
    tally->untold = (Words){0};
    if (!tally->was_summarised) {
        add_totals(tally, &lines);
    }
    tally->was_summarised = true;
    return json_pack("{so sb sb}", "text", text_json(words_join(tally->arena, lines, "\n")),
                     "has_finding", tally->has_finding, "has_undecided", tally->has_undecided);
}
