/* What the devices of a session have reported, added up and put into words. */
#ifndef KERNVET_TOOLS_SESSION_TALLY_H
#define KERNVET_TOOLS_SESSION_TALLY_H

#include "base/words.h"
#include "contract/device.h"
#include "tools/session/waivers.h"

#include <jansson.h>

/* The caller sets the first three fields. */
typedef struct {
    Arena *arena;
    WaiverList waivers;
    bool has_checkers;
    uint64_t launches;
    uint64_t partial_launches;
    Words unchecked;
    Words warning_places; /* so that each is shown once */
    Words untold;         /* warnings and unclaimed findings that no summary has had */
    bool has_finding;     /* that nobody claimed */
    bool has_undecided;   /* likewise */
    bool was_summarised;
} Tally;

/* The report's `finding` and its `place`, and why it is `undecided`. Each is a text, or null. */
json_t *tally_claim(Tally *tally, const DeviceReport *report);
void tally_unclaimed(Tally *tally, const DeviceReport *report);
void tally_unchecked(Tally *tally, const char *what);

/* Its `text`, of what no earlier summary had; and `has_finding` and `has_undecided`. */
json_t *tally_summary(Tally *tally);

#endif
