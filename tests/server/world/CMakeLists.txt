orrery_test(
  world_test
  SOURCES scene_plan_test.cc
  LIBRARIES orrery_world orrery_scene_file orrery_test_support)
