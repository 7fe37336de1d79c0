pkg_check_modules(Qhull REQUIRED IMPORTED_TARGET qhull_r)

orrery_library(
  orrery_geometry
  SOURCES bvh.cc coarse_mesh.cc convex.cc decomposition.cc distance.cc gjk.cc manifold.cc mesh_queries.cc mesh_repair.cc
          mesh_shape.cc region.cc shape.cc shape_solid.cc surface_query.cc triangle_mesh.cc
  ALONE coarse_hull.cc hull.cc triangle_packs.cc
  PUBLIC orrery_math orrery_parallel absl::inlined_vector
  PRIVATE Eigen3::Eigen PkgConfig::Qhull absl::cleanup absl::fixed_array absl::flat_hash_map absl::flat_hash_set
          absl::str_format)
