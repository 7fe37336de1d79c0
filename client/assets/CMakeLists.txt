find_package(Eigen3 CONFIG REQUIRED)
find_package(meshoptimizer CONFIG REQUIRED)
pkg_check_modules(Assimp REQUIRED IMPORTED_TARGET assimp)
pkg_check_modules(TinyObj REQUIRED IMPORTED_TARGET tinyobjloader_double)
pkg_check_modules(Urdf REQUIRED IMPORTED_TARGET urdfdom console_bridge)
pkg_check_modules(Xml REQUIRED IMPORTED_TARGET pugixml tinyxml2)
find_path(ORRERY_CGAL_INCLUDE_DIR CGAL/IO/PLY/PLY_reader.h REQUIRED) # That header needs none of CGAL's libraries.

orrery_library(
  orrery_assets
  SOURCES animation.cc colored_parts.cc embed.cc welded_robots.cc files.cc gltf_accessors.cc gltf_file.cc gltf_rig.cc
          import.cc isolated.cc mesh_file.cc named_files.cc polygons.cc read_gltf.cc
          read_mtl.cc read_obj.cc read_ply.cc robot.cc robot_links.cc robot_parts.cc robot_visuals.cc simplify.cc
          urdf_file.cc urdf_visuals.cc
  PUBLIC orrery_scene_file
  PRIVATE orrery_text absl::flat_hash_map absl::str_format absl::strings Eigen3::Eigen meshoptimizer::meshoptimizer
          PkgConfig::Assimp PkgConfig::TinyObj PkgConfig::Urdf PkgConfig::Xml)
target_include_directories(orrery_assets SYSTEM PRIVATE ${ORRERY_CGAL_INCLUDE_DIR})
target_compile_definitions(orrery_assets PRIVATE TINYOBJLOADER_USE_DOUBLE)
target_link_options(orrery_assets INTERFACE LINKER:--as-needed) # urdfdom names four libraries, and one is used.
