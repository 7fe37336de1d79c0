orrery_test(
  coupling_test
  SOURCES driven_test.cc emitters_test.cc exchange_test.cc particles_test.cc together_test.cc
  LIBRARIES orrery_world orrery_scene_file orrery_test_support)
