/* The state of all the checkers. Only the files of this folder look into it. */
#ifndef KERNVET_VGPU_CHECKERS_OBSERVER_H
#define KERNVET_VGPU_CHECKERS_OBSERVER_H

#include "vgpu/checkers/checkers.h"
#include "vgpu/checkers/dependent.h"
#include "vgpu/checkers/ledger.h"
#include "vgpu/checkers/mapped.h"
#include "vgpu/checkers/pinned.h"
#include "vgpu/checkers/recycling.h"
#include "vgpu/checkers/spoil.h"
#include "vgpu/checkers/suspects.h"
#include "vgpu/checkers/tensor_maps.h"
#include "vgpu/checkers/undo.h"
#include "vgpu/exec/waivers.h"

/* A search through one Knowledge, kept so that the next question about it goes on from here. */
typedef struct {
    const Knowledge *root;
    uint64_t asker;
    uint32_t generation;
    const Knowledge **pending; /* a heap, with the newest on top */
    size_t pending_count;
    size_t pending_capacity;
    Map blocks;
} Search;

typedef struct {
    uint64_t number; /* in the grid */
    uint32_t time;
} BlockStart;

/* See observer_doubt_mildly. */
typedef struct {
    Error warning;
    uint64_t position; /* of its cluster */
} MildDoubt;

typedef struct Screener Screener;

struct Observer {
    Timeline *timeline;
    Ledger ledger;
    bool observes; /* races, and which bytes are touched */
    bool traces;   /* data flow too */
    bool has_tainted_inputs;
    bool is_session;
    Waivers *waivers;  /* or NULL */
    Profiler *profile; /* or NULL */

    /* See screen.h. The first two are for tests. */
    bool is_reference;          /* it takes none of the shortcuts, such as the screen */
    uint64_t screened_launches; /* that have passed it */
    Screener *screener;         /* that this is a part of; NULL in the device's own */

    /* For one launch. */
    Arena arena;
    BlockStart *blocks; /* in the order of their tickets */
    size_t block_count;
    size_t knowledge_count;
    Map locations;      /* host address to the Knowledge that a strong read acquires there */
    Search searches[2]; /* of what is acquired, and of what is promised */
    bool has_wgmma;
    bool has_tensor_memory;
    bool has_async_proxy;   /* see proxy.h */
    bool seeks_overwrites;  /* see overwrites.h */
    bool has_read_wait;     /* cp.async.bulk.wait_group.read */
    bool irreversible;      /* the launch cannot be replayed */
    bool touched_mapped;    /* pinned or managed memory */
    uint32_t forget_before; /* accesses to global memory before this can race with nothing more */
    const bool *unbounded;  /* see locals.h */
    const bool *writing;    /* see quiet.h; NULL if every read is to be heard of */
    uint32_t global_proxy_fence; /* the time of the last */
    TensorMaps tensor_maps;
    MildDoubt mild_doubt;
    Dependents dependents;
    Undo undo;
    Saver saver;
    Suspects suspects;
    const Suspects *followed; /* in a replay, which checks nothing else */
    bool has_met_suspect;
    const Race *used; /* what a replay found */

    /* For the host's calls. */
    Pinned pinned;
    Recycling recycling;
    MappedMemory mapped;
    Spoiler *spoiler;
    Spoiling spoiling;
    DigestKey key;          /* for spoiling */
    VectorClock unrecorded; /* copies made with one stream, which have left no stamps */
    Taint library_operands; /* of what a library has read for its next operator */
    Taint library_results;  /* and for its last one */

    /* What has been found. */
    Finding *fault; /* the device's first */
    Error warning;  /* the first race that is only a warning */
    FlowFindings flow;
    UncheckedSet unchecked;
};

/* Runs a launch that has this observer, and settles what it leaves in doubt. */
void observer_run(Observer *observer, Launch *launch);

/*
 * observer_doubt, for what most working kernels do. It is the warning only if the launch ends with
 * no other finding, and it does not fail the screen.
 */
void observer_doubt_mildly(const Warp *warp, const Instruction *instruction, const char *what);

/* Keeps a race between the host's calls as the fault, unless there is one. */
void observer_note_race(Observer *observer, const Error *error);

/* Notes a race if the host has changed what a pending copy reads in the range. */
void observer_check_sources(Observer *observer, AddressRange range);

/* Triton's compiler emits a few things that the ISA forbids, where its user has no say. */
bool comes_from_triton(const Program *program, const Instruction *instruction);

#endif
