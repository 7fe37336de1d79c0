find_file(ORRERY_FONT_FILE DejaVuSans.ttf PATHS /usr/share/fonts PATH_SUFFIXES truetype/dejavu dejavu TTF REQUIRED)

orrery_library(
  orrery_render
  SOURCES camera.cc canvas.cc caption.cc color_scale.cc draw_links.cc draw_points.cc draw_shapes.cc field_view.cc framing.cc
          grid_values.cc grid_view.cc lettering.cc painter.cc palette.cc shape_mesh.cc soft_depth.cc stage.cc studio.cc
  PUBLIC orrery_frames
  PRIVATE orrery_text absl::str_format)
set_source_files_properties(lettering.cc PROPERTIES COMPILE_DEFINITIONS ORRERY_FONT_FILE="${ORRERY_FONT_FILE}")
