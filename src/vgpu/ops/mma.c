/* Matrix products in the registers of one warp: mma and wmma.mma. */
#include "vgpu/ops/collective.h"
#include "vgpu/ops/matrix_access.h"
#include "vgpu/ops/tensor_core.h"

/* Which lanes and bytes of a register hold the scales of A, or of B. */
typedef struct {
    Slot data;
    Slot first_byte;
    Slot lane;
} ScaleOperand;

typedef struct {
    Product product; /* A is as it lies in registers: if it is sparse, half of each row */
    BandSum sum;     /* NULL unless it can be summed where it lies */
    Slot metadata;
    unsigned selector;
    ScaleOperand scales[2]; /* by role */
} WarpProduct;

/* Each four lanes have the scales of a column of B, and of two rows of A that are eight apart. */
static void read_scales(const Warp *warp, const WarpProduct *own, MatrixRole role,
                        uint8_t (*scales)[MAX_SCALES])
{
    const ScaleOperand *operand = &own->scales[role];
    for (unsigned line = 0; line < (role == ROLE_A ? 16 : 8); line++) {
        unsigned first = line % 8 * 4;
        unsigned chosen = (unsigned)lane_read(warp, operand->lane, first);
        unsigned lane = first + (role == ROLE_A ? 2 * chosen + line / 8 : chosen) % 4;
        uint32_t word = (uint32_t)lane_read(warp, operand->data, lane) >>
                        lane_read(warp, operand->first_byte, lane) % 4 * 8;
        memcpy(scales[line], &word, MAX_SCALES);
    }
}

/* For a product that is sparse, block-scaled, or has 4-bit floats in bytes. */
static void run_elaborate(Warp *warp, const Instruction *instruction, Matrix *a, Matrix *b,
                          Matrix *sums)
{
    const WarpProduct *own = instruction->details;
    Product product = own->product;
    uint8_t scales[2][16][MAX_SCALES];
    matrix_unbox(a, &product.a);
    matrix_unbox(b, &product.b);
    if (product.is_sparse) {
        fragment_spread(warp, own->metadata, own->selector, &product.a, a);
    }
    for (MatrixRole role = ROLE_A; product.scales.count && role <= ROLE_B; role++) {
        read_scales(warp, own, role, scales[role]);
        product.scales.of[role] = scales[role];
    }
    tensor_core_run(warp, instruction, &product, a, b, sums);
}

/*
 * Nothing is written before all is read, since any source may have the slot of a result. False if
 * this GPU needs matrices for it.
 */
static bool sum_in_registers(Warp *warp, const Instruction *instruction)
{
    enum { MOST_REGISTERS = 8 };
    const WarpProduct *own = instruction->details;
    const Product *product = &own->product;
    Square *lists[4][MOST_REGISTERS];
    Band band = {.product = product,
                 .bits = product->a.bits,
                 .a = fragment_list(warp, instruction, &product->a, lists[0]),
                 .b = fragment_list(warp, instruction, &product->b, lists[1]),
                 .c = fragment_list(warp, instruction, &product->c, lists[2]),
                 .d = fragment_list(warp, instruction, &product->d, lists[3])};
    if (!tensor_core_rule(&warp->launch->model->tensor_core, instruction, product, &band.rule)) {
        return false;
    }
    tensor_core_count(warp, product->shape, product->d.type);
    if (product->shape.m == BAND_ROWS && product->shape.n == SQUARE_SIDE) {
        own->sum(&band);
        return true;
    }
    Square results[MOST_REGISTERS];
    Square *staged[MOST_REGISTERS];
    band.d = square_list(staged, results, product->d.registers);
    own->sum(&band);
    if (product->shape.m > BAND_ROWS) { /* wmma's m32n8 */
        band.a += product->a.registers / 2;
        band.c += product->c.registers / 2;
        band.d += product->d.registers / 2;
        own->sum(&band);
    }
    for (unsigned i = 0; i < product->d.registers; i++) {
        *lists[3][i] = results[i];
    }
    return true;
}

static void sum_as_matrices(Warp *warp, const Instruction *instruction)
{
    const Product *product = &((const WarpProduct *)instruction->details)->product;
    Matrix a;
    Matrix b;
    Matrix sums;
    fragment_read(warp, instruction, &product->a, &a);
    fragment_read(warp, instruction, &product->b, &b);
    fragment_read(warp, instruction, &product->c, &sums);
    if (instruction->mode) {
        run_elaborate(warp, instruction, &a, &b, &sums);
    } else {
        tensor_core_run(warp, instruction, product, &a, &b, &sums);
    }
    fragment_write(warp, instruction, &product->d, &sums);
}

static const Instruction *run_product(Warp *warp, const Instruction *instruction)
{
    if (!warp_converge(warp, instruction)) {
        return warp->end;
    }
    const WarpProduct *own = instruction->details;
    if (!own->sum || !sum_in_registers(warp, instruction)) {
        sum_as_matrices(warp, instruction);
    }
    return instruction + 1;
}

/* In these kinds each element takes a byte, however few bits it has. */
static PtxType container_of(ProductKind kind, PtxType type)
{
    return kind == KIND_F8F6F4 || kind == KIND_MXF8F6F4 ? PTX_B8 : type;
}

/* "d, a, b, c". The types are in that order too. */
static WarpProduct *decode_product(Decoder *decoder, TileShape shape, ProductKind kind,
                                   bool is_sparse, const PtxType types[4])
{
    WarpProduct *own = ARENA_NEW(&decoder->program->arena, WarpProduct, 1);
    Product *product = &own->product;
    decode_converged(decoder, run_product);
    decode_product_types(decoder, product, types[0], types[1], types[2], types[3]);
    product->shape = shape;
    product->is_sparse = is_sparse;
    TileShape stored = {shape.m, shape.n, shape.k >> is_sparse};
    product->d =
        decode_fragment(decoder, operand_at(decoder, 0), ROLE_ACCUMULATOR, shape, types[0], true);
    product->a = decode_fragment(decoder, operand_at(decoder, 1), ROLE_A, stored,
                                 container_of(kind, types[1]), false);
    product->b = decode_fragment(decoder, operand_at(decoder, 2), ROLE_B, shape,
                                 container_of(kind, types[2]), false);
    product->c =
        decode_fragment(decoder, operand_at(decoder, 3), ROLE_ACCUMULATOR, shape, types[3], false);
    product->a.type = types[1];
    product->b.type = types[2];
    decoder->instruction->mode = is_sparse || kind != KIND_NONE;
    own->sum = kind <= KIND_F8F6F4 || kind == KIND_NONE ? tensor_core_band_sum(product) : NULL;
    decoder->instruction->details = own;
    return own;
}

/* Of A as it is stored. */
static bool is_mma_shape(TileShape shape, PtxType type)
{
    unsigned row_bits = shape.k * bits_of(type);
    if (shape.n != 8 || (shape.m != 8 && shape.m != 16)) {
        return false;
    }
    if (type == PTX_F64) {
        return shape.k == 4 || (shape.m == 16 && (shape.k == 8 || shape.k == 16));
    }
    return shape.m == 16 ? row_bits == 128 || row_bits == 256 : row_bits == 128 && !is_float(type);
}

/* "data, {byte, lane}" */
static ScaleOperand decode_scale(Decoder *decoder, size_t position)
{
    ScaleOperand scale = {.data = decode_listed(decoder, operand_at(decoder, position))};
    const PtxOperand *choice = operand_at(decoder, position + 1);
    require(decoder, choice->kind == OPERAND_VECTOR && choice->count == 2);
    if (!decoder->refused) {
        scale.first_byte = decode_source(decoder, &choice->items[0], PTX_U16);
        scale.lane = decode_source(decoder, &choice->items[1], PTX_U16);
    }
    return scale;
}

static void decode_scales(Decoder *decoder, WarpProduct *own, size_t position)
{
    Product *product = &own->product;
    PtxType type = product->scales.type = take_type(decoder);
    bool is_packed = product->scales.count > 1;
    require(decoder,
            product->d.type == PTX_F32 && product->c.type == PTX_F32 &&
                product->a.columns * product->a.bits == 256 &&
                (type == PTX_UE8M0 || (type == PTX_UE4M3 && is_packed)) &&
                (!is_packed || (product->a.type == PTX_E2M1 && product->b.type == PTX_E2M1)));
    own->scales[ROLE_A] = decode_scale(decoder, position);
    own->scales[ROLE_B] = decode_scale(decoder, position + 2);
}

/* "d, a, b, c[, metadata, selector][, scale of A, scale of B]" */
void decode_mma(Decoder *decoder)
{
    bool is_sparse = TAKE_CHOICE(decoder, "sp", "sp::ordered_metadata") >= 0;
    ProductKind kind = take_kind(decoder);
    TileShape shape = take_shape(decoder);
    require(decoder, take(decoder, "row") && take(decoder, "col"));
    PtxType types[4];
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        types[i] = take_type(decoder);
    }
    PtxType container = container_of(kind, types[1]);
    require(decoder,
            is_mma_shape((TileShape){shape.m, shape.n, shape.k >> is_sparse}, container) &&
                bits_of(container) == bits_of(container_of(kind, types[2])) &&
                (container == PTX_B8 ? is_float(types[1]) && bits_of(types[1]) <= 8
                                     : kind > KIND_F8F6F4) &&
                (!is_sparse || (shape.m == 16 && container != PTX_F64 && container != PTX_B1)));
    WarpProduct *own = decode_product(decoder, shape, kind, is_sparse, types);
    if (is_sparse) {
        own->metadata = decode_listed(decoder, operand_at(decoder, 4));
        own->selector = (unsigned)operand_at(decoder, 5)->value;
    }
    own->product.scales.count = take_scale_count(decoder, kind);
    if (own->product.scales.count) {
        decode_scales(decoder, own, is_sparse ? 6 : 4);
    }
}

static void decode_wmma_product(Decoder *decoder)
{
    TileShape shape = take_shape(decoder);
    /* These say how A and B lay in memory, which since Turing leaves no trace in a fragment. */
    TAKE_REQUIRED(decoder, "row", "col");
    TAKE_REQUIRED(decoder, "row", "col");
    PtxType d = take_type(decoder);
    PtxType second = take_type(decoder);
    bool halves = second == PTX_F16 || second == PTX_F32; /* only D's and C's types are spelled */
    PtxType a = halves ? PTX_F16 : second;
    PtxType b = halves ? PTX_F16 : take_type(decoder);
    PtxType c = halves ? second : take_type(decoder);
    require(decoder, is_wmma_operand(shape, a));
    decode_product(decoder, shape, KIND_NONE, false, (PtxType[]){d, a, b, c});
}

void decode_wmma(Decoder *decoder)
{
    (take(decoder, "mma") ? decode_wmma_product : decode_wmma_access)(decoder);
}
