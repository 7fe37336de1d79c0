orrery_library(
  orrery_text
  SOURCES byte_size.cc nearest_name.cc quote.cc
  PUBLIC absl::statusor absl::strings
  PRIVATE absl::str_format)
