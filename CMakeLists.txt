cmake_minimum_required(VERSION 3.18)
project(kernvet VERSION 0.1.0 LANGUAGES C)

option(KERNVET_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(KERNVET_WERROR "Treat compiler warnings as errors" OFF)
option(KERNVET_STATIC "Link the libraries statically, for a machine that lacks them" OFF)
option(KERNVET_TESTS "Build the tests" OFF)

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The stand-in runtime is compiled against the headers of the toolkit that compiles the kernels.
# A wheel's build has NVIDIA's wheels instead, under a prefix.
find_program(KERNVET_NVCC nvcc
  PATHS /usr/local/cuda/bin ${PROJECT_SOURCE_DIR}/.toolchain/nvidia/cu13/bin)
get_filename_component(nvcc_real ${KERNVET_NVCC} REALPATH)
get_filename_component(nvcc_folder ${nvcc_real} DIRECTORY)
find_path(KERNVET_CUDA_HEADERS cuda_runtime_api.h REQUIRED
  HINTS ${nvcc_folder}/../include ${nvcc_folder}/../targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include
  PATH_SUFFIXES nvidia/cu13/include)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
if(KERNVET_STATIC)
  set(CMAKE_FIND_LIBRARY_SUFFIXES .a .so)
endif()
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)
pkg_check_modules(ffi REQUIRED IMPORTED_TARGET libffi)
pkg_check_modules(seccomp REQUIRED IMPORTED_TARGET libseccomp)
pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET sqlite3)
pkg_check_modules(curl QUIET libcurl)
find_library(KERNVET_BLIS blis REQUIRED) # Debian's has no file for pkg-config
find_path(KERNVET_BLIS_HEADERS blis.h REQUIRED PATH_SUFFIXES blis)

include_directories(src)
add_compile_definitions(_GNU_SOURCE KERNVET_VERSION="${PROJECT_VERSION}")
# The virtual GPU must round exactly where its code says, and views lanes as several types.
add_compile_options(-O2 -g -ffp-contract=off -fno-strict-aliasing -fno-math-errno
  -Wall -Wextra -Wshadow -Wformat -Wundef -Wstrict-prototypes)
if(KERNVET_WERROR)
  add_compile_options(-Werror)
endif()
if(KERNVET_SANITIZE)
  add_compile_options(-O1 -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

# A library of every C file in and below some folders of src/, but for a program's main.c and the
# vector handlers.
function(add_module name)
  list(TRANSFORM ARGN PREPEND src/)
  list(TRANSFORM ARGN APPEND /*.c)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  list(FILTER sources EXCLUDE REGEX "/main\\.c$|/src/vgpu/fast/")
  add_library(${name} STATIC ${sources})
endfunction()

add_module(base base)
target_link_libraries(base PUBLIC PkgConfig::sodium m)

add_module(tensor tensor)
target_link_libraries(tensor PUBLIC base PkgConfig::jansson)

add_module(problem problem source)
target_link_libraries(problem PUBLIC tensor PkgConfig::yaml)

add_module(ptx ptx)
target_link_libraries(ptx PUBLIC base)

add_module(sandbox run/sandbox)
target_link_libraries(sandbox PUBLIC base PkgConfig::seccomp)

add_module(run run/build run/call)
target_compile_definitions(run PRIVATE KERNVET_BUILD_NVCC="${KERNVET_NVCC}")
target_link_libraries(run PUBLIC problem sandbox ${CMAKE_DL_LIBS})

add_module(oracle oracle)
target_link_libraries(oracle PUBLIC run)

add_module(judge judge)
target_link_libraries(judge PUBLIC oracle ptx)

# libcurl is opened only when a model is asked for, so its headers are all that the build takes.
add_module(tools tools/report tools/child tools/batch tools/mcp tools/optimize tools/history
  tools/session tools/init)
target_link_libraries(tools PUBLIC judge PkgConfig::sqlite Threads::Threads)
if(curl_FOUND)
  target_compile_definitions(tools PRIVATE KERNVET_HAS_CURL)
  target_include_directories(tools SYSTEM PRIVATE ${curl_INCLUDE_DIRS})
endif()

add_module(vgpu vgpu)
target_sources(vgpu PRIVATE src/vgpu/fast/select.c)
target_link_libraries(vgpu PUBLIC ptx tensor Threads::Threads)

# Their loops over lanes and bytes are worth vectorising.
file(GLOB checker_sources CONFIGURE_DEPENDS src/vgpu/checkers/*.c)
set_source_files_properties(${checker_sources} src/vgpu/exec/specials.c src/vgpu/exec/timeline.c
  src/vgpu/ops/async.c src/vgpu/ops/descriptor.c src/vgpu/ops/tensor_sum.c
  src/vgpu/ops/warp_access.c src/cudart/vendor/philox.c
  src/vgpu/memory/pages.c src/tensor/tensor.c src/tensor/type.c src/tensor/generate.c PROPERTIES
  COMPILE_OPTIONS "$<$<NOT:$<BOOL:${KERNVET_SANITIZE}>>:-O3>;-fno-trapping-math")

# The vector handlers, once for each instruction set.
function(add_vector_handlers variant)
  file(GLOB sources CONFIGURE_DEPENDS src/vgpu/fast/*.c)
  list(FILTER sources EXCLUDE REGEX "/select\\.c$")
  add_library(fast_${variant} OBJECT ${sources})
  target_compile_options(fast_${variant} PRIVATE
    $<$<NOT:$<BOOL:${KERNVET_SANITIZE}>>:-O3> -fno-trapping-math ${ARGN})
  target_sources(vgpu PRIVATE $<TARGET_OBJECTS:fast_${variant}>)
endfunction()

add_vector_handlers(baseline)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_vector_handlers(avx2 -march=x86-64-v3)
  add_vector_handlers(avx512 -march=x86-64-v4 -mprefer-vector-width=512)
  target_compile_options(vgpu PRIVATE -march=x86-64-v2)
  # It runs only beside native code, which needs AVX2 itself.
  set_source_files_properties(src/vgpu/native/run.c PROPERTIES COMPILE_OPTIONS
    "$<$<NOT:$<BOOL:${KERNVET_SANITIZE}>>:-O3>;-march=x86-64-v3")
endif()

file(GLOB cli_sources CONFIGURE_DEPENDS src/tools/cli/*.c)
add_executable(kernvet ${cli_sources})
target_link_libraries(kernvet PRIVATE tools)

# The worker is a program, and a library for Python to load.
add_module(worker run/worker)
target_link_libraries(worker PUBLIC sandbox tensor ptx PkgConfig::ffi ${CMAKE_DL_LIBS})
add_executable(kernvet-worker src/run/worker/main.c)
target_link_libraries(kernvet-worker PRIVATE worker)
add_library(kernvet-python MODULE
  src/run/worker/interpreter.c src/run/build/for_python.c src/run/build/stubs.c)
target_link_libraries(kernvet-python PRIVATE worker problem)
# Static archives are built for programs, and fit in a library only if nothing can replace their parts.
target_link_options(kernvet-python PRIVATE LINKER:--exclude-libs,ALL LINKER:-Bsymbolic)

add_executable(kernvet-vgpu src/vgpu/device/main.c)
target_link_libraries(kernvet-vgpu PRIVATE vgpu)

add_executable(kernvet-assembler src/run/assembler/main.c src/run/assembler/ptxas.c)
target_link_libraries(kernvet-assembler PRIVATE run ptx)

# Its signatures are NVIDIA's, so many parameters go unused.
file(GLOB_RECURSE cudart_sources CONFIGURE_DEPENDS src/cudart/*.c)
list(FILTER cudart_sources EXCLUDE REGEX "/blas/multiply\\.c$")
add_library(cudart OBJECT ${cudart_sources})
target_include_directories(cudart SYSTEM PUBLIC ${KERNVET_CUDA_HEADERS})
target_compile_options(cudart PRIVATE -Wno-unused-parameter)
add_library(kernvet-cudart SHARED $<TARGET_OBJECTS:cudart>)
target_link_libraries(kernvet-cudart PRIVATE ptx Threads::Threads ${CMAKE_DL_LIBS})

# What programs get when they open the driver by name: see src/cudart/entry_points.c.
file(STRINGS ${KERNVET_CUDA_HEADERS}/cuda.h driver_calls REGEX "CUDAAPI +cu[A-Z]|#define +cu[A-Z]")
string(REGEX MATCHALL "cu[A-Z][A-Za-z0-9_]+" driver_calls "${driver_calls}")
list(REMOVE_DUPLICATES driver_calls)
list(TRANSFORM driver_calls REPLACE ".+" "int \\0(void) { return kernvetUnsupported(__func__)@end@ }")
list(JOIN driver_calls "\n" driver_calls)
set(end ";")
file(CONFIGURE OUTPUT lacking.c CONTENT "int kernvetUnsupported(const char *);\n${driver_calls}\n")
file(CONFIGURE OUTPUT empty.c CONTENT "typedef int nothing;\n")
add_library(kernvet-lacking SHARED ${PROJECT_BINARY_DIR}/lacking.c)
target_compile_options(kernvet-lacking PRIVATE -O0 -g0 -fvisibility=default)
function(add_driver_name target name)
  add_library(${target} MODULE ${PROJECT_BINARY_DIR}/empty.c)
  target_link_options(${target} PRIVATE LINKER:-soname,${name} LINKER:--no-as-needed)
  target_link_libraries(${target} PRIVATE kernvet-cudart kernvet-lacking)
endfunction()
add_driver_name(kernvet-driver-1 libcuda.so.1)
add_driver_name(kernvet-driver libcuda.so)
set(driver_targets kernvet-lacking kernvet-driver-1 kernvet-driver)
set_target_properties(${driver_targets} PROPERTIES LIBRARY_OUTPUT_DIRECTORY libexec
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)

# What cuBLAS's products are computed with. The runtime loads it when it first needs it.
add_library(kernvet-blas MODULE src/cudart/vendor/blas/multiply.c)
target_include_directories(kernvet-blas SYSTEM PRIVATE ${KERNVET_BLIS_HEADERS})
target_link_libraries(kernvet-blas PRIVATE ${KERNVET_BLIS} m Threads::Threads)
target_link_options(kernvet-blas PRIVATE LINKER:--exclude-libs,ALL LINKER:-Bsymbolic)
add_dependencies(kernvet-cudart kernvet-blas)

set_target_properties(kernvet-worker kernvet-python kernvet-vgpu kernvet-assembler kernvet-cudart
  kernvet-blas PROPERTIES RUNTIME_OUTPUT_DIRECTORY libexec LIBRARY_OUTPUT_DIRECTORY libexec)
add_dependencies(kernvet kernvet-worker kernvet-python kernvet-vgpu kernvet-assembler
  kernvet-cudart ${driver_targets})

# A folder that goes beside the program, which then needs no checkout.
function(add_shared_folder name folder)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/*)
  list(FILTER files EXCLUDE REGEX "/__pycache__/")
  add_custom_command(OUTPUT ${name}.stamp DEPENDS ${files} ${PROJECT_SOURCE_DIR}/${folder}
    COMMAND ${CMAKE_COMMAND} -E rm -rf share/kernvet/${folder}
    COMMAND ${CMAKE_COMMAND} -E copy_directory ${PROJECT_SOURCE_DIR}/${folder} share/kernvet/${folder}
    COMMAND ${CMAKE_COMMAND} -E touch ${name}.stamp
    COMMENT "Copying ${folder}" VERBATIM)
  add_custom_target(${name} DEPENDS ${name}.stamp)
  add_dependencies(kernvet ${name})
endfunction()

add_shared_folder(catalogue problems)
add_shared_folder(python-package python/kernvet)

if(NOT KERNVET_STATIC) # Jansson's archive does not fit in a library at all
  add_library(library SHARED src/tools/library/kernvet.c)
  target_include_directories(library PRIVATE include)
  target_link_libraries(library PRIVATE PkgConfig::jansson ${CMAKE_DL_LIBS})
  set_target_properties(library PROPERTIES OUTPUT_NAME kernvet EXPORT_NAME kernvet
    VERSION ${PROJECT_VERSION} SOVERSION 0)
endif()

add_subdirectory(packaging)

if(KERNVET_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
