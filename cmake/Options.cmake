# The options of the compilers: GCC, and Clang with either of its command lines.
if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  # The kernels rely on gnu::flatten. Without it, a shared inline function could be kept in its AVX-512 form.
  message(FATAL_ERROR "pmbip needs GCC or Clang, not ${CMAKE_CXX_COMPILER_ID}. In Visual Studio, add the component "
                      "\"C++ Clang tools for Windows\", and configure with -T ClangCL.")
endif()

# pmbip_spell(VARIABLE OPTION...): GCC's options as this compiler takes them.
function(pmbip_spell variable)
  if(MSVC)
    list(TRANSFORM ARGN PREPEND /clang:)
  endif()
  set(${variable} ${ARGN} PARENT_SCOPE)
endfunction()

# pmbip_options(TARGET OPTION... [GCC OPTION...]): the options after GCC are for that compiler alone.
function(pmbip_options target)
  cmake_parse_arguments(only "" "" GCC ${ARGN})
  pmbip_spell(options ${only_UNPARSED_ARGUMENTS})
  target_compile_options(${target} PRIVATE ${options} "$<$<CXX_COMPILER_ID:GNU>:${only_GCC}>")
endfunction()

function(pmbip_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/cpp/include ${PROJECT_SOURCE_DIR}/cpp/src)
  target_include_directories(${target} SYSTEM PRIVATE ${PMBIP_EIGEN_DIR} ${PMBIP_XSIMD_DIR} ${PMBIP_JSON_DIR})
  # Without the last, GCC 12 can take a loop's stores for null accesses and drop the call.
  pmbip_options(${target} -Wall -Wextra -fno-math-errno GCC -fno-delete-null-pointer-checks)
  if(MINGW)
    # On Windows GCC does not align the stack for AVX (its bug 54412), so the assembler must not rely on that.
    pmbip_options(${target} GCC -Wa,-muse-unaligned-vector-move,-mbig-obj)
  endif()
  target_compile_definitions(${target} PRIVATE EIGEN_DONT_PARALLELIZE)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
endfunction()
