orrery_test(
  ode_test
  SOURCES arrays_test.cc delays_test.cc events_test.cc formula_test.cc mechanics_test.cc methods_test.cc native_test.cc
          noise_test.cc point_masses_test.cc point_walls_test.cc sensitivities_test.cc stiff_test.cc switches_test.cc
  LIBRARIES orrery_world orrery_scene_file orrery_test_support)
