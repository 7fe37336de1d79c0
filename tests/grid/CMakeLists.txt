orrery_test(
  grid_test
  SOURCES accuracy_test.cc bodies_test.cc scenes_test.cc
  LIBRARIES orrery_world orrery_scene_file)
