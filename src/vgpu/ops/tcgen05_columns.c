#include "vgpu/ops/tcgen05_columns.h"

/*
 * Runs of used and of zeroed columns take turns. Below 128 rows, each half or quarter of the
 * columns begins anew.
 */
typedef union {
    uint64_t bits;
    struct {
        uint64_t starts : 32;       /* for each part, how far into its first run it begins */
        uint64_t begins_zeroed : 4; /* for each part */
        uint64_t reserved : 3;
        uint64_t has_zeros : 1;
        uint64_t zeroed_less_one : 8; /* the lengths of the runs */
        uint64_t used_less_one : 8;
        uint64_t shift : 8;
    };
} Columns;

static unsigned count_parts(const TensorProduct *issued)
{
    return TENSOR_LANES / issued->product.shape.m;
}

static unsigned start_of(Columns columns, unsigned part)
{
    return (unsigned)low_bits(columns.starts >> 8 * part, 8);
}

static unsigned first_run(Columns columns, unsigned part)
{
    return 1 +
           (columns.begins_zeroed >> part & 1 ? columns.zeroed_less_one : columns.used_less_one);
}

bool columns_are_altered(const TensorProduct *issued)
{
    Columns columns = {issued->columns_of_b};
    return columns.has_zeros || columns.shift;
}

bool columns_are_defined(const TensorProduct *issued, unsigned most_shift)
{
    Columns columns = {issued->columns_of_b};
    bool is_defined =
        !columns.reserved && columns.shift <= MIN(most_shift, issued->product.shape.m / 2);
    for (unsigned part = 0; columns.has_zeros && part < count_parts(issued); part++) {
        is_defined &= start_of(columns, part) < first_run(columns, part);
    }
    return is_defined;
}

static bool is_zeroed(const TensorProduct *issued, unsigned column)
{
    Columns columns = {issued->columns_of_b};
    unsigned width = issued->product.shape.n / count_parts(issued);
    unsigned part = column / width;
    unsigned period = columns.zeroed_less_one + columns.used_less_one + 2;
    bool is_in_first =
        (start_of(columns, part) + column % width) % period < first_run(columns, part);
    return columns.has_zeros && is_in_first == (columns.begins_zeroed >> part & 1);
}

typedef struct {
    uint32_t chunk; /* its address */
    unsigned index;
} Element;

static Element find_element(const TensorProduct *issued, unsigned k, unsigned column)
{
    const SharedMatrix *b = &issued->shared[ROLE_B];
    unsigned length = CHUNK_BYTES * 8 / b->bits;
    unsigned stored = column + (Columns){issued->columns_of_b}.shift;
    unsigned along = b->transposed ? stored : k;
    return (Element){
        descriptor_chunk(&b->descriptor, b->transposed, b->transposed ? k : stored, along / length),
        along % length};
}

bool columns_reach(Warp *warp, unsigned lane, const TensorProduct *issued)
{
    const Product *product = &issued->product;
    uint32_t size = CHUNK_BYTES * bits_of(product->b.type) / product->b.bits;
    for (unsigned column = 0; column < product->shape.n; column++) {
        bool begins_run = column == 0 || is_zeroed(issued, column - 1);
        for (unsigned k = 0; k < product->shape.k && !is_zeroed(issued, column); k++) {
            Element element = find_element(issued, k, column);
            bool is_new = element.index == 0 || (begins_run && issued->shared[ROLE_B].transposed);
            if (is_new && !chunk_reach(warp, issued->deferred.instruction, lane,
                                       element.chunk | warp->block->tag, size)) {
                return false;
            }
        }
    }
    return true;
}

void columns_read(const TensorProduct *issued, unsigned first, unsigned count, Matrix *b)
{
    const char *shared = issued->group.blocks[0]->shared;
    unsigned bits = bits_of(issued->product.b.type);
    for (unsigned cell = 0; cell < issued->product.shape.k * count; cell++) {
        unsigned column = first + cell % count;
        __uint128_t chunk = 0;
        Element element = find_element(issued, cell / count, column);
        if (!is_zeroed(issued, column)) {
            memcpy(&chunk, shared + element.chunk, howmany((element.index + 1) * bits, 8));
        }
        b->bits[cell] = (uint32_t)low_bits((uint64_t)(chunk >> element.index * bits), bits);
    }
}
