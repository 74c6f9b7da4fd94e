/* The names and meanings of the errors that the stand-in returns. */
#include "cudart/context.h"

#include "base/text.h"

typedef struct {
    cudaError_t error;
    const char *name;
    const char *meaning;
} ErrorText;

static ErrorText error_text(cudaError_t error)
{
#define ROW(error, meaning)                                                                        \
    {                                                                                              \
        error, #error, meaning                                                                     \
    }
    static const ErrorText texts[] = {
        ROW(cudaSuccess, "no error"),
        ROW(cudaErrorInvalidValue, "invalid argument"),
        ROW(cudaErrorMemoryAllocation, "out of memory"),
        ROW(cudaErrorInvalidConfiguration, "invalid launch configuration"),
        ROW(cudaErrorInvalidPitchValue, "invalid pitch"),
        ROW(cudaErrorInvalidSymbol, "unknown device symbol"),
        ROW(cudaErrorInvalidDeviceFunction, "unknown kernel"),
        ROW(cudaErrorInvalidPtx, "the device code does not assemble"),
        ROW(cudaErrorLaunchOutOfResources, "too many resources requested for launch"),
        ROW(cudaErrorNoDevice, "no virtual GPU is connected"),
        ROW(cudaErrorInvalidDevice, "no such device"),
        ROW(cudaErrorInvalidResourceHandle, "invalid stream or event"),
        ROW(cudaErrorIllegalAddress, "a kernel made an illegal memory access"),
        ROW(cudaErrorMisalignedAddress, "a kernel made a misaligned access"),
        ROW(cudaErrorLaunchFailure, "a kernel failed"),
        ROW(cudaErrorCooperativeLaunchTooLarge, "too many blocks for a cooperative launch"),
        ROW(cudaErrorInvalidMemcpyDirection, "invalid copy direction"),
        ROW(cudaErrorUnsupportedLimit, "no such limit"),
        ROW(cudaErrorIllegalState, "the call is not allowed in this state"),
        ROW(cudaErrorNotReady, "not ready"),
        ROW(cudaErrorAssert, "a device-side assertion failed"),
        ROW(cudaErrorStreamCaptureUnsupported, "not permitted while a stream is capturing"),
        ROW(cudaErrorStreamCaptureInvalidated, "an earlier error spoiled the capture"),
        ROW(cudaErrorStreamCaptureMerge, "the call would merge two captures"),
        ROW(cudaErrorStreamCaptureUnmatched, "the capture did not begin in this stream"),
        ROW(cudaErrorStreamCaptureUnjoined, "the capture has a fork that was never joined"),
        ROW(cudaErrorStreamCaptureIsolation, "a dependency crosses the edge of a capture"),
        ROW(cudaErrorStreamCaptureImplicit, "the legacy stream would wait for a capturing stream"),
        ROW(cudaErrorCapturedEvent, "the event was last recorded in a capture"),
        ROW(cudaErrorGraphExecUpdateFailure, "the graph differs in more than its parameters"),
        ROW(cudaErrorInvalidClusterSize, "invalid cluster size"),
        ROW(cudaErrorNotSupported, "not implemented by the virtual GPU"),
    };
#undef ROW
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (texts[i].error == error) {
            return texts[i];
        }
    }
    return (ErrorText){error, "cudaErrorUnknown", "unknown error"};
}

const char *cudaGetErrorName(cudaError_t error)
{
    return error_text(error).name;
}

const char *cudaGetErrorString(cudaError_t error)
{
    return error_text(error).meaning;
}
