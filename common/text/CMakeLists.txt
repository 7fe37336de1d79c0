orrery_library(
  orrery_text
  SOURCES byte_size.cc duration.cc nearest_name.cc quote.cc token_file.cc
  PUBLIC absl::statusor absl::strings
  PRIVATE absl::time absl::str_format)
