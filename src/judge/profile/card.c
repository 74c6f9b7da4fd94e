/* Clocks and widths are the maker's. L2's rate and the latencies are round figures. */
#include "judge/profile/card.h"

#include "base/error.h"

const Card *card_of(int architecture)
{
    static const Card cards[] = {
        {80, "A100", 1.41, 1555, 4000, 192, 220, 520, 64, 64, 128, 32, 2048, 2048, 0.8},
        {89, "RTX 4090", 2.52, 1008, 5000, 128, 280, 620, 128, 64, 64, 2, 512, 512, 0},
        {90, "H100", 1.83, 3350, 5500, 256, 260, 660, 128, 64, 128, 64, 2560, 4096, 0},
        {100, "B200", 1.86, 7700, 12000, 256, 300, 800, 128, 64, 128, 64, 2048, 8192, 0},
        {120, "RTX PRO 6000", 2.62, 1792, 8000, 128, 350, 850, 128, 128, 64, 2, 1024, 1024, 0},
    };
    size_t index = 0;
    while (index + 1 < COUNT_OF(cards) && cards[index].architecture != architecture) {
        index++;
    }
    return &cards[index];
}
