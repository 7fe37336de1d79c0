pkg_check_modules(Zstd REQUIRED IMPORTED_TARGET libzstd)

orrery_library(
  orrery_snapshot
  SOURCES format1/scene.cc reader.cc writer.cc
  PUBLIC orrery_proto absl::function_ref absl::statusor
  PRIVATE orrery_frames orrery_text absl::strings PkgConfig::XxHash PkgConfig::Zstd)
