/* What a framework that computes its operators on the host, as PyTorch does, needs for graphs. */
#ifndef KERNVET_CUDART_FRAMEWORK_H
#define KERNVET_CUDART_FRAMEWORK_H

#include "cudart/context.h"

/* `stream` stands for the graph's branch, and is not capturing. */
typedef cudaError_t (*LibraryFunction)(void *data, cudaStream_t stream);

/*
 * Submits a function that does an operator's reads and writes, so that a graph can repeat them.
 * Unlike a host function, it waits for nothing. `data` must outlive the graph and its instances.
 */
EXPORTED cudaError_t kernvetLibrarySubmit(LibraryFunction function, void *data,
                                          cudaStream_t stream);

/* Makes the run undecided, even if the program catches the error and takes another way. */
EXPORTED cudaError_t kernvetNoteUnsupported(const char *what);

/* For the worker: the candidate is about to be called in this stream, or has returned. */
EXPORTED cudaError_t kernvetNoteCall(cudaStream_t stream, bool has_returned);

/* Memory that a GPU would give out again stays valid here. */
EXPORTED cudaError_t kernvetNoteKeptMemory(void);

#endif
