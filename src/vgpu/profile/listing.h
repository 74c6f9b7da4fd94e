/*
 * A GPU does not run PTX, but what ptxas makes of it, and that is often half as long or twice. A
 * listing has a step for each instruction of a program, with a guess at what it becomes: nothing
 * for a move or a constant, a part of its neighbour for a shift that is then added, twenty
 * instructions for a division. listing.c finds how values flow, and costs.c has the guesses.
 */
#ifndef KERNVET_VGPU_PROFILE_LISTING_H
#define KERNVET_VGPU_PROFILE_LISTING_H

#include "contract/profile.h"
#include "vgpu/ir/program.h"

typedef enum {
    STEP_PLAIN,
    STEP_ACCESS,  /* of global or shared memory, lane by lane */
    STEP_LOCAL,   /* of local memory */
    STEP_JUMP,    /* ptxas moves no instruction across it */
    STEP_BARRIER, /* of the whole block */
    STEP_COMMIT,  /* of cp.async */
    STEP_WAIT,    /* likewise */
} StepKind;

/* Registers are numbered through the whole program. */
typedef struct {
    uint32_t *items;
    size_t count;
} RegisterNumbers;

/* So many elements to either side can be part of one vector. */
enum { NEIGHBOUR_REACH = 7 };

typedef struct {
    RegisterNumbers reads; /* the guard too */
    RegisterNumbers writes;
    StepKind kind;
    float pipes[PIPE_COUNT]; /* for each run; the tensor cores', for each FLOP */
    uint32_t latency;        /* in cycles */
    uint32_t predicated_by;  /* 1 + the short branch around it, which ptxas turns into a guard */
    uint16_t neighbours;     /* a bit for each element of shared memory that is accessed with it */
    bool is_absorbing;       /* an earlier instruction has become part of it */
    bool is_read_only;       /* a load that may move above stores */
    bool skips_l1;
} Step;

typedef struct {
    uint32_t definitions;
    uint32_t definer; /* the last */
    uint32_t uses;
    uint32_t uses_as_address;
} RegisterFacts;

typedef struct {
    const Program *program;
    Step *steps;
    RegisterFacts *registers;
    size_t register_count;
} Listing;

/* It lives in the arena. */
Listing *listing_create(Arena *arena, const Program *program, int architecture);

/* Whether the instruction is spelt with this modifier. */
bool instruction_has_word(const Instruction *instruction, const char *word);

/* costs.c: fills in the steps' kinds and costs, once their registers are known. */
void costs_assign(Listing *listing, int architecture);

#endif
