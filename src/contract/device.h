/*
 * The two conversations of the virtual GPU's process: with the stand-in CUDA runtime, inside the
 * untrusted program, and with whoever started it. Both are requests and replies of a fixed size.
 */
#ifndef KERNVET_CONTRACT_DEVICE_H
#define KERNVET_CONTRACT_DEVICE_H

#include "base/hash.h"
#include "contract/observations.h"
#include "contract/sample.h"
#include "contract/waiver.h"
#include "tensor/contents.h"

/*
 * The descriptors that the virtual GPU starts with. The store is a file that only the judge and the
 * device have, through which a call's inputs arrive and its outputs return.
 */
enum {
    VGPU_CONTROL_CHANNEL = 3,
    VGPU_RUNTIME_CHANNEL,
    VGPU_SHARED_FILE,
    VGPU_STORE,
    VGPU_ASSEMBLER_CHANNEL,
};

/* Holds the runtime's channel and shared file, as "5,6", in the program's environment. */
#define VGPU_DESCRIPTORS_VARIABLE "KERNVET_VGPU"

/*
 * The shared file begins with the staging area. In a session the pool follows, which has the large
 * tensors (vgpu/memory/pool.h). Pinned and managed memory come last.
 */
#define VGPU_STAGING_BYTES (64ULL << 20)
#define VGPU_POOL_START VGPU_STAGING_BYTES
#define VGPU_POOL_BYTES (1ULL << 40)
#define VGPU_SMALLEST_POOLED (1ULL << 20)
#define VGPU_SHARED_FILE_BYTES (1ULL << 44)

#define VGPU_NAME_PREFIX "kernvet virtual"

/*
 * Arguments; then results. "Staged" data lies at the start of the staging area. A "place" is an
 * offset in the shared file, within the pool; where it is 0, data is staged, or there is no pool.
 */
typedef enum {
    CALL_DESCRIBE_DEVICE,       /* ; architecture, bytes in all, bytes free */
    CALL_COUNT_MULTIPROCESSORS, /* whether the program itself asks; their number */
    CALL_SET_LIMIT,             /* DeviceLimit, bytes */
    CALL_LOAD_MODULE,           /* bytes of staged PTX, and of ptxas's options after it; module */
    CALL_TRY_MODULE,            /* the same; whether ptxas refuses it. Nothing is loaded */
    CALL_FIND_VARIABLE,         /* module, staged name; address, size, offset in the shared file */
    CALL_FIND_KERNEL,           /* module, staged name; kernel, staged KernelDescription */
    CALL_ALLOW_SHARED,          /* kernel, bytes of dynamic shared memory */
    CALL_ALLOW_CLUSTERS,        /* kernel, whether they may be larger than is portable */
    CALL_LAUNCH,   /* kernel, is it a library's, staged LaunchDescription; must the host keep off */
    CALL_ALLOCATE, /* RegionKind, size, a place to adopt; address, offset in the shared file */
    CALL_FREE,     /* address, whether it is a reserved range; size, RegionKind */
    CALL_DESCRIBE_ADDRESS, /* address; RegionKind, start, size */
    CALL_SET_WINDOW,       /* address, bytes: the part of a reserved range that is accessible */
    CALL_WRITE,            /* address, bytes, their place */
    CALL_READ,             /* address, bytes, a place for them */
    CALL_COPY,             /* to, from, bytes; whether the host must keep off the target */
    CALL_FILL,             /* address, a 4-byte pattern, bytes */
    CALL_LIST_SHARED,      /* ; a count of staged AddressRanges that the host must keep off */
    CALL_HOST_TOUCHES,     /* such an address, whether it writes */
    CALL_NOTE_UNCHECKED,   /* an Unchecked, for something that the device cannot see */
    CALL_NOTE_TENSOR,      /* address, TensorEvent */
    CALL_NOTE_CALL, /* whether the candidate has returned, or else is to be called, in this stream
                     */
    CALL_CREATE_STREAM,         /* whether it is blocking; stream */
    CALL_RECORD_EVENT,          /* event or 0 for a new one; event */
    CALL_STREAM_WAITS,          /* event */
    CALL_HOST_WAITS_FOR_EVENT,  /* event, whether it is only a query */
    CALL_HOST_WAITS_FOR_STREAM, /* 0, the same */
    CALL_HOST_WAITS_FOR_ALL,
    CALL_UNSUPPORTED, /* staged name of what the program asked for; whether it is a library's */
    /* Unless the judge allows a library, these are a CALL_READ, a CALL_WRITE and nothing. */
    CALL_LIBRARY_READ,     /* as CALL_READ */
    CALL_LIBRARY_WRITE,    /* as CALL_WRITE */
    CALL_LIBRARY_SCATTER,  /* address, staged bytes, their pieces' step << 32 | their size */
    CALL_LIBRARY_OPERATOR, /* FLOP, bytes of its operands, ProductPrecision, staged name */
    CALL_LIBRARY_ASK,      /* address, bytes; whether calls are sampled, whether those are computed,
                              their period */
    CALL_LIBRARY_SKIP,     /* address, bytes: a result that a sampled call has not computed */
    CALL_LIBRARY_REPEAT,   /* address, bytes, period: a result whose first period is written */
    CALL_LIBRARY_MISUSE,   /* staged words for it; whether it is a race, and not a refused call */
    CALL_POOL_TAKE,        /* bytes; a place that the host now uses */
    CALL_POOL_OPEN, /* address, bytes, whether it will write them all; likewise, where they lie */
    CALL_POOL_DROP, /* a place that it has ceased to use */
    CALL_COUNT,
} RuntimeCall;

typedef enum {
    REGION_DEVICE,
    REGION_PINNED,
    REGION_MANAGED,
    REGION_VARIABLE,
    REGION_CONSTANT,
    REGION_RESERVED, /* addresses only, until CALL_SET_WINDOW puts memory behind some */
} RegionKind;

/* Whether `size` bytes at `offset` lie within a range. No sum here can wrap around. */
static inline bool range_holds(uint64_t range_size, uint64_t offset, uint64_t size)
{
    return offset <= range_size && size <= range_size - offset;
}

enum { MAX_PINNED_USES = 4096 };

/* What PyTorch's allocator does, in the call's stream. native/device.cpp has these numbers too. */
typedef enum { TENSOR_ALLOCATED, TENSOR_RECORDED, TENSOR_FREED } TensorEvent;

/* LIMIT_RESET gives both their defaults, and the heap no contents. */
typedef enum { LIMIT_STACK, LIMIT_HEAP, LIMIT_RESET } DeviceLimit;

typedef struct {
    uint64_t call;
    uint64_t stream; /* 0 is the default stream */
    uint64_t arguments[3];
} RuntimeRequest;

/* The CUDA runtime's own numbers. */
typedef enum {
    STATUS_SUCCESS = 0,
    STATUS_INVALID_VALUE = 1,
    STATUS_OUT_OF_MEMORY = 2,
    STATUS_INVALID_CONFIGURATION = 9,
    STATUS_INVALID_SYMBOL = 13,
    STATUS_INVALID_FUNCTION = 98,
    STATUS_INVALID_PTX = 218,
    STATUS_INVALID_HANDLE = 400,
    STATUS_NOT_READY = 600,
    STATUS_ILLEGAL_ADDRESS = 700,
    STATUS_OUT_OF_RESOURCES = 701,
    STATUS_ASSERT = 710,
    STATUS_MISALIGNED_ADDRESS = 716,
    STATUS_LAUNCH_FAILURE = 719,
    STATUS_COOPERATIVE_TOO_LARGE = 720,
    STATUS_NOT_SUPPORTED = 801,
    STATUS_INVALID_CLUSTER = 912,
} RuntimeStatus;

typedef struct {
    uint64_t status;
    uint64_t results[3];
} RuntimeReply;

typedef struct {
    uint32_t offset;
    uint32_t size;
} ParameterPlace;

typedef struct {
    uint64_t static_shared_bytes;
    uint64_t max_dynamic_shared_bytes;
    uint64_t local_bytes;
    uint64_t max_threads;
    uint64_t registers; /* 0 where ptxas has not said */
    uint32_t required_cluster[3];
    uint32_t parameter_bytes;
    uint32_t parameter_count;
    ParameterPlace parameters[];
} KernelDescription;

typedef struct {
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t cluster[3]; /* zeros unless the launch gives one */
    uint32_t cooperative;
    uint32_t programmatic; /* may start before the stream's last kernel has ended */
    uint64_t dynamic_shared_bytes;
    char parameters[];
} LaunchDescription;

/* What the handle of a graph's conditional node points to. */
typedef struct {
    uint32_t value;
    uint32_t is_set;
} ConditionValue;

typedef struct {
    uint64_t address;
    uint64_t size;
    uint32_t read_only;
    uint32_t taint; /* of its bytes at the start */
    char name[60];
    uint32_t returns;       /* its bytes at the end go to the store */
    uint64_t return_offset; /* there */
    Contents contents;
} WatchedBuffer;

typedef enum {
    CONTROL_CONFIGURE, /* comes first */
    CONTROL_LOAD,      /* is followed by WatchedBuffers, which get their contents and no more */
    CONTROL_BEGIN,     /* likewise, and starts a stretch of work that gets a report */
    CONTROL_END,       /* is answered as DeviceReport says */
    CONTROL_LIST_CODE, /* is answered by a count, as a uint64_t, and that many Statements */
    CONTROL_LIST_WAYS, /* likewise, with the keys of the ways: see Reached */
    CONTROL_ASSEMBLE,  /* is answered by the fault so far, a Finding, once ptxas is done */
    CONTROL_WAIVE,     /* is followed by a Waiver */
} ControlCommand;

/* Which of the kernels' results are overwritten: see vgpu/checkers/spoil.h. */
typedef enum {
    SPOIL_NOTHING,
    SPOIL_REHEARSAL, /* nothing, but note the results: any that come again are constants */
    SPOIL_COMPUTED,  /* all but copies and constants */
    SPOIL_ALL,
} Spoiling;

typedef struct {
    uint32_t command;
    /* CONTROL_CONFIGURE */
    uint32_t architecture;
    uint32_t card;          /* which of that architecture's; 0 for the usual one */
    uint32_t has_assembler; /* at VGPU_ASSEMBLER_CHANNEL */
    uint64_t memory_limit;
    uint32_t sparse; /* the limit is on the pages that are touched, not on what is allocated */
    /* Both that and CONTROL_BEGIN */
    uint32_t observed; /* check for races, and record which bytes are touched */
    uint32_t traced;   /* follow data flow too */
    uint32_t profiled; /* count by launch and by source line, observed or not */
    uint32_t audited;  /* count traffic through pinned and managed memory */
    uint32_t library;  /* the program may work through one */
    uint32_t fill;     /* the byte that fresh memory holds */
    uint64_t schedule;
    uint64_t budget;
    uint64_t effort; /* of a sampled call, on a sparse device: see sample.h; else 0 */
    /* Not 0 only in a session: see vgpu/device/session.c. Both are warp instructions of a launch.
     */
    uint64_t launch_budget;
    uint64_t checked_budget;
    /* CONTROL_BEGIN */
    uint32_t spoiling;
    DigestKey key; /* for spoiling */
    /* CONTROL_LOAD and CONTROL_BEGIN */
    uint32_t watched_count;
    uint64_t store_bytes; /* that they use */
} ControlRequest;

typedef struct {
    Taint taint;      /* of all its bytes together, if traced */
    Error last_store; /* only the location is set */
    SampledBuffer sampled;
} BufferReport;

/*
 * It is followed by its LineCounts, its LaunchCounts and its BufferReports. Then, if the call was
 * observed and had no fault, come the TOUCH_ flags of each buffer in turn. A sparse device sends
 * none of those.
 */
typedef struct {
    Finding fault;
    Error warning; /* of kind ERROR_NONE when there is none */
    UncheckedSet unchecked;
    uint32_t counts_multiprocessors; /* the program has asked for their number, at any time */
    FlowFindings flow;
    Reached reached;
    Counts counts; /* of kernels, copies, memsets and the library together */
    Counts kernels;
    LibraryWork library;
    Error library_refusal; /* the first call that a library refused, if any */
    uint64_t line_count;
    uint32_t profiled_launches; /* of a sampled call */
    uint32_t has_unprofiled_launches;
    uint64_t launches;
    uint64_t has_callers_stream; /* the candidate was given one, or has a current one */
    uint64_t launches_in_callers_stream;
    uint64_t partial_launches;   /* of which the checkers saw only some blocks */
    uint8_t waived[MAX_WAIVERS]; /* 1 for each waiver that was needed */
    uint64_t bytes_to_host;
    uint64_t bytes_from_host;
    uint64_t buffer_count;
    SampleReport sample;
} DeviceReport;

#endif
