// Turns frames into pictures, by their layout alone.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/render/caption.h"
#include "client/cli/render/color_scale.h"
#include "client/cli/render/draw_links.h"
#include "client/cli/render/draw_shapes.h"
#include "client/cli/render/field_view.h"
#include "client/cli/render/framing.h"
#include "client/cli/render/grid_view.h"
#include "client/cli/render/studio.h"
#include "orrery/v1/layout.pb.h"

namespace orrery::render {

struct Style {
  View view{.azimuth = 24, .elevation = 20};
  bool view_is_chosen = false;  // otherwise a flat scene is seen from above
  int width = 800;
  int height = 0;     // 0 suits the subject
  std::string color;  // an array, or "group". Empty means "velocity" for one group, and "group" for more
  std::optional<Range> color_range;
  double gravity = 0;  // m/s^2, if known: it tells the first frame what speeds to expect
  bool caption = true;
};

// The camera and the colours are set by the first frame, so the pictures make an animation. With no domain,
// the camera draws back when things leave the picture.
class Painter {
 public:
  // Fails when the layout has nothing to draw, or no such array to colour by.
  // `picked` has the stride and the slice of the frames.
  static absl::StatusOr<Painter> For(const v1::Layout& layout, const Selection& picked, Style style);

  // What the frames must hold, as "group.array".
  std::vector<std::string> NeededArrays() const;

  absl::StatusOr<Image> Paint(const v1::Layout& layout, const v1::Frame& frame);

  // The colours that things may have in any frame, before they are lit.
  std::vector<Color> Swatches() const;

 private:
  struct Subject {
    std::string group;
    double radius = 0;    // m
    bool ramped = false;  // it is coloured by an array
    std::string links;
    bool is_solid = false;    // it is drawn as shapes
    bool is_painted = false;  // Some of those have parts with colours.
    bool is_mesh = false;
    size_t rows = 0;  // with no stride
    Links lines;
    std::vector<size_t> triangles;
  };

  Painter(Style style, std::optional<Box> domain, std::optional<double> ground_height)
      : style_(std::move(style)),
        domain_(domain),
        ground_height_(ground_height),
        scale_(style_.color_range),
        framing_(ground_height) {}
  void AddGrid(const v1::Layout& layout, const Selection& picked, std::set<std::string>& choices);
  void AddField(const v1::Layout& layout, bool is_alone, std::set<std::string>& choices);
  absl::StatusOr<Image> PaintField(const v1::Frame& frame);
  int CaptionRows(int height) const;
  void ChooseHeight(double aspect);
  void SetUpStudio(const Box& bounds);
  absl::StatusOr<std::vector<Solid>> SolidsOf(const Subject& subject, const v1::Layout& layout,
                                              const v1::Frame& frame);
  void Follow(const Box& bounds);
  void LookAlong(int axis);
  Color ColorOf(size_t subject) const;
  Color ColorOfShape(size_t shape) const;
  Caption CaptionFor(const v1::Frame& frame) const;

  Style style_;
  std::optional<Box> domain_;
  std::optional<double> ground_height_;
  std::vector<Subject> subjects_;
  std::optional<std::string> color_unit_;  // set when any subject is ramped
  std::vector<ShapeMesh> meshes_;
  ColorScale scale_;
  std::optional<Studio> studio_;
  Framing framing_;
  Box shown_;
  std::optional<GridView> grid_;
  std::optional<FieldView> field_;  // If it is set, it is all that is drawn.
};

}  // namespace orrery::render
