orrery_test(
  meshes_test
  SOURCES bodies_test.cc fills_test.cc triangle_mesh_test.cc
  LIBRARIES orrery_world orrery_rigid orrery_scene_file)
