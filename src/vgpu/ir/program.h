/*
 * The form in which a kernel is run. PTX is text, and slow to interpret, so a kernel and the
 * functions that it calls are decoded once into a Program: an array of Instructions, each with a
 * pointer to the function that runs it, its handler. opcodes.h lists the instructions and their
 * effects. This folder only describes code; link/ builds a Program, and exec/ runs it.
 *
 * Every operand is a slot in the warp's frame that holds all 32 lanes side by side: registers,
 * literals and special registers alike. So a handler never asks what kind of operand it has.
 */
#ifndef KERNVET_VGPU_IR_PROGRAM_H
#define KERNVET_VGPU_IR_PROGRAM_H

#include "base/narrow.h"
#include "ptx/module.h"
#include "vgpu/ir/needs.h"
#include "vgpu/ir/opcodes.h"
#include "vgpu/memory/memory.h"

typedef struct Warp Warp;
typedef struct Probe Probe;
typedef struct Native Native;
typedef uint32_t LaneMask;

/* Bytes for each lane; a predicate is one LaneMask for them all. */
typedef enum { WIDTH_NONE = 0, WIDTH_PREDICATE = 1, WIDTH_32 = 4, WIDTH_64 = 8 } SlotWidth;

/* Types narrower than 32 bits have 32-bit lanes, whose upper bits mean nothing. */
typedef struct {
    uint32_t offset;
    uint8_t width;
    bool negated; /* of a predicate */
} Slot;

enum { MAX_SOURCES = 4 };

/* Runs an instruction for the lanes in warp->mask, and returns the next one. */
typedef const Instruction *(*Handler)(Warp *warp, const Instruction *instruction);

/* Runs one or more instructions for a whole warp, as their handlers would; see native/native.h. */
typedef struct Shortcut Shortcut;
struct Shortcut {
    const Instruction *(*run)(Warp *warp, const Instruction *first, Shortcut *shortcut);
};

/* What an instruction computes for one lane. */
typedef uint64_t (*Semantics)(const Instruction *instruction, const uint64_t in[MAX_SOURCES]);

typedef enum {
    FLAG_FTZ = 1 << 0,
    FLAG_SATURATE = 1 << 1,
    FLAG_SATFINITE = 1 << 2,
    FLAG_RELU = 1 << 3,
    FLAG_NAN = 1 << 4,
    FLAG_XORSIGN = 1 << 5,
    FLAG_APPROXIMATE = 1 << 6,
    FLAG_TO_INTEGRAL = 1 << 7,
    FLAG_PACKED = 1 << 8, /* `type` is that of each half */
    FLAG_CLAMP = 1 << 9,
    FLAG_CARRY_OUT = 1 << 10,
    FLAG_STRONG = 1 << 11, /* atomic, volatile or with a memory order */
    FLAG_VOLATILE = 1 << 12,
    FLAG_RELEASE = 1 << 13,
    FLAG_BLOCK_SCOPE = 1 << 14,
    FLAG_ALIGNED = 1 << 15,
    FLAG_SWAPS = 1 << 16,         /* compare-and-swap */
    FLAG_REPLACES = 1 << 17,      /* an atomic exchange */
    FLAG_BULK = 1 << 18,          /* a copy through the async proxy */
    FLAG_ACQUIRE = 1 << 19,       /* a strong read that the PTX model promises to acquire */
    FLAG_SOURCE_ONLY = 1 << 20,   /* a wait only until bulk stores have read their sources */
    FLAG_CLUSTER = 1 << 21,       /* a shared address may be another block's; see exec/cluster.h */
    FLAG_PAIRED = 1 << 22,        /* cta_group::2 */
    FLAG_PLAIN_BARRIER = 1 << 23, /* __syncthreads, with no guard */
    FLAG_UNSUPPORTED = 1 << 24,   /* reaching it stops the run, as undecided */
    FLAG_UNAWAITED = 1 << 25,     /* a releasing st.async or red.async, which nothing waits for */
    FLAG_SHIFTS = 1 << 26,        /* tcgen05.mma.ashift */
} InstructionFlag;

struct Instruction {
    /* The fast handlers need only what comes first. */
    Handler run;
    Shortcut *shortcut; /* or NULL */
    Slot out;
    Slot in[MAX_SOURCES]; /* an access has its address in in[0] */
    union {
        int64_t displacement; /* an access: added to its address */
        int64_t jump;         /* bra: from here to its target, in instructions */
        int64_t target_count; /* brx */
        int64_t groups_left;  /* a wait: how many of the latest groups may stay pending */
    };
    Slot guard;
    Slot second_out;
    Slot *list; /* the elements of a vector operand */
    Handler unguarded;
    Semantics compute;
    const void *details; /* belongs to the instruction's family */
    const PtxInstruction *source;
    uint32_t flags;
    Effects effects;
    uint8_t list_count;
    uint8_t opcode;      /* Opcode */
    uint8_t type;        /* PtxType */
    uint8_t source_type; /* PtxType */
    uint8_t space;       /* PtxSpace */
    uint8_t rounding;    /* Rounding */
    union {
        uint8_t mode; /* which of its family's operations: a comparison, a kind of shuffle... */
        uint8_t copy_bytes;    /* cp.async */
        uint8_t arrivals;      /* cp.async.mbarrier.arrive: 1 if it counts against the barrier */
        uint8_t deferred_kind; /* commit_group and wait_group: DeferredKind */
        bool transposes;       /* ldmatrix and its like */
    };
    union {
        uint8_t list_targets;  /* tiles and vector moves: so many of `list` are written, and come
                                  first */
        uint8_t vector_length; /* an atomic: `list` has so many operands, then any targets */
        uint8_t combination;   /* setp and set: how the third source joins the comparison */
    };
    uint8_t flops;   /* for each lane */
    bool is_regular; /* it is supported, and its operands have the widths of its types */
};

static inline const Instruction *instruction_run(Warp *warp, const Instruction *instruction)
{
    /* Probes change it. */
    return __atomic_load_n(&instruction->run, __ATOMIC_RELAXED)(warp, instruction);
}

/* An ld: each lane reads at its own address into `list`, and changes nothing there. */
static inline bool instruction_only_loads(const Instruction *instruction)
{
    return (instruction->effects & (AS_LOAD | AS_STORE)) == AS_LOAD;
}

static inline bool instruction_only_stores(const Instruction *instruction)
{
    return (instruction->effects & (AS_LOAD | AS_STORE)) == AS_STORE;
}

typedef struct {
    Slot slot;
    uint64_t value;
    bool is_shared_address; /* so each block adds its own tag; see exec/cluster.h */
} Constant;

typedef struct {
    Slot slot;
    int which; /* see exec/specials.h */
} SpecialRegister;

/* A function's place in a program. Offsets are from a lane's frame pointer in local memory. */
typedef struct {
    const PtxFunction *function;
    size_t entry;
    uint32_t frame_bytes;
    uint32_t real_frame_bytes; /* on a GPU; 0 where ptxas has not said */
    bool reentrant;            /* a call must save its registers */
    Slot *registers;
    size_t *last_uses; /* by register: where in the function its slot is given up; else SIZE_MAX */
} Routine;

/*
 * Shared variables lie apart, each starting a new granule, so that an address leads to its
 * variable and an overrun into the next is seen.
 */
enum { SHARED_GRANULE = 1024 };

typedef struct {
    uint32_t address;
    uint32_t size;
    const char *name;
} SharedVariable;

/* Owns what it points to, in its arena, but for the module. */
typedef struct {
    Arena arena;
    const PtxFunction *kernel;
    char name[128];
    Instruction *code;
    Probe *probes;    /* by instruction; see exec/reach.h */
    Native *native;   /* or NULL */
    Handler *watched; /* by instruction, those that link/in_flight.h has displaced; or NULL */
    size_t length;
    const Instruction *prologue; /* runs up to the entry, once for each warp's storage */
    const Instruction *entry;
    Routine **routines; /* by the function's index in the module; NULL if not part of this */
    size_t routine_count;
    uint64_t *addresses; /* by the variable's index in the module */
    size_t address_count;
    uint32_t frame_bytes;
    Slot frame_pointer;
    Constant *constants;
    size_t constant_count;
    SpecialRegister *specials;
    size_t special_count;
    Slot *unassigned; /* see link/unassigned.h */
    size_t unassigned_count;
    uint32_t parameter_bytes;
    uint32_t stack_bytes;   /* local memory for each thread */
    SharedVariable *shared; /* the last is the dynamic one, whose size each launch sets */
    size_t shared_count;
    uint64_t static_shared_bytes;
    uint64_t max_dynamic_shared_bytes;
    Needs needs;           /* all zeros where ptxas has not said */
    uint32_t frames_bytes; /* of the stack, what one activation of each function takes */
    Slot register_share;   /* see exec/register_pool.h; of no width without setmaxnreg */
    bool is_recursive;
    bool is_from_llvm; /* by its module's first lines, and so not from nvcc */
    bool allows_large_clusters;
    bool takes_clusters; /* that have not started, so a walk must hand them out */
    bool communicates;   /* blocks may affect each other, so one host thread must run them all */
} Program;

static inline uint64_t function_address(const PtxFunction *function)
{
    return FUNCTION_WINDOW + function->index;
}

#endif
