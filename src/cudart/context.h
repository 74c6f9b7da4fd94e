/*
 * The stand-in CUDA runtime: a library that answers to libcudart's names inside the program under
 * test, and passes each call on to the virtual GPU. It is compiled against the toolkit's headers.
 * It shares its process with untrusted code, so it decides nothing: all checks are on the far side.
 */
#ifndef KERNVET_CUDART_CONTEXT_H
#define KERNVET_CUDART_CONTEXT_H

#include "contract/device.h"
#include "contract/gpu_model.h"

#pragma GCC visibility push(default)
#include <cuda_runtime_api.h>
#pragma GCC visibility pop

#define EXPORTED __attribute__((visibility("default")))

/* Holds the connection and the staging area. A thread may lock it again. */
void context_lock(void);
void context_unlock(void);
void *context_staging(void);

/*
 * One request, on the stream that the device knows by that number. `results` may be NULL. A failure
 * becomes the thread's last error.
 */
cudaError_t context_call(RuntimeCall call, uint64_t stream, const uint64_t arguments[3],
                         uint64_t results[3]);
#define CALL(call, stream, results, ...)                                                           \
    context_call(call, stream, (const uint64_t[3]){__VA_ARGS__}, results)

/* The same with a name in the staging area. */
cudaError_t context_call_named(RuntimeCall call, uint64_t argument, const char *name,
                               uint64_t results[3]);

/* Makes `error`, unless it is success or "not ready", the thread's last error, and returns it. */
cudaError_t context_note(cudaError_t error);

/* Notes `error` unless the condition holds. */
static inline cudaError_t context_require(bool condition, cudaError_t error)
{
    if (condition) {
        return cudaSuccess;
    }
    context_note(error);
    return error;
}

/* Makes the run undecided. */
cudaError_t context_unsupported(const char *what);

/* Opens a library in this one's folder, for good. NULL on failure, which dlerror explains. */
void *context_open_beside(const char *name);

/* Maps pinned or managed memory here at the address that it has on the device. */
cudaError_t context_map(uint64_t address, uint64_t size, uint64_t file_offset);

/* Maps a session's pool here, once. NULL if that cannot be done. */
char *context_map_pool(void);

/* The place in that pool of some bytes of the host's, or 0. */
uint64_t context_place_of(const void *pointer);

/* Its multiprocessors are the usual card's. */
const GpuModel *context_model(void);

/* Those of this card. A program that asks is tried on the other cards too. */
int context_count_multiprocessors(bool for_program);

/* How much of the L2 cache may be set aside. Real GPUs differ in this, even by driver. */
static inline int persisting_l2_bytes(void)
{
    return context_model()->l2_bytes / 8 * 5;
}

enum { MAX_POLICY_WINDOW_BYTES = 128 << 20 };

static inline bool is_device_address(const void *pointer)
{
    return (uintptr_t)pointer >= DEVICE_ADDRESS_START && (uintptr_t)pointer < DEVICE_ADDRESS_END;
}

static inline void *as_pointer(uint64_t address)
{
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr): device addresses
}

#endif
