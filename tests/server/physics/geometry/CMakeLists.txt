orrery_test(
  geometry_test
  SOURCES bvh_test.cc coarse_hull_test.cc shapes_test.cc triangle_mesh_test.cc
  LIBRARIES orrery_world orrery_scene_file orrery_test_support)
