/* The part of OpenCL 1.2 that kernvet uses, found at run time so that it builds without OpenCL. */
#ifndef KERNVET_RUN_WORKER_OPENCL_API_H
#define KERNVET_RUN_WORKER_OPENCL_API_H

#include "contract/worker.h"

/* The values of Khronos's cl.h. */
enum {
    CL_MEM_OBJECT_ALLOCATION_FAILURE = -4,
    CL_OUT_OF_HOST_MEMORY = -6,
    CL_BUILD_PROGRAM_FAILURE = -11,
    CL_INVALID_BUFFER_SIZE = -61,
    CL_DEVICE_TYPE_CPU = 1 << 1,
    CL_QUEUE_PROFILING_ENABLE = 1 << 1,
    CL_MEM_READ_WRITE = 1 << 0,
    CL_MEM_USE_HOST_PTR = 1 << 3,
    CL_PLATFORM_NAME = 0x0902,
    CL_DEVICE_TYPE = 0x1000,
    CL_DEVICE_MAX_COMPUTE_UNITS = 0x1002,
    CL_DEVICE_MAX_MEM_ALLOC_SIZE = 0x1010,
    CL_DEVICE_MEM_BASE_ADDR_ALIGN = 0x1019,
    CL_DEVICE_LOCAL_MEM_SIZE = 0x1023,
    CL_DEVICE_NAME = 0x102B,
    CL_DRIVER_VERSION = 0x102D,
    CL_PROGRAM_BINARY_SIZES = 0x1165,
    CL_PROGRAM_BINARIES = 0x1166,
    CL_PROGRAM_KERNEL_NAMES = 0x1168,
    CL_PROGRAM_BUILD_LOG = 0x1183,
    CL_KERNEL_NUM_ARGS = 0x1191,
    CL_KERNEL_ARG_ADDRESS_QUALIFIER = 0x1196,
    CL_KERNEL_ARG_TYPE_NAME = 0x1198,
    CL_KERNEL_ARG_ADDRESS_LOCAL = 0x119C,
    CL_KERNEL_ARG_ADDRESS_PRIVATE = 0x119E,
    CL_KERNEL_COMPILE_WORK_GROUP_SIZE = 0x11B1,
    CL_KERNEL_LOCAL_MEM_SIZE = 0x11B2,
    CL_BUFFER_CREATE_TYPE_REGION = 0x1220,
    CL_PROFILING_COMMAND_START = 0x1282,
    CL_PROFILING_COMMAND_END = 0x1283,
};

/* Every object is a pointer; a list of events is a count, the list, and the event to make. */
#define OPENCL_FUNCTIONS(X)                                                                        \
    X(int, clGetPlatformIDs, unsigned, void **, unsigned *)                                        \
    X(int, clGetPlatformInfo, void *, unsigned, size_t, void *, size_t *)                          \
    X(int, clGetDeviceIDs, void *, uint64_t, unsigned, void **, unsigned *)                        \
    X(int, clGetDeviceInfo, void *, unsigned, size_t, void *, size_t *)                            \
    X(void *, clCreateContext, const intptr_t *, unsigned, void **, void *, void *, int *)         \
    X(void *, clCreateCommandQueue, void *, void *, uint64_t, int *)                               \
    X(void *, clCreateBuffer, void *, uint64_t, size_t, void *, int *)                             \
    X(void *, clCreateSubBuffer, void *, uint64_t, unsigned, const void *, int *)                  \
    X(int, clReleaseMemObject, void *)                                                             \
    X(void *, clCreateProgramWithSource, void *, unsigned, const char **, const size_t *, int *)   \
    X(void *, clCreateProgramWithBinary, void *, unsigned, void **, const size_t *, const char **, \
      int *, int *)                                                                                \
    X(int, clBuildProgram, void *, unsigned, void **, const char *, void *, void *)                \
    X(int, clGetProgramInfo, void *, unsigned, size_t, void *, size_t *)                           \
    X(int, clGetProgramBuildInfo, void *, void *, unsigned, size_t, void *, size_t *)              \
    X(void *, clCreateKernel, void *, const char *, int *)                                         \
    X(int, clReleaseKernel, void *)                                                                \
    X(int, clGetKernelInfo, void *, unsigned, size_t, void *, size_t *)                            \
    X(int, clGetKernelArgInfo, void *, unsigned, unsigned, size_t, void *, size_t *)               \
    X(int, clGetKernelWorkGroupInfo, void *, void *, unsigned, size_t, void *, size_t *)           \
    X(int, clSetKernelArg, void *, unsigned, size_t, const void *)                                 \
    X(int, clEnqueueNDRangeKernel, void *, void *, unsigned, const size_t *, const size_t *,       \
      const size_t *, unsigned, void **, void **)                                                  \
    X(int, clEnqueueReadBuffer, void *, void *, unsigned, size_t, size_t, void *, unsigned,        \
      void **, void **)                                                                            \
    X(int, clEnqueueWriteBuffer, void *, void *, unsigned, size_t, size_t, const void *, unsigned, \
      void **, void **)                                                                            \
    X(int, clEnqueueFillBuffer, void *, void *, const void *, size_t, size_t, size_t, unsigned,    \
      void **, void **)                                                                            \
    X(int, clFinish, void *)                                                                       \
    X(int, clWaitForEvents, unsigned, void **)                                                     \
    X(int, clGetEventProfilingInfo, void *, unsigned, size_t, void *, size_t *)                    \
    X(int, clReleaseEvent, void *)

/* The library's functions, and a context on one device. */
typedef struct {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member */
#define AS_MEMBER(Result, name, ...) Result (*name)(__VA_ARGS__);
    OPENCL_FUNCTIONS(AS_MEMBER)
#undef AS_MEMBER
    void *platform;
    void *device;
    void *context;
} OpenclApi;

/* Devices are numbered across all platforms, with CPUs last. Fails with ERROR_TOOLCHAIN. */
bool opencl_connect(OpenclApi *api, int device, Error *error);

/* A property of the device that is a whole number, or 0. */
uint64_t opencl_device_number(const OpenclApi *api, unsigned property);

bool opencl_succeeded(int status, ErrorKind blame, const char *what, Error *error);

#endif
