add_subdirectory(render)
add_subdirectory(surface)
add_subdirectory(output)

find_package(Eigen3 CONFIG REQUIRED)
find_library(ORRERY_CSV_LIBRARY csv REQUIRED)

add_executable(orrery cases.cc clashes.cc compare/compare.cc compare/comparison.cc compare/stability.cc credentials.cc
                      fit/fit.cc fit/least_squares.cc fit/measurements.cc frame_commands.cc interruption.cc main.cc
                      options.cc progress_bar.cc scene_commands.cc session_commands.cc view.cc sweep/journal.cc
                      sweep/report.cc sweep/sweep.cc sweep/variation.cc wording.cc)
target_link_libraries(orrery PRIVATE orrery_assets orrery_client orrery_files orrery_output orrery_scene_file orrery_text absl::cleanup
                                     absl::str_format CLI11::CLI11 Eigen3::Eigen ${ORRERY_CSV_LIBRARY}
                                     nlohmann_json::nlohmann_json PkgConfig::XxHash Threads::Threads)
set_target_properties(orrery PROPERTIES UNITY_BUILD ${ORRERY_UNITY} UNITY_BUILD_BATCH_SIZE 0)
# Eigen is slow to compile, so these build beside the rest.
set_source_files_properties(compare/stability.cc fit/least_squares.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_dependencies(orrery orrery-server) # It starts one.
install(TARGETS orrery)
