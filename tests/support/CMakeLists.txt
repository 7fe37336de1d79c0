orrery_library(orrery_test_support SOURCES process.cc temp_dir.cc test_server.cc PUBLIC Threads::Threads)
target_compile_definitions(orrery_test_support PUBLIC ORRERY_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                                      ORRERY_BIN_DIR="${PROJECT_BINARY_DIR}/bin")
