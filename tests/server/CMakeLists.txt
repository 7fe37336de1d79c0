orrery_test(
  server_test
  SOURCES scene_plan_test.cc scheduler_test.cc
  LIBRARIES orrery_session orrery_scene_file orrery_test_support)
