// The drawer for Layout's GridDrawing: a coloured sheet, or smoke.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/render/camera.h"
#include "client/cli/render/canvas.h"
#include "client/cli/render/caption.h"
#include "client/cli/render/grid_values.h"

namespace orrery::render {

class GridView {
 public:
  // What `quantity` may be.
  static std::vector<std::string> Choices(const v1::GroupLayout& group);

  // `picked` is what the frames hold of the grid.
  GridView(const v1::GroupLayout& group, const Box& domain, const Selection& picked,
           const std::string& quantity, std::optional<Range> range);

  std::string NeededArray() const { return group_ + "." + array_; }

  // The axis to look along, if there is just one sheet of cells.
  std::optional<int> FlatAxis() const { return is_flat_ ? sheet_axis_ : std::nullopt; }

  absl::Status Read(const v1::Frame& frame);

  // Lays what was read over a picture, but behind its `fragments`.
  void Draw(const Camera& camera, const Raster<Fragment>& fragments, Image& image) const;

  void AddTo(Caption& caption) const;
  std::vector<Color> Swatches() const;

 private:
  struct Ray {
    Vec At(double depth) const { return origin + direction * depth; }

    Vec origin, direction;
  };

  bool IsSmoke() const { return !sheet_axis_ && quantity_ == "smoke"; }
  void Light();
  void DrawSheet(const Ray& ray, const Fragment& fragment, Rgb& pixel) const;
  void DrawVolume(const Ray& ray, const Fragment& fragment, double jitter, Rgb& pixel) const;

  std::string group_, quantity_, array_, unit_;
  Box domain_;
  GridValues values_;
  std::vector<float> light_;  // the share of the lamp's that reaches each value
  std::optional<int> sheet_axis_;
  bool is_flat_ = false;
  ColorScale scale_;
};

}  // namespace orrery::render
