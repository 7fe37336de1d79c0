find_package(nlohmann_json CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)

orrery_library(
  orrery_telemetry
  SOURCES log.cc metrics.cc
  PUBLIC absl::status
  PRIVATE absl::strings absl::str_format nlohmann_json::nlohmann_json spdlog::spdlog)
