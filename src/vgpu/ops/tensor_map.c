/*
 * tensormap: a kernel makes a tensor map of its own, field by field, in bytes that may start as
 * zeros. Whether the fields make sense together is checked when a copy uses the map.
 */
#include "contract/tensor_map.h"
#include "vgpu/ops/access.h"
#include "vgpu/ops/collective.h"
#include "vgpu/ops/decode.h"

typedef enum {
    FIELD_ADDRESS,
    FIELD_RANK,
    FIELD_TYPE,
    FIELD_INTERLEAVE,
    FIELD_SWIZZLE,
    FIELD_FILL,
    FIELD_ATOM,
    /* These have a value for each dimension. */
    FIELD_BOX,
    FIELD_SIZE,
    FIELD_STRIDE,
    FIELD_STEP,
} Field;

/* The instruction numbers the types otherwise than the driver does. */
static const struct {
    uint8_t bytes;
    uint8_t driver_type;
} element_types[] = {{1, 0},
                     {2, 1},
                     {4, 2},
                     {4, 3},
                     {8, 4},
                     {8, 5},
                     {2, 6},
                     {4, 7},
                     {4, 10},
                     {8, 8},
                     {2, 9},
                     {4, TENSOR_MAP_TF32},
                     {4, TENSOR_MAP_TF32_FTZ},
                     {1, TENSOR_MAP_NIBBLES},
                     {1, TENSOR_MAP_PADDED_NIBBLES},
                     {1, TENSOR_MAP_PADDED_SIXES}};

static const uint8_t swizzle_bytes[] = {0, 32, 64, 128};

static bool replace_in_dimension(TensorMap *map, Field field, uint64_t axis, uint64_t value)
{
    /* The first dimension's stride is that of an element, and is not among those numbered. */
    axis += field == FIELD_STRIDE;
    if (axis >= TENSOR_MAP_RANK) {
        return false;
    }
    switch (field) {
    case FIELD_BOX: map->box[axis] = (uint16_t)value; break;
    case FIELD_SIZE: map->sizes[axis] = value; break;
    case FIELD_STRIDE: map->strides[axis] = value; break;
    default: map->steps[axis] = axis ? (uint8_t)value : 1; break;
    }
    return true;
}

/* False for a value that is not implemented. */
static bool replace(TensorMap *map, Field field, uint64_t axis, uint64_t value)
{
    map->magic = TENSOR_MAP_MAGIC;
    switch (field) {
    case FIELD_ADDRESS: map->address = value; return true;
    case FIELD_RANK: map->rank = (uint8_t)(value + 1); return true;
    case FIELD_INTERLEAVE: return value == 0;
    case FIELD_FILL: map->fills_nan = value != 0; return true;
    case FIELD_ATOM: map->atom_shift = value == 3 ? 2 : value == 1; return value <= 1 || value == 3;
    case FIELD_SWIZZLE:
        map->swizzle_bytes = swizzle_bytes[value % COUNT_OF(swizzle_bytes)];
        return value < COUNT_OF(swizzle_bytes);
    case FIELD_TYPE:
        map->strides[0] = map->element_bytes = element_types[value % COUNT_OF(element_types)].bytes;
        map->data_type = element_types[value % COUNT_OF(element_types)].driver_type;
        return value < COUNT_OF(element_types);
    default: return replace_in_dimension(map, field, axis, value);
    }
}

static char *resolve_map(Warp *warp, const Instruction *instruction, unsigned lane, PtxSpace space,
                         uint64_t address, AccessKind kind)
{
    LaneAccess access = {space, address, TENSOR_MAP_BYTES, TENSOR_MAP_BYTES, kind, NULL};
    return access_resolve(warp, instruction, lane, &access);
}

static const Instruction *run_replace(Warp *warp, const Instruction *instruction)
{
    FOR_EACH_LANE (lane, warp->mask) {
        char *bytes = resolve_map(warp, instruction, lane, instruction->space,
                                  lane_address(warp, instruction, lane), ACCESS_WRITE);
        if (!bytes) {
            return warp->end;
        }
        TensorMap map;
        memcpy(&map, bytes, sizeof map);
        if (!replace(&map, instruction->mode, lane_read(warp, instruction->in[2], lane),
                     lane_read(warp, instruction->in[1], lane))) {
            return warp_unsupported(warp, instruction, "this value in %s",
                                    instruction->source->spelling);
        }
        memcpy(bytes, &map, sizeof map);
    }
    return instruction + 1;
}

/* The warp makes one copy together. */
static const Instruction *run_publish(Warp *warp, const Instruction *instruction)
{
    if (!warp_converge(warp, instruction)) {
        return warp->end;
    }
    const Address *source = instruction->details;
    if (warp->launch->observer) {
        observe_warp_sync(warp, ALL_LANES);
    }
    uint32_t shared = (uint32_t)(lane_read(warp, source->base, 0) + (uint64_t)source->displacement);
    const char *from = resolve_map(warp, instruction, 0, SPACE_SHARED, shared, ACCESS_READ);
    char *to = from ? resolve_map(warp, instruction, 0, SPACE_GLOBAL,
                                  lane_address(warp, instruction, 0), ACCESS_WRITE)
                    : NULL;
    if (!to) {
        return warp->end;
    }
    memcpy(to, from, TENSOR_MAP_BYTES);
    if (warp->launch->observer) {
        observe_map_publication(warp, instruction, lane_address(warp, instruction, 0));
        observe_warp_sync(warp, ALL_LANES);
        observe_fence(warp, instruction->flags & FLAG_BLOCK_SCOPE);
    }
    return instruction + 1;
}

/* "[map], [dimension,] value" */
static void decode_replace(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    require(decoder, take(decoder, "tile") && take(decoder, "b1024"));
    instruction->mode =
        TAKE_REQUIRED(decoder, "global_address", "rank", "elemtype", "interleave_layout",
                      "swizzle_mode", "fill_mode", "swizzle_atomicity", "box_dim", "global_dim",
                      "global_stride", "element_stride");
    bool has_dimension = instruction->mode >= FIELD_BOX;
    decode_main_address(decoder, operand_at(decoder, 0), take_space(decoder));
    instruction->in[1] =
        decode_source(decoder, operand_at(decoder, 1 + has_dimension), take_type(decoder));
    instruction->in[2] = has_dimension ? decode_source(decoder, operand_at(decoder, 1), PTX_U32)
                                       : instruction->in[1];
    instruction->run = run_replace;
}

/* "[global], [shared], 128" */
static void decode_publish(Decoder *decoder)
{
    require(decoder, take(decoder, "global") && take_space(decoder) == SPACE_SHARED &&
                         take(decoder, "tensormap::generic") && take(decoder, "sync") &&
                         take(decoder, "aligned") &&
                         operand_at(decoder, 2)->value == TENSOR_MAP_BYTES);
    take(decoder, "release");
    take_memory_order(decoder);
    Address *source = ARENA_NEW(&decoder->program->arena, Address, 1);
    *source = decode_address(decoder, operand_at(decoder, 1), SPACE_SHARED);
    decode_main_address(decoder, operand_at(decoder, 0), SPACE_GLOBAL);
    decoder->instruction->details = source;
    decoder->instruction->effects |= EFFECT_WAITS;
    decoder->instruction->run = run_publish;
}

void decode_tensor_map(Decoder *decoder)
{
    (TAKE_REQUIRED(decoder, "replace", "cp_fenceproxy") == 0 ? decode_replace
                                                             : decode_publish)(decoder);
}
