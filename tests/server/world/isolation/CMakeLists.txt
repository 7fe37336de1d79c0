orrery_test(
  isolation_test
  SOURCES memory_test.cc yield_test.cc
  LIBRARIES orrery_world orrery_scene_file orrery_test_support)
if(ORRERY_SANITIZE OR ORRERY_FIND_RACES)
  target_compile_definitions(isolation_test PRIVATE ORRERY_HAS_SANITIZER)
endif()
