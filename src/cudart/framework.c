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

cudaError_t kernvetNoteCall(cudaStream_t handle, bool has_returned)
{
    Stream *stream = NULL;
    cudaError_t error = stream_find(handle, &stream);
    return error ? error : CALL(CALL_NOTE_CALL, stream->number, NULL, has_returned);
}

cudaError_t kernvetNoteKeptMemory(void)
{
    return allocation_note_kept();
}
