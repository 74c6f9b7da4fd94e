/*
 * Which device code runs. A site is a basic block, or a guarded store. Its first instruction gets a
 * probe as its handler, which notes the visit and takes itself out, so a hot loop pays nothing.
 * A fork has a probe too. Once it has gone one way, all that is left is a test for the other.
 */
#ifndef KERNVET_VGPU_EXEC_REACH_H
#define KERNVET_VGPU_EXEC_REACH_H

#include "contract/observations.h"
#include "vgpu/ir/program.h"

struct Probe {
    Instruction *instruction;
    Handler run;    /* the instruction's own */
    Slot predicate; /* of no width unless it is a fork */
    bool stands_for_site;
    bool needs_guard;
    bool has_gone[2]; /* the false way, and the true one, which all but forks always go */
};

static inline bool probe_has_gone(const Probe *probe, bool way)
{
    return __atomic_load_n(&probe->has_gone[way], __ATOMIC_RELAXED);
}

/* The lanes have come to the probe, and the chosen among them go the true way. */
static inline void probe_note(Probe *probe, LaneMask lanes, LaneMask chosen)
{
    /* Reading first keeps the cache line shared among host threads. */
    if (!probe_has_gone(probe, false) && (lanes & ~chosen)) {
        __atomic_store_n(&probe->has_gone[false], true, __ATOMIC_RELAXED);
    }
    if (!probe_has_gone(probe, true) && (lanes & chosen)) {
        __atomic_store_n(&probe->has_gone[true], true, __ATOMIC_RELAXED);
    }
}

/* A site holds some of a statement's instructions. */
typedef struct {
    uint32_t site;
    uint32_t statement;
} SiteMember;

/* Starts as all zeros, and owns its arena. */
typedef struct {
    Arena arena;
    Statement *statements;
    size_t statement_count;
    size_t unlisted_count; /* of statements beyond MAX_STATEMENTS */
    uint64_t list;
    SiteMember *members;
    size_t member_count;
    uint32_t site_count;
    Probe **probes; /* they belong to their programs */
    size_t probe_count;
    Probe **forks; /* those of the probes whose ways are listed */
    size_t fork_count;
    uint64_t *ways; /* two keys for each */
    size_t way_count;
    uint64_t way_list;
} Reach;

/* Numbers the module's sites, and lists its statements. */
void reach_add_module(Reach *reach, PtxModule *module);

/* For a program that was linked from such a module. Lists its ways. */
void reach_add_program(Reach *reach, Program *program);

/* Forgets what has run. */
void reach_reset(Reach *reach);

/* What has run of a program, so that a launch which is undone can leave no trace. */
const uint8_t *reach_save(Arena *arena, const Program *program);
void reach_restore(const Program *program, const uint8_t *saved);

void reach_report(const Reach *reach, Reached *reached);

#endif
