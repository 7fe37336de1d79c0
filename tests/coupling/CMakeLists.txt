orrery_test(
  coupling_test
  SOURCES exchange_test.cc particles_test.cc traffic_test.cc
  LIBRARIES orrery_world orrery_scene_file)
