/*
 * A request is what one instruction of one warp asks of one kind of memory. Global memory comes in
 * lines of 128 bytes, each with four sectors. L1 and shared memory have 32 banks of 4 bytes, and
 * each pass over them, a wavefront, can give one word from each bank.
 */
#ifndef KERNVET_VGPU_PROFILE_REQUEST_H
#define KERNVET_VGPU_PROFILE_REQUEST_H

#include "contract/profile.h"
#include "vgpu/exec/events.h"

typedef struct {
    LaneMask lanes; /* none if it is empty */
    uint32_t size;  /* for each lane */
    AccessKind kind;
    const Region *region; /* of global memory, that its first lane is in */
    uint64_t addresses[WARP_LANES];
} Request;

typedef struct {
    unsigned needed;
    unsigned least; /* with no conflicts */
} Wavefronts;

Wavefronts request_wavefronts(const Request *request);

/* A lane of wmma has a whole row, which may lie in two. */
enum { MAX_REQUEST_LINES = 2 * WARP_LANES };

typedef struct {
    uint64_t numbers[MAX_REQUEST_LINES];
    uint8_t sectors[MAX_REQUEST_LINES]; /* a bit for each */
    unsigned count;
} CacheLines;

void request_lines(const Request *request, CacheLines *lines);

/* L1 serves lines in one wavefront only if they lie close together. */
unsigned lines_wavefronts(const CacheLines *lines);

/* How many of its lanes have addresses that differ. */
unsigned request_distinct(const Request *request);

#endif
