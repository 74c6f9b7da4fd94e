/* shfl.sync against literal results, worked out from the PTX ISA's pseudo-code. */
#include "base/text.h"
#include "rig.h"
#include "testing.h"

typedef struct {
    const char *mode;
    uint32_t operand; /* the ISA's b */
    uint32_t control; /* its c: the segment mask in bits 8 to 12, the clamp in bits 0 to 4 */
    unsigned lane;
    uint32_t source;
    uint32_t in_range;
} Case;

/* Lanes that arrive together may take the vector handler; lanes that are apart cannot. */
static void expect_one(const Case *each, bool apart, bool observed)
{
    char shuffle[128];
    char body[512];
    text_format(shuffle, sizeof shuffle, "shfl.sync.%s.b32 %%r2|%%p2, %%r1, %u, %u, -1;",
                each->mode, each->operand, each->control);
    text_format(body, sizeof body,
                "add.u32 %%r1, %%t, 100; setp.lt.u32 %%p1, %%t, %d; @%%p1 bra low; %s bra done;"
                "low: %s done: selp.u32 %%r3, 1, 0, %%p2; st.u32 [%%own], %%r2;"
                "st.u32 [%%own+128], %%r3;",
                apart ? 11 : 0, shuffle, shuffle);
    Rig *rig = rig_create(sizeof(uint32_t[2 * WARP_LANES]), observed, 0);
    assert_string_equal(rig_run(rig, "", body, 1, WARP_LANES)->error.message, "");
    const uint32_t *words = rig->bytes;
    uint32_t source = words[each->lane] - 100;
    uint32_t in_range = words[WARP_LANES + each->lane];
    rig_destroy(rig);
    if (source != each->source || in_range != each->in_range) {
        fail_msg("%s lane %u gets lane %u and predicate %u", shuffle, each->lane, source, in_range);
    }
}

static void expect_all(const Case *cases, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (int way = 0; way < 4; way++) {
            expect_one(&cases[i], way & 1, way & 2);
        }
    }
}

TEST(up_stops_at_the_clamp_within_its_segment)
{
    static const Case cases[] = {
        {"up", 1, 0, 0, 0, false},      {"up", 1, 0, 1, 0, true},       {"up", 35, 0, 31, 28, true},
        {"up", 2, 0x1800, 9, 9, false}, {"up", 2, 0x1800, 10, 8, true}, {"up", 1, 5, 5, 5, false},
        {"up", 1, 5, 6, 5, true},       {"up", 1, 0x1f, 31, 31, false},
    };
    expect_all(cases, COUNT_OF(cases));
}

TEST(down_stops_at_the_clamp_within_its_segment)
{
    static const Case cases[] = {
        {"down", 1, 0x1f, 30, 31, true},    {"down", 1, 0x1f, 31, 31, false},
        {"down", 33, 0x1f, 0, 1, true},     {"down", 3, 0x181f, 12, 15, true},
        {"down", 3, 0x181f, 13, 13, false}, {"down", 1, 0x1003, 18, 19, true},
        {"down", 1, 0x1003, 19, 19, false},
    };
    expect_all(cases, COUNT_OF(cases));
}

TEST(a_butterfly_reaches_earlier_segments_but_not_later_ones)
{
    static const Case cases[] = {
        {"bfly", 21, 0x1f, 7, 18, true},  {"bfly", 8, 0x181f, 3, 3, false},
        {"bfly", 8, 0x181f, 11, 3, true}, {"bfly", 1, 0x04, 4, 4, false},
        {"bfly", 32, 0x1f, 9, 9, true},
    };
    expect_all(cases, COUNT_OF(cases));
}

TEST(an_index_wraps_within_its_segment)
{
    static const Case cases[] = {
        {"idx", 5, 0x1f, 20, 5, true},      {"idx", 37, 0x1f, 20, 5, true},
        {"idx", 11, 0x181f, 20, 19, true},  {"idx", 6, 0x1805, 20, 20, false},
        {"idx", 0, 0x1f1f, 20, 20, true},   {"idx", 3, 0x0100, 7, 7, false},
        {"idx", 4, 0xffffe1ff, 7, 5, true},
    };
    expect_all(cases, COUNT_OF(cases));
}

RUN_TESTS(T(up_stops_at_the_clamp_within_its_segment),
          T(down_stops_at_the_clamp_within_its_segment),
          T(a_butterfly_reaches_earlier_segments_but_not_later_ones),
          T(an_index_wraps_within_its_segment))
