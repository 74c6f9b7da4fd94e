/*
 * The AVX2 instructions that native code is made of, and their bytes. All of them share the VEX
 * encoding, and differ only in the few numbers that the table gives.
 */
#ifndef KERNVET_VGPU_NATIVE_X86_H
#define KERNVET_VGPU_NATIVE_X86_H

#include "base/arena.h"

#include <stdint.h>

typedef enum {
    TRAIT_ONE_SOURCE = 1 << 0,
    TRAIT_COMMUTES = 1 << 1,
    TRAIT_IMMEDIATE = 1 << 2,
    TRAIT_WIDE = 1 << 3,     /* VEX.W */
    TRAIT_HALF = 1 << 4,     /* 128 bits */
    TRAIT_REVERSED = 1 << 5, /* the target is where a source usually is */
} Trait;

/* name, then prefix, escape and opcode as Intel's manual gives them, and traits */
#define OPERATIONS(X)                                                                              \
    X(VMOVUPS, 0x00, 0x0f, 0x10, TRAIT_ONE_SOURCE)                                                 \
    X(VMOVUPS_HALF, 0x00, 0x0f, 0x10, TRAIT_ONE_SOURCE | TRAIT_HALF)                               \
    X(VMOVUPS_STORE, 0x00, 0x0f, 0x11, TRAIT_ONE_SOURCE | TRAIT_REVERSED)                          \
    X(VPADDD, 0x66, 0x0f, 0xfe, TRAIT_COMMUTES)                                                    \
    X(VPADDQ, 0x66, 0x0f, 0xd4, TRAIT_COMMUTES)                                                    \
    X(VPSUBD, 0x66, 0x0f, 0xfa, 0)                                                                 \
    X(VPSUBQ, 0x66, 0x0f, 0xfb, 0)                                                                 \
    X(VPMULLD, 0x66, 0x38, 0x40, TRAIT_COMMUTES)                                                   \
    X(VPMULUDQ, 0x66, 0x0f, 0xf4, TRAIT_COMMUTES)                                                  \
    X(VPMULDQ, 0x66, 0x38, 0x28, TRAIT_COMMUTES)                                                   \
    X(VPAND, 0x66, 0x0f, 0xdb, TRAIT_COMMUTES)                                                     \
    X(VPANDN, 0x66, 0x0f, 0xdf, 0)                                                                 \
    X(VPOR, 0x66, 0x0f, 0xeb, TRAIT_COMMUTES)                                                      \
    X(VPXOR, 0x66, 0x0f, 0xef, TRAIT_COMMUTES)                                                     \
    X(VPMINSD, 0x66, 0x38, 0x39, TRAIT_COMMUTES)                                                   \
    X(VPMINUD, 0x66, 0x38, 0x3b, TRAIT_COMMUTES)                                                   \
    X(VPMAXSD, 0x66, 0x38, 0x3d, TRAIT_COMMUTES)                                                   \
    X(VPMAXUD, 0x66, 0x38, 0x3f, TRAIT_COMMUTES)                                                   \
    X(VPABSD, 0x66, 0x38, 0x1e, TRAIT_ONE_SOURCE)                                                  \
    X(VPCMPEQD, 0x66, 0x0f, 0x76, TRAIT_COMMUTES)                                                  \
    X(VPCMPEQQ, 0x66, 0x38, 0x29, TRAIT_COMMUTES)                                                  \
    X(VPCMPGTD, 0x66, 0x0f, 0x66, 0)                                                               \
    X(VPCMPGTQ, 0x66, 0x38, 0x37, 0)                                                               \
    X(VPSLLVD, 0x66, 0x38, 0x47, 0)                                                                \
    X(VPSLLVQ, 0x66, 0x38, 0x47, TRAIT_WIDE)                                                       \
    X(VPSRLVD, 0x66, 0x38, 0x45, 0)                                                                \
    X(VPSRLVQ, 0x66, 0x38, 0x45, TRAIT_WIDE)                                                       \
    X(VPSRAVD, 0x66, 0x38, 0x46, 0)                                                                \
    X(VPSHUFB, 0x66, 0x38, 0x00, 0)                                                                \
    X(VPACKUSDW, 0x66, 0x38, 0x2b, 0)                                                              \
    X(VPBLENDD, 0x66, 0x3a, 0x02, TRAIT_IMMEDIATE)                                                 \
    X(VBLENDVPS, 0x66, 0x3a, 0x4a, TRAIT_IMMEDIATE)                                                \
    X(VSHUFPS, 0x00, 0x0f, 0xc6, TRAIT_IMMEDIATE)                                                  \
    X(VUNPCKLPS, 0x00, 0x0f, 0x14, 0)                                                              \
    X(VUNPCKHPS, 0x00, 0x0f, 0x15, 0)                                                              \
    X(VPERMQ, 0x66, 0x3a, 0x00, TRAIT_ONE_SOURCE | TRAIT_IMMEDIATE | TRAIT_WIDE)                   \
    X(VINSERTF128, 0x66, 0x3a, 0x18, TRAIT_IMMEDIATE)                                              \
    X(VEXTRACTF128, 0x66, 0x3a, 0x19, TRAIT_ONE_SOURCE | TRAIT_IMMEDIATE | TRAIT_REVERSED)         \
    X(VPMOVSXDQ, 0x66, 0x38, 0x25, TRAIT_ONE_SOURCE)                                               \
    X(VPMOVZXDQ, 0x66, 0x38, 0x35, TRAIT_ONE_SOURCE)                                               \
    X(VPMOVZXWD, 0x66, 0x38, 0x33, TRAIT_ONE_SOURCE)                                               \
    X(VPBROADCASTB, 0x66, 0x38, 0x78, TRAIT_ONE_SOURCE)                                            \
    X(VPBROADCASTD, 0x66, 0x38, 0x58, TRAIT_ONE_SOURCE)                                            \
    X(VPBROADCASTQ, 0x66, 0x38, 0x59, TRAIT_ONE_SOURCE)                                            \
    X(VADDPS, 0x00, 0x0f, 0x58, TRAIT_COMMUTES)                                                    \
    X(VSUBPS, 0x00, 0x0f, 0x5c, 0)                                                                 \
    X(VMULPS, 0x00, 0x0f, 0x59, TRAIT_COMMUTES)                                                    \
    X(VDIVPS, 0x00, 0x0f, 0x5e, 0)                                                                 \
    X(VSQRTPS, 0x00, 0x0f, 0x51, TRAIT_ONE_SOURCE)                                                 \
    X(VMINPS, 0x00, 0x0f, 0x5d, 0)                                                                 \
    X(VMAXPS, 0x00, 0x0f, 0x5f, 0)                                                                 \
    X(VFMADD231PS, 0x66, 0x38, 0xb8, TRAIT_COMMUTES)                                               \
    X(VCMPPS, 0x00, 0x0f, 0xc2, TRAIT_IMMEDIATE)                                                   \
    X(VROUNDPS, 0x66, 0x3a, 0x08, TRAIT_ONE_SOURCE | TRAIT_IMMEDIATE)                              \
    X(VCVTDQ2PS, 0x00, 0x0f, 0x5b, TRAIT_ONE_SOURCE)                                               \
    X(VCVTTPS2DQ, 0xf3, 0x0f, 0x5b, TRAIT_ONE_SOURCE)                                              \
    X(VCVTPH2PS, 0x66, 0x38, 0x13, TRAIT_ONE_SOURCE)                                               \
    X(VCVTPS2PH, 0x66, 0x3a, 0x1d, TRAIT_ONE_SOURCE | TRAIT_IMMEDIATE | TRAIT_REVERSED)            \
    X(VADDPD, 0x66, 0x0f, 0x58, TRAIT_COMMUTES)                                                    \
    X(VDIVPD, 0x66, 0x0f, 0x5e, 0)                                                                 \
    X(VROUNDPD, 0x66, 0x3a, 0x09, TRAIT_ONE_SOURCE | TRAIT_IMMEDIATE)                              \
    X(VCVTDQ2PD, 0xf3, 0x0f, 0xe6, TRAIT_ONE_SOURCE)                                               \
    X(VCVTTPD2DQ, 0x66, 0x0f, 0xe6, TRAIT_ONE_SOURCE)

typedef enum {
    NO_OPERATION,
#define AS_ENUM(name, prefix, escape, opcode, traits) name,
    OPERATIONS(AS_ENUM)
#undef AS_ENUM
} Mnemonic;

bool operation_has(Mnemonic operation, Trait trait);

/* The general registers that are used, by their numbers. */
typedef enum { RAX = 0, RCX = 1, RDX = 2, RSI = 6, RDI = 7, R8 = 8, R9 = 9, R11 = 11 } Pointer;

enum { VECTOR_REGISTERS = 16, VECTOR_BYTES = 32 };

/* A vector register, or else the memory at an offset from the Pointer of that number. */
typedef struct {
    bool in_memory;
    uint8_t number;
    int32_t offset;
} Operand;

/* Starts as all zeros but for its arena. */
typedef struct {
    Arena *arena;
    uint8_t *bytes;
    size_t size;
} Assembly;

/*
 * target = first (operation) last. With one source, that is `last`, and `first` is 0. A reversed
 * operation writes `last`, and reads `target`.
 */
void x86_vector(Assembly *assembly, Mnemonic operation, int target, int first, Operand last,
                uint8_t immediate);

void x86_load_pointer(Assembly *assembly, Pointer target, Pointer base, int32_t offset);
void x86_copy_pointer(Assembly *assembly, Pointer target, Pointer source);
void x86_advance(Assembly *assembly, Pointer pointer, int8_t bytes);

void x86_begin_function(Assembly *assembly);
void x86_end_function(Assembly *assembly);

/* A body that runs `count` times, counted in R10. The first returns where that starts. */
size_t x86_begin_loop(Assembly *assembly, uint8_t count);
void x86_end_loop(Assembly *assembly, size_t start);

/* Returns where they start, which is aligned for vectors. */
size_t x86_append_data(Assembly *assembly, const void *bytes, size_t size);

#endif
