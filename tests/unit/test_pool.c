/* The memory that a session's device shares with its program. */
#include "base/channel.h"
#include "rig.h"
#include "testing.h"

#include <sys/stat.h>
#include <unistd.h>

#define MIB (1ULL << 20)

static uint64_t stored_bytes(int file)
{
    struct stat status;
    assert_int_equal(fstat(file, &status), 0);
    return (uint64_t)status.st_blocks * S_BLKSIZE;
}

static uint64_t take_and_fill(Pool *pool, uint64_t size)
{
    uint64_t place = pool_take(pool, size);
    memset(pool_bytes(pool, (AddressRange){place, size}), 7, size);
    return place;
}

TEST(a_block_lasts_while_it_has_users)
{
    Error error;
    int file = shared_file_create("pool", VGPU_SHARED_FILE_BYTES, &error);
    Pool *pool = pool_create(file, 64 * MIB);
    uint64_t first = pool_take(pool, MIB);
    uint64_t second = pool_take(pool, MIB);
    assert_true(second >= first + MIB + MEMORY_PADDING);
    assert_null(pool_bytes(pool, (AddressRange){first, 2 * MIB}));
    pool_hold(pool, first + 100);
    pool_drop(pool, first);
    assert_true(pool_take(pool, MIB) > second);
    pool_drop(pool, first + 100);
    assert_null(pool_bytes(pool, (AddressRange){first, 1}));
    assert_true(pool_take(pool, 2 * MIB) > second);
    assert_int_equal(pool_take(pool, MIB), first);
    assert_int_equal(pool_take(pool, UINT64_MAX), 0);
    pool_destroy(pool);
    close(file);
}

TEST(idle_pages_go_with_age_or_at_the_limit)
{
    Error error;
    int file = shared_file_create("pool", VGPU_SHARED_FILE_BYTES, &error);
    Pool *pool = pool_create(file, 24 * MIB);
    uint64_t idle = take_and_fill(pool, 10 * MIB);
    uint64_t kept = take_and_fill(pool, MIB);
    pool_drop(pool, idle);
    pool_age(pool, 100);
    pool_age(pool, 101);
    assert_true(stored_bytes(file) >= 11 * MIB);
    pool_age(pool, 200);
    assert_true(stored_bytes(file) <= 2 * MIB);
    pool_drop(pool, take_and_fill(pool, 10 * MIB));
    take_and_fill(pool, 16 * MIB);
    assert_true(stored_bytes(file) <= 18 * MIB);
    const char *bytes = pool_bytes(pool, (AddressRange){kept, MIB});
    assert_true(bytes[0] == 7 && bytes[MIB - 1] == 7);
    pool_destroy(pool);
    close(file);
}

static RuntimeReply call(Rig *rig, RuntimeCall which, uint64_t first, uint64_t second,
                         uint64_t third)
{
    return device_call(&rig->device, &(RuntimeRequest){which, 0, {first, second, third}});
}

TEST(a_candidate_gets_no_way_into_device_memory)
{
    Rig *rig = rig_create(MIB, true, 0);
    assert_int_equal(call(rig, CALL_POOL_TAKE, MIB, 0, 0).results[0], 0);
    assert_int_equal(call(rig, CALL_POOL_OPEN, rig->address, MIB, true).results[0], 0);
    assert_int_equal(call(rig, CALL_POOL_DROP, VGPU_POOL_START, 0, 0).status, STATUS_SUCCESS);
    assert_int_equal(call(rig, CALL_ALLOCATE, REGION_DEVICE, MIB, VGPU_POOL_START).status,
                     STATUS_INVALID_VALUE);
    assert_int_equal(call(rig, CALL_WRITE, rig->address, MIB, VGPU_POOL_START).status,
                     STATUS_INVALID_VALUE);
    rig_destroy(rig);
}

RUN_TESTS(T(a_block_lasts_while_it_has_users), T(idle_pages_go_with_age_or_at_the_limit),
          T(a_candidate_gets_no_way_into_device_memory))
