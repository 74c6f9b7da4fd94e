pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
pkg_check_modules(mpfr REQUIRED IMPORTED_TARGET mpfr)
find_package(Python3 REQUIRED COMPONENTS Interpreter)

# Unit tests: a program for each test_*.c, with the other files of the folder as helpers.
file(GLOB helpers CONFIGURE_DEPENDS unit/*.c)
list(FILTER helpers EXCLUDE REGEX "/test_[^/]*$")
add_library(test_helpers STATIC ${helpers})
target_link_libraries(test_helpers PUBLIC tools vgpu PkgConfig::cmocka PkgConfig::mpfr)

add_custom_target(unit-tests)
file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_helpers)
  add_dependencies(unit-tests ${name})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS unit)
endforeach()

# A CUDA runtime that brings its own virtual GPU, so that the path for real GPUs can be tested.
add_library(mock-gpu SHARED system/mock_gpu.c)
add_library(cublas SHARED system/mock_cublas.c)
add_library(mock-nvml SHARED system/mock_nvml.c)
add_library(cupti SHARED system/mock_cupti.c)
set_target_properties(cupti PROPERTIES SOVERSION 13 LIBRARY_OUTPUT_DIRECTORY cupti)
foreach(mock mock-gpu cublas cupti)
  target_include_directories(${mock} SYSTEM PRIVATE ${KERNVET_CUDA_HEADERS})
  target_link_libraries(${mock} PRIVATE base kernvet-cudart ${CMAKE_DL_LIBS})
endforeach()

# The timing library without the command line. It starts workers, so it lies beside kernvet.
add_executable(timing-driver system/timing_driver.c)
target_link_libraries(timing-driver PRIVATE judge)
set_target_properties(timing-driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Says which instructions of some PTX files the virtual GPU lacks.
add_executable(decode ../bench/decode.c)
target_link_libraries(decode PRIVATE vgpu)

add_library(faults SHARED system/faults.c)
target_link_libraries(faults PRIVATE ${CMAKE_DL_LIBS})
add_library(old-landlock SHARED system/sandbox/old_landlock.c)
target_link_libraries(old-landlock PRIVATE ${CMAKE_DL_LIBS})

# System tests: the built program, as a user runs it.
file(GLOB system_tests CONFIGURE_DEPENDS system/test_*.py)
foreach(source ${system_tests})
  get_filename_component(name ${source} NAME_WE)
  add_test(NAME ${name} COMMAND Python3::Interpreter -m unittest ${name}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/system)
  set_tests_properties(${name} PROPERTIES LABELS system TIMEOUT 3000
    ENVIRONMENT "KERNVET_BUILD=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1")
endforeach()

# Each suite is labelled with the folders that it covers, for `make check`.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS suites.txt)
file(STRINGS suites.txt rows REGEX "^[a-z]")
foreach(row ${rows})
  separate_arguments(names UNIX_COMMAND ${row})
  list(POP_FRONT names folder)
  foreach(name ${names})
    if(TEST test_${name}) # test_layout reports one that is not
      set_property(TEST test_${name} APPEND PROPERTY LABELS ${folder})
    endif()
  endforeach()
endforeach()

# The longest start first, so that no core is left waiting for one at the end.
set_tests_properties(test_labelled_cases test_catalogue_solutions test_torch_device
  PROPERTIES COST 200)
set_tests_properties(test_catalogue_baselines test_codebase test_counterexamples test_error_bound
  test_packages test_real_gpu_path test_runtime_programs test_sweep PROPERTIES COST 100)

# Fuzz targets. With KERNVET_FUZZ they are programs; otherwise they are only kept compiling.
option(KERNVET_FUZZ "Build the fuzz targets with libFuzzer (needs clang)" OFF)
function(add_fuzz_target name module)
  if(KERNVET_FUZZ)
    target_compile_options(${module} PRIVATE -fsanitize=fuzzer-no-link)
    add_executable(fuzz-${name} fuzz/${name}.c)
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz-${name} OBJECT fuzz/${name}.c)
  endif()
  target_link_libraries(fuzz-${name} PRIVATE ${module})
endfunction()

add_fuzz_target(ptx vgpu)
add_fuzz_target(tensors problem)
add_fuzz_target(problem problem)
add_fuzz_target(source problem)
add_fuzz_target(worker judge)
