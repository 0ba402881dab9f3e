# A stand-alone project that embeds pmbip. docs/cpp.md has the commands.
cmake_minimum_required(VERSION 3.22)
project(follow_market LANGUAGES CXX)

set(PMBIP_SOURCE "" CACHE PATH "A pmbip checkout to build along with this project, in place of an installed copy")
if(PMBIP_SOURCE)
  add_subdirectory(${PMBIP_SOURCE} pmbip)
else()
  find_package(pmbip 0.2 REQUIRED)
endif()

foreach(program follow_market follow_event)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE pmbip::pmbip)
endforeach()
