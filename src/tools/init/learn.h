/*
 * Reading a kernel's text finds its parameters, but tiles, tensor maps and inline PTX hide what it
 * does with them. So a CUDA draft is then run on the virtual GPU, which records each byte that is
 * touched. How far a buffer is used as each axis grows gives its sizes (sizes.c), and whether it is
 * read or written its role. More runs find the sizes that the kernel takes (limits.c) and the order
 * of each buffer's dimensions (order.c). What a run does not settle stays a guess.
 */
#ifndef KERNVET_TOOLS_INIT_LEARN_H
#define KERNVET_TOOLS_INIT_LEARN_H

#include "run/build/build.h"
#include "run/call/runner.h"
#include "source/draft.h"

/*
 * Corrects a draft whose `include` folders are absolute. An architecture of 0 is the usual one, or
 * else Hopper. If it cannot be run, the draft gets a note that says why.
 */
void draft_learn(Draft *draft, Arena *arena, const char *source, int architecture,
                 Listener listener);

/* The rest is for this folder. */
typedef struct {
    Arena *arena;
    Draft *draft;
    Listener listener;
    size_t count; /* of the draft's arguments that are passed, and not returned */
    bool has_indices;
    bool has_no_code;   /* the last run failed to build or load */
    bool keeps_process; /* from run to run; else each run gets a new one */
    Sandbox scratch;
    Problem problem;
    Build build;
    Nursery nursery;
    Runner runner;
    Error trouble; /* of the last run that failed */
} Prober;

/* In elements. */
typedef struct {
    size_t reach; /* just past the last that was touched */
    size_t touched;
    size_t read;
    size_t written;
} Usage;

enum { MOST_RESULTS = 8 };

/* Starts as all zeros. run_free frees only the tensors: the rest is in the prober's arena. */
typedef struct {
    Values inputs;
    Outcome outcome;
    Shape shape;
    Usage *usage;                 /* of each argument, if it was observed */
    Tensor results[MOST_RESULTS]; /* the layouts of what a tensor launcher has returned */
    size_t result_count;
} Run;

/* probe.c. Call prober_close whether or not this succeeds. */
bool prober_open(Prober *prober, const char *source, int architecture);
void prober_close(Prober *prober);

/* Draws inputs, of `room` elements or else of the drafted sizes. False if those are no sizes. */
bool run_draw(Prober *prober, Run *run, const Shape *shape, size_t room);
bool run_call(Prober *prober, Run *run, bool observed);
void run_free(Run *run);

/* But for rounding. `count` elements are compared, from those places. */
bool run_values_agree(const Tensor *left, size_t left_start, const Tensor *right,
                      size_t right_start, size_t count);

/* sizes.c: also the roles, and the timed shape. False if it runs at no shape that was tried. */
bool learn_sizes(Prober *prober);

/* limits.c: false if it fails with the drafted sizes. */
bool learn_limits(Prober *prober);

/* The cheapest shape that is not degenerate, once the limits are known. */
Shape limits_small_shape(const Draft *draft);

/* order.c */
void learn_order(Prober *prober);

#endif
