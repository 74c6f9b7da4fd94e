/* What is followed through local memory, and what is named as unchecked instead. */
#include "rig.h"
#include "testing.h"

#define DEPOT ".local .align 4 .b8 depot[64]; mov.u64 %d1, depot; add.u64 %d2, %d1, 0;"
#define SECOND_ARRAY "add.u64 %d3, %d1, 32;"
#define INDEXED_STORE "and.b32 %r1, %t, 7; mad.wide.u32 %d4, %r1, 4, %d2; st.local.u32 [%d4], %t;"

static Rig *trace(const char *body)
{
    Rig *rig = rig_create(4096, true, 0);
    rig->device.observer->traces = true;
    assert_int_equal(rig_run(rig, ".shared .align 16 .b8 tile[512];", body, 2, 32)->kind,
                     FINDING_NONE);
    return rig;
}

static UncheckedSet unchecked_in(const char *body)
{
    Rig *rig = trace(body);
    UncheckedSet unchecked = rig->device.observer->unchecked;
    rig_destroy(rig);
    return unchecked;
}

static bool uses_uninitialised(const char *body)
{
    Rig *rig = trace(body);
    bool found = rig->device.observer->flow.uninitialised.kind != ERROR_NONE;
    rig_destroy(rig);
    return found;
}

TEST(an_index_into_one_of_several_arrays_is_unchecked)
{
    assert_int_equal(unchecked_in(DEPOT INDEXED_STORE), 0);
    assert_int_equal(unchecked_in(DEPOT SECOND_ARRAY "st.local.u32 [%d3+4], %t;"), 0);
    assert_int_equal(unchecked_in(DEPOT SECOND_ARRAY INDEXED_STORE), 1U << UNCHECKED_LOCAL_BOUNDS);
}

#define BRANCH_ON_WORD "ld.local.u32 %r2, [%d2+4]; setp.eq.u32 %p1, %r2, 5; @%p1 bra end; end: ret;"

TEST(initialisation_is_followed_through_local_memory)
{
    assert_true(uses_uninitialised(DEPOT "st.local.u32 [%d2], %t;" BRANCH_ON_WORD));
    assert_false(uses_uninitialised(DEPOT "st.local.u32 [%d2+4], %t;" BRANCH_ON_WORD));
    assert_true(uses_uninitialised(
        DEPOT "ld.shared.u32 %r1, [tile]; st.local.u32 [%d2+4], %r1;" BRANCH_ON_WORD));
}

#define LOAD_MATRIX "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r3}, [tile];"

TEST(an_uninitialised_tile_is_unchecked)
{
    assert_int_equal(unchecked_in(LOAD_MATRIX), 1U << UNCHECKED_INITIALISATION);
    assert_int_equal(unchecked_in("mov.u32 %r1, tile; mad.lo.u32 %r1, %t, 4, %r1;"
                                  "st.shared.u32 [%r1], %t;" LOAD_MATRIX),
                     0);
}

RUN_TESTS(T(an_index_into_one_of_several_arrays_is_unchecked),
          T(initialisation_is_followed_through_local_memory), T(an_uninitialised_tile_is_unchecked))
