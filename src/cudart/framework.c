#include "cudart/framework.h"

#include "cudart/allocation.h"
#include "cudart/work.h"

cudaError_t kernvetLibrarySubmit(LibraryFunction function, void *data, cudaStream_t stream)
{
    return work_submit(&(Work){WORK_LIBRARY, .library = {function, data}}, stream);
}

cudaError_t kernvetNoteUnsupported(const char *what)
{
    return context_unsupported(what);
}

cudaError_t kernvetNoteKeptMemory(void)
{
    return allocation_note_kept();
}
