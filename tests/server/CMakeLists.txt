orrery_test(
  server_test
  SOURCES journal_test.cc machine_test.cc scene_plan_test.cc scheduler_test.cc service_test.cc
  LIBRARIES orrery_files orrery_machine orrery_session orrery_scene_file orrery_test_support)
