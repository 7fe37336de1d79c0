orrery_library(orrery_test_support SOURCES process.cc temp_dir.cc test_server.cc PUBLIC Threads::Threads)
target_compile_definitions(orrery_test_support PUBLIC ORRERY_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                                      ORRERY_BIN_DIR="${PROJECT_BINARY_DIR}/bin")

if(ORRERY_BUILD_TESTS)
  file(CONFIGURE OUTPUT headers.cc CONTENT "")
  add_library(orrery_test_headers OBJECT ${CMAKE_CURRENT_BINARY_DIR}/headers.cc)
  target_link_libraries(orrery_test_headers PRIVATE orrery_world orrery_scene_file orrery_test_support GTest::gmock)
  target_precompile_headers(orrery_test_headers PRIVATE <gmock/gmock.h> <google/protobuf/text_format.h>
                            <orrery/v1/service.pb.h> <absl/status/statusor.h> <absl/strings/str_format.h> <random>)
endif()
