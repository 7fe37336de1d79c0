# Families register themselves, so they are objects: a linker would leave them out of a static library.
add_library(orrery_families OBJECT ${PROJECT_SOURCE_DIR}/tests/support/family.cc coupling.cc equations.cc flip.cc
                                   flip_bodies.cc flip_hydraulics.cc flip_materials.cc flip_waves.cc grid.cc joints.cc liquid.cc mpm.cc
                                   mpm_contacts.cc mpm_liquids.cc mpm_solids.cc mpm_sand.cc rigid.cc
                                   rigid_contacts.cc robots.cc soft.cc
                                   held_bodies.cc pairs.cc soft_contacts.cc switches.cc together.cc)
set_target_properties(orrery_families PROPERTIES UNITY_BUILD ${ORRERY_UNITY} UNITY_BUILD_BATCH_SIZE 4)
target_link_libraries(orrery_families PUBLIC orrery_world orrery_scene_file orrery_test_support GTest::gmock)
target_precompile_headers(orrery_families REUSE_FROM orrery_test_headers)

orrery_test(
  family_test
  SOURCES family_test.cc
  LIBRARIES orrery_families orrery_world)

add_executable(orrery-trial ${PROJECT_SOURCE_DIR}/tests/trial/trial.cc)
set_target_properties(orrery-trial PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
target_link_libraries(orrery-trial PRIVATE orrery_families)
target_precompile_headers(orrery-trial REUSE_FROM orrery_test_headers)
