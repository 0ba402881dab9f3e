cmake_minimum_required(VERSION 3.22)
project(pmbip VERSION 0.2.0 LANGUAGES CXX)
include(GNUInstallDirs)

option(PMBIP_PYTHON "Build the Python extension" OFF)
option(PMBIP_TESTS "Build the C++ tests" OFF)
option(PMBIP_OPENMP "Use OpenMP if it is found" ON)
set(PMBIP_KERNEL_OPTIONS "" CACHE STRING "Further compiler options for the kernels alone")
option(PMBIP_INSTALL "Install the library, its headers and its CMake package" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

include(cmake/Dependencies.cmake)
include(cmake/Options.cmake)

file(GLOB_RECURSE pmbip_sources CONFIGURE_DEPENDS cpp/src/*.cpp)
list(FILTER pmbip_sources EXCLUDE REGEX "/(sampler_)?kernels\\.cpp$")
add_library(pmbip STATIC ${pmbip_sources})
add_library(pmbip::pmbip ALIAS pmbip)
pmbip_configure(pmbip)
# Parsing these would be a third of a build. ccache needs GCC's option, and its own sloppiness=pch_defines,time_macros.
target_precompile_headers(pmbip PRIVATE <algorithm> <array> <atomic> <chrono> <cmath> <functional> <map> <memory> <numeric>
                          <optional> <span> <sstream> <string> <thread> <vector> <Eigen/Core>)
pmbip_options(pmbip GCC -fpch-preprocess)
# Describing, checking and saving a model takes no time to speak of, but optimising that code does.
set(pmbip_cold_sources ${pmbip_sources})
list(FILTER pmbip_cold_sources INCLUDE REGEX "/([a-z_]*json|saved|layout|presets|model)\\.cpp$")
pmbip_spell(pmbip_quick -O1)
set_source_files_properties(${pmbip_cold_sources} PROPERTIES COMPILE_OPTIONS ${pmbip_quick})
target_include_directories(pmbip PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include>)

# The kernels are always optimised: an inline function left out of line here, built for AVX-512, could be the copy
# that the linker keeps for everyone.
function(pmbip_kernels isa arch)
  add_library(pmbip_${isa} OBJECT cpp/src/paper/kernel/kernels.cpp cpp/src/paper/kernel/sampler_kernels.cpp
              cpp/src/data/kernels.cpp cpp/src/fair/kernels.cpp cpp/src/prices/kernels.cpp)
  pmbip_configure(pmbip_${isa})
  target_compile_definitions(pmbip_${isa} PRIVATE PMBIP_ISA=${isa} PMBIP_ISA_NAME="${isa}" "PMBIP_ARCH=${arch}")
  pmbip_options(pmbip_${isa} -O2 -ffp-contract=fast -fno-trapping-math ${ARGN})
  # GCC would otherwise undo simd/interleaved.hpp, and put each chain of instructions back in one piece.
  pmbip_options(pmbip_${isa} GCC -fno-tree-ter)
  target_compile_options(pmbip_${isa} PRIVATE ${PMBIP_KERNEL_OPTIONS})
  target_sources(pmbip PRIVATE $<TARGET_OBJECTS:pmbip_${isa}>)
endfunction()

# The compiler vectorises the reader's loops. Unfused, a bar rounds alike wherever in a loop it falls. They are too
# short to gain from becoming calls of memcpy.
pmbip_spell(pmbip_unfused -O3 -ffp-contract=off)
set_source_files_properties(cpp/src/data/kernels.cpp PROPERTIES COMPILE_OPTIONS
                            "${pmbip_unfused};$<$<CXX_COMPILER_ID:GNU>:-fno-tree-loop-distribute-patterns>")
# The filter's state is larger than GCC would otherwise take apart into registers.
set_source_files_properties(cpp/src/fair/kernels.cpp PROPERTIES COMPILE_OPTIONS
                            $<$<CXX_COMPILER_ID:GNU>:--param=sra-max-scalarization-size-Ospeed=100000>)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  # GCC copies a record of a few hundred bytes with `rep movs`, which takes several times as long as memcpy.
  set(pmbip_copies GCC -mstringop-strategy=libcall)
  pmbip_options(pmbip ${pmbip_copies})
  pmbip_kernels(baseline sse2)
  pmbip_kernels(avx2 "fma3<xsimd::avx2>" -mavx2 -mfma)
  # GCC 12 warns about its own AVX-512 header.
  pmbip_kernels(avx512 avx512dq -mavx512f -mavx512cd -mavx512dq -mfma GCC -Wno-uninitialized -Wno-maybe-uninitialized)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
  pmbip_kernels(neon neon64)
else()
  message(FATAL_ERROR "pmbip has kernels for x86-64 and 64-bit Arm, not for ${CMAKE_SYSTEM_PROCESSOR}")
endif()

target_link_libraries(pmbip PRIVATE Threads::Threads)
if(pmbip_uses_openmp)
  target_link_libraries(pmbip PRIVATE OpenMP::OpenMP_CXX)
endif()

if(PMBIP_INSTALL)
  include(cmake/Install.cmake)
endif()

if(PMBIP_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED PATH_SUFFIXES pybind11/share/cmake/pybind11)
  file(GLOB pmbip_bindings CONFIGURE_DEPENDS cpp/bindings/*.cpp)
  pybind11_add_module(_core NO_EXTRAS ${pmbip_bindings})
  target_link_libraries(_core PRIVATE pmbip)
  target_include_directories(_core PRIVATE ${PROJECT_SOURCE_DIR}/cpp/src)
  # Each file would compile its own copy of pybind11. Tools that read the compile commands need them apart.
  if(NOT CMAKE_EXPORT_COMPILE_COMMANDS)
    set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  endif()
  # Bindings only convert, so a quick build is worth more there than optimisation.
  pmbip_options(_core -Wall -Wextra -O1 ${pmbip_copies})
  install(TARGETS _core DESTINATION pmbip COMPONENT python)
endif()

if(PMBIP_TESTS)
  enable_testing()
  file(GLOB pmbip_tests CONFIGURE_DEPENDS cpp/tests/test_*.cpp)
  foreach(source ${pmbip_tests})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    pmbip_configure(${name})
    target_link_libraries(${name} PRIVATE pmbip)
    add_test(NAME ${name} COMMAND ${name})
  endforeach()
  add_executable(features EXCLUDE_FROM_ALL benchmarks/features/features.cpp)
  target_link_libraries(features PRIVATE pmbip)
  add_executable(ablation EXCLUDE_FROM_ALL benchmarks/ablation.cpp)
  pmbip_configure(ablation)
  target_link_libraries(ablation PRIVATE pmbip)
endif()
