orrery_test(
  rigid_test
  SOURCES commands_test.cc contacts_test.cc crowds_test.cc joints_test.cc properties_test.cc robots_test.cc
          sensors_test.cc stacks_test.cc
  LIBRARIES orrery_world orrery_scene_file orrery_test_support)
