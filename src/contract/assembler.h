/*
 * PTX is not yet a program. A GPU runs what ptxas makes of it, and only ptxas knows whether it is
 * legal for the target and how many registers it needs. The virtual GPU may start no process, and
 * the candidate must not be able to answer in ptxas's place. So each virtual GPU has a channel of
 * its own to kernvet-assembler, which runs ptxas in the sandbox and remembers what it said.
 */
#ifndef KERNVET_CONTRACT_ASSEMBLER_H
#define KERNVET_CONTRACT_ASSEMBLER_H

#include <stdint.h>

/* The descriptor that kernvet-assembler starts with. */
enum { ASSEMBLER_CHANNEL = 3 };

enum {
    MAX_ASSEMBLY_BYTES = 64 << 20, /* of PTX, and of a log */
    ASSEMBLY_SECONDS = 600,        /* of processor time, for one module */
};

/* The PTX follows. */
typedef struct {
    uint32_t architecture;
    uint32_t size;
    char options[512]; /* for ptxas, as the program gave them */
} AssemblyRequest;

typedef enum {
    ASSEMBLY_DONE,
    ASSEMBLY_REFUSED,
    ASSEMBLY_UNAVAILABLE, /* no ptxas here takes that version of PTX */
    ASSEMBLY_INTERRUPTED, /* another try may succeed */
    ASSEMBLY_GAVE_UP,     /* ptxas crashed, or met a limit */
} AssemblyOutcome;

/* What ptxas printed follows; for the last two outcomes, what went wrong. */
typedef struct {
    uint32_t outcome;
    uint32_t size;
} AssemblyReply;

#endif
