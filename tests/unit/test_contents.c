/* Any page of a buffer can be made alone, and is what the judge holds. */
#include "base/arena.h"
#include "tensor/contents.h"
#include "tensor/strides.h"
#include "tensor/view.h"
#include "testing.h"

#include <stdlib.h>
#include <string.h>

enum { GAP = 0x5a, ROUNDS = 200 };

static Tensor random_layout(Random *random, Type type, bool strided)
{
    Tensor layout = {.type = type, .rank = (int)random_between(random, 1, 3), .count = 1};
    int first = (int)random_below(random, (uint64_t)layout.rank);
    size_t step = strided ? (size_t)random_between(random, 1, 2) : 0;
    for (int i = 0; i < layout.rank; i++) {
        int axis = (first + i) % layout.rank;
        layout.extent[axis] = (size_t)random_log_between(random, 1, 60);
        layout.stride[axis] = step;
        layout.count *= layout.extent[axis];
        step = strided ? step * layout.extent[axis] + random_below(random, 3) : 0;
    }
    return layout;
}

static void assert_any_range_matches(const Contents *contents, const char *store,
                                     const Tensor *whole, Random *random)
{
    size_t size = type_info(whole->type)->size;
    Tensor span = {0};
    Error error;
    assert_true(tensor_has_strides(whole) ? strides_spread(&span, whole, GAP, &error)
                                          : tensor_copy(&span, whole, &error));
    size_t first = random_below(random, strides_span(whole));
    size_t count = 1 + random_below(random, strides_span(whole) - first);
    char *made = allocate_zeroed(count * size);
    contents_make(contents, store, first * size, count * size, made);
    assert_memory_equal(made, (char *)span.data + first * size, count * size);
    free(made);
    tensor_free(&span);
}

TEST(drawn_values_depend_on_the_key_and_the_index_alone)
{
    Random random = {1};
    const Domain domain = {.parameters = {0, 9}, .low = -100, .high = 100};
    for (int round = 0; round < ROUNDS; round++) {
        Family family = (Family)(round % FAMILY_COUNT);
        Tensor whole = random_layout(&random, round % 5 ? TYPE_F32 : TYPE_I16, round % 7 < 2);
        Random same = random;
        Contents contents = {CONTENTS_DRAWN, whole, GAP,
                             .draw = draw_choose(&domain, family, &same)};
        assert_true(tensor_allocate(&whole, &(Error){0}));
        generate(&whole, &domain, family, &random);
        assert_any_range_matches(&contents, NULL, &whole, &random);
        tensor_free(&whole);
    }
}

TEST(a_stored_tile_repeats_along_every_axis)
{
    Random random = {2};
    const Domain domain = {.parameters = {0, 1}, .low = -100, .high = 100};
    for (int round = 0; round < ROUNDS; round++) {
        Tensor whole = random_layout(&random, TYPE_F32, round % 3 == 0);
        Tensor tile = {.type = TYPE_F32, .rank = whole.rank};
        Contents contents = {.kind = CONTENTS_STORED, .layout = whole, .fill = GAP};
        for (int i = 0; i < whole.rank; i++) {
            size_t shorter = 1 + random_below(&random, whole.extent[i]);
            tile.extent[i] = random_below(&random, 2) ? whole.extent[i] : shorter;
            contents.tile_extent[i] = tile.extent[i];
        }
        assert_true(tensor_allocate(&whole, &(Error){0}) && tensor_allocate(&tile, &(Error){0}));
        generate(&tile, &domain, FAMILY_TYPICAL, &random);
        tensor_copy_window(&whole, &tile, (size_t[TENSOR_MAX_RANK]){0});
        assert_any_range_matches(&contents, tile.data, &whole, &random);
        tensor_free(&whole);
        tensor_free(&tile);
    }
}

/* Dimensions in any order, each stepped, padded, cut short of its last step, or expanded. */
static Tensor random_view(Random *random)
{
    Tensor example = {.rank = (int)random_between(random, 1, 4), .count = 1};
    size_t strides[TENSOR_MAX_RANK];
    size_t reach = 1;
    int first = (int)random_below(random, (uint64_t)example.rank);
    for (int i = 0; i < example.rank; i++) {
        int axis = (first + i) % example.rank;
        example.extent[axis] = (size_t)random_between(random, 1, 6);
        strides[axis] = random_below(random, 5) ? reach + random_below(random, 2 * reach) : 0;
        reach += (example.extent[axis] - 1) * strides[axis];
    }
    strides_set(&example, strides);
    return example;
}

TEST(a_view_is_its_example_at_those_extents_and_overlaps_at_none)
{
    Random random = {1};
    for (int round = 0; round < 50 * ROUNDS; round++) {
        Tensor example = random_view(&random);
        View view = view_like(&example);
        Tensor layout = example;
        strides_set(&layout, NULL);
        view_apply(&view, &layout);
        assert_memory_equal(layout.stride, example.stride, sizeof layout.stride);
        for (int i = 0; i < layout.rank; i++) {
            layout.extent[i] = (size_t)random_between(&random, 1, 9);
        }
        view_apply(&view, &layout);
        assert_false(strides_overlap(&layout));
    }
}

RUN_TESTS(T(a_view_is_its_example_at_those_extents_and_overlaps_at_none),
          T(drawn_values_depend_on_the_key_and_the_index_alone),
          T(a_stored_tile_repeats_along_every_axis))
