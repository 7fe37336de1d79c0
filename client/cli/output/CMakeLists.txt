find_package(PNG REQUIRED)
find_package(GIF REQUIRED)

orrery_library(
  orrery_output
  SOURCES file.cc image_formats.cc outputs.cc plot.cc series_sink.cc sink.cc text_formats.cc
  PUBLIC orrery_render absl::function_ref
  PRIVATE orrery_text absl::str_format PNG::PNG GIF::GIF)
