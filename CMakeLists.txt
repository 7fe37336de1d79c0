cmake_minimum_required(VERSION 3.25)
project(orrery VERSION 0.1.0 DESCRIPTION "A physics simulation service" LANGUAGES C CXX)

option(ORRERY_BUILD_TESTS "Build the tests" ON)
option(ORRERY_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(ORRERY_SANITIZE "Build with ASan and UBSan" OFF)

include(GNUInstallDirs)
include(cmake/compiler.cmake)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Protobuf REQUIRED) # Debian ships no config file for it, and gRPC's needs it found first.
find_package(gRPC CONFIG REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
pkg_check_modules(XxHash REQUIRED IMPORTED_TARGET libxxhash)

add_subdirectory(proto)
add_subdirectory(common)
add_subdirectory(server)
add_subdirectory(client)
include(cmake/package.cmake)

if(ORRERY_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(ORRERY_BUILD_BENCHMARKS)
  add_subdirectory(tests/benchmarks)
endif()
