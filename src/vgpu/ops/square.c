#include "vgpu/ops/square.h"

#include <string.h>

typedef uint16_t Line __attribute__((vector_size(LINE_BYTES)));

/* Three perfect shuffles of the 64 elements exchange the bits of their row and of their column. */
void square_transpose(Square *into, const Square *from)
{
    enum { HALF = SQUARE_SIDE / 2 };
    Line lines[SQUARE_SIDE];
    memcpy(lines, from, sizeof lines);
#pragma GCC unroll 3
    for (int round = 0; round < 3; round++) {
        Line dealt[SQUARE_SIDE];
#pragma GCC unroll 4
        for (size_t i = 0; i < HALF; i++) {
            Line a = lines[i];
            Line b = lines[HALF + i];
            dealt[2 * i] = (Line){a[0], b[0], a[1], b[1], a[2], b[2], a[3], b[3]};
            dealt[2 * i + 1] = (Line){a[4], b[4], a[5], b[5], a[6], b[6], a[7], b[7]};
        }
        memcpy(lines, dealt, sizeof lines);
    }
    memcpy(into, lines, sizeof lines);
}
