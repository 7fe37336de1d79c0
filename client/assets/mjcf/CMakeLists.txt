find_package(PNG REQUIRED)
pkg_check_modules(Qhull REQUIRED IMPORTED_TARGET qhull_r)

target_sources(
  orrery_assets
  PRIVATE assets.cc attributes.cc bodies.cc contacts.cc controls.cc convex_hull.cc couplings.cc document.cc geoms.cc
          heightfield.cc joints.cc kinematics.cc mass.cc mjcf.cc omissions.cc sensors.cc settings.cc states.cc tree.cc)
set_source_files_properties(convex_hull.cc TARGET_DIRECTORY orrery_assets PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(orrery_assets PRIVATE absl::cleanup PkgConfig::Qhull PNG::PNG)
