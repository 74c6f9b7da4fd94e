/*
 * Hopper's matrix product of a warpgroup: four warps, each with 16 rows of A and D.
 *
 * The hardware may read shared operands at any time until the product is waited for. So a warp
 * computes its rows as it issues the instruction, and reads the operands again at the wait, where
 * they must be unchanged and race with nothing. checkers/accumulators.h guards the registers.
 *
 * B's descriptor is in in[0], A's in in[1] unless A is in registers, and in[2] says whether to add
 * to D. D's registers are listed once, although they are both read and written.
 */
#include "vgpu/exec/deferred.h"
#include "vgpu/ir/modes.h"
#include "vgpu/ops/collective.h"
#include "vgpu/ops/descriptor.h"
#include "vgpu/ops/matrix_access.h"
#include "vgpu/ops/tensor_core.h"
#include "vgpu/ops/warp_access.h"

enum { GROUP_WARPS = 4 };

typedef struct {
    Product product;    /* A is as it is stored: if it is sparse, half of each row */
    bool transposed[2]; /* by role: chunks run along m or n instead of k */
    BandSum sum;        /* NULL unless it can be summed in squares */
    Slot metadata;
    unsigned selector;
} GroupProduct;

/* A product that has not been waited for. The arrays are by role. */
typedef struct {
    Deferred deferred;
    uint64_t descriptors[2];
    uint64_t digests[2];
} PendingProduct;

static bool is_shared(const Instruction *instruction, MatrixRole role)
{
    return role == ROLE_B || instruction->in[1].width;
}

/* Of the warp's rows of A, or of all of B. */
static void lay_out(const Warp *warp, const PendingProduct *pending, MatrixRole role,
                    Layout *layout)
{
    const GroupProduct *group = pending->deferred.instruction->details;
    const Fragment *fragment = role == ROLE_A ? &group->product.a : &group->product.b;
    SharedMatrix matrix = {descriptor_of_wgmma(pending->descriptors[role]), role,
                           group->transposed[role], fragment->bits};
    unsigned first = role == ROLE_A ? warp->index % GROUP_WARPS * BAND_ROWS : 0;
    shared_matrix_lay_out(&matrix, first, fragment->rows, fragment->columns, layout);
}

/* The four warps share B and leave their wait together, so there the first speaks for all. */
static bool is_spoken_for(const Warp *warp, MatrixRole role)
{
    return role == ROLE_B && warp->index % GROUP_WARPS != 0;
}

/* Up to 32 chunks from `first` on, each in the name of a lane. */
static WarpAccess aim_at_chunks(const Layout *layout, size_t first)
{
    return (WarpAccess){.bases = &layout->addresses[first],
                        .width = WIDTH_32,
                        .space = SPACE_SHARED,
                        .lanes = first_lanes(layout->count - first),
                        .size = CHUNK_BYTES};
}

/* The chunks' addresses must have been checked. Each adds a product that its place has salted. */
static uint64_t digest_of(const Warp *warp, const Layout *layout)
{
    const uint64_t golden = 0x9e3779b97f4a7c15;
    uint64_t digest = 0;
    uint64_t salt = golden;
    for (size_t i = 0; i < layout->count; i++, salt += golden) {
        uint64_t halves[2];
        memcpy(halves, warp->block->shared + layout->addresses[i], sizeof halves);
        unsigned __int128 product =
            (unsigned __int128)(halves[0] ^ salt) * (halves[1] ^ 0xbf58476d1ce4e5b9);
        digest += (uint64_t)product ^ (uint64_t)(product >> 64);
    }
    return digest;
}

/* Returns false after a fault. */
static bool read_shared(Warp *warp, PendingProduct *pending, MatrixRole role, StoredSquares *stored)
{
    const Instruction *instruction = pending->deferred.instruction;
    pending->descriptors[role] = lane_read(warp, instruction->in[role == ROLE_A], 0);
    lay_out(warp, pending, role, &stored->layout);
    for (size_t first = 0; first < stored->layout.count; first += WARP_LANES) {
        WarpAccess access = aim_at_chunks(&stored->layout, first);
        if (!warp_access_read_by_proxy(warp, instruction, &access,
                                       &stored->squares[first / SQUARE_SIDE],
                                       is_spoken_for(warp, role))) {
            return false;
        }
    }
    if (role == ROLE_B) {
        warp->b_descriptors = random_mix(warp->b_descriptors + pending->descriptors[role]);
    }
    pending->digests[role] = digest_of(warp, &stored->layout);
    return true;
}

static bool read_again(Warp *warp, const PendingProduct *pending, MatrixRole role)
{
    const Instruction *instruction = pending->deferred.instruction;
    Layout layout;
    lay_out(warp, pending, role, &layout);
    if (digest_of(warp, &layout) != pending->digests[role]) {
        warp_fault(warp, instruction, 0, FINDING_RACE,
                   "matrix %s of this wgmma is overwritten in shared memory before a "
                   "wgmma.wait_group has waited for it",
                   role == ROLE_A ? "A" : "B");
        return false;
    }
    bool announces = warp->launch->observer && !is_spoken_for(warp, role);
    for (size_t first = 0; announces && first < layout.count; first += WARP_LANES) {
        WarpAccess access = aim_at_chunks(&layout, first);
        if (!warp_access_may_read(warp, instruction, &access)) {
            return false;
        }
    }
    return true;
}

static bool complete_product(Warp *warp, unsigned lane, const Deferred *operation)
{
    (void)lane;
    const PendingProduct *pending = (const PendingProduct *)operation;
    return (!is_shared(operation->instruction, ROLE_A) || read_again(warp, pending, ROLE_A)) &&
           read_again(warp, pending, ROLE_B);
}

/* False after a fault, which only a product can have. */
static bool announce(Warp *warp, const Instruction *instruction)
{
    return !warp->launch->observer || observe_wgmma(warp, instruction);
}

/* A bit for each warp of this one's warpgroup. */
static uint32_t warpgroup_of(const Warp *warp)
{
    return ((1U << GROUP_WARPS) - 1) << (warp->index / GROUP_WARPS * GROUP_WARPS);
}

/* The operands are by role, and A's is not used if it is in registers. */
static void sum_squares(Warp *warp, const Instruction *instruction, StoredSquares operands[2])
{
    const GroupProduct *group = instruction->details;
    const Product *product = &group->product;
    Square *lists[3][MAX_SQUARES];
    fragment_list(warp, instruction, &product->a, lists[ROLE_A]);
    for (MatrixRole role = ROLE_A; role <= ROLE_B; role++) {
        StoredSquares *stored = &operands[role];
        if (is_shared(instruction, role)) {
            stored_squares_orient(stored, group->transposed[role]);
            square_list(lists[role], stored->squares, stored->layout.count / SQUARE_SIDE);
        }
    }
    Band band = {.product = product,
                 .bits = product->a.bits,
                 .a = lists[ROLE_A],
                 .b = lists[ROLE_B],
                 .d = fragment_list(warp, instruction, &product->d, lists[ROLE_ACCUMULATOR])};
    band.c = lane_read(warp, instruction->in[2], 0) ? band.d : NULL;
    tensor_core_rule(&warp->launch->model->tensor_core, instruction, product, &band.rule);
    tensor_core_count(warp, product->shape, product->d.type);
    group->sum(&band);
}

static void sum_matrices(Warp *warp, const Instruction *instruction, StoredSquares operands[2])
{
    const GroupProduct *group = instruction->details;
    Product product = group->product;
    Matrix a;
    Matrix b;
    Matrix sums;
    if (is_shared(instruction, ROLE_A)) {
        stored_squares_unpack(&operands[ROLE_A], product.a.type, &a);
    } else {
        fragment_read(warp, instruction, &product.a, &a);
    }
    stored_squares_unpack(&operands[ROLE_B], product.b.type, &b);
    if (lane_read(warp, instruction->in[2], 0)) {
        fragment_read(warp, instruction, &product.c, &sums);
    } else {
        memset(&sums, 0, sizeof *sums.bits * product.shape.m * product.shape.n);
    }
    if (product.is_sparse) {
        fragment_spread(warp, group->metadata, group->selector, &product.a, &a);
    }
    tensor_core_run(warp, instruction, &product, &a, &b, &sums);
    fragment_write(warp, instruction, &product.d, &sums);
}

static const Instruction *run_group_product(Warp *warp, const Instruction *instruction)
{
    if (!warp_converge(warp, instruction)) {
        return warp->end;
    }
    if ((warp->index | (GROUP_WARPS - 1)) >= warp->block->warp_count) {
        return warp_fault(warp, instruction, 0, FINDING_SYNC,
                          "wgmma needs a whole warpgroup of 128 threads");
    }
    const GroupProduct *group = instruction->details;
    PendingProduct pending = {
        .deferred = {.complete = complete_product, .instruction = instruction}};
    StoredSquares operands[2];
    matrix_order_lanes(warp);
    if (!announce(warp, instruction) ||
        (is_shared(instruction, ROLE_A) &&
         !read_shared(warp, &pending, ROLE_A, &operands[ROLE_A])) ||
        !read_shared(warp, &pending, ROLE_B, &operands[ROLE_B])) {
        return warp->end;
    }
    (group->sum ? sum_squares : sum_matrices)(warp, instruction, operands);
    deferred_add(warp, 1, DEFERRED_PRODUCT, &pending.deferred, sizeof pending);
    return instruction + 1;
}

static bool is_waiting(const Warp *warp)
{
    const Instruction *at = warp->at_collective.items[0].at;
    return warp->at_collective.count == 1 && warp->at_collective.items[0].lanes == ALL_LANES &&
           at->opcode == OP_WGMMA && at->mode == WGMMA_WAIT;
}

/*
 * The warps of a group wait for each other here. Kernels rely on that when one thread, after its
 * own wait, tells the producer that the whole group has finished with a buffer.
 */
static const Instruction *run_wait(Warp *warp, const Instruction *instruction)
{
    if (!warp_converge(warp, instruction)) {
        return warp->end;
    }
    Block *block = warp->block;
    uint32_t warps = warpgroup_of(warp) & block->live_warps;
    warp_wait_whole(warp, instruction);
    FOR_EACH_LANE (index, warps) {
        if (!is_waiting(&block->warps[index])) {
            return warp->end;
        }
    }
    FOR_EACH_LANE (index, warps) {
        Warp *member = &block->warps[index];
        int64_t groups_left = member->at_collective.items[0].at->groups_left;
        if (!deferred_wait(member, ALL_LANES, DEFERRED_PRODUCT, groups_left)) {
            return warp->end;
        }
        announce(member, member->at_collective.items[0].at);
        if (block->launch->observer && member->b_descriptors != warp->b_descriptors) {
            observer_doubt(member, instruction,
                           "the warps of a warpgroup have given wgmma different descriptors of B");
        }
    }
    if (block->launch->observer) {
        observe_barrier(block, warps, warps, 0);
    }
    FOR_EACH_LANE (index, warps) {
        Warp *member = &block->warps[index];
        member->at_collective.count = 0;
        member->b_descriptors = 0;
        warp_make_ready(member, member->at_collective.items[0].at + 1, ALL_LANES);
    }
    return warp->end;
}

static const Instruction *run_fence(Warp *warp, const Instruction *instruction)
{
    if (!warp_converge(warp, instruction)) {
        return warp->end;
    }
    announce(warp, instruction);
    return instruction + 1;
}

static const Instruction *run_commit(Warp *warp, const Instruction *instruction)
{
    if (!warp_converge(warp, instruction)) {
        return warp->end;
    }
    deferred_commit(warp, ALL_LANES, DEFERRED_PRODUCT);
    announce(warp, instruction);
    return instruction + 1;
}

static const Instruction *run_converge(Warp *warp, const Instruction *instruction)
{
    return warp_converge(warp, instruction) ? instruction + 1 : warp->end;
}

/* A setmaxnreg that ptxas honours: see exec/register_pool.h. */
static const Instruction *run_share(Warp *warp, const Instruction *instruction)
{
    slot_fill(warp, warp->launch->program->register_share, instruction->source->operands[0].value);
    return warp_converge(warp, instruction) ? instruction + 1 : warp->end;
}

/* Whether a literal that must be one of two is the second. */
static bool decode_switch(Decoder *decoder, size_t position, int64_t off, int64_t on)
{
    const PtxOperand *operand = operand_at(decoder, position);
    int64_t value = (int32_t)operand->value;
    require(decoder, operand->kind == OPERAND_INTEGER && (value == off || value == on));
    return value == on;
}

/* After "d, a, b[, metadata, selector], adds": [scale-a, scale-b [[, transpose-a], transpose-b]] */
static void decode_switches(Decoder *decoder, GroupProduct *group, bool a_is_shared)
{
    size_t position = group->product.is_sparse ? 6 : 4;
    PtxType type = group->product.a.type;
    if (is_float(type)) {
        group->product.negated = decode_switch(decoder, position++, 1, -1);
        group->product.negated ^= decode_switch(decoder, position++, 1, -1);
    }
    if (bits_of(type) == 16) {
        group->transposed[ROLE_A] = a_is_shared && decode_switch(decoder, position++, 0, 1);
        group->transposed[ROLE_B] = decode_switch(decoder, position++, 0, 1);
    }
    require(decoder, position == decoder->source->operand_count);
}

static void decode_group_product(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    TileShape shape = take_shape(decoder);
    PtxType d = take_type(decoder);
    PtxType a = take_type(decoder);
    PtxType b = take_type(decoder);
    bool is_sparse = take(decoder, "sp");
    TileShape stored = {BAND_ROWS, shape.n, shape.k >> is_sparse};
    require(decoder, shape.m == GROUP_WARPS * BAND_ROWS && shape.n % 8 == 0 &&
                         shape.n * shape.k <= MAX_MATRIX_ELEMENTS && a != PTX_F64 &&
                         bits_of(a) >= 8 && bits_of(b) >= 8 &&
                         stored.k * bits_of(a) == PRODUCT_BITS);
    GroupProduct *group = ARENA_NEW(&decoder->program->arena, GroupProduct, 1);
    Product *product = &group->product;
    decode_converged(decoder, run_group_product);
    decode_product_types(decoder, product, d, a, b, d);
    shape.m = BAND_ROWS;
    product->shape = shape;
    product->is_sparse = is_sparse;
    product->d = decode_fragment(decoder, operand_at(decoder, 0), ROLE_ACCUMULATOR, shape, d, true);
    product->c = product->d;
    bool a_is_shared = operand_at(decoder, 1)->kind != OPERAND_VECTOR;
    if (a_is_shared) {
        product->a = fragment_outline(ROLE_A, stored, a);
        instruction->in[1] = decode_source(decoder, operand_at(decoder, 1), PTX_B64);
    } else {
        product->a = decode_fragment(decoder, operand_at(decoder, 1), ROLE_A, stored, a, false);
    }
    product->b = fragment_outline(ROLE_B, shape, b);
    instruction->in[0] = decode_source(decoder, operand_at(decoder, 2), PTX_B64);
    if (is_sparse) {
        group->metadata = decode_source(decoder, operand_at(decoder, 3), PTX_B32);
        group->selector = (unsigned)operand_at(decoder, 4)->value;
    }
    instruction->in[2] = decode_source(decoder, operand_at(decoder, is_sparse ? 5 : 3), PTX_PRED);
    instruction->space = SPACE_SHARED;
    decode_switches(decoder, group, a_is_shared);
    group->sum = tensor_core_band_sum(product);
    instruction->details = group;
}

void decode_wgmma(Decoder *decoder)
{
    if (take(decoder, "mma_async")) {
        decode_group_product(decoder);
    } else if (take(decoder, "wait_group")) {
        decoder->instruction->mode = WGMMA_WAIT;
        decoder->instruction->groups_left = (uint32_t)operand_at(decoder, 0)->value;
        decode_converged(decoder, run_wait);
    } else {
        bool commits = TAKE_REQUIRED(decoder, "fence", "commit_group");
        decoder->instruction->mode = commits ? WGMMA_COMMIT : WGMMA_FENCE;
        decode_converged(decoder, commits ? run_commit : run_fence);
    }
}

void decode_setmaxnreg(Decoder *decoder)
{
    TAKE_REQUIRED(decoder, "inc", "dec");
    require(decoder, take_type(decoder) == PTX_U32);
    Program *program = decoder->program;
    bool shares = program->needs.shares_registers && decoder->source->operand_count == 1;
    if (shares && !program->register_share.width) {
        program->register_share = slot_allocate(program, WIDTH_32);
    }
    decode_converged(decoder, shares ? run_share : run_converge);
}
