# They link only in the preset "fuzz". The others declare them too, so that clang-tidy knows their flags.
add_custom_target(fuzzers)
foreach(name formula scene scene_file snapshot)
  add_executable(fuzz-${name} EXCLUDE_FROM_ALL ${name}.cc)
  target_link_libraries(fuzz-${name} PRIVATE orrery_scene_file orrery_world)
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  target_compile_definitions(fuzz-${name} PRIVATE ORRERY_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  add_dependencies(fuzzers fuzz-${name})
endforeach()
