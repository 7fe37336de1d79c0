orrery_test(
  soft_test
  SOURCES contacts_test.cc materials_test.cc
  LIBRARIES orrery_world orrery_scene_file orrery_test_support)
