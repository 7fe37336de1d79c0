orrery_test(
  machine_test
  SOURCES machine_test.cc
  LIBRARIES orrery_files orrery_machine orrery_test_support)
