/*
 * Time as CUPTI records it. Events include a launch's latency, which is as long as a short kernel.
 * CUPTI has the GPU stamp the start and the end of each kernel, copy and fill, and hands those
 * stamps over in buffers of records. It is loaded only where it is found, so the few numbers below
 * are from its cupti_activity.h; tests/system/mock_cupti.c holds them to that.
 */
#include "run/worker/cuda.h"

#include "base/arena.h"
#include "base/text.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

enum { KIND_COPY = 1, KIND_FILL = 2, KIND_KERNEL = 10, KIND_PEER_COPY = 22 };
enum { FLUSH_FORCED = 1, NO_MORE_RECORDS = 12, BUFFER_BYTES = 1 << 20 };

static const uint32_t kinds[] = {KIND_KERNEL, KIND_COPY, KIND_FILL, KIND_PEER_COPY};

/* In nanoseconds. */
typedef struct {
    uint64_t start;
    uint64_t end;
} Span;

/* How the records of all those kinds begin, in every version since CUDA 9. */
typedef struct {
    uint32_t kind;
    uint32_t others[3];
    Span span;
} Record;

typedef void GiveBuffer(uint8_t **buffer, size_t *size, size_t *most_records);
typedef void TakeBuffer(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used);

/* CUPTI's callbacks take no context, and may come from a thread of its own. */
static struct {
    pthread_mutex_t mutex;
    bool was_sought;
    int (*flush)(uint32_t flags); /* NULL unless it is recording */
    int (*next_record)(uint8_t *buffer, size_t used, Record **record);
    int (*count_dropped)(void *context, uint32_t stream, size_t *count);
    Arena arena;
    Span *spans;
    size_t count;
    bool has_holes;
} trace = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static void give_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = malloc(BUFFER_BYTES);
    *size = *buffer ? BUFFER_BYTES : 0;
    *most_records = 0; /* as many as fit */
}

/* A record has zeros if the device had no memory for its stamps. */
static void keep_record(const Record *record)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (record->kind == kinds[i]) {
            trace.has_holes |= record->span.start == 0 || record->span.end < record->span.start;
            *ARENA_PUSH(&trace.arena, trace.spans, trace.count) = record->span;
        }
    }
}

static void take_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    (void)size;
    pthread_mutex_lock(&trace.mutex);
    Record *record = NULL;
    int status = NO_MORE_RECORDS;
    while (used > 0 && (status = trace.next_record(buffer, used, &record)) == 0) {
        keep_record(record);
    }
    size_t dropped = 0;
    trace.count_dropped(context, stream, &dropped);
    trace.has_holes |= dropped > 0 || status != NO_MORE_RECORDS;
    pthread_mutex_unlock(&trace.mutex);
    free(buffer);
}

static void start_recording(const Cuda *cuda)
{
    char file[32];
    text_format(file, sizeof file, "libcupti.so.%d", cuda->version / 1000);
    void *library = cuda_open_library(cuda, file, RTLD_NOW);
    library = library ? library : dlopen(file, RTLD_NOW);
    if (!library) {
        return;
    }
    int (*subscribe)(GiveBuffer *, TakeBuffer *) = dlsym(library, "cuptiActivityRegisterCallbacks");
    int (*enable)(uint32_t) = dlsym(library, "cuptiActivityEnable");
    trace.next_record = dlsym(library, "cuptiActivityGetNextRecord");
    trace.count_dropped = dlsym(library, "cuptiActivityGetNumDroppedRecords");
    bool records = subscribe && enable && trace.next_record && trace.count_dropped &&
                   subscribe(give_buffer, take_buffer) == 0;
    for (size_t i = 0; records && i < COUNT_OF(kinds); i++) {
        records = enable(kinds[i]) == 0;
    }
    trace.flush = records ? dlsym(library, "cuptiActivityFlushAll") : NULL;
}

/* The device is idle, so every record up to now is complete, and is thrown away. */
void cuda_begin_trace(void *state)
{
    if (!trace.was_sought) {
        trace.was_sought = true;
        start_recording(state);
    }
    if (trace.flush) {
        trace.flush(FLUSH_FORCED);
    }
    pthread_mutex_lock(&trace.mutex);
    arena_free(&trace.arena);
    trace.spans = NULL;
    trace.count = 0;
    trace.has_holes = false;
    pthread_mutex_unlock(&trace.mutex);
}

static int by_start(const void *left, const void *right)
{
    const Span *one = left;
    const Span *other = right;
    return (one->start > other->start) - (one->start < other->start);
}

static int longest_first(const void *left, const void *right)
{
    uint64_t one = *(const uint64_t *)left;
    uint64_t other = *(const uint64_t *)right;
    return (one < other) - (one > other);
}

/*
 * The host waits for the device after each call, so the longest gaps in the record are those
 * between calls. The others lie within a call, and count. This needs no clock in common with the
 * host, which CUPTI only estimates.
 */
static uint64_t nanoseconds_within(unsigned calls)
{
    qsort(trace.spans, trace.count, sizeof *trace.spans, by_start);
    uint64_t *gaps = ARENA_NEW(&trace.arena, uint64_t, trace.count);
    uint64_t end = trace.spans[0].start;
    for (size_t i = 0; i < trace.count; i++) {
        gaps[i] = trace.spans[i].start - MIN(trace.spans[i].start, end);
        end = MAX(end, trace.spans[i].end);
    }
    qsort(gaps, trace.count, sizeof *gaps, longest_first);
    uint64_t total = end - trace.spans[0].start;
    for (size_t i = 0; i + 1 < calls; i++) {
        total -= gaps[i];
    }
    return total;
}

double cuda_end_trace(void *state, unsigned calls)
{
    (void)state;
    bool is_flushed = trace.flush && trace.flush(FLUSH_FORCED) == 0;
    pthread_mutex_lock(&trace.mutex);
    bool is_whole = is_flushed && !trace.has_holes && trace.count >= calls;
    double seconds = is_whole ? 1e-9 * (double)nanoseconds_within(calls) : 0;
    pthread_mutex_unlock(&trace.mutex);
    return seconds;
}
