find_program(ORRERY_PYTHON python3 PATHS /usr/bin NO_DEFAULT_PATH REQUIRED) # Debian's packages belong to this one.

# This one has a current protobuf, Gymnasium and OpenUSD. Without it, their tests are skipped.
set(ORRERY_NEW_PYTHON ${PROJECT_SOURCE_DIR}/.cache/tools/python/bin/python)
if(NOT EXISTS ${ORRERY_NEW_PYTHON})
  set(ORRERY_NEW_PYTHON ${ORRERY_PYTHON})
endif()

# This one has Pinocchio and the public robots.
set(ORRERY_ROBOT_PYTHON ${PROJECT_SOURCE_DIR}/.cache/tools/pinocchio/bin/python)
if(NOT EXISTS ${ORRERY_ROBOT_PYTHON})
  set(ORRERY_ROBOT_PYTHON ${ORRERY_PYTHON})
endif()

function(orrery_pytest name python file)
  add_test(NAME ${name} COMMAND ${python} -B -m pytest ${CMAKE_CURRENT_SOURCE_DIR}/${file})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT ORRERY_BUILD_DIR=${PROJECT_BINARY_DIR} TIMEOUT 600
                                          SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in")
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
