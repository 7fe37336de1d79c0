orrery_test(
  grid_test
  SOURCES accuracy_test.cc bodies_test.cc scenes_test.cc
  LIBRARIES orrery_grid_fluid orrery_world orrery_scene_file orrery_test_support)
