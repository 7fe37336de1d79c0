# These use the programs as a script would, and read their files with other people's decoders.
find_program(ORRERY_PYTHON python3 PATHS /usr/bin NO_DEFAULT_PATH REQUIRED) # Debian's packages belong to this one.

foreach(suite bodies commands coupling docs equations grid interruption limits live meshes mpm operating outputs packaging
              restarts robots snapshots soft tenants)
  add_test(NAME cli.${suite} COMMAND ${ORRERY_PYTHON} -B -m pytest -q -rs --tb=short -p no:cacheprovider
                                     ${CMAKE_CURRENT_SOURCE_DIR}/test_${suite}.py)
  set_tests_properties(cli.${suite} PROPERTIES ENVIRONMENT ORRERY_BUILD_DIR=${PROJECT_BINARY_DIR} TIMEOUT 600)
endforeach()
