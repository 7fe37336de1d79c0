orrery_test(
  session_test
  SOURCES journal_test.cc scheduler_test.cc service_test.cc
  LIBRARIES orrery_files orrery_session orrery_world orrery_scene_file orrery_test_support)
