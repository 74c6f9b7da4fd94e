/*
 * As much of CUPTI as a worker calls. The mock GPU tells it whenever the host waits for the device,
 * and it records the same work each time, a millisecond after the last.
 */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define VISIBLE __attribute__((visibility("default")))

typedef struct {
    uint32_t kind;
    uint32_t others[3];
    uint64_t start;
    uint64_t end;
    char rest[40];
} Record;

enum { KERNEL = 10, NO_MORE_RECORDS = 12, MOST_RECORDS = 1024 };

/* The worker's numbers are these, so where the real header is at hand, they are held to it. */
#if __has_include(<cupti_version.h>)
#define cuptiActivityRegisterCallbacks declaredRegisterCallbacks
#define cuptiActivityEnable declaredEnable
#define cuptiActivityFlushAll declaredFlushAll
#define cuptiActivityGetNextRecord declaredGetNextRecord
#define cuptiActivityGetNumDroppedRecords declaredGetNumDroppedRecords
#include <cupti.h>
#undef cuptiActivityRegisterCallbacks
#undef cuptiActivityEnable
#undef cuptiActivityFlushAll
#undef cuptiActivityGetNextRecord
#undef cuptiActivityGetNumDroppedRecords
#define BEGINS_ALIKE(Type)                                                                         \
    _Static_assert(offsetof(Type, start) == offsetof(Record, start) &&                             \
                       offsetof(Type, end) == offsetof(Record, end),                               \
                   #Type)
BEGINS_ALIKE(CUpti_ActivityKernel9);
BEGINS_ALIKE(CUpti_ActivityMemcpy5);
BEGINS_ALIKE(CUpti_ActivityMemset4);
BEGINS_ALIKE(CUpti_ActivityMemcpyPtoP4);
#if CUDA_VERSION >= 13000
BEGINS_ALIKE(CUpti_ActivityKernel10);
BEGINS_ALIKE(CUpti_ActivityMemcpy6);
#endif
_Static_assert(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL == (int)KERNEL &&
                   CUPTI_ACTIVITY_KIND_MEMCPY == 1 && CUPTI_ACTIVITY_KIND_MEMSET == 2 &&
                   CUPTI_ACTIVITY_KIND_MEMCPY2 == 22 && CUPTI_ACTIVITY_FLAG_FLUSH_FORCED == 1 &&
                   CUPTI_ERROR_MAX_LIMIT_REACHED == (int)NO_MORE_RECORDS,
               "the numbers");
#endif

static void (*give)(uint8_t **buffer, size_t *size, size_t *most_records);
static void (*take)(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used);
static Record records[MOST_RECORDS];
static size_t count;
static uint64_t origin;

static void add(uint64_t start, uint64_t end)
{
    if (count < MOST_RECORDS) {
        records[count++] = (Record){.kind = KERNEL, .start = origin + start, .end = origin + end};
    }
}

/* Two kernels that overlap, then a gap, then a third: 4 µs in all. */
VISIBLE void mock_cupti_record(void)
{
    origin += 1000000;
    add(3000, 4000);
    add(0, 2000);
    add(500, 1000);
}

VISIBLE int cuptiActivityRegisterCallbacks(__typeof__(give) giving, __typeof__(take) taking)
{
    give = giving;
    take = taking;
    return 0;
}

VISIBLE int cuptiActivityEnable(uint32_t kind)
{
    (void)kind;
    return 0;
}

VISIBLE int cuptiActivityFlushAll(uint32_t flags)
{
    (void)flags;
    uint8_t *buffer = NULL;
    size_t size = 0;
    give(&buffer, &size, &(size_t){0});
    take(NULL, 0, memcpy(buffer, records, count * sizeof *records), size, count * sizeof *records);
    count = 0;
    return 0;
}

VISIBLE int cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, Record **record)
{
    *record = *record ? *record + 1 : (Record *)buffer;
    return (uint8_t *)*record < buffer + used ? 0 : NO_MORE_RECORDS;
}

VISIBLE int cuptiActivityGetNumDroppedRecords(void *context, uint32_t stream, size_t *dropped)
{
    (void)context;
    (void)stream;
    *dropped = 0;
    return 0;
}
