/*
 * The virtual GPU as a process: its memory, modules and streams, and what it has found so far. It
 * answers two parties (contract/device.h). The program under test, through the stand-in runtime,
 * asks it to allocate, copy and launch; each such call is a function named call_ here. The judge
 * tells it which buffers to watch and which checks to make, and collects a report.
 */
#ifndef KERNVET_VGPU_DEVICE_DEVICE_H
#define KERNVET_VGPU_DEVICE_DEVICE_H

#include "contract/device.h"
#include "vgpu/checkers/checkers.h"
#include "vgpu/exec/reach.h"
#include "vgpu/exec/waivers.h"

typedef struct {
    PtxModule ptx;
    uint64_t *addresses; /* of its global and constant variables, by index */
    Error failure;       /* why it cannot be used; of kind ERROR_NONE if it can */
    const Needs *needs;  /* of its functions; NULL unless ptxas has said */
    bool is_from_llvm;
    /* Until it is assembled. */
    Arena arena;
    const char *text;
    const char *options;
} LoadedModule;

/* The judge's buffers, during a call. */
typedef struct {
    int store_file;
    char *store;
    size_t store_bytes;
    Arena arena;
    WatchedBuffer *buffers;
    BufferReport *reports;
    size_t count;
    Arena loaded; /* buffers whose pages may yet be made, if no call followed their loading */
} Watch;

/* A call of a candidate that has a stream. */
typedef struct {
    bool is_in_call;
    Operation entry;                 /* stands for the caller's earlier work */
    Operation latest[STREAM_CLOCKS]; /* of the call's own */
} Caller;

typedef struct {
    const GpuModel *model;
    GpuModel card; /* that `model` points to */
    Memory memory;
    Watch watch;
    Heap heap;
    uint64_t stack_limit;
    char *staging;
    int host_threads;
    Arena arena;
    LoadedModule **modules;
    size_t module_count;
    size_t assembled_count; /* the first so many modules have their answers */
    Program **kernels;
    size_t kernel_count;
    VectorClock *events;
    size_t event_count;
    uint64_t workspace;
    Reach reach;
    uint64_t mapped_bytes_written; /* by kernels, and not yet counted as having gone to the host */
    Timeline timeline;
    Caller caller;
    Observer *observer;
    Sampler *sampler;        /* NULL unless its calls are sampled */
    ControlRequest settings; /* the latest */
    Random schedules;
    RuntimeStatus sticky; /* as on a GPU, every call fails once a kernel has faulted */
    bool is_beside_real;  /* see CARD_BESIDE_REAL */
    bool is_session;      /* see session.c */
    Waivers waivers;
    bool counts_multiprocessors;
    bool has_assembler;
    bool is_assembling;  /* the first module without an answer has been sent */
    bool lacks_assembly; /* for some module there was no ptxas */
    bool was_not_ready;  /* at the last query of pending work */
    UncheckedSet unseen; /* as the runtime has noted it, for the life of the program */
    DeviceReport report;
} Device;

/* `settings` is the CONTROL_CONFIGURE request. Takes no ownership of the files. */
bool device_init(Device *device, const ControlRequest *settings, int shared_file, int store,
                 Error *error);
void device_destroy(Device *device);

/* The judge's side. */
void device_begin(Device *device, const ControlRequest *settings, const WatchedBuffer *buffers);
void device_end(Device *device);

/* watch.c: gives the buffers their contents. */
void watch_load(Device *device, const ControlRequest *settings, const WatchedBuffer *buffers);

/* Likewise, and keeps accesses inside them until watch_forget. */
void watch_begin(Device *device, const ControlRequest *settings, const WatchedBuffer *buffers);

/* Fills in their reports, and puts those that return in the store. */
void watch_end(Device *device);
void watch_forget(Device *device);
void watch_destroy(Device *device);

/* The region of one of the buffers being watched; NULL if it is gone. */
Region *device_watched(const Device *device, size_t index);

/* Stops watching and clears the report, once that has been sent. */
void device_forget(Device *device);

/* The runtime's side. Nothing in the request or the staging area is trusted. */
RuntimeReply device_call(Device *device, const RuntimeRequest *request);

/* The rest is for the files that implement the calls. */
typedef struct {
    Device *device;
    uint64_t stream;
    const uint64_t *arguments;
    uint64_t *results;
} Call;

/* Keeps the first fault for the report, and returns `status`. */
RuntimeStatus device_fault(Device *device, FindingKind kind, const Error *error,
                           RuntimeStatus status);

/* The kernel that a call's first argument names, or NULL. */
static inline Program *call_program(const Call *call)
{
    const Device *device = call->device;
    return call->arguments[0] < device->kernel_count ? device->kernels[call->arguments[0]] : NULL;
}

/* modules.c */
RuntimeStatus call_load_module(const Call *call);
RuntimeStatus call_try_module(const Call *call);
RuntimeStatus call_find_variable(const Call *call);
RuntimeStatus call_find_kernel(const Call *call);
RuntimeStatus call_allow_shared(const Call *call);
RuntimeStatus call_allow_clusters(const Call *call);

/* launching.c */
RuntimeStatus call_set_limit(const Call *call);
RuntimeStatus call_launch(const Call *call);

/* transfers.c: runs a call, and counts what it shows to have moved through mapped memory. */
RuntimeStatus audit_call(const Call *call, RuntimeCall kind, RuntimeStatus (*run)(const Call *));

/* Between an address and a place, or else the staging area, as the TOUCH_ flag says. */
bool transfer_whole(const Call *call, uint8_t touch);

/* One piece of an operation that has begun, at `offset` in the staging area. Both fail on a fault.
 */
bool transfer_piece(Device *device, AddressRange range, uint64_t offset, uint8_t touch);

RuntimeStatus call_allocate(const Call *call);
RuntimeStatus call_free(const Call *call);
RuntimeStatus call_describe_address(const Call *call);
RuntimeStatus call_set_window(const Call *call);
RuntimeStatus call_write(const Call *call);
RuntimeStatus call_read(const Call *call);
RuntimeStatus call_copy(const Call *call);
RuntimeStatus call_fill(const Call *call);

/* caller.c: the current operation is one of the candidate's own. */
void caller_note_work(Device *device, bool uses_arguments);
void caller_note_launch(Device *device, const Launch *launch);
RuntimeStatus call_note_call(const Call *call);

/* session.c: observe_launch, within the session's budgets. */
bool session_launch(Device *device, Launch *launch);

/* At the start and at the end of a stretch. The device works again, even after a fault. */
void session_resume(Device *device);
void session_report(Device *device);

RuntimeStatus call_pool_take(const Call *call);
RuntimeStatus call_pool_open(const Call *call);
RuntimeStatus call_pool_drop(const Call *call);

/* sharing.c */
RuntimeStatus call_list_shared(const Call *call);
RuntimeStatus call_host_touches(const Call *call);
RuntimeStatus call_note_unchecked(const Call *call);
RuntimeStatus call_note_tensor(const Call *call);

/* The region that a transfer may access. NULL after a fault. */
Region *transfer_find_region(Device *device, AddressRange range, uint8_t touch);

/* sampling.c: the host or a library reads or writes a range. Does nothing without a sampler. */
void sampling_note_transfer(Device *device, Region *region, AddressRange range, bool writes);

/* A copy that is long, or of bytes that are not all computed, is made in pieces. */
bool sampling_skips_copy(const Device *device, const Region *from, AddressRange range);

/* False when memory is full. */
bool sampling_copy(Device *device, Region *from, AddressRange source, Region *to, uint64_t address);

/* Puts an output's pieces in the store. */
void sampling_return(Device *device, const WatchedBuffer *buffer, Region *region,
                     SampledBuffer *report);
RuntimeStatus call_library_ask(const Call *call);
RuntimeStatus call_library_skip(const Call *call);
RuntimeStatus call_library_repeat(const Call *call);

/* A buffer of the judge's is about to be given these. */
void sampling_note_contents(Region *region, const Contents *contents);

/* Completes the report's `sample`. */
void sampling_conclude(Device *device);

/* library.c */
void library_count_launch(Device *device, const Counts *counts);
RuntimeStatus call_library_read(const Call *call);
RuntimeStatus call_library_write(const Call *call);
RuntimeStatus call_library_scatter(const Call *call);
RuntimeStatus call_library_operator(const Call *call);
RuntimeStatus call_library_misuse(const Call *call);

#endif
