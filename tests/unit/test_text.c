/* Text as people save it, and text that is too long to show. */
#include "testing.h"

#include "base/text.h"
#include "base/words.h"

#include <string.h>

static const char *decoded(Arena *arena, const char *bytes, size_t size)
{
    const char *text = text_decode(arena, bytes, &size);
    assert_int_equal(size, strlen(text));
    return text;
}

TEST(marks_are_dropped_and_other_bytes_are_kept)
{
    Arena arena = {0};
    assert_string_equal(decoded(&arena, "\xef\xbb\xbfx", 4), "x");
    assert_string_equal(decoded(&arena, "\xff\xfex\0\xac\x20", 6), "x\xe2\x82\xac");
    assert_string_equal(decoded(&arena, "\xfe\xff\0x\x20\xac", 6), "x\xe2\x82\xac");
    assert_string_equal(decoded(&arena, "caf\xe9", 4), "caf\xe9");
    assert_string_equal(decoded(&arena, "\xff\xfex\0y", 5), "x"); /* cut inside a character */
    assert_string_equal(decoded(&arena, "\xff\xfex\xdcyy", 6), "\xff\xfex\xdcyy");
    assert_string_equal(decoded(&arena, "", 0), "");
    arena_free(&arena);
}

TEST(a_long_text_keeps_its_start_and_its_end)
{
    Arena arena = {0};
    Words lines = {0};
    for (int i = 0; i < 4096; i++) {
        words_add(&arena, &lines, arena_format(&arena, "x%04d", i));
    }
    const char *text = words_join(&arena, lines, "\n");
    assert_ptr_equal(text_abridge(&arena, text, strlen(text)), text);
    assert_string_equal(text_abridge(&arena, text, 24),
                        "x0000\nx0001\n\n[24546 bytes are left out here]\nx4093\nx4094\nx4095");
    arena_free(&arena);
}

TEST(words_are_quoted_for_a_shell)
{
    Arena arena = {0};
    const char *items[] = {"--seed=1", "", "it's $x"};
    assert_string_equal(words_for_shell(&arena, (Words){items, COUNT_OF(items)}),
                        "--seed=1 '' 'it'\\''s $x'");
    arena_free(&arena);
}

RUN_TESTS(T(marks_are_dropped_and_other_bytes_are_kept), T(a_long_text_keeps_its_start_and_its_end),
          T(words_are_quoted_for_a_shell))
