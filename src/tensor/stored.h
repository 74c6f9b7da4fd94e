/* Tensors in files: NumPy's .npy, and .safetensors. */
#ifndef KERNVET_TENSOR_STORED_H
#define KERNVET_TENSOR_STORED_H

#include "tensor/tensor.h"

/*
 * Reads one tensor, row-major, with the file's own type and shape; an extent may be 0. The format
 * is told by content. `name` chooses among the tensors of a safetensors file, and may be NULL when
 * there is only one; an .npy file has no names and ignores it. What `tensor` held is not freed.
 * After a failure it is empty.
 */
bool tensor_load(Tensor *tensor, const char *path, const char *name, Error *error);

/* NumPy has no bf16, so that is saved as f32, which holds it exactly. */
bool tensor_save_npy(const Tensor *tensor, const char *path, Error *error);

#endif
