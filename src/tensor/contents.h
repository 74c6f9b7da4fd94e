/*
 * What a buffer holds before a call, as a function of the place in it. Any page of the buffer can
 * be made alone, when it is first touched, so a buffer costs only as much as is used of it. This is
 * plain data, which the judge sends to a virtual GPU in place of the bytes.
 */
#ifndef KERNVET_TENSOR_CONTENTS_H
#define KERNVET_TENSOR_CONTENTS_H

#include "tensor/generate.h"

typedef enum {
    CONTENTS_FILLED, /* every byte is `fill` */
    CONTENTS_STORED, /* a dense tile in a store, which repeats where the layout is larger */
    CONTENTS_DRAWN,  /* from a key */
} ContentsKind;

typedef struct {
    ContentsKind kind;
    Tensor layout; /* with no data */
    uint8_t fill;  /* also of the gaps between strided elements */
    uint64_t tile_offset;
    size_t tile_extent[TENSOR_MAX_RANK];
    Draw draw;
} Contents;

/* Makes the bytes from `first` on, which is a multiple of the element's size, as `size` is. */
void contents_make(const Contents *contents, const char *store, uint64_t first, size_t size,
                   char *bytes);

/* The same, but with the elements of a packed type as the judge holds them. */
void contents_make_unpacked(const Contents *contents, const char *store, uint64_t first,
                            size_t size, char *bytes);

#endif
