/*
 * Which device code runs. A site is a basic block, or a guarded store. Its first instruction gets a
 * probe as its handler, which notes the visit and takes itself out, so a hot loop pays nothing.
 */
#ifndef KERNVET_VGPU_EXEC_REACH_H
#define KERNVET_VGPU_EXEC_REACH_H

#include "contract/observations.h"
#include "vgpu/ir/program.h"

struct Probe {
    Instruction *instruction;
    Handler run; /* the instruction's own */
    bool needs_guard;
    bool reached;
};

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
} Reach;

/* Numbers the module's sites, and lists its statements. */
void reach_add_module(Reach *reach, PtxModule *module);

/* For a program that was linked from such a module. */
void reach_add_program(Reach *reach, Program *program);

/* Forgets what has run. */
void reach_reset(Reach *reach);

void reach_report(const Reach *reach, Reached *reached);

#endif
