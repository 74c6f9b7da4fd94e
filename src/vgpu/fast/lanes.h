/*
 * A warp's values as arrays, which the compiler turns into vector code, and the few operations on
 * masks and memory that it does not find by itself.
 */
#ifndef KERNVET_VGPU_FAST_LANES_H
#define KERNVET_VGPU_FAST_LANES_H

#include "vgpu/exec/warp.h"

#include <stdalign.h>
#ifdef __AVX2__
#include <immintrin.h>
#endif

/* Gives a name the suffix of the instruction set being compiled for. */
#if defined(__AVX512F__)
#define VARIANT(name) name##_avx512
#elif defined(__AVX2__)
#define VARIANT(name) name##_avx2
#else
#define VARIANT(name) name##_baseline
#endif

#define INLINE static inline __attribute__((always_inline))

/* Lanes are independent, even where a result replaces an operand. */
#ifdef __clang__
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep") _Pragma("GCC unroll 8")
#endif
#define EVERY_LANE(lane) INDEPENDENT for (int(lane) = 0; (lane) < WARP_LANES; (lane)++)

/* The widest vector. Copies use it, since a wide load stalls on data that narrower stores wrote. */
#if defined(__AVX512F__)
typedef uint64_t Vector __attribute__((vector_size(64), aligned(1)));
#elif defined(__AVX2__)
typedef uint64_t Vector __attribute__((vector_size(32), aligned(1)));
#else
typedef uint64_t Vector __attribute__((vector_size(16), aligned(1)));
#endif

/* Whether any of `bits` is set in any 64-bit word of the values. */
INLINE bool any_bits(const void *values, size_t size, uint64_t bits)
{
    Vector all = {0};
    INDEPENDENT for (size_t i = 0; i < size / sizeof(Vector); i++)
    {
        all |= ((const Vector *)values)[i];
    }
#if defined(__AVX2__) && !defined(__AVX512F__)
    return !_mm256_testz_si256((__m256i)all, _mm256_set1_epi64x((int64_t)bits));
#else
    uint64_t word = 0;
    for (size_t i = 0; i < sizeof all / sizeof word; i++) {
        word |= all[i];
    }
    return word & bits;
#endif
}

INLINE void copy_vectors(void *into, const void *from, size_t size)
{
    INDEPENDENT for (size_t i = 0; i < size / sizeof(Vector); i++)
    {
        ((Vector *)into)[i] = ((const Vector *)from)[i];
    }
}

Handler VARIANT(select_integer)(const Instruction *instruction);
Handler VARIANT(select_float)(const Instruction *instruction);
Handler VARIANT(select_compare)(const Instruction *instruction);
Handler VARIANT(select_access)(const Instruction *instruction);
Handler VARIANT(select_shuffle)(const Instruction *instruction);

/* The general handlers for one word in each lane, and what goes before either of them. */
const Instruction *VARIANT(load_word)(Warp *warp, const Instruction *instruction);
const Instruction *VARIANT(store_word)(Warp *warp, const Instruction *instruction);
Handler VARIANT(select_consecutive)(const Instruction *instruction);

typedef union {
    alignas(64) uint32_t u32[WARP_LANES];
    int32_t s32[WARP_LANES];
    float f32[WARP_LANES];
} Lanes32;

typedef union {
    alignas(64) uint64_t u64[WARP_LANES];
    int64_t s64[WARP_LANES];
    double f64[WARP_LANES];
} Lanes64;

static const uint32_t lane_bits[WARP_LANES] = {
    1U << 0,  1U << 1,  1U << 2,  1U << 3,  1U << 4,  1U << 5,  1U << 6,  1U << 7,
    1U << 8,  1U << 9,  1U << 10, 1U << 11, 1U << 12, 1U << 13, 1U << 14, 1U << 15,
    1U << 16, 1U << 17, 1U << 18, 1U << 19, 1U << 20, 1U << 21, 1U << 22, 1U << 23,
    1U << 24, 1U << 25, 1U << 26, 1U << 27, 1U << 28, 1U << 29, 1U << 30, 1U << 31,
};

INLINE Lanes32 *lanes32(const Warp *warp, Slot slot)
{
    return slot_address(warp, slot);
}

INLINE Lanes64 *lanes64(const Warp *warp, Slot slot)
{
    return slot_address(warp, slot);
}

/* The lanes of `mask` take their values from `from`. */
INLINE void blend32(Lanes32 *restrict into, const Lanes32 *restrict from, LaneMask mask)
{
#ifdef __AVX512F__
    for (size_t i = 0; i < WARP_LANES; i += 16) {
        __m512i old = _mm512_load_si512(&into->u32[i]);
        _mm512_store_si512(&into->u32[i],
                           _mm512_mask_load_epi32(old, (__mmask16)(mask >> i), &from->u32[i]));
    }
#else
    EVERY_LANE (i) {
        uint32_t chosen = mask & lane_bits[i] ? UINT32_MAX : 0;
        into->u32[i] = (from->u32[i] & chosen) | (into->u32[i] & ~chosen);
    }
#endif
}

INLINE void blend64(Lanes64 *restrict into, const Lanes64 *restrict from, LaneMask mask)
{
#ifdef __AVX512F__
    for (size_t i = 0; i < WARP_LANES; i += 8) {
        __m512i old = _mm512_load_si512(&into->u64[i]);
        _mm512_store_si512(&into->u64[i],
                           _mm512_mask_load_epi64(old, (__mmask8)(mask >> i), &from->u64[i]));
    }
#else
    EVERY_LANE (i) {
        uint64_t chosen = (uint64_t)(int64_t)(mask & lane_bits[i] ? -1 : 0);
        into->u64[i] = (from->u64[i] & chosen) | (into->u64[i] & ~chosen);
    }
#endif
}

INLINE void copy32(Lanes32 *restrict into, const Lanes32 *restrict from)
{
    copy_vectors(into, from, sizeof *into);
}

INLINE void copy64(Lanes64 *restrict into, const Lanes64 *restrict from)
{
    copy_vectors(into, from, sizeof *into);
}

/* Writes the active lanes of a register. */
INLINE void commit32(Warp *warp, Slot slot, const Lanes32 *values)
{
    if (warp->mask == ALL_LANES) {
        copy32(lanes32(warp, slot), values);
    } else {
        blend32(lanes32(warp, slot), values, warp->mask);
    }
}

INLINE void commit64(Warp *warp, Slot slot, const Lanes64 *values)
{
    if (warp->mask == ALL_LANES) {
        copy64(lanes64(warp, slot), values);
    } else {
        blend64(lanes64(warp, slot), values, warp->mask);
    }
}

/* The lanes that hold all ones; the others must hold zero. */
INLINE LaneMask mask_of(const Lanes32 *flags)
{
    LaneMask mask = 0;
#if defined(__AVX512F__)
    for (size_t i = 0; i < WARP_LANES; i += 16) {
        mask |= (LaneMask)_mm512_movepi32_mask(_mm512_load_si512(&flags->u32[i])) << i;
    }
#elif defined(__AVX2__)
    for (size_t i = 0; i < WARP_LANES; i += 8) {
        mask |= (LaneMask)_mm256_movemask_ps(_mm256_load_ps(&flags->f32[i])) << i;
    }
#else
    EVERY_LANE (i) {
        mask |= flags->u32[i] & lane_bits[i];
    }
#endif
    return mask;
}

/* Each lane gets the value of the lane that the low five bits of its index name. */
INLINE void permute32(Lanes32 *restrict into, const Lanes32 *from, const Lanes32 *indices)
{
#ifdef __AVX512F__
    __m512i low = _mm512_load_si512(&from->u32[0]);
    __m512i high = _mm512_load_si512(&from->u32[16]);
    for (size_t i = 0; i < WARP_LANES; i += 16) {
        _mm512_store_si512(&into->u32[i], _mm512_permutex2var_epi32(
                                              low, _mm512_load_si512(&indices->u32[i]), high));
    }
#elif defined(__AVX2__)
    for (size_t i = 0; i < WARP_LANES; i += 8) {
        __m256i wanted = _mm256_load_si256((const __m256i *)&indices->u32[i]);
        __m256 odd = _mm256_castsi256_ps(_mm256_slli_epi32(wanted, 28));
        __m256 pairs[2];
        for (size_t pair = 0; pair < 2; pair++) {
            const float *eights = &from->f32[16 * pair];
            pairs[pair] =
                _mm256_blendv_ps(_mm256_permutevar8x32_ps(_mm256_load_ps(eights), wanted),
                                 _mm256_permutevar8x32_ps(_mm256_load_ps(eights + 8), wanted), odd);
        }
        __m256 upper = _mm256_castsi256_ps(_mm256_slli_epi32(wanted, 27));
        _mm256_store_ps(&into->f32[i], _mm256_blendv_ps(pairs[0], pairs[1], upper));
    }
#else
    EVERY_LANE (i) {
        into->u32[i] = from->u32[indices->u32[i] % WARP_LANES];
    }
#endif
}

INLINE void gather_each(Lanes32 *restrict into, const char *bytes, const Lanes32 *offsets)
{
    EVERY_LANE (i) {
        memcpy(&into->u32[i], bytes + offsets->u32[i], sizeof(uint32_t));
    }
}

/*
 * Loads a word from each aligned offset. Neighbouring lanes mostly read one word or neighbouring
 * words, and then a plain load and a permutation do it several times faster than a gather.
 */
INLINE void gather32(Lanes32 *restrict into, const char *bytes, const Lanes32 *offsets)
{
#if defined(__AVX512F__)
    for (size_t i = 0; i < WARP_LANES; i += 16) {
        const char *window = bytes + offsets->u32[i];
        __m512i wanted = _mm512_load_si512(&offsets->u32[i]);
        __m512i words =
            _mm512_srli_epi32(_mm512_sub_epi32(wanted, _mm512_set1_epi32(offsets->s32[i])), 2);
        __m512i values;
        if (!_mm512_cmpge_epu32_mask(words, _mm512_set1_epi32(16))) {
            values = _mm512_permutexvar_epi32(words, _mm512_loadu_si512(window));
        } else if (!_mm512_cmpge_epu32_mask(words, _mm512_set1_epi32(64))) {
            __m512i low = _mm512_permutex2var_epi32(_mm512_loadu_si512(window), words,
                                                    _mm512_loadu_si512(window + 64));
            __m512i high = _mm512_permutex2var_epi32(_mm512_loadu_si512(window + 128), words,
                                                     _mm512_loadu_si512(window + 192));
            values = _mm512_mask_mov_epi32(
                low, _mm512_test_epi32_mask(words, _mm512_set1_epi32(32)), high);
        } else {
            values = _mm512_i32gather_epi32(wanted, bytes, 1);
        }
        _mm512_store_si512(&into->u32[i], values);
    }
#elif defined(__AVX2__)
    __m256i words[4];
    __m256i spread = _mm256_setzero_si256();
    for (size_t i = 0; i < 4; i++) {
        __m256i wanted = _mm256_load_si256((const __m256i *)&offsets->u32[8 * i]);
        words[i] =
            _mm256_srli_epi32(_mm256_sub_epi32(wanted, _mm256_set1_epi32(offsets->s32[8 * i])), 2);
        spread = _mm256_or_si256(spread, words[i]);
    }
    if (!_mm256_testz_si256(spread, _mm256_set1_epi32(~7))) {
        gather_each(into, bytes, offsets);
        return;
    }
    for (size_t i = 0; i < 4; i++) {
        __m256i window = _mm256_loadu_si256((const __m256i *)(bytes + offsets->u32[8 * i]));
        _mm256_store_si256((__m256i *)&into->u32[8 * i],
                           _mm256_permutevar8x32_epi32(window, words[i]));
    }
#else
    gather_each(into, bytes, offsets);
#endif
}

/*
 * How far an instruction's address in global memory has moved since it last ran. It will mostly go
 * on so, in its loop or in the next block, which the host cannot foresee among shuffled warps.
 */
INLINE uintptr_t take_step(Warp *warp, const Instruction *instruction, const char *bytes)
{
    size_t index = (uintptr_t)instruction / sizeof *instruction % REMEMBERED_RUNS;
    uintptr_t step = (uintptr_t)bytes - warp->last_runs[index];
    warp->last_runs[index] = (uintptr_t)bytes;
    return step;
}

INLINE void prefetch_run(const char *run, size_t size, uintptr_t step)
{
    enum { CACHE_LINE = 64 };
    for (size_t offset = 0; offset < size; offset += CACHE_LINE) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): it may point anywhere
        __builtin_prefetch((const void *)((uintptr_t)run + step + offset));
    }
}

/* For lanes that are not all in one run. Eight neighbours mostly are. */
INLINE void prefetch_lanes(const char *bytes, const int32_t *offsets, size_t size, uintptr_t step)
{
    enum { NEIGHBOURS = 8 };
    for (int lane = 0; lane < WARP_LANES; lane += NEIGHBOURS) {
        prefetch_run(bytes + offsets[lane], NEIGHBOURS * size, step);
    }
}

/*
 * Defines a handler whose result, of type Out, is `expression` in each lane `i`. In it, `a` and `b`
 * are the first two sources, of type In, and `c` is the third, of type Out.
 */
#define LANEWISE(name, out_bits, field, in_bits, expression)                                       \
    static const Instruction *name(Warp *warp, const Instruction *instruction)                     \
    {                                                                                              \
        __attribute__((unused)) const Lanes##in_bits *a =                                          \
            lanes##in_bits(warp, instruction->in[0]);                                              \
        __attribute__((unused)) const Lanes##in_bits *b =                                          \
            lanes##in_bits(warp, instruction->in[1]);                                              \
        __attribute__((unused)) const Lanes##out_bits *c =                                         \
            lanes##out_bits(warp, instruction->in[2]);                                             \
        Lanes##out_bits *target = lanes##out_bits(warp, instruction->out);                         \
        LaneMask mask = warp->mask;                                                                \
        Lanes##out_bits partial;                                                                   \
        Lanes##out_bits *result = mask == ALL_LANES ? target : &partial;                           \
        EVERY_LANE (i) {                                                                           \
            result->field[i] = (expression);                                                       \
        }                                                                                          \
        if (mask != ALL_LANES) {                                                                   \
            blend##out_bits(target, &partial, mask);                                               \
        }                                                                                          \
        return instruction + 1;                                                                    \
    }

/* The spelling that a handler is for. A type of PTX_B32 or PTX_B64 stands for any integer one. */
typedef struct {
    Handler handler;
    Opcode opcode;
    PtxType type;
    PtxType source_type;
    uint8_t mode;
    Rounding rounding;
    uint32_t flags;
} Spelling;

INLINE bool type_matches(PtxType pattern, PtxType type)
{
    return pattern == type ||
           (ptx_types[pattern].class == CLASS_BITS && ptx_types[type].class != CLASS_FLOAT &&
            ptx_types[pattern].bits == ptx_types[type].bits);
}

INLINE Handler find_spelling(const Spelling *spellings, size_t count,
                             const Instruction *instruction)
{
    for (const Spelling *each = spellings; each < spellings + count; each++) {
        if (each->opcode == instruction->opcode && type_matches(each->type, instruction->type) &&
            type_matches(each->source_type, instruction->source_type) &&
            each->mode == instruction->mode && each->rounding == instruction->rounding &&
            each->flags == instruction->flags) {
            return each->handler;
        }
    }
    return NULL;
}

#endif
