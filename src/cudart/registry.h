/* The kernels and variables that nvcc's start-up code registers, found by their host addresses. */
#ifndef KERNVET_CUDART_REGISTRY_H
#define KERNVET_CUDART_REGISTRY_H

#include "cudart/context.h"

typedef struct {
    uint64_t number;
    KernelDescription *description;
    uint32_t cluster[3]; /* as required by its code or by cudaFuncSetAttribute, or zeros */
    bool allows_large_clusters;
    bool is_librarys; /* see kernvetLibraryKernel */
} Kernel;

/* Each loads its module if need be. A kernel lives as long as the process. */
cudaError_t registry_kernel(const void *host_function, Kernel **kernel);
cudaError_t registry_variable(const void *host_variable, uint64_t *address, uint64_t *size);

/* The driver's way in. An image is PTX text or a fat binary, and is not needed afterwards. */
typedef struct CUmod_st Module;
cudaError_t registry_load(const void *image, unsigned most_registers, Module **module);

/* For a compiler that embeds only machine code: loading that will load this PTX instead. */
EXPORTED void kernvetNoteOrigin(const void *binary, size_t size, const char *ptx);

/* For an autotuner: whether ptxas refuses an image. Unlike a load that fails, this is no fault. */
EXPORTED cudaError_t kernvetTryModule(int *refused, const void *image);

/* While this is on, the code that libraries register as they load counts as having no PTX. */
EXPORTED void kernvetIgnoreModules(bool ignores);

/* False while only the worker has used the runtime. */
bool registry_has_modules(void);

/* Yields a handle that stands in for the host address of the kernel or variable of that name. */
const void *registry_handle(Module *module, const char *name);

/* Returns how many kernels it has, and gives the handles of as many as there is room for. */
unsigned registry_list_kernels(Module *module, const void **handles, unsigned room);

/* Makes modules load afresh, with their variables' initial values. */
void registry_reset(void);

#endif
