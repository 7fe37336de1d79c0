orrery_library(orrery_liquid_experiments SOURCES experiments.cc test_tank.cc PUBLIC orrery_flip orrery_liquid)

orrery_test(
  liquid_test
  SOURCES accuracy_test.cc laws_test.cc
  LIBRARIES orrery_liquid_experiments)

orrery_test(
  flip_test
  SOURCES flip_test.cc
  LIBRARIES orrery_world orrery_scene_file orrery_test_support)

orrery_test(
  position_based_test
  SOURCES position_based_test.cc
  LIBRARIES orrery_world orrery_scene_file orrery_test_support)
