/*
 * The shapes that users state are often far too large to run whole, and a kernel may be right at
 * every small shape and wrong at those. Three things make them cheap to reach. Memory that is only
 * reserved costs nothing, so the host code runs as it is. Inputs that repeat a small tile need the
 * reference for that tile alone (tile.c). And a sample of each launch's blocks shows where they
 * store and what (call.c, values.c). As in judge.h, false means that the check should stop.
 */
#ifndef KERNVET_JUDGE_SCALE_SCALE_H
#define KERNVET_JUDGE_SCALE_SCALE_H

#include "judge/cases/judge.h"
#include "judge/sweep/sweep.h"
#include "oracle/repetition.h"

/* How the reference answers inputs that repeat along one axis: see oracle/repetition.h. */
typedef struct {
    bool is_known;
    bool is_separate; /* any period will do */
    int64_t stride;   /* if not 0, a multiple of this will, in a tile of several periods */
    bool scales;      /* one that divides the size will */
    double *powers;   /* then, for each argument */
    bool accumulates; /* any will, in a tile of several, if what each period adds is counted */
} AxisLaw;

typedef struct {
    Judge *judge;
    const Problem *problem; /* as stated, whatever the candidate has refused */
    Arena arena;
    AxisLaw laws[MAX_AXES];
    Runner runner; /* a sparse virtual GPU's, which lasts from shape to shape */
    unsigned searches[CODE_KIND_COUNT]; /* see unseen.c */
    ShapeList witnesses;                /* that have been tried */
    bool is_witness;                    /* the shape at hand is to be run whole, if it can be */
    uint64_t most_effort;               /* for running it whole */
} Scale;

/* A small case whose repetition stands for a large one. */
typedef struct {
    Shape large;
    Repetition small;
    double *factors; /* from each of its outputs to the large one's */
    bool is_void;    /* the reference cannot judge its values */
    bool is_refuted; /* the reference does not repeat it after all */
    bool is_coarse;  /* some period is a power of two, such as 1, and so hides many a wrong index */
} Tile;

enum {
    FEWEST_STEPS = 4,  /* in a tile that has several periods */
    TELLING_STEPS = 3, /* more than that, to try the gains that were measured with one more */
};

/* laws.c: learns it on small shapes, when it is first wanted. */
const AxisLaw *law_of(Scale *scale, int axis);

/* Signed values show more, but not where they take the reference out of its domain. */
bool laws_draw(Scale *scale, Repetition *tile, const Shape *shape);
double laws_cost(const Scale *scale, const Shape *shape);
bool laws_afford(Scale *scale, const Shape *shape, double max_cost);

/* Whether it can run as an ordinary case, with inputs that do not repeat. */
bool laws_afford_case(Scale *scale, const Shape *shape);

/* sizes.c: each changes one axis of a valid shape, unless no such shape is valid. */
bool size_set(const Problem *problem, Shape *shape, int axis, int64_t size);

/* From `from` to below `limit`, with an odd prime in it: no wrap at 2^32 is a multiple of that. */
bool size_set_period(const Problem *problem, Shape *shape, int axis, int64_t from, int64_t limit);

/* Over twice what it is, and no multiple of that. */
bool size_set_ragged(const Problem *problem, Shape *shape, int axis);

/* A divisor of what it is; a half if possible, so that its odd factors stay. */
bool size_divide(const Problem *problem, Shape *shape, int axis);
int64_t odd_prime_from(int64_t number);

/* tile.c: false if there is none that the reference can afford. Free it either way. */
bool tile_find(Scale *scale, const Shape *large, Tile *tile);

/* A shape close by at which each axis that is summed over can be divided many times. */
Shape tile_round_shape(Scale *scale, const Shape *shape, bool upwards);

/* Gives it other values. False if the reference cannot take them. */
bool tile_redraw(Scale *scale, Tile *tile, Family family);

typedef enum { REPEATS, DOES_NOT_REPEAT, MAY_REPEAT } Confirmation;

/* Tries the repetition again, from this very tile and as far towards the large shape as can be. */
Confirmation tile_confirm(Scale *scale, const Tile *tile);

/* One call at a large shape. Starts as all zeros. */
typedef struct {
    Values inputs; /* layouts, and the scalars' values */
    Values tiles;  /* of the buffers that are stored */
    Contents *contents;
    bool is_poisoned; /* fresh memory is, as usual; else it has zeros, which as indices are in range
                       */
    bool is_guess;    /* the values may break a promise that only the problem's generator keeps */
    LineCounts *lines; /* to have the call profiled: see CallOptions */
    Outcome outcome;
} LargeCall;

/* call.c: gives it inputs that repeat the tile, or with no tile, ones that are drawn page by page.
 */
bool large_prepare(Scale *scale, LargeCall *call, const Shape *shape, const Tile *tile);
void large_free(LargeCall *call);

/* Runs so many warp instructions of it, roughly. False if it faults, which is not yet judged. */
bool large_run(Scale *scale, LargeCall *call, uint64_t effort, bool checks_races);

/* Runs all of it on the candidate's own device. Likewise. */
bool large_run_whole(Scale *scale, LargeCall *call);

typedef enum {
    VALUES_UNFINISHED,  /* they look wrong, but their block was cut short */
    VALUES_UNCONFIRMED, /* they look wrong, but a later launch or the reference may differ */
    VALUES_NONE,
    VALUES_SOME,
    VALUES_ALL,
} ValuesCompared;

/* values.c: judges what the call has computed of each output. */
bool values_judge(Scale *scale, Tile *tile, const LargeCall *call, ValuesCompared *compared);

/* extent.c: judges whether the blocks that did not run could store and compute all the rest. */
bool extent_judge(Scale *scale, const Tile *tile, const LargeCall *call);

/* Whether it certainly loads less than the whole of an input whose repeats are summed. */
bool extent_reads_part(const Tile *tile, const LargeCall *call, size_t input);

/* Whether some buffer has more bytes than a 32-bit offset reaches. */
bool extent_exceeds_32_bits(const Problem *problem, const Shape *shape);

/* wrap.c: adds to the finding of a wrap the least shape at which a buffer exceeds `limit` bytes. */
bool wrap_add_least(Scale *scale, const Shape *large, size_t buffer, uint64_t limit);

/* The same for an access out of bounds, whose limit is found by trying smaller shapes. */
bool wrap_find_least(Scale *scale, const Shape *large);

/*
 * unseen.c: for code that has run only in this call, runs the cheapest shape that reaches it.
 * `is_left` tells whether some of that code has still led to no compared values.
 */
bool unseen_judge(Scale *scale, const Tile *tile, const LargeCall *call, bool *is_left);

/* In warp instructions. The race checkers are several times as dear. */
enum {
    EFFORT_FOR_STATED = 30000000,
    EFFORT_FOR_RACES = 2000000,
    EFFORT_FOR_ADDRESSES = 6000000,
    EFFORT_FOR_FAMILY = 2000000
};

/*
 * What the virtual GPU runs whole after all, where a sample is not enough. The last resort is had
 * once, and only for a stated shape that has given no values.
 */
enum { EFFORT_FOR_ALL = 160000000, EFFORT_OF_LAST_RESORT = 1000000000 };
#define PLANNED_SHARE 0.75 /* of those, since a call's effort is only estimated */
#define MOST_SPARSE_BYTES 1.2e9

#define NO_TILE "the reference is too slow there, and its outputs do not repeat"

/* sample.c: runs and judges a prepared call. `tile` is NULL where only addresses are looked at. */
bool sample_run(Scale *scale, Tile *tile, LargeCall *call, StatedShape *stated, uint64_t effort);

/* Rejects for a call's fault if it is real, and else notes it as the obstacle. */
bool sample_answer_fault(Scale *scale, const LargeCall *call, StatedShape *stated);
void sample_note_obstacle(StatedShape *stated, const char *obstacle);
bool sample_fits_whole(const Problem *problem, const Shape *shape);

/* Of all the problem's buffers. */
double scale_bytes_at(const Problem *problem, const Shape *shape);

/* reach.c: fills in how it was reached. `effort` is as for large_run. */
bool scale_reach(Scale *scale, StatedShape *stated, uint64_t effort);

/* For a shape that is too large for the reference, but perhaps not for the virtual GPU. */
bool scale_run_witness(Scale *scale, const Shape *shape);

/* Runs a prepared call on the candidate's own device, and judges every value. */
bool scale_run_whole(Scale *scale, Tile *tile, LargeCall *call, StatedShape *stated);

/* One more sample, with indices from the whole of their range, if there are any. */
bool scale_run_spread(Scale *scale, Tile *tile, LargeCall *call, const StatedShape *stated);

/* alone.c: in place of a plain sample, where the candidate is given no other shape. */
bool alone_reach(Scale *scale, Tile *tile, LargeCall *call, StatedShape *stated, uint64_t effort);

#endif
