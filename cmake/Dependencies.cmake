# Eigen, xsimd and nlohmann/json are header-only and private. Each suffix after the first finds the copy that pip
# installs, once site-packages is on CMAKE_PREFIX_PATH.
function(pmbip_find_headers variable name header)
  find_path(${variable} ${header} PATH_SUFFIXES ${ARGN} CMAKE_FIND_ROOT_PATH_BOTH)
  if(NOT ${variable})
    message(FATAL_ERROR "pmbip needs the headers of ${name}, and found no ${header}. Set ${variable} to their folder, "
                        "or see docs/cpp.md for one command that fetches all three libraries.")
  endif()
endfunction()

pmbip_find_headers(PMBIP_EIGEN_DIR "Eigen 3.4" Eigen/Core eigen3 cmeel.prefix/include/eigen3)
pmbip_find_headers(PMBIP_XSIMD_DIR "xsimd 14" xsimd/xsimd.hpp include pythran)
pmbip_find_headers(PMBIP_JSON_DIR "nlohmann/json 3.11" nlohmann/json.hpp include nlohmann_json/include)

file(STRINGS ${PMBIP_XSIMD_DIR}/xsimd/config/xsimd_config.hpp pmbip_xsimd_version REGEX "define XSIMD_VERSION_MAJOR")
string(REGEX MATCH "[0-9]+" pmbip_xsimd_version "${pmbip_xsimd_version}")
if(pmbip_xsimd_version LESS 14)
  message(FATAL_ERROR "pmbip needs xsimd 14 or later, and ${PMBIP_XSIMD_DIR} holds version ${pmbip_xsimd_version}. "
                      "Set PMBIP_XSIMD_DIR to a newer copy; docs/cpp.md says how to fetch one.")
endif()

find_package(Threads REQUIRED)
set(pmbip_uses_openmp OFF)
if(PMBIP_OPENMP)
  find_package(OpenMP COMPONENTS CXX)
  set(pmbip_uses_openmp ${OpenMP_CXX_FOUND})
endif()
