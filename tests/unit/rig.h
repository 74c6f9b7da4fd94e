/* A virtual GPU inside the test's own process, which runs kernels written in PTX. */
#ifndef KERNVET_TESTS_RIG_H
#define KERNVET_TESTS_RIG_H

#include "vgpu/checkers/observer.h"
#include "vgpu/device/device.h"

typedef struct {
    Device device;
    int shared_file;
    uint64_t address; /* of the one buffer, which a kernel finds in %base */
    void *bytes;
    uint32_t grid_y; /* of each launch; 1 at first */
    uint32_t grid_z;
    uint32_t cluster; /* blocks along x; 0 at first */
    uint64_t stream;
    const char *opening;    /* of each module; "" at first */
    const char *directives; /* of each kernel; likewise */
} Rig;

Rig *rig_create(size_t buffer_bytes, bool observed, uint64_t seed);

/* Its buffer has no bytes until they are touched, and at most `limit` of them may be. */
Rig *rig_create_sparse(uint64_t buffer_bytes, bool observed, uint64_t limit);

/* A sparse one that runs as many blocks as `effort` allows, drawn from `key`. */
Rig *rig_create_sampling(uint64_t buffer_bytes, uint64_t effort, uint64_t key);

/* Of another GPU than the H100, and tracing data flow if it is observed. */
Rig *rig_create_for(int architecture, size_t buffer_bytes, bool observed, uint64_t seed);
void rig_destroy(Rig *rig);

/*
 * Runs `body` as a kernel. It has the registers %p<8>, %h<8>, %r<32> and %d<16>; its thread's and
 * block's numbers in %t and %b; the buffer's address in %base; and in %own that of the buffer's
 * word number %t. `declarations` go before the kernel.
 */
const Finding *rig_run(Rig *rig, const char *declarations, const char *body, uint32_t blocks,
                       uint32_t threads);

#endif
