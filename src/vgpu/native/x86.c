#include "vgpu/native/x86.h"

static const struct {
    uint8_t prefix;
    uint8_t escape;
    uint8_t opcode;
    uint8_t traits;
} encodings[] = {
#define AS_ROW(name, prefix, escape, opcode, traits) [name] = {prefix, escape, opcode, traits},
    OPERATIONS(AS_ROW)
#undef AS_ROW
};

bool operation_has(Mnemonic operation, Trait trait)
{
    return encodings[operation].traits & trait;
}

static void put(Assembly *assembly, unsigned byte)
{
    *ARENA_PUSH(assembly->arena, assembly->bytes, assembly->size) = (uint8_t)byte;
}

static void put_all(Assembly *assembly, const uint8_t *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        put(assembly, bytes[i]);
    }
}

#define PUT(assembly, ...)                                                                         \
    put_all(assembly, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

static void put_word(Assembly *assembly, int32_t word)
{
    for (int shift = 0; shift < 32; shift += 8) {
        put(assembly, (uint32_t)word >> shift);
    }
}

/* The ModRM byte, and any displacement. No Pointer is one of those that need a SIB byte. */
static void put_operands(Assembly *assembly, int named, Operand last)
{
    unsigned fields = (unsigned)(named & 7) << 3 | (last.number & 7U);
    if (!last.in_memory) {
        put(assembly, 0xc0 | fields);
    } else if (last.offset == (int8_t)last.offset) {
        PUT(assembly, 0x40 | fields, (uint8_t)last.offset);
    } else {
        put(assembly, 0x80 | fields);
        put_word(assembly, last.offset);
    }
}

void x86_vector(Assembly *assembly, Mnemonic operation, int target, int first, Operand last,
                uint8_t immediate)
{
    static const uint8_t prefixes[256] = {[0x66] = 1, [0xf3] = 2};
    static const uint8_t escapes[256] = {[0x0f] = 1, [0x38] = 2, [0x3a] = 3};
    /* VEX holds the registers' numbers inverted. */
    unsigned upper_numbers = (target < 8) << 7 | 1 << 6 | (last.number < 8) << 5;
    unsigned shape = operation_has(operation, TRAIT_WIDE) << 7 | (15 - first) << 3 |
                     !operation_has(operation, TRAIT_HALF) << 2;
    PUT(assembly, 0xc4, upper_numbers | escapes[encodings[operation].escape],
        shape | prefixes[encodings[operation].prefix], encodings[operation].opcode);
    put_operands(assembly, target, last);
    if (operation_has(operation, TRAIT_IMMEDIATE)) {
        put(assembly, immediate);
    }
}

static void move_pointer(Assembly *assembly, Pointer target, Operand source)
{
    PUT(assembly, 0x48 | (target >= R8) << 2 | (source.number >= R8), 0x8b); /* mov */
    put_operands(assembly, target, source);
}

void x86_load_pointer(Assembly *assembly, Pointer target, Pointer base, int32_t offset)
{
    move_pointer(assembly, target, (Operand){true, base, offset});
}

void x86_copy_pointer(Assembly *assembly, Pointer target, Pointer source)
{
    move_pointer(assembly, target, (Operand){.number = source});
}

void x86_advance(Assembly *assembly, Pointer pointer, int8_t bytes)
{
    PUT(assembly, 0x48 | (pointer >= R8), 0x83, 0xc0 | (pointer & 7), (uint8_t)bytes); /* add */
}

void x86_begin_function(Assembly *assembly)
{
    PUT(assembly, 0xf3, 0x0f, 0x1e, 0xfa); /* endbr64 */
}

void x86_end_function(Assembly *assembly)
{
    PUT(assembly, 0xc5, 0xf8, 0x77); /* vzeroupper */
    PUT(assembly, 0xc3);             /* ret */
}

size_t x86_begin_loop(Assembly *assembly, uint8_t count)
{
    PUT(assembly, 0x41, 0xba); /* mov r10d */
    put_word(assembly, count);
    return assembly->size;
}

void x86_end_loop(Assembly *assembly, size_t start)
{
    PUT(assembly, 0x41, 0xff, 0xca); /* dec r10d */
    PUT(assembly, 0x0f, 0x85);       /* jnz */
    put_word(assembly, -(int32_t)(assembly->size + sizeof(int32_t) - start));
}

size_t x86_append_data(Assembly *assembly, const void *bytes, size_t size)
{
    while (assembly->size % VECTOR_BYTES != 0) {
        put(assembly, 0xcc); /* int3 */
    }
    put_all(assembly, bytes, size);
    return assembly->size - size;
}
