pkg_check_modules(Icu REQUIRED IMPORTED_TARGET icu-i18n icu-uc)

orrery_library(
  orrery_text
  SOURCES byte_size.cc duration.cc nearest_name.cc quote.cc token_file.cc unicode.cc
  PUBLIC absl::statusor absl::strings
  PRIVATE absl::time absl::str_format PkgConfig::Icu)
