find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

# orrery_test(name SOURCES a_test.cc ... LIBRARIES dependency ... [PROGRAMS executable ...])
# PROGRAMS are those that the tests start.
function(orrery_test name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;LIBRARIES;PROGRAMS")
  add_executable(${name} ${ARG_SOURCES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE ${ARG_LIBRARIES} GTest::gmock_main)
  # Tests have helpers of the same names, so they are no unity build. Those that step a world share precompiled headers.
  if(orrery_world IN_LIST ARG_LIBRARIES)
    target_precompile_headers(${name} REUSE_FROM orrery_test_headers)
  endif()
  if(ARG_PROGRAMS)
    add_dependencies(${name} ${ARG_PROGRAMS})
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 600)
endfunction()

# Each folder with a CMakeLists.txt is a suite. The benchmarks and the fuzzers have options of their own.
add_subdirectory(support)
add_subdirectory(end_to_end)
file(GLOB_RECURSE suites CONFIGURE_DEPENDS common/CMakeLists.txt server/CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
