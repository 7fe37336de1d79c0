orrery_test(
  meshes_test
  SOURCES bodies_test.cc fills_test.cc
  LIBRARIES orrery_world orrery_scene_file orrery_test_support)
