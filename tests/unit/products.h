/* Runs one product of whole matrices through mma or tcgen05.mma, laid out as the PTX ISA says. */
#ifndef KERNVET_TESTS_PRODUCTS_H
#define KERNVET_TESTS_PRODUCTS_H

#include "ptx/module.h"

/* mma takes the first 16 rows and 8 columns. */
enum { PRODUCT_ROWS = 128, PRODUCT_COLUMNS = 16, PRODUCT_DEPTH = 128 };

typedef struct {
    int architecture;
    bool in_tensor_memory;
    const char *kind; /* "f8f6f4"; NULL for an mma that names none */
    PtxType a;
    PtxType b;
    PtxType d;
    PtxType scale;
    unsigned scale_count;
    bool is_sparse;
} ProductForm;

/* Each element's bits. */
typedef struct {
    uint32_t a[PRODUCT_ROWS][PRODUCT_DEPTH]; /* if it is sparse, the half that is kept */
    uint32_t b[PRODUCT_COLUMNS][PRODUCT_DEPTH];
    uint32_t sums[PRODUCT_ROWS][PRODUCT_COLUMNS];
    uint8_t a_scales[PRODUCT_ROWS][4];
    uint8_t b_scales[PRODUCT_COLUMNS][4];
    uint8_t metadata[PRODUCT_ROWS][16]; /* four bits for each group */
} ProductData;

/* The bits that an element of A or B takes up. A row of A, as it is stored, has 256. */
unsigned product_element_bits(const ProductForm *form);

/* `sums` turns from C into D. */
void product_run(const ProductForm *form, ProductData *data);

/* Any finite values, over a range that grows with `spread`, from 1 to 8. */
void product_draw(const ProductForm *form, uint64_t seed, unsigned spread, ProductData *data);

#endif
