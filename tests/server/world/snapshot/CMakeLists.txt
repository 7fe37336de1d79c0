orrery_test(
  snapshot_test
  SOURCES continuation_test.cc refusal_test.cc
  LIBRARIES orrery_files orrery_world orrery_scene_file orrery_test_support)
