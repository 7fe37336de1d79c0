file(GLOB parts CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(part IN LISTS parts)
  cmake_path(GET part PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

orrery_library(
  orrery_frames
  SOURCES array_view.cc error_info.cc frame_parts.cc problems.cc selection.cc
  PUBLIC orrery_proto absl::statusor
  PRIVATE orrery_text absl::cord absl::strings)

orrery_library(
  orrery_files
  SOURCES files.cc
  PUBLIC absl::statusor
  PRIVATE orrery_text absl::cleanup absl::strings)

orrery_library(
  orrery_common
  SOURCES grpc_status.cc
  PUBLIC orrery_frames orrery_text gRPC::grpc++)
