#include "run/sandbox/profile.h"

#include "run/sandbox/filter.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Not all of /usr or /opt: containers keep people's own work there. */
const Profile profile_common = {
    .readable = LIST("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib",
                     "/usr/local/lib64", "/nix/store", "/gnu/store", "/etc/ld.so.cache",
                     "/dev/urandom", "/proc/cpuinfo", "/proc/meminfo", "/sys/devices/system/cpu"),
    .devices = LIST("/dev/null"),
    .variables = LIST("LD_LIBRARY_PATH"),
    .searched = LIST("LD_LIBRARY_PATH", SANDBOX_READ_VARIABLE),
};

/* It keeps our working folder, so that relative paths in flags and variables hold. */
const Profile profile_compiler = {
    .readable = LIST("/bin", "/usr/bin", "/usr/libexec", "/usr/include", "/usr/local/bin",
                     "/usr/local/include", "/etc/ld.so.conf", "/etc/ld.so.conf.d",
                     "/etc/nvcc.profile", "/etc/clang", "/etc/os-release"),
    .variables =
        LIST("PATH", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "LD_RUN_PATH",
             "COMPILER_PATH", "GCC_EXEC_PREFIX", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS",
             "NVCC_CCBIN", "CUDA_HOME", "CONDA_PREFIX", "CONDA_BUILD_SYSROOT"),
    .searched = LIST("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH",
                     "COMPILER_PATH", "GCC_EXEC_PREFIX", "CONDA_BUILD_SYSROOT"),
    .calls = CALLS_PROCESSES,
    .scratch = ACCESS_OWN,
};

const Profile profile_worker = {
    .variables = LIST("OMP_*", "GOMP_*", "KMP_*"),
    .searched = LIST("LD_RUN_PATH"),
    .scratch = ACCESS_ADD,
    .starts_in_scratch = true,
};

/* The driver names its threads by writing under /proc/self/task, and fails if it cannot. It may
 * run helpers while it starts; the worker gives that right up before it loads a candidate. */
const Profile profile_cuda_worker = {
    .readable = LIST("/proc/self", "/proc/driver/nvidia*", "/proc/devices", "/proc/modules",
                     "/proc/filesystems", "/proc/version", "/proc/stat", "/proc/sys/vm",
                     "/proc/sys/kernel/osrelease", "/sys/devices", "/sys/bus/pci",
                     "/sys/module/nvidia*", "/sys/kernel/mm", "/etc/nvidia", "/usr/share/nvidia",
                     "/usr/local/nvidia", "/usr/local/cuda*"),
    .devices = LIST("/dev/nvidia*", "/dev/dxg", "/dev/zero", "/dev/nvmap", "/dev/nvgpu",
                    "/dev/nvhost*", "/proc/self/task"),
    .variables = LIST("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "CUDA_MODULE_LOADING",
                      "CUDA_DEVICE_MAX_CONNECTIONS"),
    .calls = CALLS_PROCESSES | CALLS_DRIVER,
    .scratch = ACCESS_OWN,
    .starts_in_scratch = true,
    .reserves_addresses = true,
};

/*
 * AMD's, Intel's, Mesa's and NVIDIA's drivers, and PoCL. That one would run its linker again for
 * each size of work-group, which a worker may not; so it is told to make one binary for all sizes.
 */
const Profile profile_opencl_worker = {
    .base = {&profile_cuda_worker},
    .readable = LIST("/etc/OpenCL", "/usr/share/pocl", "/usr/local/share/pocl", "/usr/share/clc",
                     "/usr/share/libdrm", "/usr/share/drirc.d", "/opt/rocm*", "/opt/amdgpu*",
                     "/opt/intel", "/sys/class", "/sys/bus", "/sys/dev", "/sys/module/amdgpu",
                     "/sys/fs/cgroup", "/proc/mounts"),
    .devices = LIST("/dev/kfd", "/dev/dri"),
    .variables =
        LIST("OCL_ICD_*", "OPENCL_VENDOR_PATH", "POCL_DEVICES", "POCL_AFFINITY",
             "POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT", "HSA_*", "ROCR_VISIBLE_DEVICES",
             "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK", "RUSTICL_ENABLE"),
    .settings = LIST("POCL_WORK_GROUP_SPECIALIZATION=0"),
    .searched = LIST("OCL_ICD_VENDORS", "OCL_ICD_FILENAMES", "OPENCL_VENDOR_PATH"),
    .calls = CALLS_PROCESSES | CALLS_DRIVER,
    .scratch = ACCESS_OWN,
    .starts_in_scratch = true,
    .reserves_addresses = true,
};

/* The compiler is the driver, which opens the device and may run a linker. */
const Profile profile_opencl_compiler = {
    .base = {&profile_opencl_worker, &profile_compiler},
    .calls = CALLS_PROCESSES | CALLS_DRIVER,
    .scratch = ACCESS_OWN,
    .reserves_addresses = true,
};

/* Python code compiles its kernels as it runs. On a CPU it gives that right up before it loads. */
const Profile profile_python_worker = {
    .base = {&profile_compiler, &profile_worker},
    .readable = LIST("/proc/self"),
    .calls = CALLS_PROCESSES,
    .scratch = ACCESS_OWN,
    .starts_in_scratch = true,
};

const Profile profile_python_cuda_worker = {
    .base = {&profile_python_worker, &profile_cuda_worker},
    /* Packages find libraries with it. On Ubuntu it is a script that runs ldconfig.real. */
    .readable = LIST("/sbin/ldconfig*"),
    .variables = LIST("TRITON_LIBCUDA_PATH", "TRITON_PTXAS*_PATH"),
    .searched = LIST("TRITON_LIBCUDA_PATH", "TRITON_PTXAS_PATH", "TRITON_PTXAS_BLACKWELL_PATH"),
    .calls = CALLS_PROCESSES | CALLS_DRIVER,
    .scratch = ACCESS_OWN,
    .starts_in_scratch = true,
    .reserves_addresses = true,
};

const Profile profile_virtual_gpu = {
    .variables = LIST("KERNVET_THREADS", "KERNVET_SIMD", "KERNVET_HOT"),
    .scratch = ACCESS_READ,
};
