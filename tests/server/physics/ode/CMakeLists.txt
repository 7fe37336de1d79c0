orrery_test(
  ode_test
  SOURCES events_test.cc formula_test.cc mechanics_test.cc methods_test.cc native_test.cc point_masses_test.cc point_walls_test.cc
  LIBRARIES orrery_world orrery_scene_file orrery_test_support)
