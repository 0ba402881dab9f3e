# A stand-alone project that embeds pmbip. docs/cpp.md has the commands.
cmake_minimum_required(VERSION 3.22)
project(follow_market LANGUAGES CXX)

set(PMBIP_SOURCE "" CACHE PATH "A pmbip checkout to build along with this project, in place of an installed copy")
if(PMBIP_SOURCE)
  add_subdirectory(${PMBIP_SOURCE} pmbip)
else()
  find_package(pmbip 0.1 REQUIRED)
endif()

add_executable(follow_market follow_market.cpp)
target_link_libraries(follow_market PRIVATE pmbip::pmbip)
