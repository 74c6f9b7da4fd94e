/* Carries out a tcgen05.mma. All of its addresses were checked when it was issued. */
#include "vgpu/ops/tcgen05_product.h"

#include "vgpu/ops/tcgen05_columns.h"
#include "vgpu/ops/tensor_sum.h"

#include <math.h>

QuarterPart tensor_product_part(const TensorProduct *issued, unsigned quarter)
{
    TileShape shape = issued->product.shape;
    unsigned rows = issued->parts_columns ? WARP_LANES : shape.m / TENSOR_QUARTERS;
    unsigned down = shape.m / rows;
    unsigned columns = shape.n * down / TENSOR_QUARTERS;
    return (QuarterPart){.first_lane = quarter * WARP_LANES + tensor_lane(issued->d) % WARP_LANES,
                         .first_row = quarter % down * rows,
                         .rows = rows,
                         .first_column = quarter / down * columns,
                         .columns = columns};
}

/* As many of a quarter's columns as are computed at once. They are all in one block's B. */
typedef struct {
    const TensorProduct *issued;
    unsigned member; /* of the group */
    unsigned quarter;
    QuarterPart part;
    unsigned skipped; /* of the part's columns */
    Product product;
} Tile;

static uint32_t *cells_at(const Tile *tile, unsigned lane, uint32_t address)
{
    return &tile->issued->group.blocks[tile->member]->tensor->cells[lane][tensor_column(address)];
}

/* A chunk of 4-bit or 6-bit elements may end early, and so may shared memory. */
static void read_shared(const Block *block, const SharedMatrix *shared, unsigned first,
                        const Fragment *fragment, StoredSquares *stored)
{
    Layout *layout = &stored->layout;
    shared_matrix_lay_out(shared, first, fragment->rows, fragment->columns, layout);
    size_t size = layout->length * bits_of(fragment->type) / 8;
    for (size_t i = 0; i < layout->count; i++) {
        char *chunk = (char *)stored->squares + i * CHUNK_BYTES;
        if (size == CHUNK_BYTES) {
            memcpy(chunk, block->shared + layout->addresses[i], CHUNK_BYTES);
        } else {
            memcpy(chunk, block->shared + layout->addresses[i], size);
        }
    }
}

static void read_shared_a(const Tile *tile, const Fragment *fragment, StoredSquares *stored)
{
    const TensorProduct *issued = tile->issued;
    read_shared(issued->group.blocks[tile->member], &issued->shared[ROLE_A], tile->part.first_row,
                fragment, stored);
}

static void read_a_from_tensor(const Tile *tile, const Fragment *fragment, Matrix *a)
{
    PtxType container = fragment->bits == 8 ? PTX_B8 : fragment->type;
    unsigned half = fragment->columns / 2; /* a chunk's worth */
    for (unsigned i = 0; i < 2 * fragment->rows; i++) {
        const uint32_t *row = cells_at(tile, tile->part.first_lane + i / 2, tile->issued->a);
        matrix_unpack(a, i * half, 1, (const char *)row + i % 2 * CHUNK_BYTES, half, container);
    }
    matrix_unbox(a, fragment);
}

/* For bytes and nibbles a lane has its own row's. Otherwise it has half each of two, eight apart.
 */
static uint64_t metadata_of_row(const Tile *tile, unsigned row)
{
    unsigned lane = tile->part.first_lane + row;
    uint32_t address = tile->issued->metadata;
    if (tile->product.a.bits <= 8) {
        return cells_at(tile, lane, address)[0] | (uint64_t)cells_at(tile, lane, address)[1] << 32;
    }
    unsigned shift = row & 8 ? 16 : 0;
    return low_bits(*cells_at(tile, lane & ~8U, address) >> shift, 16) |
           low_bits(*cells_at(tile, lane | 8U, address) >> shift, 16) << 16;
}

static void read_a(const Tile *tile, Matrix *a)
{
    const TensorProduct *issued = tile->issued;
    Fragment stored = tile->product.a;
    stored.columns >>= tile->product.is_sparse;
    if (issued->a_is_shared) {
        StoredSquares shared;
        read_shared_a(tile, &stored, &shared);
        stored_squares_unpack(&shared, stored.type, a);
    } else {
        read_a_from_tensor(tile, &stored, a);
    }
    if (tile->product.is_sparse) {
        uint64_t metadata[WARP_LANES];
        for (unsigned row = 0; row < stored.rows; row++) {
            metadata[row] = metadata_of_row(tile, row);
        }
        matrix_spread(a, metadata, stored.rows, tile->product.shape.k, stored.bits);
    }
}

/* Of a dense A, whose rows are two chunks long. */
static void read_a_squares(const Tile *tile, StoredSquares *a)
{
    const TensorProduct *issued = tile->issued;
    if (issued->a_is_shared) {
        read_shared_a(tile, &tile->product.a, a);
        stored_squares_orient(a, issued->shared[ROLE_A].transposed);
        return;
    }
    for (size_t row = 0; row < tile->product.a.rows; row++) {
        const uint32_t *cells = cells_at(tile, tile->part.first_lane + row, issued->a);
        Square *square = &a->squares[row / BAND_ROWS * 4 + row / SQUARE_SIDE % 2];
        memcpy(square[0].words[row % SQUARE_SIDE], cells, CHUNK_BYTES);
        memcpy(square[2].words[row % SQUARE_SIDE], cells + LINE_WORDS, CHUNK_BYTES);
    }
}

static void read_b(const Tile *tile, StoredSquares *b)
{
    const TensorProduct *issued = tile->issued;
    unsigned share = issued->product.shape.n / issued->group.count;
    unsigned first = tile->part.first_column + tile->skipped;
    read_shared(issued->group.blocks[first / share], &issued->shared[ROLE_B], first % share,
                &tile->product.b, b);
}

/* Line i has its scales in lane i % 32 of the quarter, in column i / 32. */
static void read_scales(const Tile *tile, MatrixRole role, unsigned first, unsigned count,
                        uint8_t (*scales)[MAX_SCALES])
{
    for (unsigned line = first; line < first + count; line++) {
        const uint32_t *cells = cells_at(tile, tile->quarter * WARP_LANES + line % WARP_LANES,
                                         tile->issued->scales[role]);
        uint32_t word = cells[line / WARP_LANES] >> 8 * tile->issued->scale_bytes[role];
        memcpy(scales[line - first], &word, MAX_SCALES);
    }
}

static uint32_t *row_of_d(const Tile *tile, unsigned row)
{
    return cells_at(tile, tile->part.first_lane + row, tile->issued->d) + tile->skipped;
}

static void read_sums(const Tile *tile, Matrix *sums)
{
    TileShape shape = tile->product.shape;
    if (!tile->issued->adds) {
        memset(sums, 0, sizeof *sums->bits * shape.m * shape.n);
        return;
    }
    for (unsigned row = 0; row < shape.m; row++) {
        memcpy(&sums->bits[row * shape.n], row_of_d(tile, row), sizeof *sums->bits * shape.n);
    }
    PtxType type = tile->product.d.type;
    for (unsigned i = 0; tile->issued->halvings && i < shape.m * shape.n; i++) {
        double value = ldexp(float_value(sums->bits[i], type, 0), -tile->issued->halvings);
        sums->bits[i] = narrow_encode(format_of(type), value, ROUND_TO_ZERO);
    }
}

static void write_sums(const Tile *tile, const Matrix *sums)
{
    TileShape shape = tile->product.shape;
    uint32_t disabled =
        tile->issued->disabled[tile->member][tile->quarter] >> tile->part.first_lane % WARP_LANES;
    for (unsigned row = 0; row < shape.m; row++) {
        if (!(disabled >> row & 1)) {
            memcpy(row_of_d(tile, row), &sums->bits[row * shape.n], sizeof *sums->bits * shape.n);
        }
    }
}

static void multiply(const TensorCoreModel *core, const Tile *tile, const Product *product,
                     Matrix *sums)
{
    const Instruction *instruction = tile->issued->deferred.instruction;
    const SharedMatrix *shared = tile->issued->shared;
    StoredSquares b;
    read_b(tile, &b);
    bool can_orient =
        product->a.bits == 16 || !(shared[ROLE_A].transposed || shared[ROLE_B].transposed);
    BandSum sum = can_orient ? tensor_core_band_sum(product) : NULL;
    SumRule rule;
    if (sum && tensor_core_rule(core, instruction, product, &rule)) {
        StoredSquares a;
        read_a_squares(tile, &a);
        stored_squares_orient(&b, shared[ROLE_B].transposed);
        tensor_sum_squares(product, &rule, sum, product->a.bits, a.squares, b.squares, sums);
        return;
    }
    Matrix matrices[2];
    read_a(tile, &matrices[ROLE_A]);
    stored_squares_unpack(&b, product->b.type, &matrices[ROLE_B]);
    tensor_core_multiply(core, instruction, product, &matrices[ROLE_A], &matrices[ROLE_B], sums);
}

static void multiply_altered(const TensorCoreModel *core, const Tile *tile, Matrix *sums)
{
    Matrix a;
    Matrix b;
    read_a(tile, &a);
    columns_read(tile->issued, tile->part.first_column + tile->skipped, tile->product.shape.n, &b);
    tensor_core_multiply(core, tile->issued->deferred.instruction, &tile->product, &a, &b, sums);
}

static void multiply_tile(const TensorCoreModel *core, Tile *tile)
{
    Product *product = &tile->product;
    Matrix sums;
    uint8_t scales[2][256][MAX_SCALES];
    read_sums(tile, &sums);
    if (product->scales.count) {
        read_scales(tile, ROLE_A, tile->part.first_row, product->shape.m, scales[ROLE_A]);
        read_scales(tile, ROLE_B, tile->skipped, product->shape.n, scales[ROLE_B]);
    }
    Product scaled = *product;
    scaled.scales.of[ROLE_A] = scales[ROLE_A];
    scaled.scales.of[ROLE_B] = scales[ROLE_B];
    if (columns_are_altered(tile->issued)) {
        multiply_altered(core, tile, &sums);
    } else {
        multiply(core, tile, &scaled, &sums);
    }
    write_sums(tile, &sums);
}

static void multiply_quarter(const TensorCoreModel *core, const TensorProduct *issued,
                             unsigned member, unsigned quarter)
{
    Tile tile = {issued, member, quarter, tensor_product_part(issued, quarter), 0, issued->product};
    Product *product = &tile.product;
    unsigned share = product->shape.n / issued->group.count;
    product->shape.m = product->a.rows = product->c.rows = tile.part.rows;
    for (; tile.skipped < tile.part.columns; tile.skipped += product->shape.n) {
        unsigned left = MIN(tile.part.columns - tile.skipped,
                            share - (tile.part.first_column + tile.skipped) % share);
        product->shape.n = MIN(left, MAX_MATRIX_ELEMENTS / product->shape.k);
        product->b.columns = product->c.columns = product->shape.n;
        product->d = product->c;
        multiply_tile(core, &tile);
    }
}

bool tensor_product_complete(Warp *warp, unsigned lane, const Deferred *operation)
{
    (void)lane;
    const TensorProduct *issued = (const TensorProduct *)operation;
    for (unsigned i = 0; i < issued->group.count * TENSOR_QUARTERS; i++) {
        multiply_quarter(&warp->launch->model->tensor_core, issued, i / TENSOR_QUARTERS,
                         i % TENSOR_QUARTERS);
    }
    if (operation->instruction->flags & FLAG_SHIFTS) {
        tensor_shift(&issued->group, tensor_column(issued->a));
    }
    return true;
}
