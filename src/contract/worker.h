/* What the judge and a worker say to each other. Bulk data goes through a shared file. */
#ifndef KERNVET_CONTRACT_WORKER_H
#define KERNVET_CONTRACT_WORKER_H

#include "base/error.h"
#include "contract/gradients.h"

/* The descriptors that a worker starts with; the last two only with a virtual GPU. */
enum { WORKER_CHANNEL = 3, WORKER_EXCHANGE, WORKER_RUNTIME_CHANNEL, WORKER_DEVICE_FILE };

enum {
    GUARD_BYTES = 1024, /* before and after each buffer; a multiple of BUFFER_ALIGNMENT */
    BUFFER_ALIGNMENT = 256,
    WIRE_MAX_AXES = 16,
    WIRE_MAX_RANK = 8,
    WIRE_MAX_LAUNCHES = 8,
    WIRE_MAX_LOCAL_POINTERS = 8,
    MAX_VOLLEY = 64, /* calls that are timed together, each in a slot with buffers of its own */
};

typedef enum { BACKEND_CPU, BACKEND_CUDA, BACKEND_OPENCL } BackendKind;

typedef struct {
    char name[128]; /* empty for the entry, or else the only kernel */
    uint32_t local_pointers;
} WireKernel;

/* Kernels that come without host code, in the order of their launches. */
typedef struct {
    uint32_t launch_count; /* 0 for a library with a function to call */
    WireKernel kernels[WIRE_MAX_LAUNCHES];
} WireProgram;

/* The first message. It is answered when the device is open, and when the library is loaded. */
typedef struct {
    uint32_t backend;
    int32_t device;
    uint32_t probe;              /* run a kernel of our own on the device */
    uint32_t gives_up_processes; /* the right to start them, before it loads any code */
    char runtime[1024];          /* the library that answers CUDA's calls */
    char library[1024];          /* empty to describe the device and no more */
    char entry[256];
    WireProgram program;
    Signature signature; /* whose parameters travel at the start of the exchange file */
} WorkerSetup;

typedef struct {
    uint32_t type;
    uint32_t is_buffer;
    uint32_t fetched; /* comes back after the call */
    uint32_t shift;   /* of the first guard band from the start of the buffer's memory */
    uint64_t bytes;
    uint64_t offset; /* in the exchange file, of guard band, buffer and guard band */
    uint64_t scalar; /* for a buffer, the worker puts its address here */
    uint32_t rank;
    uint64_t extent[WIRE_MAX_RANK];
    uint64_t stride[WIRE_MAX_RANK]; /* in elements */
} WireArgument;

typedef struct {
    uint32_t dimensions;
    uint64_t global[3];
    uint64_t local[3]; /* zeros to leave it to the runtime */
    uint64_t local_bytes[WIRE_MAX_LOCAL_POINTERS];
} WireLaunch;

typedef enum {
    WORKER_ALLOCATE, /* the first part of WORKER_PREPARE alone */
    WORKER_PREPARE,
    WORKER_CALL,
    WORKER_TIMED_CALL, /* of each slot up to the request's, by the device's own clock */
    WORKER_END_TRACE,  /* gives the seconds of those calls by the trace instead, or else 0 */
    WORKER_FETCH,
    WORKER_CALL_IN_PLACE, /* all three in one, with the exchange file for the buffers; CPU only */
    WORKER_MEASURE,       /* the peaks, for a working set of exchange_bytes */
    WORKER_TRY_TRACE,     /* gives the seconds of a kernel of our own by a trace, or else 0 */
} WorkerCommand;

/* For code that has a stream. A virtual GPU holds it to the order of any but the first. */
typedef enum { STREAM_UNWATCHED, STREAM_DEFAULT, STREAM_SIDE } CallerStream;

typedef struct {
    uint32_t command;
    uint32_t slot;
    /* The rest is read from WORKER_ALLOCATE, WORKER_PREPARE and WORKER_CALL_IN_PLACE. */
    uint32_t cold;   /* empty the device's cache before the call */
    uint32_t traces; /* record the device's work from then on, until WORKER_END_TRACE */
    uint32_t relays; /* the buffers' bytes from the exchange file; a virtual GPU gets them itself */
    uint32_t argument_count;
    uint32_t variant;    /* 1 + the choice that autotuners must make, or 0 */
    uint32_t stream;     /* a CallerStream */
    uint32_t inspection; /* an Inspection, which Python code answers with no outputs */
    uint64_t exchange_bytes;
    double jitter; /* of the inputs, when a reference is run to derive the error bound */
    uint64_t axes[WIRE_MAX_AXES];
    WireArgument *arguments; /* which travel at the start of the exchange file */
    WireLaunch launches[WIRE_MAX_LAUNCHES];
} WorkerRequest;

/* Rates are of one unit: a core, or a whole GPU. */
typedef struct {
    double bytes_per_second;      /* read and written by a copy */
    double best_bytes_per_second; /* on a CPU, within its nearest cache */
    double flops_per_second;      /* of f32 multiply-adds */
    double empty_seconds;         /* what doing nothing is timed at */
    uint32_t units;
    uint32_t can_trace; /* the device records when each kernel begins and ends */
} Peaks;

/* The configurations of a candidate's autotuners. */
typedef struct {
    uint32_t offered; /* the most that one of them could choose from, in this call */
    uint32_t known;   /* all of them, in this process */
    uint32_t ran;
    char chosen[384]; /* in this call */
} Variants;

/* All of it is the candidate's claim, since the candidate shares the worker's process. */
typedef struct {
    Error error;
    uint64_t crash_address; /* when the error is a segmentation fault */
    double seconds;
    double processor_seconds; /* of a WORKER_CALL: what it would take on an idle machine */
    char device_name[256];
    int32_t architecture;
    uint32_t is_exclusive; /* it takes one process at a time */
    char device_uuid[48];  /* of a GPU, as NVML spells it */
    char driver[128];      /* of an OpenCL device */
    uint32_t alignment;    /* likewise: of a sub-buffer's start, in bytes */
    Peaks peaks;
    uint32_t
        finding; /* the FindingKind of Python's error, or 0; after a refusal the worker goes on */
    Variants variants;
    GradientReport gradients;
} WorkerReply;

#endif
