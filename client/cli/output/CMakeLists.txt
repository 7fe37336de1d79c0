find_package(PNG REQUIRED)
find_package(GIF REQUIRED)
pkg_check_modules(Minizip REQUIRED IMPORTED_TARGET minizip)

orrery_library(
  orrery_output
  SOURCES file.cc image_formats.cc outputs.cc paths.cc plot.cc series_sink.cc sink.cc text_formats.cc exports/geometry.cc
          exports/npz.cc exports/ply.cc exports/spool.cc exports/usd.cc exports/vtk.cc exports/vtk_folder.cc
  PUBLIC orrery_render orrery_surface absl::function_ref
  PRIVATE orrery_files orrery_text absl::flat_hash_map absl::str_format PNG::PNG GIF::GIF PkgConfig::Minizip)
