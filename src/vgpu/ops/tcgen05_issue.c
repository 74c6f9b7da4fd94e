/*
 * Issues a tcgen05.mma. Its shape and its types are not in the instruction but in a register, the
 * instruction descriptor, so they are read and checked each time.
 */
#include "base/text.h"
#include "vgpu/ops/tcgen05_columns.h"

/* An operand that the instruction does not have is of no width. */
typedef struct {
    ProductKind kind;
    unsigned scale_count;
    bool is_sparse;
    bool is_stationary; /* .ws, which lays out D in its own way */
    uint8_t halvings;
    Address d;
    Address a;
    Address metadata;
    Address scales[2];
    Slot descriptors[2];
    Slot description;
    Slot adds;
    Slot zeroed_columns;
    Slot disabled[2 * TENSOR_QUARTERS];
} ProductOperands;

static unsigned field(uint32_t description, unsigned first, unsigned count)
{
    return (unsigned)low_bits(description >> first, count);
}

/* PTX_NONE for a code that the kind does not have. */
static PtxType operand_type(ProductKind kind, unsigned code)
{
    static const PtxType types[KIND_NONE][8] = {
        [KIND_F16] = {PTX_F16, PTX_BF16},
        [KIND_TF32] = {[2] = PTX_TF32},
        [KIND_I8] = {PTX_U8, PTX_S8},
        [KIND_F8F6F4] = {PTX_E4M3, PTX_E5M2, PTX_NONE, PTX_E2M3, PTX_E3M2, PTX_E2M1},
        [KIND_MXF8F6F4] = {PTX_E4M3, PTX_E5M2, PTX_NONE, PTX_E2M3, PTX_E3M2, PTX_E2M1},
        [KIND_MXF4] = {[1] = PTX_E2M1},
        [KIND_MXF4NVF4] = {[1] = PTX_E2M1}};
    return types[kind][code];
}

static unsigned element_bits(ProductKind kind)
{
    static const unsigned bits[KIND_NONE] = {16, 32, 8, 8, 8, 4, 4};
    return bits[kind];
}

static void describe_types(const ProductOperands *operands, uint32_t description,
                           TensorProduct *issued)
{
    static const PtxType sum_types[] = {PTX_F16, PTX_F32, PTX_S32, PTX_NONE};
    Product *product = &issued->product;
    bool is_scaled = operands->scale_count > 0;
    PtxType sum = is_scaled ? PTX_F32 : sum_types[field(description, 4, 2)];
    product->a = fragment_outline(ROLE_A, product->shape,
                                  operand_type(operands->kind, field(description, 7, 3)));
    product->b = fragment_outline(ROLE_B, product->shape,
                                  operand_type(operands->kind, field(description, 10, 3)));
    product->c = product->d = fragment_outline(ROLE_ACCUMULATOR, product->shape, sum);
    product->a.bits = product->b.bits = element_bits(operands->kind);
    product->saturates = field(description, 3, 1);
    product->negated = field(description, 13, 1) != field(description, 14, 1);
    product->scales.count = operands->scale_count;
    product->scales.type = field(description, 23, 1) ? PTX_UE8M0 : PTX_UE4M3;
    issued->scale_bytes[ROLE_A] = (uint8_t)field(description, 29, 2);
    issued->scale_bytes[ROLE_B] = (uint8_t)field(description, 4, 2);
}

/* The whole group's m. */
static unsigned described_rows(uint32_t description)
{
    return field(description, 24, 5) * 16;
}

static void describe(const Warp *warp, unsigned lane, uint32_t description, TensorProduct *issued)
{
    const ProductOperands *operands = issued->deferred.instruction->details;
    unsigned bits = element_bits(operands->kind);
    issued->product.shape =
        (TileShape){described_rows(description) / issued->group.count,
                    field(description, 17, 6) * 8, PRODUCT_BITS / bits << operands->is_sparse};
    issued->product.is_sparse = operands->is_sparse;
    describe_types(operands, description, issued);
    issued->a_is_shared = operands->descriptors[ROLE_A].width != WIDTH_NONE;
    issued->parts_columns =
        operands->is_stationary || (issued->group.count == 2 && !operands->is_sparse);
    issued->adds = lane_read(warp, operands->adds, lane);
    issued->halvings = operands->halvings;
    issued->columns_of_b = lane_read(warp, operands->zeroed_columns, lane);
    issued->d = shared_address(warp, &operands->d, lane);
    issued->a = shared_address(warp, &operands->a, lane);
    issued->metadata =
        shared_address(warp, &operands->metadata, lane) + (bits > 8 ? field(description, 0, 2) : 0);
    for (MatrixRole role = ROLE_A; role <= ROLE_B; role++) {
        issued->scales[role] = shared_address(warp, &operands->scales[role], lane);
        issued->shared[role] = (SharedMatrix){
            descriptor_of_tcgen05(lane_read(warp, operands->descriptors[role], lane)), role,
            field(description, 15 + role, 1), bits};
    }
    for (unsigned i = 0; i < COUNT_OF(operands->disabled); i++) {
        issued->disabled[i / TENSOR_QUARTERS][i % TENSOR_QUARTERS] =
            (uint32_t)lane_read(warp, operands->disabled[i], lane);
    }
}

static bool has_valid_shape(const ProductOperands *operands, const TensorProduct *issued)
{
    TileShape shape = issued->product.shape;
    if (operands->is_stationary) {
        return (shape.m == 32 || shape.m == 64 || shape.m == 128) &&
               (shape.n == 64 || shape.n == 128 || shape.n == 256);
    }
    bool shifts_alone =
        (issued->deferred.instruction->flags & FLAG_SHIFTS) && issued->group.count == 1;
    bool may_have_half = !shifts_alone && (!operands->scale_count || issued->parts_columns);
    const SharedMatrix *b = &issued->shared[ROLE_B];
    unsigned step = (b->transposed && b->bits == 8 ? 16 : 8) * issued->group.count;
    return (shape.m == 128 || (shape.m == 64 && may_have_half)) && shape.n > 0 && shape.n <= 256 &&
           shape.n % step == 0;
}

static bool has_valid_types(const Product *product)
{
    PtxType a = product->a.type;
    PtxType b = product->b.type;
    PtxType d = product->d.type;
    return a != PTX_NONE && b != PTX_NONE && tensor_core_takes(d, a, a) &&
           tensor_core_takes(d, b, b);
}

static bool has_valid_scales(const ProductOperands *operands, const TensorProduct *issued)
{
    const Scales *scales = &issued->product.scales;
    return !scales->count || ((scales->type == PTX_UE8M0 || operands->kind == KIND_MXF4NVF4) &&
                              issued->scale_bytes[ROLE_A] % scales->count == 0 &&
                              issued->scale_bytes[ROLE_B] % scales->count == 0);
}

/* What is wrong with the instruction descriptor, or NULL. */
static const char *find_flaw(const TensorProduct *issued, uint32_t description)
{
    const ProductOperands *operands = issued->deferred.instruction->details;
    bool is_packed = element_bits(operands->kind) == 4;
    if (!has_valid_shape(operands, issued) || (is_packed && field(description, 31, 1))) {
        return "a shape";
    }
    if (!has_valid_types(&issued->product)) {
        return "types";
    }
    if (!has_valid_scales(operands, issued)) {
        return "scales";
    }
    if (is_packed && field(description, 15, 2)) {
        return "a transposed matrix";
    }
    return field(description, 2, 1) == operands->is_sparse ? NULL : "a sparsity";
}

/* The thread that issues, and one of the blocks that it issues for. */
typedef struct {
    Warp *warp;
    unsigned lane;
    const TensorProduct *issued;
    Block *block;
} Issue;

static bool reach_shared(const Issue *issue, MatrixRole role)
{
    const TensorProduct *issued = issue->issued;
    const Product *product = &issued->product;
    const Instruction *instruction = issued->deferred.instruction;
    const SharedMatrix *matrix = &issued->shared[role];
    if (!descriptor_check(issue->warp, instruction, issue->lane, &matrix->descriptor)) {
        return false;
    }
    if (role == ROLE_B && columns_are_altered(issued)) {
        return columns_reach(issue->warp, issue->lane, issued);
    }
    Layout layout;
    TileShape shape = product->shape;
    if (role == ROLE_A) {
        shared_matrix_lay_out(matrix, 0, shape.m, shape.k >> product->is_sparse, &layout);
    } else {
        shared_matrix_lay_out(matrix, 0, shape.k, shape.n / issued->group.count, &layout);
    }
    uint32_t size = layout.length * bits_of(role == ROLE_A ? product->a.type : product->b.type) / 8;
    for (size_t i = 0; i < layout.count; i++) {
        if (!chunk_reach(issue->warp, instruction, issue->lane,
                         layout.addresses[i] | issue->block->tag, size)) {
            return false;
        }
    }
    return true;
}

static bool reach_columns(const Issue *issue, unsigned bands, uint32_t address, unsigned columns,
                          AccessKind kind)
{
    TensorArea area = {(uint8_t)bands, tensor_column(address), columns};
    return tensor_reach(&(TensorTouch){issue->warp, issue->issued->deferred.instruction,
                                       issue->block, area, kind, issue->lane});
}

static bool reach_scales(const Issue *issue)
{
    const TensorProduct *issued = issue->issued;
    for (unsigned quarter = 0; quarter < TENSOR_QUARTERS; quarter++) {
        uint32_t column = tensor_product_part(issued, quarter).first_row / WARP_LANES;
        if (!reach_columns(issue, 3U << 2 * quarter, issued->scales[ROLE_A] + column, 1,
                           ACCESS_READ)) {
            return false;
        }
    }
    return reach_columns(issue, ALL_BANDS, issued->scales[ROLE_B],
                         howmany(tensor_product_part(issued, 0).columns, WARP_LANES), ACCESS_READ);
}

static bool reach_operands(const Issue *issue)
{
    const TensorProduct *issued = issue->issued;
    const Product *product = &issued->product;
    QuarterPart part = tensor_product_part(issued, 0);
    if (part.first_lane % part.rows != 0) {
        warp_fault(issue->warp, issued->deferred.instruction, issue->lane, FINDING_ALIGNMENT,
                   "misaligned matrix D in tensor memory, from its lane %u on", part.first_lane);
        return false;
    }
    unsigned bands = bands_of(part.first_lane, part.rows);
    return (issued->a_is_shared
                ? reach_shared(issue, ROLE_A)
                : reach_columns(issue, bands, issued->a, COLUMNS_OF_A, ACCESS_READ)) &&
           reach_shared(issue, ROLE_B) &&
           (!product->is_sparse || reach_columns(issue, bands, issued->metadata,
                                                 product->a.bits <= 8 ? 2 : 1, ACCESS_READ)) &&
           (!product->scales.count || reach_scales(issue)) &&
           reach_columns(issue, bands, issued->d, part.columns,
                         issued->adds ? ACCESS_UPDATE : ACCESS_WRITE) &&
           (!(issued->deferred.instruction->flags & FLAG_SHIFTS) ||
            reach_columns(issue, bands, issued->a, COLUMNS_OF_A, ACCESS_WRITE));
}

/* False, with no verdict, where the PTX ISA does not say what a valid product does. */
static bool check_defined(Warp *warp, const TensorProduct *issued, uint32_t description)
{
    static const unsigned most_shifts[] = {0, 8, 16, 32};
    const Instruction *instruction = issued->deferred.instruction;
    if (columns_are_altered(issued) &&
        !columns_are_defined(issued, most_shifts[field(description, 30, 2)])) {
        warp_unsupported(warp, instruction, "a mask of columns of B that is out of its range");
        return false;
    }
    if ((instruction->flags & FLAG_SHIFTS) && tensor_product_part(issued, 0).rows < WARP_LANES) {
        warp_unsupported(warp, instruction, "shifting a sparse A of 64 rows");
        return false;
    }
    return true;
}

static bool issue_product(Warp *warp, const Instruction *instruction, unsigned lane)
{
    const ProductOperands *operands = instruction->details;
    TensorProduct issued = {
        .deferred = {.complete = tensor_product_complete, .instruction = instruction}};
    if (!block_group_find(warp, instruction, lane, &issued.group)) {
        return false;
    }
    uint32_t description = (uint32_t)lane_read(warp, operands->description, lane);
    describe(warp, lane, description, &issued);
    const char *flaw = find_flaw(&issued, description);
    if (flaw) {
        warp_fault(warp, instruction, lane, FINDING_TRAP,
                   "the instruction descriptor %#010x, with m = %u and n = %u, asks for %s that %s "
                   "cannot have",
                   description, described_rows(description), issued.product.shape.n, flaw,
                   instruction->source->spelling);
        return false;
    }
    if (!check_defined(warp, &issued, description)) {
        return false;
    }
    for (unsigned i = 0; i < issued.group.count; i++) {
        if (!reach_operands(&(Issue){warp, lane, &issued, issued.group.blocks[i]})) {
            return false;
        }
        tensor_core_count(warp, issued.product.shape, issued.product.d.type);
    }
    deferred_add_in_order(issued.group.blocks[0], 0, &issued.deferred, sizeof issued);
    return true;
}

static const Instruction *run_product(Warp *warp, const Instruction *instruction)
{
    return run_each_lane(warp, instruction, issue_product);
}

/* These only say what the tensor core may keep from one product to the next. */
static void take_collector(Decoder *decoder)
{
    for (size_t i = 1; i < decoder->source->word_count; i++) {
        if (text_starts_with(decoder->source->words[i], "collector::")) {
            take(decoder, decoder->source->words[i]);
        }
    }
}

static Address decode_place(Decoder *decoder, size_t position)
{
    return decode_address(decoder, operand_at(decoder, position), SPACE_SHARED);
}

/* After the instruction descriptor: "[{disabled lanes}, | [scales], [scales],] adds[, more]" */
static void decode_options(Decoder *decoder, ProductOperands *operands, size_t next)
{
    const PtxOperand *lanes = operand_at(decoder, next);
    if (lanes->kind == OPERAND_VECTOR) {
        require(decoder, lanes->count <= COUNT_OF(operands->disabled));
        for (size_t i = 0; i < lanes->count && !decoder->refused; i++) {
            operands->disabled[i] = decode_source(decoder, &lanes->items[i], PTX_B32);
        }
        next++;
    }
    if (operands->scale_count) {
        operands->scales[ROLE_A] = decode_place(decoder, next++);
        operands->scales[ROLE_B] = decode_place(decoder, next++);
    }
    operands->adds = decode_source(decoder, operand_at(decoder, next++), PTX_PRED);
    if (next < decoder->source->operand_count && operands->is_stationary) {
        operands->zeroed_columns = decode_source(decoder, operand_at(decoder, next), PTX_B64);
    } else if (next < decoder->source->operand_count) {
        operands->halvings = operand_at(decoder, next)->value % 16;
    }
}

/* "[d], a or [a], b[, [metadata]], description, ..." */
void decode_tensor_product(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    ProductOperands *operands = ARENA_NEW(&decoder->program->arena, ProductOperands, 1);
    take_block_group(decoder);
    take_collector(decoder);
    operands->kind = take_kind(decoder);
    operands->scale_count = take_scale_count(decoder, operands->kind);
    operands->is_sparse = take(decoder, "sp");
    operands->is_stationary = take(decoder, "ws");
    require(decoder, operands->kind != KIND_NONE);
    operands->d = decode_place(decoder, 0);
    if (operand_at(decoder, 1)->kind == OPERAND_ADDRESS) {
        take_flag(decoder, "ashift", FLAG_SHIFTS);
        operands->a = decode_place(decoder, 1);
    } else {
        operands->descriptors[ROLE_A] = decode_source(decoder, operand_at(decoder, 1), PTX_B64);
    }
    operands->descriptors[ROLE_B] = decode_source(decoder, operand_at(decoder, 2), PTX_B64);
    size_t next = 3;
    if (operands->is_sparse) {
        operands->metadata = decode_place(decoder, next++);
    }
    operands->description = decode_source(decoder, operand_at(decoder, next++), PTX_B32);
    decode_options(decoder, operands, next);
    require(decoder,
            !operands->is_stationary ||
                !(operands->scale_count || (instruction->flags & (FLAG_PAIRED | FLAG_SHIFTS))));
    instruction->source_type = operands->kind == KIND_TF32 ? PTX_TF32 : PTX_NONE;
    instruction->flags |= FLAG_CLUSTER;
    instruction->effects |= EFFECT_DETACHED;
    instruction->details = operands;
    instruction->run = run_product;
}
