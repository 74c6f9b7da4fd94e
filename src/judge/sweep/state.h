/* What the parts of the sweep share. */
#ifndef KERNVET_JUDGE_SWEEP_STATE_H
#define KERNVET_JUDGE_SWEEP_STATE_H

#include "judge/sweep/sweep.h"
#include "judge/sweep/terms.h"

/* A constant, with all its mentions of one use merged. */
typedef struct {
    Term term;
    bool distinctive; /* not among the sizes that any tiling has, which other cases try anyway */
    bool untried;
    bool untried_compared;
} Clue;

/* One mention of a whole number in a comparison. */
typedef struct {
    Clue *clue;
    int axis;
    unsigned place;
} Mention;

/* A statement of device code, and the calls that reached it. */
typedef struct {
    Statement statement;
    bool reached;
    bool observed;
    uint64_t families; /* a bit for each */
    /* The cheapest of those calls. */
    Shape shape;
    double cost;
    Family family;
    const Clue *planted; /* or NULL */
} Visit;

/* Everything that it points to lives in its arena. */
struct Sweep {
    Arena arena;
    bool has_clues;
    bool host_code_read;
    bool counts_multiprocessors; /* the candidate has asked for their number */
    bool has_tried_cards;
    Clue *clues; /* the most telling first, and then the smallest */
    size_t clue_count;
    Mention *mentions; /* in the order of the code */
    size_t mention_count;
    Shape *tried;
    size_t tried_count;
    Visit *visits;
    size_t visit_count;
    size_t reached_count;
    size_t unlisted_count; /* of statements that the device does not follow */
    Shape *finds;          /* the shapes that reached something new */
    size_t find_count;
    const Clue *planted; /* in the case that is running */
    /* The device's latest list, and the visit for each of its statements. */
    uint64_t list;
    size_t *listed;
    size_t listed_count;
    /* Likewise for the ways of its forks, and those that some call has taken. */
    uint64_t way_list;
    uint64_t *ways;
    size_t way_count;
    CodeSet taken;
};

/* state.c */
Sweep *sweep_of(Judge *judge);

/* Makes `listed` fit a call's report. False if the device does not answer. */
bool sweep_learn_list(Sweep *sweep, Runner *runner, const Reached *reached);

/* unseen.c */
void sweep_note_ways(Sweep *sweep, Runner *runner, const Reached *reached);

/* Budgets are counted in small cases. */
static inline double sweep_price(const Judge *judge, const Shape *shape)
{
    return 1 + shape_cost(judge->problem, shape) / 3e4;
}

/* Runs a trial, and beside a real GPU on the virtual one too, for its coverage. */
bool sweep_trial(Judge *judge, Trial *trial, bool observed);

/* With `planted`, unless it is NULL, among the values of every input that may hold it. */
bool sweep_case(Judge *judge, const Shape *shape, Family family, const Clue *planted,
                bool observed);

/* clues.c: sweep_of, with the constants read. */
Sweep *sweep_with_clues(Judge *judge);

/* values.c */
void sweep_scatter(Judge *judge, Trial *trial, const Clue *clue);

/* pins.c. Pins are a shape in which 0 leaves an axis free. */

/* The cases of one kind, which have a budget of their own so that other kinds cannot starve them.
 */
typedef struct {
    Judge *judge;
    Sweep *sweep;
    double budget;
    bool essential; /* if the budget refuses a case, the result is marked as incomplete */
    Clue *clues[3]; /* whom the current cases are for; the rest are NULL */
} Stage;

Stage stage_begin(Judge *judge, double budget, bool essential);

/* False, with the clues marked, once the budget is spent. */
bool stage_has_budget(Stage *stage);

/* A valid and affordable shape with those pins, and its free axes from 2 to `high` if possible. */
bool pins_complete(Judge *judge, const Shape *pins, int64_t high, Shape *shape);

/* Runs a shape with those pins, unless one has been run or none exists. */
bool pins_try(Stage *stage, const Shape *pins);

/* A size of the axis that meets a term: for an ordered one, on that `side` (-1, 0 or 1) of it; for
 * a remainder, the first from `from` on. 0 if there is none. */
int64_t pins_size(const Axis *axis, const Term *term, int side, int64_t from);

/* tuples.c and products.c */
bool sweep_tuples(Judge *judge);
bool sweep_products(Judge *judge);

#endif
