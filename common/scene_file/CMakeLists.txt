find_package(nlohmann_json CONFIG REQUIRED GLOBAL)
pkg_check_modules(Yaml REQUIRED IMPORTED_TARGET yaml-0.1)

orrery_library(
  orrery_scene_file
  SOURCES binder.cc decode.cc node.cc override.cc parse_json.cc parse_yaml.cc scene_file.cc
  PUBLIC orrery_proto absl::statusor
  PRIVATE orrery_snapshot orrery_text absl::cleanup nlohmann_json::nlohmann_json PkgConfig::Yaml)
