orrery_test(
  rigid_test
  SOURCES commands_test.cc contacts_test.cc crowds_test.cc joints_test.cc stacks_test.cc
  LIBRARIES orrery_world orrery_scene_file orrery_test_support)
