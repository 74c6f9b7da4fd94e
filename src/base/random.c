#include "base/random.h"

#include <math.h>
#include <sodium.h>
#include <string.h>
#include <sys/param.h>

uint64_t random_seed_from_system(void)
{
    uint64_t seed = 0;
    randombytes_buf(&seed, sizeof seed);
    return seed;
}

Random random_stream(uint64_t seed, const char *purpose)
{
    unsigned char key[crypto_generichash_KEYBYTES_MIN] = {0};
    unsigned char hash[crypto_generichash_BYTES_MIN];
    memcpy(key, &seed, sizeof seed);
    crypto_generichash(hash, sizeof hash, (const unsigned char *)purpose, strlen(purpose), key,
                       sizeof key);
    Random random;
    memcpy(&random.state, hash, sizeof random.state);
    return random;
}

Random random_fork(Random *parent)
{
    return random_stream(random_bits(parent), "fork");
}

int64_t random_between(Random *random, int64_t low, int64_t high)
{
    uint64_t count = (uint64_t)high - (uint64_t)low + 1; /* 0 stands for all 2^64 */
    return (int64_t)((uint64_t)low + (count ? random_below(random, count) : random_bits(random)));
}

int64_t random_log_between(Random *random, int64_t low, int64_t high)
{
    double ratio = ((double)high + 1) / (double)low;
    int64_t value = (int64_t)((double)low * pow(ratio, random_unit(random)));
    return MAX(low, MIN(value, high));
}

/* Box-Muller. Single precision is twice as fast, and the product still fills a double. */
void random_normals(Random *random, double *values, size_t count)
{
    for (size_t i = 0; i < count; i += 2) {
        uint64_t bits = random_bits(random);
        float unit = ((float)(uint32_t)bits + 0.5F) * 0x1p-32F;
        float angle = (float)(int32_t)(bits >> 32) * (float)(M_PI * 0x1p-31);
        double radius = sqrt(-2.0 * logf(unit));
        float sine = 0;
        float cosine = 0;
        sincosf(angle, &sine, &cosine);
        values[i] = radius * cosine;
        if (i + 1 < count) {
            values[i + 1] = radius * sine;
        }
    }
}

double random_normal(Random *random)
{
    double value = 0;
    random_normals(random, &value, 1);
    return value;
}
